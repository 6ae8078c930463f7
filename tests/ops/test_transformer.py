"""The ops for attention: what they refuse, what they run on, and what ONNX Runtime cannot check."""

import numpy as np
import pytest

import support
from ops.case import Case, Stored, i64
from ops.cases import microsoft, transformer
from ops.cases.microsoft import Microsoft, group_query, i32
from support import random

Q, K, JOINED = random(1, 4, 3, 2), random(1, 2, 5, 2), random(1, 3, 8)
PROJECTING = [JOINED, random(8, 12), random(12)]
HEADS = {"q_num_heads": 2, "kv_num_heads": 2, "opset": 29, "outputs": 2}


def with_input(case, index, array):
    inputs = [*case.inputs[:index], array, *case.inputs[index + 1 :]]
    return Case(case.op, *inputs, outputs=case.outputs, **case.attributes)


BROKEN = [
    (Case("Attention", Q, K, Q, opset=23), "do not fit"),
    (Case("Attention", K, Q, Q, opset=23), "do not fit"),
    (Case("Attention", JOINED, JOINED, JOINED, opset=23), "q_num_heads cannot be 0"),
    (Case("Attention", JOINED, K, K, opset=23, q_num_heads=3), "q_num_heads = 3"),
    (Case("Attention", Q, K, K, random(3, 6), opset=23), "attn_mask has shape [3,6]"),
    (Case("Attention", Q, K, K, None, K, opset=23), "past_value"),
    (Case("Attention", Q, K, K, None, K, K[:, :, :1], opset=23), "do not fit"),
    (Case("Attention", Q, K, K, None, K, K, i64([1]), opset=24), "excludes"),
    (Case("Attention", Q, K, K, opset=23, qk_matmul_output_mode=4), "cannot be 4"),
    (Case("RotaryEmbedding", Q, random(5, 2), random(5, 2), [[0, 1, 2]], opset=23), "cos_cache"),
    (Case("RotaryEmbedding", Q, random(5, 1), random(5, 1), i64([[0, 1, 5]]), opset=23), "index 5"),
    (Case("TensorScatter", K, K[:, :, :2], i64([4]), opset=24), "at position 4"),
    (Case("TensorScatter", K, K[:, :, :2], i64([-1]), opset=24), "at position -1"),
    (Case("TensorScatter", K[:, :, :2], K, opset=24, mode="circular"), "cannot take 5"),
    (Case("TensorScatter", K, K, opset=24, axis=0), "batch"),
    (Case("LinearAttention", JOINED, JOINED, JOINED, **HEADS), "decay"),
    (
        Case("LinearAttention", *[JOINED] * 3, None, None, JOINED, update_rule="delta", **HEADS),
        "beta",
    ),
    (
        Case("CausalConvWithState", JOINED, random(3, 1, 2), None, JOINED, opset=27, outputs=2),
        "past",
    ),
    (Microsoft("Attention", *PROJECTING, num_heads=2, do_rotary=1), "do_rotary = 1 is not supp"),
    (Microsoft("Attention", *PROJECTING, i32([0] * 5), num_heads=2), "the mask has shape [5]"),
    (Microsoft("Attention", *PROJECTING, num_heads=2, qkv_hidden_sizes=[4, 4]), "do not split"),
    (Microsoft("MultiHeadAttention", random(1, 3, 2, 3, 4), num_heads=2), "not supported"),
    (Microsoft("MultiHeadAttention", *[JOINED] * 3, *[None] * 5, i32(0), num_heads=2), "not supp"),
    (group_query(1, [5], 4, sliding_window_cache=1), "not supported"),
    (group_query(1, [5], 4, k_quant_type="PER_TENSOR"), "PER_TENSOR"),
    (group_query(1, [5], 4, do_rotary=1), "cos_cache"),
    (with_input(group_query(1, [5], 4), 5, i32([5])), "at position 5"),
    (with_input(group_query(2, [6], 4), 6, i32(1)), "total_sequence_length cannot be 1"),
    (Microsoft("RotaryEmbedding", Q, [0], random(5, 1), random(5, 1), scale=2.0), "not supported"),
    (Microsoft("SkipSimplifiedLayerNormalization", Q, Q, random(2), outputs=2), "no mean"),
    (Microsoft("EmbedLayerNormalization", i32([[0]])), "word_embedding"),
    (Microsoft("FusedConv", Q, random(1, 4, 1, 1), activation="ScaledTanh"), "ScaledTanh"),
]


@pytest.mark.parametrize(("case", "cause"), BROKEN, ids=str)
def test_a_broken_node_is_refused(case, cause):
    message = support.refusal(case.model(), case.feeds())
    assert f"node 'subject' ({case.op}" in message
    assert cause in message


ATTENTIONS = [
    case
    for cases in (
        transformer.attentions,
        microsoft.projecting_attentions,
        microsoft.multi_head_attentions,
        microsoft.group_query_attentions,
    )
    for case in cases()
    if all(x.size for x in case.arrays[:2] if x is not None)
    and case.arrays[0].dtype != np.float64
    and "softmax_precision" not in case.attributes
]


@pytest.mark.parametrize("case", ATTENTIONS, ids=str)
def test_attention_reaches_the_fused_kernel(case):
    groups = support.info(case.model(), case.feeds())["groups"]
    assert [group["engine"] for group in groups if "FusedAttention" in group["ops"]] == ["cpu"]


def test_nothing_past_a_caches_length_matters():
    k = K.copy()
    k[:, :, 3:] = np.nan
    case = Case("Attention", Q, k, k, None, None, None, i64([3]), opset=24)
    expected = Case("Attention", Q, K[:, :, :3], K[:, :, :3], opset=24).expected()
    for engine in ("reference", "cpu"):
        support.assert_close(support.run(case.model(), case.feeds(), engine=engine), expected)


@pytest.mark.parametrize("past", [0, 9])
def test_padded_tokens_leave_the_others_alone(past):
    """The second sample has three tokens of seven."""
    tables = [Stored(random(20, 8, seed=seed)) for seed in (1, 2)]
    counts = [*[None] * 7, i32([7, 3])] if past else []
    case = group_query(7, [past + 7, past + 3], past, *tables, *counts, do_rotary=1)
    results, expected = support.run(case.model(), case.feeds()), case.expected()
    for tensors in (results, expected):
        tensors["y0"][1, 3:] = tensors["y1"][1, :, past + 3 :] = tensors["y2"][1, :, past + 3 :] = 0
    support.assert_close(results, expected)


def test_queries_and_keys_are_normalised_before_they_are_rotated():
    tables, gains = [random(9, 8, seed=i) for i in (1, 2)], [random(16, seed=i) for i in (1, 2)]
    plain = group_query(3, [8], 5, *tables, do_rotary=1)
    case = group_query(3, [8], 5, *tables, *[None] * 5, *gains, do_rotary=1, k_norm_epsilon=0.5)
    for index, epsilon in enumerate((1e-6, 0.5)):
        x = plain.arrays[index].reshape(1, 3, -1, 16)
        x = x / np.sqrt((x**2).mean(-1, keepdims=True) + epsilon) * gains[index]
        plain = with_input(plain, index, x.reshape(1, 3, -1))
    support.assert_close(support.run(case.model(), case.feeds()), plain.expected())

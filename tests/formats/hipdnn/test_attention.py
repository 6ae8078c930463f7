"""hipDNN's attention against NumPy, and the rules that its nodes can break."""

from dataclasses import replace

import numpy as np
import pytest

import attention_reference
from formats.hipdnn import attention_cases as cases
from formats.hipdnn.attention_cases import backward_case, forward_case, one
from formats.hipdnn.cases import GRIDS, nearest
from formats.hipdnn.documents import encode
from support import ISAS, assert_close, assert_same_bits, info, refusal, run


def check(case, tolerance=None):
    """Gives the plan's groups."""
    model, inputs = encode(case.graph()), case.arrays(case.inputs)
    expected, options = case.arrays(case.outputs), cases.options_for(case)
    reference = run(model, inputs, engine="reference", **options)
    assert_close(reference, expected, tolerance, "reference")
    for isa in ISAS:
        results = run(model, inputs, isa=isa, threads=3, **options)
        assert_close(results, expected, tolerance, isa)
    assert_same_bits(run(model, inputs, isa=isa, threads=1, **options), results)
    return info(model, inputs, **options)["groups"]


def calls(groups):
    return [group["calls"] for group in groups]


@pytest.mark.parametrize("name", cases.BOTH_WAYS | cases.FORWARD_ONLY)
def test_forward(name):
    groups = check(forward_case(name), 1e-5)
    if name.startswith(("paged", "block", "groups that differ", "scaled")):
        assert "attention" in [group["kernel"] for group in groups]
    else:
        assert calls(groups) == ["attention"]


@pytest.mark.parametrize("name", cases.BOTH_WAYS)
def test_backward(name):
    groups = check(backward_case(name), 1e-5)
    assert {group["kernel"] for group in groups if group["flops"]} == {"gemm"}


@pytest.mark.parametrize("name", ["dead rows", "scaled"])
def test_all_statistics(name):
    check(forward_case(name, ["o", "stats", "max", "sum_exp", "amax_s", "amax_o"]))


def test_statistics_without_their_last_axis():
    forward, backward = forward_case("mask by head"), backward_case("plain")
    forward.outputs["stats"] = forward.outputs["stats"][..., 0]
    backward.inputs["stats"] = backward.inputs["stats"][..., 0]
    assert calls(check(replace(forward, declares=True))) == ["attention"]
    check(backward)


def test_halves_are_widened_in_the_kernel():
    inputs, attributes = cases.BOTH_WAYS["mask by head"]
    inputs = {port: np.float16(x) for port, x in inputs.items()}
    exact = attention_reference.forward(inputs, attributes)
    outputs = {"o": np.float16(exact["o"]), "stats": np.float32(exact["stats"])}
    assert calls(check(replace(forward_case("plain"), inputs=inputs, outputs=outputs))) == [
        "attention"
    ]


def test_weights_are_rounded_to_the_8_bit_type_of_the_values():
    def rounded(x):
        return nearest(x, GRIDS["fp8_e4m3"])

    operands = cases.operands(2, queries=3, keys=9)
    inputs = {port: np.float32(rounded(x)) for port, x in operands.items()} | cases.SCALING
    outputs = cases.single(attention_reference.forward(inputs, {}, rounded), ["o"])
    case = replace(forward_case("plain"), inputs=inputs, outputs=outputs)
    assert calls(check(replace(case, types=dict.fromkeys("qkv", "fp8_e4m3")))) == ["attention"]


def test_a_nan_is_not_taken_for_a_dead_row():
    inputs = cases.operands()
    inputs["q"][1, 2, 3, 4] = np.nan
    outputs = cases.single(attention_reference.forward(inputs, {}), ["o", "stats"])
    assert np.isnan(outputs["o"][1, 2, 3]).all()
    check(replace(forward_case("plain"), inputs=inputs, outputs=outputs))


def refusal_of(case, changes, **options):
    """An array replaces an input, None drops one, and anything else is an attribute."""
    arrays = {key: x for key, x in changes.items() if x is None or isinstance(x, np.ndarray)}
    inputs = {port: x for port, x in (case.inputs | arrays).items() if x is not None}
    attributes = case.attributes | {key: x for key, x in changes.items() if key not in arrays}
    case = replace(case, inputs=inputs, attributes=attributes)
    return refusal(encode(case.graph()), case.arrays(inputs), **options)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize("engine", ["cpu", "reference"])
@pytest.mark.parametrize("entry", [-1, 18])
def test_page_numbers_are_checked(entry, engine):
    case = forward_case("paged")
    table = case.inputs["page_table_v"].copy()
    table[1, 0, 4] = entry
    message = refusal_of(case, {"page_table_v": table}, engine=engine)
    assert "hipdnn.Sdpa" in message and "index" in message


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("plain", {"q": zeros(6, 29, 8)}, "needs rank 4"),
        ("plain", {"k": zeros(1, 6, 270, 8)}, "their batches differ"),
        ("plain", {"v": zeros(2, 4, 270, 5)}, "its heads do not divide q's"),
        ("plain", {"k": zeros(2, 6, 270, 7)}, "their last lengths differ"),
        ("plain", {"v": zeros(2, 6, 271, 5)}, "each key needs one value"),
        ("plain", {"attn_mask": zeros(29, 2)}, "attn_mask has shape [29,2]"),
        ("plain", {"attn_mask": zeros(270, dtype=bool)}, "input 3 cannot be bool"),
        ("plain", {"scale": zeros(2)}, "scale has shape [2]"),
        ("plain", {"padding_mask": True}, "padding_mask needs seq_len_q and seq_len_kv"),
        ("plain", {"left_bound": 0}, "left_bound can be 0 only with left_bound_inclusive"),
        ("plain", {"right_bound": -2}, "right_bound is -2"),
        ("plain", {"dropout_probability": 0.1}, "random stream is not specified"),
        ("plain", {"sink_token": zeros(6)}, "sink_token has shape [6]"),
        ("plain", {"block_mask": zeros(1, 1, 1, 3, dtype=np.uint8)}, "block_mask has shape"),
        ("dropout", {"dropout_probability": 1.0}, "must be in [0, 1)"),
        ("scale attribute", {"scale": one(1)}, "both a scale and attn_scale_value"),
        ("lengths", {"seq_len_q": None}, "only one of seq_len_q and seq_len_kv"),
        ("lengths", {"seq_len_kv": zeros(3, dtype=np.int32)}, "seq_len_kv has shape [3]"),
        ("paged", {"seq_len_q": None, "seq_len_kv": None}, "page_table_k needs seq_len_q"),
        ("paged", {"max_seq_len_kv": 289}, "has room for 288 keys, but there are 289"),
        ("paged", {"max_seq_len_kv": -4}, "at least one key"),
    ],
)
def test_a_forward_node_that_breaks_a_rule_is_refused(name, changes, message):
    assert message in refusal_of(forward_case(name), changes)


def test_the_random_stream_is_refused():
    case = forward_case("plain")
    assert "rng_dump is not" in refusal_of(
        replace(case, outputs={"o": one(0), "rng_dump": one(0)}), {}
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"do": zeros(2, 6, 29, 8)}, "do has shape [2,6,29,8]"),
        ({"stats": zeros(2, 6, 30)}, "stats has shape [2,6,30]"),
        ({"attn_mask": None}, "dbias needs an attn_mask"),
    ],
)
def test_a_backward_node_that_breaks_a_rule_is_refused(changes, message):
    assert message in refusal_of(backward_case("mask over keys"), changes)

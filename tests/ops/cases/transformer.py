import numpy as np

from ops.case import Case, Specified, Stored, i64, sample
from support import make_graph, node, random


def attentions():
    def case(*inputs, **options):
        return Specified("Attention", *inputs, opset=25, **options)

    q, k, v = random(2, 6, 33, 17), random(2, 2, 67, 17), random(2, 2, 67, 7)
    past = [random(2, 2, 131, 17), random(2, 2, 131, 7)]
    yield case(q, k, v, is_causal=1, softcap=2.0, scale=0.5)
    yield case(q, k, v, None, *past, outputs=3, is_causal=1, left_window_size=20)
    yield case(q, k, v, random(6, 33, 150), *past, outputs=3, right_window_size=3)
    yield case(q, k, v, None, None, None, i64([67, 20]), is_causal=1, left_window_size=9)
    yield case(q, k, v, sample(bool, 33, 40), None, None, i64([0, 40]))
    for mode in range(4):
        # The first query sees no key.
        mask, outputs = Stored(np.tri(33, 67, -1, bool)), ["y", "", "", "scores"]
        options = {"outputs": outputs, "softcap": 3.0, "qk_matmul_output_mode": mode}
        # The evaluator caps the raw scores too, unlike the specification and ONNX Runtime.
        yield (Specified if mode else Case)("Attention", q, k, v, mask, opset=23, **options)
    joined = [random(2, 7, 4 * 9), random(2, 17, 9), random(2, 17, 5)]
    yield case(*joined, q_num_heads=4, kv_num_heads=1, softmax_precision=11)
    yield case(*(x.astype("d") for x in (q, k, v)), softcap=1.5)
    yield Case(
        "Attention", q, k[:, :, :0], v[:, :, :0], opset=23, expect=np.zeros((2, 6, 33, 7), "f")
    )
    yield Case("Attention", q[:, :, :0], k, v, opset=23, expect=np.zeros((2, 6, 0, 7), "f"))


def flex_attentions():
    def modifier(op, *others):
        return make_graph(
            [node(op, ["s", *others], "t")], {"s": (np.float32, None)}, {"t": (np.float32, None)}
        )

    def expect(q, k, v):
        powers = np.exp(q @ k.mT / 3 + k)
        return np.sqrt(powers / powers.sum(-1, keepdims=True)) @ v

    qkv = [random(2, 3, 9, 9), random(2, 1, 9, 9), random(2, 1, 9, 5)]
    yield Specified("ai.onnx.preview.FlexAttention", *qkv, opset=26, scale=0.5)
    modifiers = {"score_mod": modifier("Add", "x1"), "prob_mod": modifier("Sqrt")}
    yield Case("ai.onnx.preview.FlexAttention", *qkv, expect=expect, **modifiers)


def rotations():
    positions = np.arange(14).reshape(2, 7) % 9
    for interleaved in (0, 1):
        options = {"opset": 23, "interleaved": interleaved}
        tables = [Stored(random(9, 17, seed=seed)) for seed in (1, 2)]
        yield Case("RotaryEmbedding", random(2, 3, 7, 34), *tables, positions, **options)
        rows = [random(2, 7, 3, seed=seed) for seed in (1, 2)]
        yield Case(
            "RotaryEmbedding",
            random(2, 7, 30),
            *rows,
            num_heads=3,
            rotary_embedding_dim=6,
            **options,
        )


def caches():
    for dtype in (np.float32, np.int8):
        cache, update = sample(dtype, 2, 3, 7, 5), sample(dtype, 2, 3, 3, 5)
        yield Specified("TensorScatter", cache, update, i64([4, 1]), opset=24)
        yield Specified("TensorScatter", cache, update, i64([5, 20]), opset=24, mode="circular")
    cache, update = (
        np.int8([[1, 2, 3], [4, 5, 6]]).astype("int4"),
        np.int8([[-1], [-2]]).astype("int4"),
    )
    expected = np.int8([[-1, 2, 3], [-2, 5, 6]])
    yield Case("TensorScatter", cache, update, opset=24, axis=1, expect=expected)

    options = {"opset": 29, "outputs": 2}
    weights, bias = Stored(random(33, 1, 4)), Stored(random(33))
    yield Specified("CausalConvWithState", random(2, 33, 17), weights, activation="silu", **options)
    yield Specified(
        "CausalConvWithState",
        random(1, 33, 1),
        weights,
        bias,
        random(1, 33, 6),
        dilation=2,
        **options,
    )


def linear_attentions():
    k = random(2, 7, 2 * 5) / 3
    for rule, decay, rate in (
        ("linear", None, None),
        ("gated", -abs(random(2, 7, 10)), None),
        ("delta", None, abs(random(2, 7, 1))),
        ("gated_delta", -abs(random(2, 7, 2)), abs(random(2, 7, 2))),
    ):
        inputs = [random(2, 7, 4 * 5), k, random(2, 7, 2 * 131), random(2, 2, 5, 131), decay, rate]
        options = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
        yield Specified("LinearAttention", *inputs, opset=29, outputs=3, **options)

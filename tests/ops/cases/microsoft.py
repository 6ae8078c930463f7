import itertools

import ml_dtypes
import numpy as np
from onnx import TensorProto

from ops.case import Case, Stored, f32, given, i64
from ops.cases.quantized import codes, operand, scales
from support import random


class Microsoft(Case):
    def __init__(self, op, *inputs, **options):
        super().__init__(f"com.microsoft.{op}", *inputs, **options)

    def model(self, declared=None):
        model = super().model(declared)
        for scores in model.graph.output[3:]:  # ONNX Runtime cannot infer their type
            scores.type.tensor_type.elem_type = TensorProto.FLOAT
        return model


def i32(values):
    return np.array(values, np.int32)


def ones_and_zeros(*shape):
    return i32(random(*shape) > -0.5)


def gelus():
    x, bias = random(2, 7, 33) * 2, Stored(random(33))
    yield from (Microsoft(op, x) for op in ("Gelu", "FastGelu", "QuickGelu"))
    yield from (Microsoft(op, x, bias) for op in ("BiasGelu", "FastGelu"))
    yield Microsoft("QuickGelu", x, alpha=0.7)


def fused_products():
    for a, b, batch_a, batch_b in ((0, 0, 0, 0), (1, 0, 0, 1), (0, 1, 1, 0), (1, 1, 1, 1)):
        flags = {"transA": a, "transB": b, "transBatchA": batch_a, "transBatchB": batch_b}
        yield Microsoft(
            "FusedMatMul", random(3, 3, 3, 3), random(3, 3, 3, 3, seed=1), alpha=0.5, **flags
        )
    yield Microsoft("FusedMatMul", random(2, 17, 7), Stored(random(33, 17)), transA=1, transB=1)
    yield Microsoft("FusedMatMul", random(17), random(17, 7), transA=1)

    x, w, bias = random(2, 6, 7, 9), Stored(random(4, 3, 3, 3)), Stored(random(4))
    for name, parameters in (
        ("LeakyRelu", [0.2]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.1, 0.4]),
    ):
        yield Microsoft("FusedConv", x, w, group=2, activation=name, activation_params=parameters)
    yield Microsoft(
        "FusedConv", x, w, bias, random(2, 4, 7, 9), group=2, pads=[1] * 4, activation="Relu"
    )

    inputs = [random(7, 17), Stored(random(33, 17)), random(33)]
    yield Microsoft("FusedGemm", *inputs, transB=1, alpha=0.5, beta=2.0, activation="Tanh")
    selu = {"activation": "Selu", "activation_alpha": 0.5, "activation_gamma": 3.0}
    yield Microsoft("FusedGemm", *inputs, transB=1, **selu)


def norms():
    x, (gain, shift, bias) = random(2, 7, 33), (Stored(random(33, seed=i)) for i in range(3))
    with_sum = ["y", "", "", "sum"]
    yield Microsoft("SkipLayerNormalization", x, random(7, 33), gain)
    yield Microsoft(
        "SkipLayerNormalization", x, x**2, gain, shift, bias, outputs=with_sum, epsilon=0.1
    )
    yield Microsoft("SkipSimplifiedLayerNormalization", x, x**2, gain, bias, outputs=with_sum)
    mean, deviation = (2 * x).mean(-1, keepdims=True), (2 * x).std(-1, keepdims=True)
    statistics = [(2 * x - mean) / deviation * gain.array, mean, 1 / deviation]
    yield Microsoft("SkipLayerNormalization", x, x, gain, outputs=3, expect=statistics)
    yield Case("SimplifiedLayerNormalization", x, gain, epsilon=0.1)
    yield Case("SimplifiedLayerNormalization", x, random(7, 33), axis=1, outputs=2)
    yield Case("LayerNormalization", x, gain, shift, opset=11)

    words, mask = i32(np.arange(14).reshape(2, 7) % 5), i32(np.arange(7) < [[7], [3]])
    tables = [Stored(random(rows, 33)) for rows in (5, 9, 2)]
    yield Microsoft(
        "EmbedLayerNormalization", words, words % 2, *tables, gain, shift, mask, outputs=3
    )
    positions = words[:1] + 4
    yield Microsoft(
        "EmbedLayerNormalization",
        words,
        None,
        *tables[:2],
        None,
        gain,
        shift,
        None,
        positions,
        outputs=2,
    )


def projecting_attentions():
    def case(*inputs, **options):
        weights = [Stored(random(17, 72) / 4), Stored(random(72))]
        return Microsoft("Attention", random(2, 7, 17), *weights, *inputs, num_heads=3, **options)

    yield case(qkv_hidden_sizes=[18, 18, 36], scale=0.3)
    for mask in (i32([7, 3]), i32([7, 5, 2, 1]), ones_and_zeros(2, 7), ones_and_zeros(2, 7, 7)):
        yield case(mask, None, random(1, 3, 7, 7), mask_filter_value=-3.0)
    yield case(ones_and_zeros(2, 12), random(2, 2, 3, 5, 8), unidirectional=1, outputs=2)
    yield case(unidirectional=1, outputs=2)

    x, weights = operand(np.uint8, (2, 7, 17)), operand(np.uint8, (17, 72), 72, kind=Stored)
    inputs = [x[0], weights[0], random(72), x[1] / 4, weights[1], i32([7, 3]), x[2], weights[2]]
    yield Microsoft("QAttention", *inputs, num_heads=3)
    yield Microsoft(
        "QAttention",
        *inputs[:5],
        None,
        *inputs[6:],
        random(2, 2, 3, 5, 8),
        num_heads=3,
        unidirectional=1,
        outputs=2,
    )


def multi_head_attentions():
    def case(*inputs, **options):
        return Microsoft("MultiHeadAttention", random(2, 7, 24), *inputs, num_heads=3, **options)

    k, v, bias = random(2, 17, 24), random(2, 17, 15), Stored(random(63))
    yield case(k, v, bias, i32([17, 4]), random(2, 1, 7, 17), scale=0.2)
    yield case(k, v, None, ones_and_zeros(2, 17), outputs=4, mask_filter_value=-5.0)
    yield case(random(2, 3, 17, 8), random(2, 3, 17, 8, seed=1), random(72))
    new = [random(2, 7, 24, seed=seed) for seed in (1, 2)]
    past = [random(2, 3, 33, 8, seed=seed) for seed in (1, 2)]
    yield case(*new, random(72), ones_and_zeros(2, 40), None, *past, unidirectional=1, outputs=3)


def group_query(tokens, lengths, held, *extras, packed=False, **options):
    """Samples of these lengths, of which `tokens` are new, and a cache with room for `held`."""
    batch = len(lengths)
    qkv = [random(batch, tokens, heads * 16, seed=i) for i, heads in enumerate((6, 2, 2))]
    qkv = [np.concatenate(qkv, 2), None, None] if packed else qkv
    is_filled = np.arange(held)[:, None] < np.reshape(lengths, (-1, 1, 1, 1)) - tokens
    past = [random(batch, 2, held, 16, seed=seed) * is_filled for seed in (1, 2)]
    inputs = [*qkv, *past, i32(lengths) - 1, i32(max(lengths)), *extras]
    return Microsoft(
        "GroupQueryAttention", *inputs, num_heads=6, kv_num_heads=2, outputs=3, **options
    )


def group_query_attentions():
    tables = [Stored(random(70, 8, seed=seed)) for seed in (1, 2)]
    yield group_query(33, [33, 33], 0)
    yield group_query(33, [33], 0, *tables, do_rotary=1, packed=True, local_window_size=5)
    yield group_query(1, [34, 20], 33, *tables, do_rotary=1, rotary_interleaved=1, softcap=2.0)
    yield group_query(1, [9, 20], 67, smooth_softmax=1, scale=0.1)
    yield group_query(
        7, [40], 33, *tables, i64([np.arange(7) * 2]), random(1, 6, 7, 40), random(6), do_rotary=1
    )
    yield group_query(7, [7], 0, *tables, i64([np.arange(7) * 2 + 1]), do_rotary=1)
    yield group_query(7, [40], 33, causal=0)


def rotations():
    tables = [Stored(random(17, 4, seed=seed)) for seed in (1, 2)]
    positions = np.arange(14).reshape(2, 7)
    yield Microsoft("RotaryEmbedding", random(2, 7, 24), positions, *tables)
    yield Microsoft("RotaryEmbedding", random(2, 3, 7, 8), i64([5]), *tables, interleaved=1)
    yield Microsoft(
        "RotaryEmbedding", random(2, 7, 36), positions, *tables, num_heads=3, rotary_embedding_dim=8
    )


def few_bit_products():
    x, sizes = random(2, 7, 70), {"K": 70, "N": 33, "block_size": 32}
    for bits, kind in ((2, Stored), (4, Stored), (4, given), (8, Stored)):
        weights = [kind(codes(np.uint8, 33, 3, 4 * bits)), kind(scales(33, 3))]
        yield Microsoft("MatMulNBits", x, *weights, bits=bits, **sizes)
        zero_points = kind(codes(np.uint8, 33, -(-3 * bits // 8)))
        yield Microsoft(
            "MatMulNBits", x, *weights, zero_points, None, random(33), bits=bits, **sizes
        )
    weights = [Stored(codes(np.uint8, 33, 3, 16)), Stored(scales(99))]
    yield Microsoft("MatMulNBits", x, *weights, Stored(random(99) + 8), **sizes)
    yield Microsoft("MatMulNBits", x, *weights, None, Stored(i32(np.arange(70) % 3)), **sizes)
    yield Microsoft(
        "MatMulNBits", x, codes(np.uint8, 0, 3, 16), scales(0), None, None, random(33), **sizes
    )


def few_bit_tables():
    def case(table, indices, *parameters, **options):
        stored = map(Stored, parameters)
        return Microsoft(
            "GatherBlockQuantized", Stored(table), indices, *stored, block_size=16, **options
        )

    indices = i64([[0, -1, 3], [4, 9, 1]])
    yield case(codes(ml_dtypes.int4, 5, 40), indices, scales(5, 3))
    table, zero_points = codes(ml_dtypes.uint4, 33, 5, 3), codes(ml_dtypes.uint4, 3, 5, 3)
    yield case(table, i32(indices), scales(3, 5, 3), zero_points, gather_axis=1, quantize_axis=0)
    yield case(codes(np.uint8, 5, 24), indices, scales(5, 3), codes(np.uint8, 5, 2))
    yield case(codes(np.uint8, 5, 48), indices, scales(5, 3), bits=8)


def quantized_products():
    (a, a_scale, a_zero), b = (
        operand(np.uint8, (7, 300)),
        operand(np.uint8, (300, 17), 17, kind=Stored),
    )
    yield Microsoft("DynamicQuantizeMatMul", random(2, 7, 300), *b, random(17))
    yield Microsoft("MatMulIntegerToFloat", a, b[0], a_scale, b[1], a_zero, b[2], random(17))
    bias, turned = codes(np.int16, 17).astype(np.int32), Stored(b[0].array.T.copy())
    yield Microsoft("QGemm", a.T.copy(), a_scale, a_zero, *b, bias, transA=1, alpha=0.5)
    yield Microsoft(
        "QGemm", a, a_scale, a_zero, turned, *b[1:], bias, f32(3), np.uint8(99), transB=1
    )


def quantized_layers():
    for op, dtype in itertools.product(("QLinearAdd", "QLinearMul"), (np.uint8, np.int8)):
        yield Microsoft(
            op, *operand(dtype, (7, 33)), *operand(dtype, (33,)), f32(0.0713), codes(dtype)
        )
    x, result = operand(np.uint8, (2, 3, 7, 9)), [f32(0.0713), np.uint8(99)]
    yield Microsoft("QLinearSigmoid", *x[:2], None, f32(0.00413), np.uint8(3))
    yield Microsoft("QLinearLeakyRelu", *x, *result, alpha=0.3)
    yield Microsoft("QLinearGlobalAveragePool", *x, *result, channels_last=0)
    yield Microsoft("QLinearAveragePool", *x, *result, kernel_shape=[3, 2], pads=[1, 0, 1, 0])
    yield Microsoft("QLinearConcat", *result, *x, *operand(np.uint8, (2, 1, 7, 9)), *x, axis=1)
    for opset in (11, 13):
        case = Microsoft("QLinearSoftmax", *x, f32(1 / 256), np.uint8(0), axis=2)
        case.attributes["opset"] = opset
        yield case
    yield Microsoft("QuantizeLinear", random(3, 7), scales(3), codes(np.int16, 3), axis=0)
    yield Microsoft("DequantizeLinear", *operand(np.uint16, (3, 7)))

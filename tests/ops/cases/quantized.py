import itertools

import ml_dtypes
import numpy as np
from onnx import TensorProto
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from ops.case import Case, Specified, Stored, f32, given
from support import random

BYTES = (np.uint8, np.int8)


def codes(dtype, *shape, seed=0):
    """Integers from the type's whole range."""
    limits = ml_dtypes.iinfo(dtype)
    values = np.random.default_rng([seed, *shape]).integers(limits.min, limits.max + 1, shape)
    return np.asarray(values).astype(dtype)


def scales(*shape, size=0.02):
    return np.asarray((abs(random(*shape, seed=3)) + 0.5) * size, np.float32)


def quantizing():
    x = random(3, 7, 33) * 4
    for dtype in (*BYTES, np.uint16, np.int16):
        yield Case("QuantizeLinear", x, Stored(scales()), Stored(codes(dtype)))
        yield Case("QuantizeLinear", x, scales(33), codes(dtype, 33), axis=-1)
        yield Case("DequantizeLinear", codes(dtype, 3, 7, 33), scales(7), Stored(codes(dtype, 7)))
    yield Case("QuantizeLinear", x, scales(1), opset=10)
    yield Case("QuantizeLinear", x, scales(3, 7, 5), codes(np.int8, 3, 7, 5), axis=2, block_size=8)
    yield Case("QuantizeLinear", random(0, 3), scales(3), output_dtype=TensorProto.INT8)
    # Ties go to even before the zero point is added.
    yield Case(
        "QuantizeLinear", f32([0.5, 1.5, 2.5]), f32(1), np.uint8(1), expect=np.uint8([1, 3, 3])
    )
    extremes = f32([np.inf, -np.inf, 3e38, -3e38, 2**22 + 0.5, -(2**22) - 0.5])
    yield Case("QuantizeLinear", extremes, f32(1), np.int8(3), expect=np.int8([127, -128] * 3))
    # The quotient is 2.5 in float16, and over that otherwise.
    x, one = f32([2.5004]), f32(1)
    yield Case("QuantizeLinear", x, one, opset=23, expect=np.uint8([3]))
    yield Case("QuantizeLinear", x, one, opset=23, precision=10, expect=np.uint8([2]))
    yield Case("QuantizeLinear", x, np.float16(1), opset=23, expect=np.uint8([2]))
    yield Case("QuantizeLinear", x, one, opset=23, precision=11, expect=np.uint8([3]))


def dequantizing():
    yield Case("DequantizeLinear", codes(np.int32, 67), Stored(scales()))
    yield Case("DequantizeLinear", codes(np.int8, 7, 33), scales(7).astype("e"), axis=0)
    for dtype, kind in itertools.product((ml_dtypes.int4, ml_dtypes.uint2), (given, Stored)):
        yield Case(
            "DequantizeLinear",
            kind(codes(dtype, 37, 5)),
            kind(scales(3, 5)),
            kind(codes(dtype, 3, 5)),
            opset=25,
            axis=0,
            block_size=16,
            expect=lambda q, s, z: (
                (q.astype("f") - z.astype("f").repeat(16, 0)[:37]) * s.repeat(16, 0)[:37]
            ),
        )
    q, power = f32([1.5, -6]).astype("float6_e2m3fn"), f32(0.25).astype("float8_e8m0fnu")
    yield Case("DequantizeLinear", q, power, opset=28, output_dtype=1, expect=f32([0.375, -1.5]))


def dynamic_quantizing():
    for x in (random(7, 131), abs(random(33)), -abs(random(2, 3, 5)), f32(3)):
        yield Case("DynamicQuantizeLinear", x, outputs=3)
    for shape in ((2, 3), (0, 3)):
        results = [np.zeros(shape, np.uint8), f32(1), np.uint8(0)]
        yield Case("DynamicQuantizeLinear", np.zeros(shape, "f"), outputs=3, expect=results)
    results = [np.uint8([0, 255, 1, 3, 3]), f32(1), np.uint8(1)]
    yield Case("DynamicQuantizeLinear", f32([-1, 254, 0.5, 1.5, 2.5]), outputs=3, expect=results)


def integer_product(a, b, a_zero=0, b_zero=0):
    a_zero = np.reshape(a_zero, (-1, 1)) if np.ndim(a_zero) == 1 else a_zero
    return (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)


def integer_matmuls():
    def case(*inputs):
        return Case("MatMulInteger", *inputs, expect=integer_product)

    yield case(np.uint8([[255, 255]]), np.int8([[127], [127]]))
    for (left, right), depth in zip(
        itertools.product(BYTES, BYTES), (7, 300, 1031, 67), strict=True
    ):
        a, b = codes(left, 2, 7, depth), codes(right, depth, 33)
        yield case(a, Stored(b), codes(left), Stored(codes(right, 33)))
    a, b = codes(np.uint8, 2, 7, 17), codes(np.int8, 2, 17, 7)
    yield case(a[0], b[0], codes(np.uint8, 7), codes(np.int8, 7))
    yield case(a, b, codes(np.uint8, 2, 7, 1), codes(np.int8, 2, 1, 7))
    yield case(a[0, 0], b)
    yield case(codes(np.uint8, 3, 0), codes(np.uint8, 0, 5))
    # Odd sums far above 2^24, from one, two and many pieces.
    for depth in (258, 259, 517, 9001):
        yield case(np.full((3, depth), 255, np.uint8), Stored(255 - codes(np.uint8, depth, 17) % 2))


def integer_convolutions():
    def case(x, w, **attributes):
        zero_points = (codes(np.uint8), Stored(codes(np.uint8, seed=1)))
        return Case(
            "ConvInteger",
            codes(np.uint8, *x),
            Stored(codes(np.uint8, *w)),
            *zero_points,
            **attributes,
        )

    yield case((2, 3, 9, 7), (5, 3, 3, 2), pads=[1, 0, 2, 1], strides=[2, 1], dilations=[1, 2])
    yield case((1, 7, 33), (7, 1, 3), group=7, auto_pad="SAME_LOWER")
    yield case((1, 134, 5, 5), (6, 67, 3, 3), group=2)
    yield case((1, 2, 300), (3, 2, 290))
    # Winograd would take this one, and round.
    x, w = codes(np.uint8, 1, 96, 16, 16) | 192, codes(np.uint8, 32, 96, 3, 3) | 192
    yield Case("ConvInteger", x, Stored(w), pads=[1] * 4)
    x, w, zero_points = codes(np.int8, 1, 3, 5), codes(np.int8, 4, 3, 1), codes(np.int8, 4)
    expected = integer_product(w[..., 0], x, zero_points)
    yield Case("ConvInteger", x, w, None, zero_points, expect=expected)


def operand(dtype, shape, *each, kind=given, seed=0):
    """A tensor, its scale and its zero point, which have the shape `each`."""
    return [kind(x) for x in (codes(dtype, *shape, seed=seed), scales(*each), codes(dtype, *each))]


def linear_products():
    for dtype, each in ((np.uint8, ()), (np.int8, (17,))):
        result = [Stored(f32(0.9)), Stored(codes(dtype))]
        a, b = operand(dtype, (2, 7, 600)), operand(dtype, (600, 17), *each, kind=Stored)
        yield Case("QLinearMatMul", *a, *b, *result)
    x, result = operand(np.uint8, (2, 40, 7, 9)), [f32(0.7), np.uint8(100)]
    for each in ((), (6,)):
        w = [Stored(codes(np.uint8, 6, 40, 3, 3)), scales(*each), np.full(each, 128, np.uint8)]
        yield Case(
            "QLinearConv", *x, *w, *result, codes(np.int16, 6).astype(np.int32), pads=[1] * 4
        )
    a, zero = f32([[1.5, -2], [400, 400]]).astype("float8_e4m3fn"), f32(0).astype("float8_e4m3fn")
    yield Case(
        "QLinearMatMul",
        a,
        f32(1),
        zero,
        a,
        f32(1),
        zero,
        f32(2),
        zero,
        expect=((a.astype("f") @ a.astype("f")) / 2).clip(-448, 448).astype(a.dtype).astype("f"),
    )


def bits():
    x = random(3, 7)
    yield Case("BitCast", x, opset=26, to=TensorProto.INT32, expect=x.view(np.int32))
    yield Case("BitCast", np.uint8([0, 1, 2]), opset=26, to=9, expect=np.bool_([0, 1, 1]))
    nibbles = codes(ml_dtypes.uint4, 7)
    signed = nibbles.view(ml_dtypes.int4).astype(np.int8)
    yield Case("BitCast", nibbles, opset=26, to=TensorProto.INT4, expect=signed)

    ones = codes(np.uint8, 2, 19, 3) % 2
    packed = np.packbits(ones, 1, "little")
    yield Case("Pack", ones, opset=29, bits=1, axis=1, expect=packed)
    yield Case("Unpack", packed, np.int64(19), opset=29, bits=1, axis=1, expect=ones)
    digits, grouped = np.uint8([0, 1, 2, 0, 1, 1, 2]), {"radix": 3, "group_size": 5, "opset": 29}
    word = np.uint32([102 + 256 * 7])
    yield Case("Pack", digits, output_type=TensorProto.UINT32, expect=word, **grouped)
    yield Case("Unpack", word, Stored(np.int64(7)), expect=digits, **grouped)


def gguf_blocks():
    names = "q1_0 q2_0 q4_0 q4_1 q5_0 q5_1 q8_0 q8_1 iq4_nl mxfp4"
    names += " tq2_0 q8_k q2_k q3_k q4_k q5_k q6_k iq4_xs"
    for name in (f"gguf:{name}" for name in names.split()):
        elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
        blocks = codes(np.uint8, 2, size)
        # Wherever the scales and offsets are, they are then of one size.
        blocks[:, [1, 3, -3, -1]] = 0x3C
        blocks[:, 0] = 127
        yield Specified(
            "DequantizePacked", blocks.ravel(), opset=29, format=name, shape=[2, elements]
        )

"""Products and convolutions in types narrower than float32, with what they must give.

The scales are powers of two and the sums stay small, so that nothing rounds and results are exact.
"""

import itertools
from dataclasses import dataclass, field
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import support
from sketch import Sketch, Value

U8, I8, U4, I4 = np.uint8, np.int8, ml_dtypes.uint4, ml_dtypes.int4
BF16, F16, F32 = ml_dtypes.bfloat16, np.float16, np.float32
CASES = []


@dataclass
class Expected:
    value: Value
    array: np.ndarray | None  # None for ONNX Runtime's
    kernels: str  # those that must be called; a choice is written a|b
    options: dict = field(default_factory=dict)


def cases(*variants):
    def register(build):
        for arguments in variants:
            label = ",".join(f"{k}={getattr(v, '__name__', v)}" for k, v in arguments.items())
            CASES.append(pytest.param(partial(build, **arguments), id=f"{build.__name__}[{label}]"))
        return build

    return register


def check(build, processors, thread_counts):
    """`processors` lists pairs of an instruction set and a value of the knob cpu.dots."""
    s = Sketch()
    case = build(s)
    model = s.model(case.value)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    expected = {case.value.name: case.array}
    if case.array is None:
        expected = support.run_onnxruntime(model, s.inputs)
    for isa, dots in processors:
        options = {"isa": isa, "knob": f"cpu.dots={dots}", **case.options}
        for threads in thread_counts:
            results = support.run(model, s.inputs, threads=threads, **options)
            results = support.retyped_like(results, expected)
            support.assert_close(results, expected, 0, f"{isa}, dots {dots}, {threads} threads")
    groups = support.info(model, s.inputs, **case.options)["groups"]
    calls = {call for group in groups for call in group["calls"].split("+")}
    for choice in case.kernels.split():
        assert calls & set(choice.split("|")), calls


def integers(dtype, *shape, limit=None, seed=0):
    bounds = (-limit, limit) if limit else (ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max)
    numbers = np.random.default_rng([seed, *shape]).integers(*bounds, shape, endpoint=True)
    return np.asarray(numbers).astype(dtype)


def scales(*shape, seed=0):
    return F32(2.0 ** integers(int, *shape, limit=1, seed=seed))


def convolve(x, w, group=1, stride=1, dilation=1, pads=None):
    rank = x.ndim - 2
    pads = pads or [0] * 2 * rank
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    spans = [(length - 1) * dilation + 1 for length in w.shape[2:]]
    x = np.lib.stride_tricks.sliding_window_view(x, spans, range(2, x.ndim))
    x = x[:, :, *[np.s_[::stride]] * rank, *[np.s_[::dilation]] * rank]
    summed = [1, *range(-rank, 0)]
    pairs = zip(np.split(x, group, 1), np.split(w, group), strict=True)
    parts = [np.tensordot(inputs, weights, (summed, summed)) for inputs, weights in pairs]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


def window(rank, group=1, stride=1, dilation=1, pads=None):
    steps = {"strides": [stride] * rank, "dilations": [dilation] * rank}
    return {"group": group, "pads": pads or [0] * 2 * rank, **steps}


def channels_last(s, array):
    """The array as an input, with its channels innermost in memory."""
    perm = [0, array.ndim - 1, *range(1, array.ndim - 1)]
    return s.Transpose(s.given(np.moveaxis(array, 1, -1).copy()), perm=perm)


BYTE_PAIRS = [{"a": a, "b": b} for a, b in itertools.product((U8, I8), repeat=2)]
PRODUCTS = [
    {"left": (1, 70), "right": (70, 131)},
    {"left": (2, 3), "right": (3, 1), "constant": False},
    {"left": (3, 33), "right": (33, 17), "transposed": True},
    {"left": (5, 64), "right": (64, 40), "transposed": True, "constant": False},
    {"left": (67, 129), "right": (129, 75)},
    {"left": (2, 3, 10, 21), "right": (3, 21, 50), "constant": False},
    {"left": (45,), "right": (2, 45, 9)},
    {"left": (7, 85), "right": (85,)},
]
WINDOWS = [
    {"x": (2, 3, 11, 12), "w": (19, 3, 3, 3), "pads": [1, 2, 0, 1], "stride": 2},
    {"x": (1, 20, 7, 9), "w": (70, 20, 3, 2), "dilation": 2, "last": True},
    {"x": (2, 37, 5, 7), "w": (21, 37, 1, 1), "last": True},
    {"x": (1, 36, 5, 7), "w": (21, 36, 1, 1), "stride": 2},
    {"x": (1, 7, 6, 6), "w": (11, 7, 1, 1), "pads": [1, 0, 0, 2], "last": True},
    {"x": (1, 24, 6, 5), "w": (51, 8, 3, 3), "group": 3, "pads": [1] * 4, "last": True},
    {"x": (1, 24, 6, 5), "w": (51, 8, 1, 1), "group": 3, "last": True},
    {"x": (2, 5, 150), "w": (18, 5, 4), "pads": [3, 1]},
    {"x": (1, 6, 4, 5, 3), "w": (17, 6, 2, 3, 2), "pads": [1] * 6},
]


def second_operand(s, array, constant, transposed):
    stored = array.T.copy() if transposed else array
    value = s.constant(stored) if constant else s.given(stored)
    return s.Transpose(value) if transposed else value


@cases(*({**shapes, **types} for shapes, types in zip(PRODUCTS, itertools.cycle(BYTE_PAIRS))))
def byte_product(s, left, right, a, b, constant=True, transposed=False):
    x, w = integers(a, *left), integers(b, *right, seed=1)
    x_zero, w_zero = integers(a, seed=2), integers(b, *right[1:] if len(right) == 2 else (), seed=3)
    operands = s.given(x), second_operand(s, w, constant, transposed)
    y = s.MatMulInteger(*operands, s.given(x_zero), w_zero)
    return Expected(y, (np.int32(x) - x_zero) @ (np.int32(w) - w_zero), "int8-gemm")


@cases(*BYTE_PAIRS)
def extreme_bytes(s, a, b):
    """Two such products overflow 16 bits, and their sum has more digits than a float."""
    x, w = (np.tile([[np.iinfo(t).min], [np.iinfo(t).max]], (4, 4099)).astype(t) for t in (a, b))
    return Expected(s.MatMulInteger(s.given(x), w.T), np.int32(x) @ np.int32(w.T), "int8-gemm")


@cases(*({**shapes, **types} for shapes, types in zip(WINDOWS, itertools.cycle(BYTE_PAIRS))))
def byte_convolution(s, x, w, a, b, last=False, **how):
    x, w = integers(a, *x), integers(b, *w, seed=1)
    x_zero, w_zero = integers(a, seed=2), integers(b, len(w), seed=3)
    given = channels_last(s, x) if last else s.given(x)
    y = s.ConvInteger(given, w, x_zero, w_zero, **window(x.ndim - 2, **how))
    return Expected(
        y, convolve(np.int32(x) - x_zero, (np.int32(w).T - w_zero).T, **how), "int8-conv"
    )


@cases(
    {"x": (2, 83, 6, 37), "kernel": (3, 3), "pads": [1] * 4},
    {"x": (1, 32, 9, 9), "kernel": (3, 3), "pads": [0, 0, 1, 1], "stride": 2, "a": I8},
    {"x": (1, 19, 9, 70), "kernel": (5, 5), "pads": [2] * 4, "stride": 2},
    {"x": (1, 17, 4, 20), "kernel": (4, 9), "pads": [5, 4, 4, 10], "stride": 3, "a": I8},
    {"x": (2, 35, 40), "kernel": (2,), "stride": 5},
    {"x": (1, 70, 9, 23), "kernel": (3, 3), "pads": [2] * 4, "dilation": 2},
    {"x": (1, 21, 14, 31), "kernel": (4, 5), "pads": [3, 7, 0, 1], "dilation": 3, "stride": 2},
    {"x": (1, 18, 90), "kernel": (7,), "pads": [20, 9], "dilation": 11, "stride": 9, "a": I8},
)
def depthwise_bytes(s, x, kernel, a=U8, **how):
    x, zero = integers(a, *x), a(77)
    w, factors = integers(I8, x.shape[1], 1, *kernel), scales(x.shape[1])
    x[:, 0], w[0] = np.iinfo(a).max, -128
    how["group"] = len(w)
    real = s.DequantizeLinear(s.given(x), 0.5, zero), s.DequantizeLinear(w, factors, axis=0)
    expected = convolve((F32(x) - zero) / 2, (w.T * factors).T, **how)
    return Expected(s.Conv(*real, **window(len(kernel), **how)), expected, "int8-depthwise-conv")


@cases(*({"dtype": t, "channels": c} for t, c in itertools.product((U8, I8), (20, 72))))
def quantised_block(s, dtype, channels):
    """Requantisation with ties and saturation, a residual, and pooling."""

    def requantised(x, scale, zero):
        zero = dtype(zero + np.iinfo(dtype).min)
        return s.DequantizeLinear(s.QuantizeLinear(x, scale, zero), scale, zero)

    def layer(x, *shape, **attributes):
        w = s.DequantizeLinear(integers(I8, *shape, limit=3), scales(shape[0]), axis=0)
        return s.Conv(x, w, integers(F32, shape[0], limit=50), **attributes)

    x = requantised(s.given(integers(F32, 1, 3, 13, 14, limit=99)), 2.0, 120)
    x = requantised(s.Relu(layer(x, channels, 3, 3, 3)), 8.0, 0)
    x = requantised(s.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 8.0, 0)
    y = layer(x, channels, 1, 3, 3, group=channels, pads=[1] * 4)
    y = requantised(s.Clip(y, -900.0, 1500.0), 16.0, 100)
    y = requantised(layer(y, channels, channels, 1, 1), 128.0, 131)
    y = s.QuantizeLinear(s.Relu(x + y), 32.0, dtype(3))
    return Expected(y, None, "int8-conv int8-depthwise-conv pool")


BFLOAT_KERNELS = "bf16-{0}|bf16-weights-{0}"


def sixteen_bit_kernels(dtype, kind):
    return f"f16-weights-{kind}" if dtype == F16 else BFLOAT_KERNELS.format(kind)


@cases(*({**shapes, "dtype": dtype} for shapes in PRODUCTS for dtype in (BF16, F16)))
def half_product(s, left, right, dtype, constant=True, transposed=False):
    x, w = integers(dtype, *left, limit=9), integers(dtype, *right, limit=9, seed=1)
    y = s.given(x) @ second_operand(s, w, constant, transposed)
    return Expected(y, (F32(x) @ F32(w)).astype(dtype), sixteen_bit_kernels(dtype, "gemm"))


@cases(*({**shapes, "dtype": dtype} for shapes in WINDOWS for dtype in (BF16, F16, F32)))
def half_convolution(s, x, w, dtype, last=False, **how):
    x, w = integers(dtype, *x, limit=9), integers(dtype, *w, limit=9, seed=1)
    bias = integers(dtype, len(w), limit=9)
    given = channels_last(s, x) if last else s.given(x)
    y = s.Relu(s.Conv(given, w, bias, **window(x.ndim - 2, **how)))
    expected = convolve(F32(x), F32(w), **how) + F32(bias).reshape(-1, *[1] * (x.ndim - 2))
    kernels = sixteen_bit_kernels(dtype, "conv")
    return Expected(y, np.maximum(expected, 0).astype(dtype), kernels, {"precision": "bf16"})


@cases({"rows": 1}, {"rows": 3, "transposed": True}, {"rows": 40})
def weights_round_to_the_nearest_bfloat(s, rows, transposed=False):
    w = support.random(41, 70)
    w[0, :2] = 1 + 2**-8, 1 + 3 * 2**-8
    y = s.given(np.eye(rows, 41, dtype=F32)) @ second_operand(s, w, True, transposed)
    expected = F32(w[:rows].astype(BF16))
    return Expected(y, expected, BFLOAT_KERNELS.format("gemm"), {"precision": "bf16"})


@cases({})
def large_results_round_to_whole_numbers(s):
    x, w = integers(F32, 4, 1, limit=8000) + F32(0.5), integers(F16, 1, 70, limit=1000)
    return Expected(s.Round(s.given(x) @ s.Cast(w, to=1)), np.round(x * w), "f16-weights-gemm")


@cases({"stride": 2, "kernel": 2}, {"stride": 2, "kernel": 3, "channels": 7})
def transposed_convolution_in_bfloats(s, stride, kernel, channels=12):
    x, w = (
        integers(F32, 1, channels, 5, 6, limit=9),
        integers(F32, channels, 19, kernel, kernel, limit=9),
    )
    y = s.ConvTranspose(s.given(x), w, strides=[stride] * 2)
    return Expected(y, None, BFLOAT_KERNELS.format("conv"), {"precision": "bf16"})


@cases(
    {"rows": 1, "dtype": U4, "block": 32},
    {"rows": 3, "dtype": I4, "block": 8, "has_zeros": False},
    {"rows": 37, "dtype": I4, "block": 48, "transposed": True},
    {"rows": 2, "dtype": U8, "block": 16, "transposed": True},
    {"rows": 7, "dtype": I8, "block": 32},
    {"rows": 4, "dtype": I8, "block": 0, "has_zeros": False},
    {"rows": 1, "dtype": U4, "block": 0, "transposed": True},
)
def dequantised_weights(s, rows, dtype, block, has_zeros=True, transposed=False):
    depth, columns = 96, 75
    x, codes = integers(F32, rows, depth, limit=9), integers(dtype, depth, columns)
    grid = (depth // block, columns) if block else (columns,)
    factors, zeros = scales(*grid), integers(dtype, *grid, seed=1)
    parts = [part.T if transposed else part for part in (codes, factors, zeros)[: 2 + has_zeros]]
    w = s.DequantizeLinear(*parts, axis=int(transposed == bool(block)), block_size=block)
    y = s.given(x) @ (s.Transpose(w) if transposed else w)
    factors, zeros = (np.repeat(F32(z), block, 0) if block else F32(z) for z in (factors, zeros))
    kernel = "int8-weights-gemm" if dtype in (U8, I8) else "int4-weights-gemm"
    return Expected(y, x @ ((F32(codes) - zeros * has_zeros) * factors), kernel)


@cases(
    {"rows": 1, "level": 0},
    {"rows": 1, "level": 4, "has_zeros": True},
    {"rows": 2, "level": 4, "block": 16},
    {"rows": 38, "level": 4, "block": 128, "has_zeros": True},
    {"rows": 5, "level": 4, "bits": 8, "has_zeros": True},
)
def matmul_n_bits(s, rows, level, block=32, bits=4, has_zeros=False):
    """Each block of the input reaches 127, so rounding it to bytes loses nothing."""
    blocks, columns = 3, 83
    x = integers(F32, rows, blocks * block, limit=127)
    x[:, ::block] = -127
    codes, factors = integers(U8, columns, blocks, block * bits // 8), scales(columns, blocks)
    zeros = integers(U8, columns, -(-blocks * bits // 8), seed=1) if has_zeros else None
    sizes = {"K": blocks * block, "N": columns, "bits": bits, "block_size": block}
    y = s.MatMulNBits(
        s.given(x), codes, factors, zeros, domain="com.microsoft", accuracy_level=level, **sizes
    )

    def fields(array):
        return F32(array if bits == 8 else np.stack([array & 15, array >> 4], -1))

    middle = fields(zeros).reshape(columns, -1, 1)[:, :blocks] if has_zeros else 2 ** (bits - 1)
    w = (fields(codes).reshape(columns, blocks, block) - middle) * factors[..., None]
    kernels = f"int{bits}-weights-gemm" + ("|int4-gemm" if level == 4 else "")
    return Expected(y, x @ w.reshape(columns, -1).T, kernels)

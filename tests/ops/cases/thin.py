"""Shapes with too few channels, columns or rows to fill a vector the usual way."""

import itertools

import numpy as np

from ops.case import Case, Stored, f32, given, i64, sample
from support import random


def dot_products():
    for columns, kind in [(1, Stored), (2, given), (3, Stored)]:
        yield Case("MatMul", random(13, 203), kind(random(203, columns)))
    yield Case("MatMul", random(7, 90001), Stored(random(90001, 1)))  # in several chunks
    yield Case("MatMul", random(2, 5, 1, 99), random(5, 99, 1))
    for rows in (1, 4):
        yield Case("Gemm", random(rows, 203), random(131, 203), random(131), transB=1)
    bias = Stored(random(2))
    yield Case("Conv", random(2, 35, 9, 8), Stored(random(2, 35, 3, 3)), bias, pads=[1] * 4)
    yield Case("Conv", random(1, 66, 40), random(2, 33, 5), bias, dilations=[2], group=2)
    yield Case("ConvTranspose", random(1, 67, 9), Stored(random(67, 1, 16)), strides=[4])


def depthwise_windows():
    for channels, kind in [(3, given), (83, Stored)]:
        bias, both = Stored(random(channels)), {"group": channels}
        x, w = random(2, channels, 4, 5, 7), kind(random(channels, 1, 3, 2, 3))
        yield Case("Conv", x, w, bias, pads=[1, 0, 1, 1, 1, 0], strides=[1, 2, 1], **both)
        x, w = random(1, channels, 40), kind(random(channels, 1, 15))
        yield Case("Conv", x, w, pads=[14, 0], **both)
        x, w = random(2, channels, 5, 7), kind(random(channels, 1, 4, 2))
        yield Case("ConvTranspose", x, w, bias, pads=[1, 0, 1, 0], strides=[2, 3], **both)


def long_lines_of_few_channels():
    window = {"kernel_shape": [2, 4], "pads": [1, 2, 0, 3], "ceil_mode": 1}
    for channels, stride in [(1, 1), (3, 3)]:
        x = random(2, channels, 3, 1100)
        yield Case("MaxPool", x, strides=[1, stride], dilations=[1, 2], **window)
        yield Case("AveragePool", x, strides=[1, stride], **window)


def resizing_with_channels_last():
    for mode in ("nearest", "linear"):
        yield Case("Resize", random(2, 9, 5, 19), None, Stored(f32([1, 2, 3, 1])), mode=mode)


def lines():
    for dtype, axis in itertools.product((np.float32, np.int32, np.int64), (0, 2)):
        x = sample(dtype, 37, 5, 67)
        yield Case(
            "CumSum", x, Stored(i64(axis)), reverse=axis // 2, exclusive=int(dtype == np.int32)
        )
        for op in ("ReduceSum", "ReduceMax", "ReduceMin"):
            yield Case(op, x, [axis], keepdims=axis // 2)
    for op in ("ReduceMax", "ReduceMin"):
        yield Case(op, sample(bool, 40, 3), [1])
    ties = sample(np.int32, 9, 67, 5)
    for op, last, dtype in itertools.product(("ArgMax", "ArgMin"), (0, 1), (np.float32, np.int32)):
        yield Case(op, ties.astype(dtype), axis=1, select_last_index=last, keepdims=last)

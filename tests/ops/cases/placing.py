"""Ops that put elements at positions."""

import numpy as np
from onnx import TensorProto

from ops.case import Case, Stored, f32, i64, sample
from support import random


def scatters():
    data, updates = random(3, 5, 4), random(2, 3, 4, seed=1)
    indices = sample(np.int8, 2, 3, 4).astype(np.int64) % 10 - 5
    for reduction in ("add", "mul", "max", "min"):
        yield Case("ScatterElements", data, indices, updates, axis=1, reduction=reduction)
    yield Case(
        "ScatterElements", sample(np.bool_, 2, 3), np.int32([[1, 0, -1]]), np.ones((1, 3), bool)
    )
    yield Case("ScatterElements", data, indices[:0], updates[:0], axis=-1, expect=data)
    yield Case(
        "ScatterElements",
        i64([[1, -4, 7]]),
        [[1, 1, 0]],
        [[1, 1, 2]],
        opset=29,
        axis=1,
        reduction="mean",
        expect=i64([[1, -1, 7]]),
    )
    yield Case("Scatter", random(2, 3), [[2], [0]], f32([[5], [6]]), opset=9, axis=1)


def patterns():
    yield Case("EyeLike", random(3, 5), k=1)
    yield Case("EyeLike", random(4, 2), k=-1, dtype=TensorProto.INT64)
    indices = i64([[0, 4, -1], [5, -6, 2]])
    for axis in (-1, 0, -2):
        yield Case("OneHot", indices, Stored(i64(5)), f32([2, 7]), axis=axis)
    yield Case(
        "OneHot",
        f32(1.7),
        f32([3.2]),
        np.array([True, False]),
        expect=np.array([True, False, True]),
    )
    yield Case("OneHot", i64([-1, 1]), i64(2), f32([0, 1]), opset=9, expect=f32([[0, 0], [0, 1]]))


def rearrangements():
    yield Case("ReverseSequence", random(5, 3, 2), i64([5, 0, 3]))
    yield Case("ReverseSequence", sample(np.int32, 3, 5), [1, 4, 2], batch_axis=0, time_axis=1)
    yield Case("CenterCropPad", random(7, 4, 3), i64([4, 7, 3]))
    yield Case("CenterCropPad", sample(np.int32, 3, 4, 5), [2, 6], axes=[-1, 0])
    for mode in ("DCR", "CRD"):
        yield Case("DepthToSpace", random(2, 18, 3, 5), blocksize=3, mode=mode)
    x = sample(np.int8, 2, 3, 4, 6)
    blocks = x.reshape(2, 3, 2, 2, 3, 2)
    for mode, order in (("DCR", (0, 3, 5, 1, 2, 4)), ("CRD", (0, 1, 3, 5, 2, 4))):
        yield Case(
            "SpaceToDepth",
            x,
            opset=28,
            blocksize=2,
            mode=mode,
            expect=blocks.transpose(order).reshape(2, 12, 2, 3),
        )


def certain_draws():
    """tests/ops/test_random.py has those that are left to chance."""
    x = random(2, 3)
    twos = np.full_like(x, 2)
    yield Case("RandomUniform", shape=[2, 3], low=2.0, high=2.0, expect=twos)
    yield Case(
        "RandomUniformLike",
        x,
        low=2.0,
        high=2.0,
        dtype=TensorProto.DOUBLE,
        expect=twos.astype(np.float64),
    )
    yield Case("RandomNormal", shape=[0, 3], expect=x[:0])
    yield Case("RandomNormalLike", f32(0), mean=2.0, scale=0.0, expect=f32(2))
    yield Case("Bernoulli", f32([0, 1]), dtype=TensorProto.BOOL, expect=np.array([False, True]))
    yield Case(
        "Multinomial",
        f32([[-np.inf, 900, 0], [0, -np.inf, -np.inf]]),
        sample_size=2,
        expect=np.int32([[1, 1], [0, 0]]),
    )
    yield Case("Dropout", x, f32(0), np.True_, outputs=2, expect=[x, np.ones(x.shape, bool)])

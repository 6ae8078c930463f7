"""Integer and mask arithmetic on the CPU engine, against NumPy."""

import numpy as np
import pytest
from onnx import TensorProto

from sketch import Sketch


def engines(plan):
    return {group["engine"] for group in plan.report["groups"]}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint16, np.int32, np.uint32, np.int64])
def test_every_op_is_exact_over_the_whole_range(dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    a = rng.integers(limits.min, limits.max, (41, 37), dtype, endpoint=True)
    b = rng.integers(max(limits.min, -3), 4, (41, 1)).astype(dtype)
    a[:, :3] = [limits.min, limits.max, 1]
    s = Sketch()
    x, y, near = s.given(a), s.given(b), s.given(a[0] ^ 1)
    low, high = dtype(5), dtype(limits.max - 9)
    with np.errstate(all="ignore"):
        pairs = [
            (x + y, a + b),
            (y - x, b - a),
            (x * x, a * a),
            (x / y, (a - np.fmod(a, b)) // b),
            (s.Mod(x, y), a % b),
            (s.Mod(x, y, fmod=1), np.fmod(a, b)),
            (s.Abs(x), abs(a)),
            (s.Min(x, y), np.minimum(a, b)),
            (s.Max(x, y), np.maximum(a, b)),
            (s.Clip(x, low, high), a.clip(low, high)),
            (s.Clip(x, None, high), a.clip(None, high)),
            (s.Clip(x, low), a.clip(low)),
            (s.Equal(x, y), a == b),
            (s.LessOrEqual(x, near), a <= a[0] ^ 1),
            (s.GreaterOrEqual(x, y), a >= b),
            (s.Where(s.Greater(x, near), x, y), np.where(a > a[0] ^ 1, a, b)),
            (s.Cast(x, to=TensorProto.INT16), a.astype(np.int16)),
        ]
    outputs, expected = zip(*pairs, strict=True)
    assert engines(s.check(*outputs, expected=expected)) == {"cpu"}


def test_a_comparison_of_integers_fuses_with_the_floats_after_it():
    s = Sketch()
    positions = s.given(2**40 + np.arange(67))
    is_seen = s.Less(s.Neg(positions), s.given(-(2**40) - np.arange(9)[:, None]))
    plan = s.check(s.Where(is_seen, s.input(9, 5) @ s.weight(5, 67), -1e4))
    assert plan.calls == ["elementwise", "gemm"]


def test_floats_become_indices():
    s = Sketch()
    plan = s.check(s.Cast(s.Floor(s.input(5, 33) * 1e12), to=TensorProto.INT64) + 1)
    assert plan.groups == ["Mul+Floor", "Cast", "Add"]
    assert engines(plan) == {"cpu"}

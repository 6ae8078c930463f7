"""Attention whose products multiply bytes, against float64 NumPy."""

from pathlib import Path

import numpy as np
import pytest

import support
from engines.cpu.narrow_cases import F32, I8, U8, integers
from sketch import Sketch

STEP = F32(1 / 200)
HAS_DOTS = {"avx512_vnni", "asimddp"} & set(Path("/proc/cpuinfo").read_text().split())
KERNEL = "int8-attention" if HAS_DOTS else "attention"


def operand(s, dtype, zero, scale, *shape, transposed=False):
    codes = integers(dtype, *shape, seed=len(s.inputs))
    stored = s.given(codes.swapaxes(-1, -2).copy() if transposed else codes)
    value = s.DequantizeLinear(stored, F32(scale), dtype(zero))
    real = (np.float64(codes) - zero) * F32(scale)
    return s.Transpose(value, perm=[0, 2, 1]) if transposed else value, real


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def check(s, y, expected, allowed):
    model = s.model(y)
    for isa in support.ISAS:
        (one,), (many,) = (
            support.run(model, s.inputs, isa=isa, threads=n).values() for n in (1, 3)
        )
        assert np.all(np.abs(one - expected) <= allowed + 1e-4 * np.abs(expected).max()), isa
        assert one.tobytes() == many.tobytes()
    return [group["calls"] for group in support.info(model, s.inputs)["groups"]]


@pytest.mark.parametrize(
    ("types", "zeros", "sizes", "transposed"),
    [
        ((U8, U8, U8, U8), (134, 128, 0, 130), (30, 64, 128, 64), True),
        ((I8, I8, I8, I8), (0, 0, -128, 0), (7, 13, 67, 5), False),
        ((U8, I8, U8, I8), (3, -7, 9, 100), (53, 30, 601, 83), True),
        ((I8, U8, I8, U8), (-100, 250, -90, 1), (25, 3, 1, 17), False),
    ],
)
def test_both_products(types, zeros, sizes, transposed):
    queries, depth, keys, width = sizes
    s = Sketch()
    q, real_q = operand(s, types[0], zeros[0], 0.01, 3, queries, depth)
    k, real_k = operand(s, types[1], zeros[1], 0.007, 3, depth, keys, transposed=transposed)
    v, real_v = operand(s, types[3], zeros[3], 0.02, 1, keys, width, transposed=not transposed)
    mask, zero = support.random(keys), types[2](zeros[2])
    stored = s.QuantizeLinear(s.Softmax(q @ k + s.given(mask)), STEP, zero)
    y = s.DequantizeLinear(stored, STEP, zero) @ v
    steps = softmax(real_q @ real_k + mask) / STEP
    near_ties = np.abs(steps % 1 - 0.5) < 1e-4 * steps  # which float32 may round either way
    calls = check(s, y, np.round(steps) * STEP @ real_v, near_ties * STEP @ np.abs(real_v))
    assert calls == [KERNEL]


@pytest.mark.parametrize("is_causal", [False, True])
def test_scores_alone_over_several_stretches(is_causal):
    s = Sketch()
    q, real_q = operand(s, U8, 120, 0.01, 2, 700, 10)
    k, real_k = operand(s, I8, 5, 0.01, 2, 10, 700, transposed=True)
    scores, real_scores, v = q @ k, real_q @ real_k, support.random(2, 700, 6)
    if is_causal:
        positions = s.Range(*np.int32([0, 700, 1]))
        scores = s.Where(s.GreaterOrEqual(s.Unsqueeze(positions, [1]), positions), scores, -np.inf)
        real_scores = np.where(np.tri(700, dtype=bool), real_scores, -np.inf)
    calls = check(s, s.Softmax(scores) @ s.given(v), softmax(real_scores) @ v, 0)
    assert calls == [KERNEL]


@pytest.mark.parametrize("zero", [0.5, 300.0])
def test_a_zero_point_that_is_no_byte_stays_in_floats(zero):
    s = Sketch()
    codes, v = integers(U8, 2, 9, 8), support.random(2, 20, 6)
    q = (s.Cast(s.given(codes), to=1) - zero) * 0.01
    k, real_k = operand(s, I8, 5, 0.01, 2, 8, 20)
    expected = softmax((codes - zero) * 0.01 @ real_k) @ v
    assert check(s, s.Softmax(q @ k) @ s.given(v), expected, 0) == ["attention"]

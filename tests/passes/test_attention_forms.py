"""Forms of attention that must become one kernel, and near misses that must stay right."""

from functools import partial

import numpy as np
import pytest
from onnx import TensorProto

import support
from sketch import Sketch

QUERIES, KEYS = 30, 300


def scores_of(s, queries=QUERIES, keys=KEYS):
    return s.input(2, queries, 8) @ s.input(2, 8, keys) * 0.3


def attend(s, scores, keys=KEYS):
    return s.Softmax(scores) @ s.input(2, keys, 5)


def positions(s, queries=QUERIES, keys=KEYS):
    rows, columns = (s.Range(*np.int32([0, count, 1])) for count in (queries, keys))
    return s.Unsqueeze(rows, [1]), columns


def length(s, value):
    return s.given(np.int32(value))


def check_fused(s, y, **options):
    plan = s.check(y, **options)
    assert [group["calls"] for group in plan.report["groups"]] == ["attention"], plan.groups
    return plan


BANDS = {
    "causal": lambda s, i, j: s.GreaterOrEqual(i, j),
    "shifted": lambda s, i, j: s.Less(j, i + np.int32(200)),
    "from the left": lambda s, i, j: s.Greater(j - np.int32(7), i),
    "negated": lambda s, i, j: s.Not(s.Greater(j, i)),
    "window": lambda s, i, j: s.And(s.LessOrEqual(j - i, np.int32(270)), s.Less(i + i - i, j)),
    "one length": lambda s, i, j: s.GreaterOrEqual(i + length(s, 100), j),
    "two lengths": lambda s, i, j: s.GreaterOrEqual(i + length(s, 300) - length(s, 30), j),
    "left of a length": lambda s, i, j: s.GreaterOrEqual(j, i + length(s, 260)),
    "per batch": lambda s, i, j: s.GreaterOrEqual(i + length(s, [[[3]], [[200]]]), j),
}


@pytest.mark.parametrize("band", BANDS)
def test_masks_that_go_by_position_are_computed_from_it(band):
    s = Sketch()
    y = attend(s, s.Where(BANDS[band](s, *positions(s)), scores_of(s), -np.inf))
    check_fused(s, y)


def rounded(s, x):
    return s.Cast(s.Cast(x, to=TensorProto.FLOAT16), to=TensorProto.FLOAT)


@pytest.mark.parametrize("fill", [-np.inf, 1000.3])
def test_scores_that_are_rounded_after_the_band(fill):
    s = Sketch()
    q, k = np.round(support.random(2, QUERIES, 8) * 4), np.round(support.random(2, 8, KEYS) * 4)
    exact = s.given(q) @ s.given(k) * 0.03125 + 1000.0
    y = attend(s, rounded(s, s.Where(s.GreaterOrEqual(*positions(s)), exact, fill)))
    check_fused(s, y)


@pytest.mark.parametrize(("band", "rounds"), [("causal", True), ("window", False)])
def test_a_band_too_large_for_any_memory_compiles(band, rounds):
    s, size = Sketch(), 2**21
    q, k, v = (s.given(np.zeros(shape, np.float32)) for shape in ((size, 1), (1, size), (size, 1)))
    scores = s.Where(BANDS[band](s, *positions(s, size, size)), q @ k, -np.inf)
    y = s.Softmax(rounded(s, scores) if rounds else scores) @ v
    assert support.info(s.model(y), s.inputs, threads=1)["workspace_bytes"] < 200 * size


@pytest.mark.parametrize("fill", [-np.inf, -1e4, 0.5, np.nan])
def test_what_is_outside_the_band_gets_a_fill_that_only_the_run_knows(fill):
    s = Sketch()
    i, j = positions(s)
    check_fused(s, attend(s, s.Where(s.Less(i, j), s.given(np.float32(fill)), scores_of(s))))


@pytest.mark.parametrize(("queries", "keys"), [(1, 300), (100, 1), (9, 9)])
def test_bands_of_few_positions(queries, keys):
    s = Sketch()
    i, j = positions(s, queries, keys)
    seen = s.GreaterOrEqual(i + length(s, 4), j)
    check_fused(s, attend(s, s.Where(seen, scores_of(s, queries, keys), -9.0), keys))


@pytest.mark.parametrize(
    "condition",
    [
        lambda s, i, j: s.GreaterOrEqual(i + i, j),
        lambda s, i, j: s.GreaterOrEqual(i + j, np.int32(20)),
        lambda s, i, j: s.Or(s.GreaterOrEqual(i, j), s.Less(i + np.int32(99), j)),
        lambda s, i, j: s.And(s.Less(j, i + length(s, 50)), s.Less(i + length(s, 9), j)),
        lambda s, i, j: s.Less(j, i + length(s, np.arange(1, QUERIES + 1)[:, None])),
        lambda s, i, j: s.Less(j, s.constant(np.int32(np.arange(QUERIES)[:, None] % 29 + 1))),
    ],
)
def test_other_conditions_on_positions_are_not_taken_for_bands(condition):
    s = Sketch()
    y = attend(s, s.Where(condition(s, *positions(s)), scores_of(s), -np.inf))
    assert "attention" in s.check(y).rules


def test_a_hidden_value_that_is_not_finite_still_spoils_the_result():
    s = Sketch()
    v = support.random(2, KEYS, 5)
    v[0, -1, 2] = np.inf
    y = s.Softmax(s.Where(s.GreaterOrEqual(*positions(s)), scores_of(s), -np.inf)) @ s.given(v)
    assert np.isnan(check_fused(s, y).outputs[0][0, :, 2]).all()


def is_seen(s, *shape):
    return s.given(support.random(*shape) > -0.5)


SCORE_STEPS = {
    "divisor": lambda s, x: x / s.given(np.float32([1.7])),
    "soft cap": lambda s, x: s.Tanh(x * s.input(1)) * 3.0 + s.input(KEYS),
    "select": lambda s, x: s.Where(is_seen(s, 2, 1, KEYS), x, -np.inf),
    "select, then scale": lambda s, x: s.Where(is_seen(s, QUERIES, KEYS), s.input(1), x) / 3.0,
    "by row": lambda s, x: x * s.input(QUERIES, 1),
    "read twice": lambda s, x: x * s.Sigmoid(x) - s.Abs(x),
    "narrow mask": lambda s, x: x + s.Cast(s.given(np.float16(support.random(KEYS))), to=1),
}


@pytest.mark.parametrize("step", SCORE_STEPS)
def test_elementwise_steps_on_the_scores(step):
    s = Sketch()
    check_fused(s, attend(s, SCORE_STEPS[step](s, scores_of(s))))


def test_elementwise_steps_on_the_weights_and_the_result():
    s = Sketch()
    causal = s.Where(s.GreaterOrEqual(*positions(s)), scores_of(s), -np.inf)
    weights = s.Softmax(causal) * s.input(QUERIES, KEYS) + 0.01
    y = s.Transpose(weights @ s.input(2, KEYS, 5), perm=[1, 0, 2])
    check_fused(s, s.Cast(s.Relu(y + s.input(5)), to=TensorProto.FLOAT16))


def test_scores_that_are_needed_elsewhere_stay():
    s = Sketch()
    capped = s.Tanh(scores_of(s))
    assert "attention" not in s.check(attend(s, capped * 2.0), capped).rules


@pytest.mark.parametrize("rounds", [False, True])
def test_heads_side_by_side_with_a_sum_over_the_rows(rounds):
    s = Sketch()
    stored = partial(rounded, s) if rounds else lambda x: x
    q, k = (
        np.round(support.random(2, 50, 8) * 40) / 64,
        np.round(support.random(2, 8, 210) * 40) / 64,
    )
    product = stored(s.Reshape(stored(s.given(q) @ s.given(k)), [2, 50, 3, 70]))
    weights = s.Softmax(s.Transpose(product, perm=[0, 2, 1, 3]) + s.input(2, 3, 50, 70))
    folded = s.Reshape(s.Transpose(weights, perm=[0, 2, 1, 3]), [2, 50, 3 * 70])
    check_fused(s, s.input(2, 9, 50) @ folded)


@pytest.mark.parametrize("rounds", [False, True])
def test_a_second_product_that_is_transposed(rounds):
    s = Sketch()
    weights = s.Transpose(s.Softmax(scores_of(s, 3, 4)), perm=[0, 2, 1])
    plan = s.check(s.input(2, 5, 4) @ (rounded(s, weights) if rounds else weights))
    assert [group["kernel"] for group in plan.report["groups"]] == ["attention"]


def test_weights_whose_other_axes_are_exchanged_stay():
    s = Sketch()
    weights = s.Transpose(s.Softmax(scores_of(s, 2, 2)), perm=[2, 1, 0])
    assert "attention" not in s.check(s.input(2, 5, 2) @ weights).rules


def dequantized(s, shape, groups):
    """int8 of that shape, with a scale and a zero point for each of `groups` along each axis."""
    split = [n for size, count in zip(shape, groups, strict=True) for n in (count, size // count)]
    grid = [n for count in groups for n in (count, 1)]
    rng = np.random.default_rng(len(s.inputs))
    x, zeros = (s.given(rng.integers(-9, 9, dims, np.int8)) for dims in (shape, grid))
    scales = s.given(rng.uniform(0.05, 0.1, grid).astype(np.float16))
    x = (s.Reshape(s.Cast(x, to=1), split) - s.Cast(zeros, to=1)) * s.Cast(scales, to=1)
    return s.Reshape(x, list(shape))


@pytest.mark.parametrize("groups", [(1, 1, 1), (2, 1, 12), (2, 40, 3), (1, 4, 1), (2, 5, 12)])
def test_operands_are_dequantized_in_the_kernel(groups):
    s = Sketch()
    k, v = (dequantized(s, (2, 40, 12), groups) for _ in range(2))
    q = dequantized(s, (3, 2, QUERIES, 12), (1, 2, QUERIES, 1))
    check_fused(s, s.Softmax(q @ s.Transpose(k, perm=[0, 2, 1])) @ v)


def test_groups_along_both_axes_are_dequantized_before():
    s = Sketch()
    y = s.Softmax(s.input(2, 7, 12) @ dequantized(s, (2, 12, 40), (2, 3, 4))) @ s.input(2, 40, 5)
    assert "conversion-into-attention" not in s.check(y).rules

"""The one-pass attention kernel, on sizes that cross its tiles and stretches of keys."""

import ml_dtypes
import numpy as np
import pytest

import support
from sketch import Sketch


def attend(s, q, k, v, mask, guard=False):
    weights = s.Softmax(s.given(q) @ s.given(k) * 0.3 + s.given(mask))
    return (s.Where(s.IsNaN(weights), 0.0, weights) if guard else weights) @ s.given(v)


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "width"),
    [(1, 1, 1, 1), (1, 257, 64, 64), (7, 17, 5, 3), (25, 67, 33, 131), (50, 700, 8, 19)],
)
@pytest.mark.parametrize("shared_heads", [False, True])
def test_sizes(queries, keys, depth, width, shared_heads):
    s, heads = Sketch(), 1 if shared_heads else 3
    q, k = support.random(2, 3, queries, depth), support.random(2, heads, depth, keys, seed=1)
    v, mask = support.random(2, heads, keys, width, seed=2), support.random(queries, keys, seed=3)
    assert s.check(attend(s, q, k, v, mask)).groups == ["FusedAttention"]


@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize("masked", [-np.inf, np.finfo(np.float32).min])
def test_masked_rows_agree_with_the_spelled_out_form(guard, masked):
    q, k, v = support.random(5, 8), support.random(8, 600), support.random(600, 8)
    mask = np.zeros((5, 600), np.float32)
    mask[0], mask[1, :550], mask[2, 3:], mask[3, 400] = masked, masked, masked, np.nan
    with np.errstate(all="ignore"):
        scores = q @ k * np.float32(0.3) + mask
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
    expected = (np.nan_to_num(weights) if guard else weights) @ v
    s = Sketch()
    assert s.check(attend(s, q, k, v, mask, guard), expected=[expected]).groups == [
        "FusedAttention"
    ]


def banded(s, q, k, v, before, after):
    """The graph, which holds K by rows as models do, and its result in float64."""
    distance = np.arange(k.shape[-2]) - np.arange(q.shape[-2])[:, None]
    seen = (distance >= -before) & (distance <= after)
    scores = s.given(q) @ s.Transpose(s.given(k), perm=[0, 2, 1]) * 0.25
    weights = np.exp(np.where(seen, np.float64(q) @ k.swapaxes(1, 2) * 0.25, -np.inf))
    with np.errstate(invalid="ignore"):
        expected = weights / weights.sum(-1, keepdims=True) @ v
    return s.Softmax(s.Where(seen, scores, -np.inf)) @ s.given(v), np.float32(expected)


@pytest.mark.parametrize("queries", [1, 2, 3])
@pytest.mark.parametrize(("keys", "depth"), [(1, 3), (37, 64), (1100, 21)])
def test_a_few_queries_read_in_place(queries, keys, depth):
    s = Sketch()
    q, k, v = (support.random(3, n, depth, seed=i) for i, n in enumerate((queries, keys, keys)))
    y, expected = banded(s, q, k, v, 9, keys - 2 if keys > 2 else 9)
    assert s.check(y, expected=[expected]).groups == ["FusedAttention"]


@pytest.mark.parametrize(("before", "after"), [(999, 999), (999, 0), (13, 4)])
@pytest.mark.parametrize(("keys", "depth", "poison"), [(51, 64, 0), (601, 7, 0), (80, 33, np.nan)])
def test_in_bfloat16_only_the_weights_of_rounded_operands_round(before, after, keys, depth, poison):
    s = Sketch()
    q, k, v = (
        support.random(2, n, depth, seed=i).astype(ml_dtypes.bfloat16).astype(np.float32)
        for i, n in enumerate((50, keys, keys))
    )
    v[0, -2, 1] += poison
    y, expected = banded(s, q, k, v, before, after)
    results = [support.run(s.model(y), s.inputs, precision="bf16", threads=n) for n in (1, 3)]
    support.assert_same_bits(*results)
    np.testing.assert_allclose(results[0][y.name], expected, 0, 2**-8 * np.nanmax(abs(v)))

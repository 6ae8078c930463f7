"""Seeded graphs, full of near misses of the rewrite patterns, against the reference engine.

OG_RANDOM_GRAPHS sets how many there are, and OG_FIRST_SEED the first one.
"""

import os

import numpy as np
import pytest

import opgraph
import support
from plan.random_graphs.draft import Draft
from plan.random_graphs.patterns import PATTERNS
from plan.random_graphs.steps import EVEN_IF_EMPTY, STEPS

FIRST = int(os.environ.get("OG_FIRST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("OG_RANDOM_GRAPHS", "1000")))
BATCH = 250


def apply_pattern(d, pattern, x):
    d.slips = d.pick(0, 0.04, 0.04, 0.15)
    y = pattern(d, x, d.shape(x))
    d.slips = 0
    return y


def grow(d):
    """Adds a step or a pattern, or else a pattern in another type as a branch of its own."""
    x = d.values[-1] if d.chance(0.8) else d.pick(*d.values)
    if 0 in d.shape(x):
        return d.pick(*EVEN_IF_EMPTY)(d, x, d.shape(x))
    if d.chance(0.6):
        return d.pick(*STEPS)(d, x, d.shape(x))
    if d.chance(0.85):
        return apply_pattern(d, d.pick(*PATTERNS), x)
    with d.computing_in(d.pick(np.float16, np.float64)):
        if y := apply_pattern(d, d.pick(*PATTERNS), d.input(*d.some_shape())):
            d.expose(y)
    return None


def random_graph(seed):
    d = Draft(seed)
    d.values.append(d.input(*d.some_shape()))
    length = d.pick(4, 7, 10)
    while len(d.values) < length:
        y = grow(d)
        if y and d.fits(d.shape(y)):
            d.values.append(y)
    d.expose(d.pick(*d.values[1:]))
    if d.chance(0.3):
        d.outputs[d.cast(d.values[-1], np.float16)] = support.TOLERANCES["float16"]
    else:
        d.expose(d.values[-1])
    return d


def run(model, inputs, threads=1, engine=None):
    options = opgraph.SessionOptions(intra_op_num_threads=threads, engine=engine)
    return opgraph.InferenceSession(model, options).run(None, inputs)


def assert_agrees(actual, expected, tolerance):
    """A result may be the small difference of values near 1, and carry their errors."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.astype(float), expected.astype(float)
    is_finite = np.isfinite(expected)
    if not is_finite.all():
        np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
        actual, expected = actual[is_finite], expected[is_finite]
    assert abs(actual - expected).max(initial=0) <= tolerance * abs(expected).max(initial=1)


def check(seed):
    d = random_graph(seed)
    model = d.model(*d.outputs).SerializeToString()
    expected, results = run(model, d.inputs, engine="reference"), run(model, d.inputs)
    for (value, tolerance), actual, wanted in zip(
        d.outputs.items(), results, expected, strict=True
    ):
        assert list(wanted.shape) == d.shape(value)
        assert_agrees(actual, wanted, tolerance)
    if d.is_large:
        assert [x.tobytes() for x in run(model, d.inputs, 3)] == [x.tobytes() for x in results]


@pytest.mark.parametrize("start", range(0, len(SEEDS), BATCH))
def test_random_graphs(start, monkeypatch):
    for seed in SEEDS[start : start + BATCH]:
        monkeypatch.setenv("OG_MAX_ISA", support.ISAS[seed % len(support.ISAS)])
        try:
            check(seed)
        except Exception as error:
            error.add_note(f"OG_FIRST_SEED={seed} OG_RANDOM_GRAPHS=1 repeats this")
            raise


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.__name__)
def test_a_pattern_is_both_hit_and_missed(pattern):
    hits, misses, rules = set(), set(), set(PATTERNS[pattern])
    for seed in range(200):
        d = Draft(seed)
        if y := apply_pattern(d, pattern, d.input(*d.some_shape())):
            fired = support.info(d.model(*{y: None} | d.outputs), d.inputs)["rules"].keys()
            hits, misses = hits | (rules & fired), misses | (rules - fired)
        if hits == misses == rules:
            return
    pytest.fail(f"{hits} fired and {misses} declined")


def test_every_rule_has_a_pattern():
    listed = {line.split()[0] for line in support.command("rules").stdout.splitlines()}
    assert listed == {rule for rules in PATTERNS.values() for rule in rules}

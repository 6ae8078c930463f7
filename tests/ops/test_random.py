"""The random ops, by their statistics. All are seeded, so no test here fails by chance."""

import math

import numpy as np
import pytest
from onnx import TensorProto

import opgraph
import support
from ops.case import Case, Stored, f32
from support import make_model, node

COUNT = 40000


def draws(op, *inputs, seed=1.0, **attributes):
    case = Case(op, *inputs, seed=seed, **attributes)
    cpu, reference = (
        support.run(case.model(), case.feeds(), engine=e) for e in ("cpu", "reference")
    )
    support.assert_close(cpu, reference)
    return [cpu[name] for name in case.outputs]


def assert_shares(hits, chances):
    """The share of hits along the last axis is within five standard deviations of its chance."""
    deviation = np.sqrt(chances * (1 - chances) / hits.shape[-1])
    assert (abs(hits.mean(-1) - chances) <= 5 * deviation).all()


def assert_independent(x, y):
    assert abs(np.corrcoef(x, y)[0, 1]) < 5 / math.sqrt(len(x))


@pytest.mark.parametrize("like", [False, True])
def test_uniform_values_fill_their_range_evenly(like):
    source = {"low": -3.0, "high": 5.0} | ({} if like else {"shape": [COUNT]})
    (x,) = draws("RandomUniform" + "Like" * like, *[np.zeros(COUNT, "f")] * like, **source)
    bounds = np.linspace(-3, 5, 17)
    assert_shares(x < bounds[:, None], (bounds + 3) / 8)
    assert_independent(x[1:], x[:-1])


def test_rounding_never_reaches_the_upper_bound():
    (x,) = draws("RandomUniform", shape=[COUNT], dtype=TensorProto.FLOAT16)
    assert 0.999 < x.max() < 1


@pytest.mark.parametrize("like", [False, True])
def test_normal_values_follow_the_bell(like):
    source = {"mean": 2.0, "scale": 3.0} | ({} if like else {"shape": [COUNT + 1]})
    (x,) = draws("RandomNormal" + "Like" * like, *[np.zeros(COUNT + 1, "f")] * like, **source)
    bounds = np.linspace(-3, 3, 13)
    chances = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in bounds])
    assert_shares(x < 2 + 3 * bounds[:, None], chances)
    assert_independent(x[1:], x[:-1])


def test_bernoulli_goes_by_each_chance():
    chances = f32([0, 0.1, 0.5, 0.97, 1])
    (x,) = draws("Bernoulli", np.repeat(chances[:, None], COUNT, 1))
    assert set(x.flat) == {0, 1}
    assert_shares(x, chances)


def test_multinomial_goes_by_each_row():
    chances = np.array([[0.2, 0, 0.7, 0.1], [0.25, 0.25, 0.5, 0]])
    with np.errstate(divide="ignore"):
        (x,) = draws("Multinomial", f32(np.log(chances) + 100), sample_size=COUNT)
    assert_shares(x[:, None] == np.arange(4)[:, None], chances)


@pytest.mark.parametrize("kind", [Stored, np.asarray])
def test_dropout_in_training_drops_its_share_and_scales_the_rest(kind):
    x = support.random(COUNT)
    y, kept = draws("Dropout", kind(x), kind(f32(0.75)), kind(np.True_), outputs=2, seed=3)
    assert_shares(kept, 0.25)
    support.assert_close(y, 4 * x * kept)


def test_the_first_dropout_trains_unless_it_is_a_test():
    case = Case("Dropout", np.ones(COUNT, "f"), opset=6, is_test=0)
    assert set(support.run(case.model(), case.feeds())["y0"]) == {0, 2}


@pytest.mark.parametrize(
    ("op", "inputs", "seed"),
    [("RandomNormalLike", "stored", 1.0), ("Dropout", "stored ratio trains", 1)],
)
def test_equal_nodes_on_constants_draw_apart(op, inputs, seed):
    stored = {"stored": np.ones(COUNT, "f"), "ratio": f32(0.5)}
    nodes, feeds = [node(op, inputs, name, seed=seed) for name in "ab"], {"trains": np.True_}
    outputs = support.run(make_model(nodes, feeds, "a b", stored), feeds)
    assert_independent(outputs["a"], outputs["b"])


def test_seeds_pick_streams_and_none_picks_a_new_one():
    first, second = (draws("RandomUniform", shape=[COUNT], seed=seed)[0] for seed in (1.0, 1.5))
    assert_independent(first, second)
    unseeded = Case("RandomUniform", shape=[64]).model()
    assert not np.array_equal(*(support.run(unseeded, {})["y0"] for _ in range(2)))


def test_runs_draw_afresh_whatever_their_plan_and_sessions_repeat_them():
    nodes = [node("RandomNormalLike", "x", "y", seed=1.0)]
    model = make_model(nodes, {"x": (np.float32, ["n"])}, "y").SerializeToString()

    def three_runs():
        session = opgraph.InferenceSession(model)
        lengths = (COUNT, COUNT, COUNT + 1)
        return [session.run(None, {"x": np.zeros(n, "f")})[0][:COUNT] for n in lengths]

    first, second, third = three_runs()
    assert_independent(first, second)
    assert_independent(first, third)
    np.testing.assert_array_equal(three_runs(), [first, second, third])


@pytest.mark.parametrize(
    ("op", "inputs", "seed"), [("RandomUniformLike", "ones", 1.0), ("Dropout", "ones ratio yes", 1)]
)
def test_each_trip_of_a_loop_draws_afresh(op, inputs, seed):
    nodes = [node("Identity", "goes_on", "again"), node(op, inputs, "noise", seed=seed)]
    body = support.make_graph(nodes, {"trip": np.int64(0), "goes_on": np.True_}, "again noise")
    stored = {"ones": np.ones(COUNT, "f"), "ratio": f32(0.5), "yes": np.True_, "trips": np.int64(2)}
    model = make_model([node("Loop", "trips yes", "y", body=body)], {}, "y", stored)
    assert_independent(*support.run(model, {})["y"])

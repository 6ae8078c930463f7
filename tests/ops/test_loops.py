"""Loop and Scan: scopes, what is refused, and what the compiler makes of a body."""

import numpy as np
import pytest

import opgraph
import support
from ops.case import f32, i64
from ops.cases.loops import GROWING, RECURRENCE, running_sums
from ops.flow import parse
from support import random

X = f32([1, 2])


def counted(body, outputs="y", carried="float[2] v", results="next", inputs="x"):
    """Three trips of a body that gives `results` from `carried`."""
    text = f"""(float[2] x) => ({outputs}) {{
        late = Neg(x)
        {outputs} = Loop(n, "", {inputs}) <body = step (int64 i, bool on, {carried})
            => (on, {results}) {{ {body} }}>
    }}"""
    return parse(text, n=i64(3))


def test_a_body_keeps_outer_values_alive_and_its_own_names_win():
    model = counted("next = Add(x, late)", carried="float[2] x", inputs="late")
    support.assert_close(support.run(model, {"x": X}), {"y": -4 * X})


def test_each_trip_s_counter_and_carried_value_are_copied_out():
    model = counted("next = Add(v, v)", "y, counts, seen", results="next, i, v")
    expected = {"y": 8 * X, "counts": i64([0, 1, 2]), "seen": np.stack([X, 2 * X, 4 * X])}
    support.assert_close(support.run(model, {"x": X}), expected)


def test_carried_values_may_swap():
    model = counted("", "y, z", "float[2] a, float[2] b", "b, a", "x, late")
    support.assert_close(support.run(model, {"x": X}), {"y": -X, "z": X})


def test_a_body_s_declared_shapes_decide_nothing():
    body = """same = If(on) <then_branch = a () => (p) { p = Neg(v) },
                             else_branch = b () => (q) { q = Abs(v) }>
              size = Size(same)
              next = Concat<axis = 0>(v, v)"""
    outputs = support.run(counted(body, "y, sizes", results="next, size"), {"x": X})
    support.assert_close(outputs, {"y": np.tile(X, 8), "sizes": i64([2, 4, 8])})


def test_the_body_can_end_a_loop_that_has_no_condition():
    nodes = GROWING.replace('"", go', 'n, ""')
    model = parse(f"(float[2] x) => (y) {{ {nodes} }}", n=i64(100), limit=i64(6))
    support.assert_close(support.run(model, {"x": X}), {"y": np.tile(X, 3)})


def test_a_body_that_never_runs_need_not_fit():
    text = """(int64 n, float[N] x) => (y) {
        y = Loop(n, "") <body = step (int64 i, bool on) => (on, float[3,K] z) { z = Add(x, w) }>
    }"""
    model = parse(text, w=random(3, 5))
    assert support.run(model, {"n": i64(0), "x": X})["y"].shape == (0, 3, 5)
    message = support.refusal(model, {"n": i64(1), "x": X})
    assert "(Loop): trip 0: node 0 (Add)" in message


def test_each_trip_draws_anew_and_the_rest_of_its_body_is_still_fused():
    body = "noise = RandomUniformLike(v) sum = Add(v, v) next = Tanh(sum)"
    model = counted(body, "y, drawn", results="next, noise")
    assert len(np.unique(support.run(model, {"x": X})["drawn"])) == 6
    assert "Add+Tanh" in [group["ops"] for group in support.info(model, {"x": X})["groups"]]


def test_a_body_runs_fused_on_the_tuned_kernels_and_is_reported():
    ports = "(int64 n, bool go, float[3,8] x) => (y, all, counts)"
    model = parse(f"{ports} {{ {RECURRENCE} }}", w=random(8, 8), table=random(6, 2))
    feeds = {"n": i64(4), "go": np.True_, "x": random(3, 8)}
    groups = support.info(model, feeds)["groups"]
    assert [g["ops"] for g in groups if g["ops"] != "Copy"] == ["MatMul+Tanh", "Gather"]
    assert {group["engine"] for group in groups} == {"cpu"}
    assert support.info(model, {**feeds, "n": i64(0)})["flops"] == 0


def test_one_session_follows_changing_counts_and_shapes():
    model = parse(f"(bool go, float[N] x, int64 limit) => (y) {{ {GROWING} }}")
    session = opgraph.InferenceSession(model.SerializeToString())
    for length, copies in ((2, 50), (3, 2), (2, 3), (1, 1), (2, 50)):
        x = random(length)
        feeds = {"go": np.array(copies > 1), "x": x, "limit": i64(length * copies)}
        support.assert_close(session.run(None, feeds)[0], np.tile(x, copies))


def scanned(nodes, opset=21, **inputs):
    inputs = {"start": X, "a": random(3, 2), "b": random(3, 2), **inputs}
    return parse(f"() => (sum, sums, doubles) {{ {nodes} }}", opset, **inputs)


GROW = "next = Concat<axis = 0>(v, v)"
BATCH = {"start": X, "a": random(2, 3), "b": random(2, 3)}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (counted(GROW, "y, z", results="next, next"), "[4] from one trip, but [8] from another"),
        (counted("next = Shape(v)"), "float32, but the body carries it on as int64"),
        (counted("next = Neg(v)", "y, z"), "3 inputs and 2 outputs, but needs 3 and 3"),
        (counted("next = Neg(v)", inputs="x, x"), "carries 2 values, but has 1 outputs"),
        (counted("next = Neg(v)", inputs='""'), "input 2 is missing"),
        (counted("next = Gather(x, i)"), "trip 2: node 0 (Gather): index 2"),
        (counted("s = SequenceConstruct(v)", "y, z", results="v, s"), "cannot be collected"),
        (scanned(running_sums(), b=random(4, 2)), "[4,2], which does not match"),
        (scanned(running_sums(), start=f32(0)), "state 0 changes its shape from [] to [2]"),
        (scanned(running_sums("float", "scan_input_axes = [0, 2],")), "axis 2"),
        (scanned(running_sums("float", "scan_output_axes = [0],")), "1 entries, but needs 2"),
        (scanned(running_sums("float", "scan_input_directions = [0, 2],")), "is 2, not 0 or 1"),
        (scanned(running_sums().replace("inputs = 2", "inputs = 4")), "num_scan_inputs is 4"),
        (scanned(running_sums(lengths="n,"), 8, n=i64([1, 4]), **BATCH), "length 4 is not 0 to 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_loop_is_refused(model, cause):
    assert cause in support.refusal(model)

"""Values that decide shapes end a stage."""

import numpy as np
import pytest

import support
from ops.flow import parse
from sketch import Sketch


@pytest.fixture
def s():
    return Sketch()


def test_a_shape_given_as_an_input(s):
    y = s.Reshape(s.Relu(s.input(4, 6)), s.given([3, 8])) @ s.Transpose(s.weight(20, 8))
    plan = s.check(y)
    assert plan.report["stages"] == 2
    assert plan.groups == ["Relu", "MatMul"]


def test_each_stage_may_finish_outputs_and_hand_values_on(s):
    x = s.input(12)
    early = s.Tanh(x)
    first = s.Slice(early, [0], s.ArgMax(s.Abs(x)) + 1)
    count = s.Cast(s.ReduceSum(s.Cast(s.Greater(first, -2.0), to=1)), to=7)
    second = s.Expand(s.Unsqueeze(x, [0]), s.Concat(count, [1], axis=0)) + early
    assert s.check(second, early, first).report["stages"] == 3


def test_a_bad_value_for_a_shape_names_its_node(s):
    y = s.Reshape(s.input(4, 6), s.given([5, 5]), name="regroup")
    assert "'regroup' (Reshape)" in support.refusal(s.model(y), s.inputs)


@pytest.mark.parametrize("name", ["", "None", "n"])
def test_dimensions_of_one_name_may_differ(name):
    inputs = {"a": support.random(3), "b": support.random(50)}
    nodes = [support.node("Concat", "a b", "c", axis=0), support.node("Relu", "c", "y")]
    model = support.make_model(nodes, {x: (np.float32, [name]) for x in inputs}, "y")
    expected = np.maximum(np.concatenate(list(inputs.values())), 0)
    support.assert_close(support.run(model, inputs), {"y": expected})


@pytest.mark.parametrize("where", ["model", "body"])
def test_a_long_chain_of_stages_hands_on_all_kinds_of_values(where):
    """Each link drops the negative elements, and needs a folded weight and a shape from before."""
    links = " ".join(
        f"""keep{i} = Greater(v{i}, zero) kept{i} = Compress(v{i}, keep{i})
        step{i} = Gather(folded, size) v{i + 1} = Sub(kept{i}, step{i})"""
        for i in range(40)
    )
    nodes = f"""folded = Abs(w) size = Size(v0) list = SequenceConstruct(v0) {links}
        noise = RandomUniformLike(v40) first = SequenceAt(list, at) middle = Neg(v20)"""
    results = "v40, first, middle"
    if where == "body":
        nodes = f"""y, z, m = Loop(one, "", v0, v0, v0) <body = b (i, on, a, b, c)
            => (on, {results}) {{ {nodes} }}>"""
        results = "y, z, m"
    w, x = support.random(100) / 16, support.random(70) * 3
    model = parse(
        f"(float[N] v0, int64 at) => ({results}) {{ {nodes} }}",
        w=w,
        zero=np.float32(0),
        one=np.int64(1),
    )
    chain = [x]
    for _ in range(40):
        chain.append(chain[-1][chain[-1] > 0] - abs(w[70]))
    assert 0 < len(chain[40]) < len(chain[20])
    expected = dict(zip(results.split(", "), [chain[40], x, -chain[20]], strict=True))
    support.assert_close(support.run(model, {"v0": x, "at": np.int64(0)}), expected)


def test_a_slice_whose_bounds_are_inputs_is_checked(s):
    y = s.Slice(s.input(4, 6), s.given([1]), s.given([3]), [0], s.given([0]), name="window")
    assert "'window' (Slice): the step along axis 0 is 0" in support.refusal(s.model(y), s.inputs)

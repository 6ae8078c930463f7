"""Building, reading, editing and saving graphs. NumPy says what they must compute."""

import copy
import gc
import operator
import pickle
import sys
from unittest import mock

import numpy as np
import onnx
import pytest

import opgraph
from support import assert_close, make_model, node, random, run_onnxruntime

X, W = random(3, 3), random(3, 3, seed=1)


def evaluate(graph, **feed):
    return opgraph.InferenceSession(graph).run(None, feed)[0]


@pytest.fixture
def layer():
    """y = LeakyRelu(x @ w)"""
    graph = opgraph.Graph("layer")
    x = graph.input("x", np.float32, ["batch", 3])
    graph.output(graph.op("LeakyRelu", x @ graph.constant(W, "w"), alpha=0.5, name="act"), "y")
    return graph


def leaky(x, alpha=0.5):
    return np.where(x > 0, x, np.float32(alpha) * x)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: (x + 1) * (2 - x) / 3 + 4 / (1 + abs(x)) - 0.5 * -x,
        lambda x: x**2 + 2**x,
        lambda x: W @ x @ W.T - W,
        lambda x: ((x < 0) & (x >= -1)) | (~(x <= W) ^ (np.float32(0.5) > x)) ^ True,
    ],
)
def test_operators_compute_what_numpys_do(formula):
    graph = opgraph.Graph()
    graph.output(formula(graph.input("x", np.float32, X.shape)))
    assert_close(evaluate(graph, x=X), formula(X))


def test_a_number_takes_its_partners_type_unless_that_would_change_it():
    graph = opgraph.Graph()
    assert (graph.input("h", np.float16) * 0.1).dtype == np.float16
    small = graph.input("i", "int8")
    assert (small + 3).dtype == np.int8
    before = graph.values
    for number in (0.5, 300):
        with pytest.raises(opgraph.InvalidGraph, match="int8"):
            small * number
    assert graph.values == before
    with pytest.raises(TypeError, match="no truth"):
        bool(small > 1)


def test_a_graph_is_read_back(layer):
    product, activation = layer.nodes
    x, w, y = layer.value("x"), layer.value("w"), layer.outputs[0]
    assert (layer.name, layer.inputs, len(layer.values)) == ("layer", (x,), 4)
    assert (product.kind, product.inputs, activation.name) == ("MatMul", (x, w), "act")
    assert (y.dtype, y.shape, y.producer, y.data) == (np.float32, ["batch", 3], activation, None)
    assert (x.consumers, x.producer) == ([product], None)
    assert activation.attributes == {"alpha": 0.5}
    assert_close(w.data, W)


def test_attributes_take_their_kinds_from_the_op():
    graph = opgraph.Graph()
    x = graph.input("x", np.float32, [1, 1, 4])
    given = [
        ("Elu", [x], {"alpha": 2}, {"alpha": 2.0}),
        ("Cast", [x], {"to": np.float16}, {"to": onnx.TensorProto.FLOAT16}),
        ("Transpose", [x], {"perm": np.array([2, 0, 1])}, {"perm": [2, 0, 1]}),
        ("Gelu", [x], {"approximate": "tanh"}, {"approximate": "tanh"}),
        ("Constant", [], {"value_floats": (1, 2.5)}, {"value_floats": [1.0, 2.5]}),
        ("ConstantOfShape", [[2]], {"value": np.int8([7])}, {"value": 7}),
        (
            "RNN",
            [x, np.ones((1, 1, 4), "f"), np.ones((1, 1, 1), "f")],
            {"activations": ["Relu"]},
            None,
        ),
    ]
    for kind, inputs, attributes, read in given:
        assert graph.node(kind, *inputs, **attributes).attributes == (read or attributes)
    with pytest.raises(TypeError, match="attribute 'perm', whose kind is ints"):
        graph.op("Transpose", x, perm=[0.5])
    with pytest.raises(opgraph.Error, match="prem"):
        graph.op("Transpose", x, prem=[0])


def test_ops_have_absent_inputs_and_several_outputs():
    graph = opgraph.Graph()
    clipped = graph.op("Clip", graph.input("x", np.float32, X.shape), None, 0.25)
    assert clipped.producer.inputs[1] is None
    _, rest = graph.node("Split", clipped, [1, 2], outputs=2).outputs
    graph.output(rest)
    assert_close(evaluate(graph, x=X), np.minimum(X, 0.25)[1:])


def test_subgraphs_are_attributes():
    def branch(formula):
        graph = opgraph.Graph()
        graph.output(formula(graph.input("x", np.float32)))
        return graph

    graph = opgraph.Graph()
    x, flag = graph.input("x", np.float32, X.shape), graph.input("flag", bool, [])
    y = graph.op(
        "If", flag, captures=[x], then_branch=branch(abs), else_branch=branch(operator.neg)
    )
    graph.output(y)
    assert_close(evaluate(graph, x=X, flag=True), abs(X))
    assert_close(evaluate(graph, x=X, flag=False), -X)
    assert [each.kind for each in y.producer.attributes["else_branch"].nodes] == ["Neg"]


def test_a_loaded_model_is_edited_and_saved_for_onnx_runtime(tmp_path):
    nodes = [node("MatMul", "x w", "h"), node("Relu", "h", "y")]
    graph = opgraph.Graph.load(make_model(nodes, {"x": X}, "y", {"w": W}).SerializeToString())
    graph.value("y").replace_uses(graph.op("Tanh", graph.value("h")))
    graph.remove_dead()
    graph.value("w").data = 2 * W
    graph.value("x").shape = ["batch", 3]
    graph.value("x").name = "rows"
    graph.metadata = {"author": "me"}
    graph.save(tmp_path / "edited.onnx")
    model = onnx.load(tmp_path / "edited.onnx")
    assert [each.op_type for each in model.graph.node if each.op_type != "Identity"] == [
        "MatMul",
        "Tanh",
    ]
    assert [(x.key, x.value) for x in model.metadata_props] == [("author", "me")]
    assert_close(run_onnxruntime(model, {"rows": X[:2]}), {"y": np.tanh(X[:2] @ (2 * W))})


def test_nodes_are_rewired_and_removed(layer):
    product, activation = layer.nodes
    activation.set_attributes(alpha=0.25)
    assert_close(evaluate(layer, x=X), leaky(X @ W, 0.25))
    activation.remove_attribute("alpha")
    activation.set_input(0, layer.value("x"))
    product.remove()
    layer.value("w").remove()
    assert_close(evaluate(layer, x=X), leaky(X, 0.01))
    layer.remove_output(-1)
    assert (layer.nodes, layer.outputs, len(layer.values)) == ((activation,), (), 2)


def test_a_part_is_extracted(layer):
    part = layer.extract(layer.nodes[0].outputs, layer.outputs)
    session = opgraph.InferenceSession(part)
    assert_close(session.run(None, {session.get_inputs()[0].name: X})[0], leaky(X))


def test_a_batch_passes_through_wrong_states_or_is_undone(layer):
    with layer.batch():
        layer.value("x").shape = [1, 2]
        layer.value("w").data = W[:2]
    assert layer.outputs[0].shape == [1, 3]
    with pytest.raises(opgraph.InvalidGraph), layer.batch():
        layer.value("w").data = W
    with pytest.raises(ZeroDivisionError), layer.batch():
        layer.value("w").data = W[:2] + 1 / 0
    assert_close(layer.value("w").data, W[:2])


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda g: g.nodes[0].remove(), opgraph.InvalidGraph, "act"),
        (lambda g: g.nodes[0].set_input(0, g.outputs[0]), opgraph.InvalidGraph, "cycle"),
        (lambda g: g.nodes[0].set_input(-1, g.value("x")), opgraph.Error, "input"),
        (lambda g: g.value("x") @ np.ones((4, 4)), opgraph.InvalidGraph, "MatMul"),
        (lambda g: g.value("x") + g.copy().value("x"), ValueError, "another graph"),
        (lambda g: g.op("Frobnicate", 1), opgraph.Error, "Frobnicate"),
        (lambda g: g.value("k"), ValueError, "no value 'k'"),
        (lambda g: g.input("k", complex), ValueError, "not a supported element type"),
        (lambda g: g.input("k", int, [1] * 100), opgraph.Unsupported, "rank"),
        (lambda g: g.output(X), TypeError, "expected a Value"),
        (lambda g: g.op("Concat", g.inputs * 2, axis=0), TypeError, "an argument of its own"),
        (lambda g: g.remove_output(1), IndexError, "out of range"),
        (lambda g: setattr(g.value("w"), "shape", [9, 9]), ValueError, "has data"),
        (lambda g: g.save("model.bin"), ValueError, "'bin' is none of og, json"),
    ],
)
def test_a_wrong_edit_is_explained_and_changes_nothing(layer, edit, error, message):
    before = layer.to_bytes()
    with pytest.raises(error, match=message):
        edit(layer)
    assert layer.to_bytes() == before


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))]
)
def test_copies_and_sessions_are_independent(layer, duplicate):
    other = duplicate(layer)
    session = opgraph.InferenceSession(layer, opgraph.SessionOptions(intra_op_num_threads=1))
    layer.value("w").data = -W
    assert_close(evaluate(other, x=X), leaky(X @ W))
    assert_close(session.run(None, {"x": X})[0], leaky(X @ W))


def test_an_extension_may_be_in_either_case(layer, tmp_path):
    layer.save(tmp_path / "MODEL.ONNX")
    assert (tmp_path / "MODEL.ONNX").read_bytes() == layer.to_bytes("onnx")


def test_a_value_keeps_its_graph_alive():
    value = opgraph.Graph().constant(W)
    gc.collect()
    assert_close(value.data, W)


def test_a_graph_and_its_plan_are_viewed(layer, tmp_path):
    assert "LeakyRelu" in str(layer)
    layer.view(tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")
    session = opgraph.InferenceSession(layer)
    session.view(tmp_path / "plan.onnx", inputs={"x": X}, timed_runs=2)
    [group] = onnx.load(tmp_path / "plan.onnx").functions
    assert group.node[0].op_type == "MatMul"
    assert_close(run_onnxruntime(tmp_path / "plan.onnx", {"x": X}), {"y": leaky(X @ W)})
    with pytest.raises(opgraph.InvalidArgument, match="'png' is none of"):
        layer.view(tmp_path / "graph.png")


def test_without_a_path_netron_serves_the_view_to_this_machine_alone(layer, monkeypatch):
    def start(path, address):
        assert address == ("127.0.0.1", 0)
        assert_close(run_onnxruntime(path, {"x": X}), {"y": leaky(X @ W)})

    netron = mock.Mock(**{"start.side_effect": start})
    monkeypatch.setitem(sys.modules, "netron", netron)
    layer.view()
    assert [name for name, *_ in netron.method_calls] == ["start", "wait"]

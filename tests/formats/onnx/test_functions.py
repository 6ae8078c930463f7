"""Importing local functions."""

import numpy as np
import pytest
from onnx import AttributeProto, helper

from support import assert_close, make_graph, make_model, node, random, refusal, run

X = random(2, 3)
OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]


def function(name, inputs, outputs, nodes, overload=None, **defaults):
    protos = [helper.make_attribute(key, x) for key, x in defaults.items()]
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, OPSETS, [], protos, overload=overload
    )


def call(callee, inputs, outputs, **attributes):
    return node(callee, inputs, outputs, domain="local", **attributes)


def referring(subject, kind=AttributeProto.FLOAT, **references):
    for name, referred in references.items():
        subject.attribute.append(AttributeProto(name=name, type=kind, ref_attr_name=referred))
    return subject


def model_of(nodes, functions, outputs="y", stored=None):
    model = make_model(nodes, {"x": X}, outputs, stored)
    model.opset_import.append(OPSETS[1])
    model.functions.extend(functions)
    return model


def leaky(x, slope):
    return np.where(x > 0, x, np.float32(slope) * x)


def test_attributes_are_passed_on_and_fall_back_on_defaults():
    body = [referring(node("LeakyRelu", "a", "b"), alpha="slope")]
    functions = [
        function("Leaky", "a", "b", body, slope=0.5),
        function("Bare", "a", "b", body),
        function("Outer", "a", "b", [referring(call("Leaky", "a", "b"), slope="factor")]),
    ]
    slopes = {"given": 3, "default": 0.5, "unset": 0.01, "passed": 4, "not_passed": 0.5}
    nodes = [
        call("Leaky", "x", "given", slope=3.0),
        call("Leaky", "x", "default"),
        call("Bare", "x", "unset"),
        call("Outer", "x", "passed", factor=4.0),
        call("Outer", "x", "not_passed"),
    ]
    results = run(model_of(nodes, functions, list(slopes)), {"x": X})
    assert_close(results, {name: leaky(X, slope) for name, slope in slopes.items()})


def test_overloads():
    functions = [function("F", "a", "b", [node(op, "a", "b")], op) for op in ["Neg", "Abs"]]
    functions.append(function("F", "a", "b", [node("Relu", "a", "b")]))
    nodes = [call("F", "x", "y", overload="Neg"), call("F", "x", "z", overload="Abs")]
    results = run(model_of([*nodes, call("F", "x", "r")], functions, "y z r"), {"x": X})
    assert_close(results, {"y": -X, "z": abs(X), "r": np.maximum(X, 0)})
    assert "local.F:Exp" in refusal(model_of([call("F", "x", "y", overload="Exp")], functions))


def test_absent_ports_and_outputs_that_no_node_of_their_own_gives():
    nodes = [node("Clip", "a low high", "b"), node("Neg", "b", "c")]
    clip = function("F", "a low high", "b c a c", nodes)
    calls = [call("F", ["x", "", "zero"], ["", "y", "same", "again"]), call("F", "x", "whole")]
    model = model_of(calls, [clip], "y same again whole", {"zero": np.float32(0)})
    y = -np.minimum(X, 0)
    assert_close(run(model, {"x": X}), {"y": y, "same": X, "again": y, "whole": X})


def test_inner_names_meet_no_others():
    square = function("F", "y", "x", [node("Neg", "y", "t"), node("Mul", "t t", "x")])
    nodes = [call("F", "x", "t"), call("F", "t", "F/t"), node("Add", "F/t t", "y")]
    assert_close(run(model_of(nodes, [square]), {"x": X}), {"y": X**4 + X**2})


def branch(nodes, result, stored=None):
    return make_graph(nodes, {}, result, stored)


@pytest.mark.parametrize("condition", [True, False])
def test_calls_in_subgraphs_and_subgraphs_in_functions(condition):
    """The graph that is passed reads the caller's `a`, not the function's."""
    own = branch([call("Negate", "a", "n"), node("Mul", "n two", "m")], "m", {"two": np.float32(2)})
    choice = referring(node("If", "c", "b", then_branch=own), AttributeProto.GRAPH, else_branch="g")
    functions = [
        function("Choose", "a c", "b", [choice]),
        function("Negate", "a", "b", [node("Neg", "a", "b")]),
    ]
    passed = branch([call("Negate", "a", "r")], "r")
    nodes = [node("Abs", "x", "a"), call("Choose", "x flag", "y", g=passed)]
    model = model_of(nodes, functions, stored={"flag": np.array(condition)})
    assert_close(run(model, {"x": X}), {"y": -2 * X if condition else -abs(X)})


def test_only_functions_may_name_the_opset():
    model = model_of([call("F", "x", "y")], [function("F", "a", "b", [node("Neg", "a", "b")])])
    del model.opset_import[0]
    assert_close(run(model, {"x": X}), {"y": -X})


def chain(length, body):
    """F0 has `body` of the next one's name, and so on; the last negates."""
    functions = [function(f"F{i}", "a", "b", body(f"F{i + 1}")) for i in range(length)]
    last = function(f"F{length}", "a", "b", [node("Neg", "a", "b")])
    return model_of([call("F0", "x", "y")], [*functions, last])


def doubled_branches(callee):
    both = referring(node("If", "a", "r"), AttributeProto.GRAPH, then_branch="g", else_branch="g")
    return [call(callee, "a", "b", g=branch([both], "r"))]


NEGATE = function("F", "a", "b", [node("Neg", "a", "b", name="inner")])
REFUSED = {
    "function 'F0': function 'F1': function 'F0': it calls itself": chain(
        2, lambda callee: [call(callee.replace("2", "0"), "a", "b")]
    ),
    "calls nest over 64 deep": chain(100, lambda callee: [call(callee, "a", "b")]),
    "over 256 MiB once expanded": chain(40, lambda f: [call(f, "a", "t"), call(f, "t", "b")]),
    "would take over 256 MiB": chain(35, doubled_branches),
    "subgraphs nest over 40 deep": chain(
        50, lambda f: [node("If", "a", "b", then_branch=branch([call(f, "a", "r")], "r"))]
    ),
    "function 'F' is defined twice": model_of([call("F", "x", "y")], [NEGATE, NEGATE]),
    "is called with 2 and 1": model_of([call("F", "x x", "y")], [NEGATE]),
    "is called with 1 and 2": model_of([call("F", "x", "y z")], [NEGATE]),
    "'F/x' is not defined": model_of(
        [call("F", "x", "y")], [function("F", "a", "b", [node("Add", "a x", "b")])]
    ),
    "node 'outer/inner' (Neg)": model_of([call("F", [""], "y", name="outer")], [NEGATE]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(message):
    assert message in refusal(REFUSED[message], {"x": X})


def test_a_variable_is_not_read_after_it_is_written():
    nodes = [node("Neg", "x", "n"), node("Assign", "x n", "next", domain="opgraph")]
    model = make_model([*nodes, node("Add", "x next", "y")], {"x": X}, "y")
    assert "tensor 'x' has been overwritten" in refusal(model, {"x": X})

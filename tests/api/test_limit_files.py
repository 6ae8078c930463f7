"""A small file that asks for too much is refused by the limit's name, and OG_LIMITS moves that."""

import json

import numpy as np
import pytest
from onnx import ModelProto, helper, numpy_helper

from support import assert_close, convert, declare, make_model, node, refusal, run

X = np.float32([1, -2])


def negations(count):
    nodes = [node("Neg", f"v{i}", f"v{i + 1}") for i in range(count)]
    return make_model(nodes, {"v0": X}, {f"v{count}": X})


def nested(depth):
    """Each level has an If and an Identity, and the innermost a Neg."""
    inner = node("Neg", "x", "y0")
    for level in range(depth):
        other = node("Identity", "x", f"same{level}")
        then, otherwise = (
            helper.make_graph([each], "branch", [], [declare(each.output[0], X)])
            for each in (inner, other)
        )
        inner = node("If", "c", f"y{level + 1}", then_branch=then, else_branch=otherwise)
    return make_model([inner], {"x": X, "c": np.array(True)}, {f"y{depth}": X})


def of_rank(rank):
    axes = {"axes": np.arange(rank - 1)}
    return make_model([node("Unsqueeze", "x axes", "y")], {"x": X}, ["y"], axes)


def doubling_calls(levels):
    model = make_model([node(f"F{levels}", "x", "y", domain="local")], {"x": X}, ["y"])
    model.opset_import.append(helper.make_opsetid("local", 1))
    for level in range(levels + 1):
        calls = [node(f"F{level - 1}", *ports, domain="local") for ports in ("at", "tb")]
        body = calls if level else [node("Neg", "a", "b")]
        model.functions.append(
            helper.make_function("local", f"F{level}", ["a"], ["b"], body, model.opset_import)
        )
    return model


def sparse(length):
    model = make_model([node("ReduceSum", "w", "y")], {}, ["y"])
    values, indices = numpy_helper.from_array(X, "w"), numpy_helper.from_array(np.arange(2))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [length]))
    return model


def summed_zeros(length):
    nodes = [node("ConstantOfShape", "shape", "zeros"), node("ReduceSum", "zeros", "y")]
    return make_model(nodes, {}, ["y"], {"shape": np.int64([length])})


def folded_product(side):
    nodes = [node("ConstantOfShape", "shape", "zeros"), node("MatMul", "zeros zeros", "product")]
    nodes.append(node("ReduceSum", "product", "y"))
    return make_model(nodes, {}, ["y"], {"shape": np.int64([side, side])})


def expanded(rows):
    shape = {"shape": np.int64([rows, 2])}
    nodes = [node("Expand", "x shape", "wide"), node("Softmax", "wide", "shares", axis=0)]
    return make_model([*nodes, node("ReduceMax", "shares", "y")], {"x": X}, ["y"], shape)


# By limit: a maker of models, a size that a setting admits, the setting, a size that it refuses.
ADJUSTED = {
    "rank": (of_rank, 4, "4", 5),
    "nesting": (nested, 2, "2", 3),
    "nodes": (negations, 10, "10", 11),
    "function_bytes": (doubling_calls, 3, "64K", 5),
    "sparse_bytes": (sparse, 256, "1K", 257),
    "folded_bytes": (summed_zeros, 256, "1K", 257),
    "folding_work": (folded_product, 20, "30000", 30),
    "memory_bytes": (expanded, 1000, "4M", 1000000),
}


@pytest.mark.parametrize("name", ADJUSTED)
def test_a_limit_can_be_set(monkeypatch, name):
    make, admitted, setting, refused = ADJUSTED[name]
    expected = run(make(admitted))
    run(make(refused))
    monkeypatch.setenv("OG_LIMITS", f"{name}={setting}")
    assert_close(run(make(admitted)), expected)
    assert f"(the limit {name})" in refusal(make(refused))


@pytest.mark.parametrize("format", ["onnx", "og", "json"])
def test_every_format_counts_the_nodes_of_subgraphs(monkeypatch, tmp_path, format):
    (tmp_path / "source.onnx").write_bytes(nested(2).SerializeToString())
    path = convert(tmp_path / "source.onnx", tmp_path / f"model.{format}")
    monkeypatch.setenv("OG_LIMITS", "nesting=2,nodes=5")
    run(path)
    monkeypatch.setenv("OG_LIMITS", "nodes=4")
    assert "the model has over 4 nodes" in refusal(path)
    monkeypatch.setenv("OG_LIMITS", "nesting=1")
    assert "subgraphs nest over 1 deep" in refusal(path)


def test_the_nodes_that_functions_stand_for_count(monkeypatch):
    monkeypatch.setenv("OG_LIMITS", "nodes=31")
    assert "over 31 nodes" in refusal(doubling_calls(5))


def many_nodes(count):
    """Protobuf merges a message that is repeated, so this is one graph."""
    block = ModelProto(graph=helper.make_graph([node("Neg", "x", "y")] * 1000, "", [], []))
    return negations(1).SerializeToString() + block.SerializeToString() * (count // 1000)


OVER_THE_DEFAULTS = {
    "over 2000000 nodes (the limit nodes)": lambda: many_nodes(2000000),
    "over 1 GiB when dense (the limit sparse_bytes)": lambda: sparse(2**28 + 1),
    "over 4 GiB (the limit folded_bytes)": lambda: summed_zeros(2**30 + 1),
}


@pytest.mark.parametrize("message", OVER_THE_DEFAULTS)
def test_a_default_refuses_before_the_memory_is_taken(monkeypatch, message):
    monkeypatch.setenv("OG_LIMITS", "memory_bytes=1M")
    assert message in refusal(OVER_THE_DEFAULTS[message]())


@pytest.mark.parametrize("key", ["graph", "nodes", "opgraph"])
def test_the_tree_of_a_json_file_counts_as_memory(monkeypatch, key):
    """Each of these objects takes json-c hundreds of bytes."""
    monkeypatch.setenv("OG_LIMITS", "memory_bytes=4M")
    assert "(the limit memory_bytes)" in refusal(json.dumps({key: [{}] * 10000}).encode())


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("node=5", "OG_LIMITS: there is no limit 'node'"),
        ("nodes", "nodes takes a number"),
        ("nodes=0", "nodes takes a number"),
        ("nodes=-1", "nodes takes a number"),
        ("nodes=5X", "nodes takes a number"),
        ("nodes=5,memory_bytes=99999999999T", "memory_bytes takes a number"),
        ("rank=13", "the limit rank cannot be over 12"),
    ],
)
def test_a_wrong_setting_is_refused(monkeypatch, setting, message):
    monkeypatch.setenv("OG_LIMITS", setting)
    assert message in refusal(negations(1))

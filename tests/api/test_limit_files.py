"""A small file that asks for too much is refused by the limit's name, and OG_LIMITS moves that."""

import json

import numpy as np
import pytest
from onnx import ModelProto, TensorProto, helper, numpy_helper

from support import assert_close, convert, declare, make_model, node, refusal, run

X = np.float32([1, -2])


def chain(count):
    nodes = [node("Abs", f"v{i}", f"v{i + 1}") for i in range(count)]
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
    "nodes": (chain, 10, "10", 11),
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


def test_the_nodes_of_a_hipdnn_file_count(monkeypatch):
    absolute = {"operation": "abs", "in_0_tensor_uid": 1, "out_0_tensor_uid": 1}
    nodes = [{"type": "PointwiseAttributes", "inputs": absolute}] * 2
    monkeypatch.setenv("OG_LIMITS", "nodes=1")
    text = json.dumps({"nodes": nodes, "tensors": [{"uid": 1}]})
    assert "the model has over 1 nodes" in refusal(text.encode())


def test_the_names_in_functions_count(monkeypatch):
    model = doubling_calls(3)
    model.functions[0].input[0] = model.functions[0].node[0].input[0] = "a" * 10000
    monkeypatch.setenv("OG_LIMITS", "function_bytes=64K")
    assert "(the limit function_bytes)" in refusal(model)


def test_weights_count_for_each_tensor_that_shares_them(monkeypatch, tmp_path):
    weights = {name: np.ones(2000, bool) for name in "ab"}
    model = make_model([node("Xor", "x a", "t"), node("Xor", "t b", "y")], {"x": weights["a"]}, "y")
    (tmp_path / "weights").write_bytes(weights["a"].tobytes())
    for name in weights:
        where = {
            "data_location": "EXTERNAL",
            "external_data": [{"key": "location", "value": "weights"}],
        }
        model.graph.initializer.add(name=name, data_type=TensorProto.BOOL, dims=[2000], **where)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    path = convert(tmp_path / "model.onnx", tmp_path / "model.json")
    document = json.loads(path.read_text())
    stored = [each["data"] for each in document["graph"]["tensors"] if "data" in each]
    document["graph"]["tensors"] += [
        {"uid": 7 + i, "role": "constant", "dtype": "bool", "dims": [2000], "data": stored[0]}
        for i in range(2)
    ]
    path.write_text(json.dumps(document))
    for name in ("model.onnx", "model.json"):
        monkeypatch.setenv("OG_LIMITS", "folding_work=5000")
        run(tmp_path / name)
        monkeypatch.setenv("OG_LIMITS", "folding_work=1000")
        assert "that share weights" in refusal(tmp_path / name)


def on_zeros(op, shape, *more, outputs="z", **attributes):
    """The op is computed on a constant of that shape when a session opens."""
    stored = {f"c{i}": x for i, x in enumerate(more)}
    nodes = [
        node("ConstantOfShape", "shape", "zeros"),
        node(op, ["zeros", *stored], outputs, **attributes),
        node("ReduceSum", "z", "y"),
    ]
    return make_model(nodes, {}, ["y"], {"shape": np.int64(shape), **stored})


WIDE = {"kernel_shape": [2**21]}
BOX = (np.float32([[0, 0, 1, 1]]), np.int64([0]))

# Each has small tensors, and would take days or terabytes.
DEMANDING = {
    "MaxPool": ("folding_work", on_zeros("MaxPool", [1, 1, 2**22], **WIDE)),
    "LpPool": ("folding_work", on_zeros("LpPool", [1, 1, 2**22], **WIDE)),
    "TopK": ("folding_work", on_zeros("TopK", [2**21], np.int64([2**20]), outputs="z at")),
    "RoiAlign": ("folding_work", on_zeros("RoiAlign", [1, 1, 2, 2], *BOX, sampling_ratio=2**24)),
    "Resize": (
        "folding_work",
        on_zeros(
            "Resize", [3] * 12, np.float32([]), np.float32([0.34] * 12), mode="cubic", antialias=1
        ),
    ),
    "Pad": ("folded_bytes", on_zeros("Pad", [0, 1], np.int64([0, 2**40, 0, 0]), mode="edge")),
    "MatMulInteger": (
        "nodes",
        make_model(
            [node("MatMulInteger", "a b", "y")],
            {"a": (np.uint8, [0, 2**40]), "b": (np.uint8, [2**40, 0])},
            ["y"],
        ),
    ),
}


@pytest.mark.parametrize("op", DEMANDING)
def test_work_that_outgrows_its_tensors_is_refused(op):
    limit, model = DEMANDING[op]
    assert f"(the limit {limit})" in refusal(model, engine="reference")


def many_nodes(count):
    """Protobuf merges a message that is repeated, so this is one graph."""
    block = ModelProto(graph=helper.make_graph([node("Neg", "x", "y")] * 1000, "", [], []))
    return chain(1).SerializeToString() + block.SerializeToString() * (count // 1000)


@pytest.mark.parametrize("format", ["onnx", "og", "json", "onednn", "hipdnn"])
def test_every_format_counts_its_nodes_before_it_builds_them(monkeypatch, tmp_path, format):
    (tmp_path / "source.onnx").write_bytes(chain(3000).SerializeToString())
    path = convert(tmp_path / "source.onnx", tmp_path / "model", "--to", format)
    monkeypatch.setenv("OG_LIMITS", "nodes=2999,memory_bytes=256K")
    assert "the model has over 2999 nodes" in refusal(path)
    monkeypatch.setenv("OG_LIMITS", "nodes=3000,memory_bytes=256K")
    assert "(the limit memory_bytes)" in refusal(path)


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
    assert message in refusal(chain(1))

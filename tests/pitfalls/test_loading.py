"""Files as exporters and caches really leave them."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import support
from ops.case import f32, i64
from pitfalls.checks import gives
from support import make_model, node

FEEDS = {"x": f32([-1, 4])}
NEGATION = make_model([node("Neg", "x", "y")], FEEDS, "y")


def saved(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def add_external(model, name, size, **entries):
    tensor = model.graph.initializer.add(
        name=name, data_type=TensorProto.UINT8, dims=[size], data_location=TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def test_44_nodes_out_of_order(tmp_path):
    nodes = [node("Sqrt", "a", "y", name="root"), node("Abs", "x", "a", name="size")]
    path = saved(make_model(nodes, FEEDS, "y"), tmp_path / "in.onnx")
    gives(path, FEEDS, {"y": [1.0, 2]})
    exported = onnx.load(support.convert(path, tmp_path / "out.onnx"))
    assert [n.name for n in exported.graph.node] == ["size", "root"]
    nodes[1].input[0] = "y"
    message = support.refusal(make_model(nodes, FEEDS, "y"))
    assert all(word in message for word in ("cycle", "'root'", "'size'"))


def test_45_empty_names_hold_places_and_link_nothing():
    nodes = [
        node("LayerNormalization", "x gain", ["normed", "", "inverse"], epsilon=0.0),
        node("Clip", ["x", "", "high"], "y"),
    ]
    model = make_model(nodes, FEEDS, "inverse y", {"gain": f32([1, 1]), "high": f32(2)})
    gives(model, FEEDS, {"inverse": [0.4], "y": [-1.0, 2]})


def test_46_a_model_and_its_data_as_links_into_a_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1f0c")
    (snapshot / "data").symlink_to("../../blobs/9ab3")

    def reading(location):
        model = make_model([node("Identity", "w", "y")], {}, "y")
        add_external(model, "w", 2, location=location)
        saved(model, blobs / "1f0c")
        for path in (blobs / "9ab3", tmp_path / "elsewhere"):
            path.write_bytes(b"\1\2")
        return snapshot / "model.onnx"

    gives(reading("data"), {}, {"y": np.uint8([1, 2])})
    assert "relative" in support.refusal(reading(blobs / "9ab3"))
    assert "outside" in support.refusal(reading("../../elsewhere"))


def test_47_weights_of_over_two_gibibytes(tmp_path):
    size = 2**30 + 1
    feeds, expected = {"at": i64([0, size - 1])}, {"a": np.uint8([0, 1]), "b": np.uint8([0, 2])}
    model = make_model([node("Gather", f"w{y} at", y) for y in expected], feeds, "a b")
    with (tmp_path / "data").open("wb") as sparse:
        for number, y in enumerate(expected):
            add_external(model, f"w{y}", size, location="data", offset=number * 2**32, length=size)
            sparse.seek(number * 2**32 + size - 1)
            sparse.write(expected[y][1:].tobytes())
    path = saved(model, tmp_path / "in.onnx")
    for file in (path, support.convert(path, tmp_path / "out.onnx")):
        support.assert_close(support.run(file, feeds), expected)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_48_half_floats_in_int32_data(dtype, raw):
    values = np.array([1.5, -2, 0.125], dtype)
    model = make_model([node("Cast", "w", "y", to=TensorProto.FLOAT)], {}, "y")
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    data = (
        {"raw_data": values.tobytes()} if raw else {"int32_data": values.view(np.uint16).tolist()}
    )
    model.graph.initializer.add(name="w", data_type=code, dims=[3], **data)
    gives(model, {}, {"y": [1.5, -2, 0.125]})


def test_49_paths_and_names_beyond_ascii(tmp_path):
    path = tmp_path / "模型" / "modèle.onnx"
    gives(saved(NEGATION, path), FEEDS, {"y": [1.0, -4]})
    message = support.refusal(saved(make_model([node("Neg", "größe", "y")], FEEDS, "y"), path))
    assert "'größe'" in message
    assert "模型/modèle.onnx" in message


def test_50_an_ir_version_from_the_future():
    model = make_model([node("Neg", "x", "y")], FEEDS, "y", ir_version=999)
    gives(model, FEEDS, {"y": [1.0, -4]})
    model.graph.input[0].type.tensor_type.elem_type = 99
    assert "element type 99" in support.refusal(model)

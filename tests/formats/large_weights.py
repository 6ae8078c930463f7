"""One weight of over 2 GiB, through every format. `make test-large` runs this; it needs 8 GB."""

import shutil

import numpy as np
import pytest
from ml_dtypes import bfloat16
from onnx import TensorProto

import opgraph
from support import assert_close, convert, make_model, node, random, run

SIDE = 23500


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The model's path, its inputs and NumPy's outputs."""
    folder = tmp_path_factory.mktemp("original")
    weight = np.random.default_rng(0).integers(-8, 8, (SIDE, SIDE), np.int8).astype(np.float32)
    assert weight.nbytes > 2**31
    weight.tofile(folder / "data")
    feeds = {"x": random(9, SIDE)}
    model = make_model([node("MatMul", "x w", "y")], feeds, "y")
    tensor = model.graph.initializer.add(
        name="w", data_type=TensorProto.FLOAT, dims=weight.shape, data_location=TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value="data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    expected = {"y": feeds["x"] @ weight}
    del weight
    yield folder / "model.onnx", feeds, expected
    shutil.rmtree(folder)


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)  # pytest would keep it


@pytest.mark.parametrize(("precision", "dtype"), [("f32", np.float32), ("bf16", bfloat16)])
def test_it_runs(original, precision, dtype):
    path, feeds, expected = original
    y = run(path, feeds, precision=precision)["y"]
    assert_close(y.astype(dtype), expected["y"].astype(dtype))


@pytest.mark.parametrize("format", ["onnx", "og", "json", "onednn", "hipdnn"])
def test_it_is_converted_and_runs(original, folder, format):
    path, feeds, expected = original
    graph = opgraph.Graph.load(convert(path, folder / "model", "--to", format))
    session = opgraph.InferenceSession(graph)
    [x] = session.get_inputs()
    assert_close(session.run(None, {x.name: feeds["x"]})[0], expected["y"])


def test_it_is_edited_and_saved_over_itself(original, folder):
    path, feeds, expected = original
    graph = opgraph.Graph.load(convert(path, folder / "model.og", "--prepack"))
    graph.output(-graph.value("y"), "negated")
    graph.save(folder / "model.og")
    assert_close(run(folder / "model.og", feeds), expected | {"negated": -expected["y"]})

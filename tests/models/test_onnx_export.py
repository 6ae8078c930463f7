"""Exports of real models pass the checker, and give the original's results in ONNX Runtime."""

import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto

from bench.zoo import MODELS
from formats.onnx.exporting import export
from models.hipdnn import test_corpus as hipdnn
from models.onednn import test_corpus as onednn
from models.onednn.seeding import make_inputs
from models.test_zoo import ZOO
from support import assert_close, load_tensors, make_model, node, run, run_onnxruntime


@pytest.fixture
def folder(tmp_path):
    """Even a failed test's models are too large to keep."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_zoo(name, folder):
    model = ZOO / name / "model.onnx"
    inputs = load_tensors(model.with_name("inputs"))
    expected = run_onnxruntime(model, inputs)
    assert_close(run_onnxruntime(export(folder, model), inputs), expected)
    if model.stat().st_size < 200e6:
        assert_close(run_onnxruntime(export(folder, model, "--optimize"), inputs), expected)


def onednn_graphs():
    for name in onednn.FILES:
        ops = json.loads((onednn.CORPUS / name).read_text())["graph"]
        types = [tensor["dtype"] for op in ops for tensor in op["inputs"] + op["outputs"]]
        if {*types} <= {"f32", "s32", "boolean"} and all(op["kind"] != "Dropout" for op in ops):
            yield name


@pytest.mark.parametrize("name", list(onednn_graphs()))
def test_onednn_corpus(name, folder):
    model = onednn.CORPUS / name
    inputs = make_inputs(json.loads(model.read_text()))
    assert_close(run_onnxruntime(export(folder, model), inputs), run(model, inputs))


@pytest.mark.parametrize("path", hipdnn.FILES, ids=lambda path: path.stem)
def test_hipdnn_corpus(path, folder):
    graph, exported = json.loads(path.read_text()), export(folder, path)
    if all(tensor["data_type"] != "bfloat16" for tensor in graph["tensors"]):
        inputs = {str(uid): x for uid, x in hipdnn.evaluate(graph)[0].items()}
        assert_close(run_onnxruntime(exported, inputs), run(path, inputs))


def test_weights_of_over_2_gb_go_to_a_side_file(folder):
    """The source's file is all holes but for its last row."""
    rows, last = 2**19 + 1, np.arange(1024, dtype=np.float32)
    with (folder / "table").open("wb") as file:
        file.seek((rows - 1) * last.nbytes)
        file.write(last.tobytes())
    model = make_model([node("Gather", "table row", "y")], {"row": (np.int64, [])}, "y")
    table = model.graph.initializer.add(
        name="table", data_type=TensorProto.FLOAT, dims=[rows, 1024]
    )
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    exported = export(folder, model.SerializeToString())
    (side_file,) = folder.glob("exported.onnx.*.weights")
    assert side_file.stat().st_size > 2**31 and exported.stat().st_size < 1000
    for runner in (run_onnxruntime, run):
        assert_close(runner(exported, {"row": np.array(rows - 1)}), {"y": last})

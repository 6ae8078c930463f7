"""ONNX models, exported to oneDNN's JSON and run by oneDNN itself."""

import pytest

from formats.onednn.documents import by_id, export
from formats.onednn.networks import NETWORKS
from models.onednn.oracle import assert_matches, run_oracle
from support import run_onnxruntime, save_tensors


@pytest.mark.parametrize("network", NETWORKS)
def test_onednn_gives_onnx_runtimes_results(network, tmp_path):
    model, inputs = network()
    path, ids = export(model, tmp_path)
    save_tensors(tmp_path / "model.json.inputs", by_id(inputs, ids))
    actual = run_oracle(path, tmp_path / "model.json.inputs", tmp_path / "outputs")
    expected = run_onnxruntime(model, inputs)
    assert sorted(actual) == sorted(by_id(expected, ids))
    for name, array in expected.items():
        assert_matches(actual[ids[name]], array, "f32", name)

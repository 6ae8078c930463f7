"""The functions that stand for oneDNN's and hipDNN's ops, as ONNX Runtime runs them."""

import re

import numpy as np
import onnx
import pytest

from formats.hipdnn import attention_cases
from formats.hipdnn.cases import CASES
from formats.hipdnn.documents import encode
from formats.onnx.exporting import export
from ops.onednn.backward import all_gradients
from ops.onednn.files import side_by_side, use
from ops.onednn.forward import all_uses, typed
from support import assert_close, command, run, run_onnxruntime

USES = all_uses() | {kind: [g.use for g in listed] for kind, listed in all_gradients().items()}
PLAIN_TYPES = ("f32", "f16", "s8", "u8", "s32", "s64", "boolean")


def travels_as_itself(each):
    """NumPy has its types."""
    return all(x.dtype.isbuiltin == 1 for x in each.inputs) and {*each.types} <= {*PLAIN_TYPES}


def has_shape_input(each):
    """Such a node is opaque: only a run gives the shapes that its function would need."""
    shaped = re.search("Reduce|Interpolate|AvgPoolBackward|Conv.*Backward", each.kind)
    return bool(shaped) and each.inputs[-1].dtype == np.int32


@pytest.mark.parametrize("kind", sorted(USES.keys() - {"Dropout"}))
def test_onednn(kind, tmp_path):
    uses = [each for each in USES[kind] if not has_shape_input(each)]
    export(tmp_path, side_by_side(uses)[0])
    model, feeds, _ = side_by_side([each for each in uses if travels_as_itself(each)])
    assert_close(run_onnxruntime(export(tmp_path, model), feeds), run(model, feeds))


def check_hipdnn(case, folder, *options):
    exported = export(folder, encode(case.graph()), *options)
    graph = onnx.load(exported).graph
    types = [port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]]
    if all(code < onnx.TensorProto.BFLOAT16 for code in types):
        results = run_onnxruntime(exported, case.arrays(case.inputs))
    else:
        results = run(export(folder, exported.read_bytes(), "--optimize"), case.arrays(case.inputs))
    assert_close(results, case.arrays(case.outputs), 1e-5)


@pytest.mark.parametrize("name", CASES)
def test_hipdnn(name, tmp_path):
    check_hipdnn(CASES[name], tmp_path)


ATTENTIONS = [
    *map(attention_cases.forward_case, attention_cases.BOTH_WAYS | attention_cases.FORWARD_ONLY),
    *map(attention_cases.backward_case, attention_cases.BOTH_WAYS),
]


@pytest.mark.parametrize("case", ATTENTIONS, ids=lambda case: f"{case.kind} {case.name}")
def test_hipdnn_attention(case, tmp_path):
    options = [f"--{key}={x}" for key, x in attention_cases.options_for(case).items() if x]
    check_hipdnn(case, tmp_path, *options)


def test_dropout_is_opaque_but_comes_back(tmp_path):
    numbers = typed("s64", 7), typed("s64", 0), typed("f32", 0.5)
    model, feeds, _ = side_by_side([use("Dropout", np.ones(32, np.float32), *numbers)])
    (tmp_path / "m.json").write_bytes(model)
    process = command("convert", tmp_path / "m.json", tmp_path / "m.onnx")
    assert process.returncode == 0
    assert (
        "warning" in process.stderr and "(onednn.Dropout) is written as an opaque" in process.stderr
    )
    exported = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(exported, full_check=True)
    assert not exported.functions and "Not runnable" in exported.graph.node[0].doc_string
    assert_close(run(exported, feeds), run(model, feeds))

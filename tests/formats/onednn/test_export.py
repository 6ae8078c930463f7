"""Writing oneDNN Graph JSON, with its folder of weights."""

import json

import numpy as np
import pytest

import support
from formats.onednn.documents import by_id, convert, document, export, op, tensor
from formats.onednn.networks import NETWORKS, ints, logic
from support import assert_close, command, make_model, node, random, run, run_onnxruntime

BIG = 2**63 + 5
OPS = [
    op(BIG, "MatMul", [tensor(BIG, stride=[1, 4]), tensor(7, (3, 3))], [tensor(0)]),
    op(0, "Elu", [tensor(0)], [tensor(3, stride=[1, 2])], alpha=0.1) | {"name": 'é "quoted"'},
    op(4, "Multiply", [tensor(3, stride=[1, 2]), tensor(8, [], property_type="host_scalar")],
       [tensor(5)], auto_broadcast="numpy"),
    op(9, "End", [tensor(0)], []),
    op(2, "Wildcard", [tensor(5), tensor(9, dtype="s4", property_type="constant")], [tensor(6)]),
]  # fmt: skip


@pytest.mark.parametrize("via", [None, "og", "json"])
def test_import_then_export_keeps_everything(via, tmp_path):
    settings = {"engine_kind": "gpu", "fpmath_mode": "tf32", "fpmath_mode_apply_to_int": "true"}
    text = json.dumps(document(*OPS, **settings, input_ports=[9, 8, BIG, 7], output_ports=[6, 0]))
    path = tmp_path / "in.json"
    path.write_text(text)
    if via:
        path = convert(path, tmp_path / "between", via)
    assert json.loads(convert(path, tmp_path / "out.json").read_text()) == json.loads(text)
    assert not (tmp_path / "out.json.inputs").exists()


@pytest.mark.parametrize("network", NETWORKS)
def test_an_onnx_model_gives_the_same_results(network, tmp_path):
    model, inputs = network()
    path, ids = export(model, tmp_path)
    assert_close(run(path, by_id(inputs, ids)), by_id(run_onnxruntime(model, inputs), ids))
    again = convert(path, tmp_path / "again.json")
    assert json.loads(again.read_text())["graph"] == json.loads(path.read_text())["graph"]


def test_a_hipdnn_graph_is_said_in_onednns_ops(tmp_path):
    model, inputs = make_model([node("Relu", "x", "y")], {"x": X}, "y"), {"x": X}
    path, ids = export(model, tmp_path)
    other = convert(tmp_path / "model.onnx", tmp_path / "hipdnn.json", "hipdnn")
    assert_close(run(convert(other, path), by_id(inputs, ids)), {ids["y"]: X.clip(0)})


def test_comparisons_leave_nans_unordered(tmp_path):
    model, inputs = logic()
    inputs["a"][-1] = np.nan
    path, ids = export(model, tmp_path)
    assert_close(run(path, by_id(inputs, ids)), by_id(run_onnxruntime(model, inputs), ids))


X, W = random(2, 3), random(3, 40)


def product(x=X, w=W):
    return make_model([node("MatMul", "x w", "y", name="product")], {"x": x}, "y", {"w": w})


def test_weights_are_constant_inputs_that_need_not_be_given(tmp_path):
    path, ids = export(product(), tmp_path)
    (written,) = json.loads(path.read_text())["graph"]
    weight = written["inputs"][1]
    assert (written["name"], weight["property_type"]) == ("product", "constant")
    assert_close(support.load_tensors(tmp_path / "model.json.inputs"), {str(weight["id"]): W})

    seeded = run(tmp_path / "model.onnx")["y"]
    assert_close(run(path), {ids["y"]: seeded})
    assert_close(run(convert(path, tmp_path / "model.og", "og")), {ids["y"]: seeded})
    assert_close(run(path, {ids["x"]: X, str(weight["id"]): -W}), {ids["y"]: X @ -W})


def test_the_ids_of_named_ports_are_told(tmp_path):
    path, ids = export(product(), tmp_path)
    notes = command("convert", tmp_path / "model.onnx", path, "--to=onednn").stderr
    assert f"input 'x' has the id {ids['x']}" in notes
    assert f"output 'y' has the id {ids['y']}" in notes


def test_half_precision_weights_are_written_as_float32(tmp_path):
    x, w = X.astype(np.float16), W.astype(np.float16)
    path, ids = export(product(x, w), tmp_path)
    assert_close(*support.load_tensors(tmp_path / "model.json.inputs").values(), w.astype("f"))
    assert_close(run(path, {ids["x"]: x}), {ids["y"]: x @ w})


def test_narrow_weights_survive_the_native_formats(tmp_path):
    values = {"1": np.int8([-8, 7, -1]), "2": np.float32([448, np.nan, -0.5])}
    ends = [op(i, "End", [tensor(i, [3], dtype)], []) for i, dtype in [(1, "s4"), (2, "f8_e4m3")]]
    (tmp_path / "in").write_text(json.dumps(document(*ends)))
    support.save_tensors(tmp_path / "in.inputs", values)
    for to in ("og", "json", "onednn"):
        assert_close(run(convert(tmp_path / "in", tmp_path / to, to)), values)


def test_a_wrong_weight_is_refused(tmp_path):
    path, _ = export(product(), tmp_path)
    (weight,) = (tmp_path / "model.json.inputs").iterdir()
    np.save(weight, W.T)
    assert f"{weight.name}: holds float32 [40,3]" in support.refusal(path)


def test_open_shapes_have_to_be_fixed(tmp_path):
    model = product((np.float32, ["batch", 3]))
    path, ids = export(model, tmp_path, "--shape", "x=2x3")
    assert_close(run(path, {ids["x"]: X}), {ids["y"]: X @ W})
    for options, cause in [([], "fixed shapes"), (["--shape=x=2x4"], "input 'x' is")]:
        process = command("convert", tmp_path / "model.onnx", path, "--to=onednn", *options)
        assert process.returncode == 1
        assert cause in process.stderr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


BRANCH = support.make_graph([node("Relu", "x", "r")], {}, "r")
UNSAYABLE = [
    (node("Sin", "x", "y"), "Sin"),
    (node("Gather", "x i", "y"), "Gather"),
    (node("Add", "i i", "y"), "int64"),
    (node("Pow", "x x", "y"), "exponent"),
    (node("Slice", "x back far back back", "y"), "reverse"),
    (node("If", "c", "y", then_branch=BRANCH, else_branch=BRANCH), "If"),
]


@pytest.mark.parametrize(("culprit", "cause"), UNSAYABLE, ids=[cause for _, cause in UNSAYABLE])
def test_a_refusal_names_the_op_and_leaves_old_files_whole(culprit, cause, tmp_path):
    path, _ = export(product(), tmp_path)
    culprit.name = "culprit"
    inputs = {"x": X, "i": np.int64([0, 1])} | ({"c": np.True_} if "c" in culprit.input else {})
    model = make_model([culprit], inputs, "y", ints(back=[-1], far=[-9]))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    before = contents(tmp_path)
    process = command("convert", tmp_path / "model.onnx", path, "--to", "onednn")
    assert process.returncode == 1
    assert f"'culprit' ({culprit.op_type})" in process.stderr
    assert cause in process.stderr
    assert contents(tmp_path) == before


def test_old_weights_come_back_if_the_file_cannot_be_replaced(tmp_path):
    path, _ = export(product(), tmp_path)
    path.unlink()
    path.mkdir()
    (tmp_path / "model.onnx").write_bytes(product(w=-W).SerializeToString())
    before = contents(tmp_path)
    assert command("convert", tmp_path / "model.onnx", path, "--to", "onednn").returncode == 1
    assert contents(tmp_path) == before


def test_stale_weights_go_and_other_files_stay(tmp_path):
    export(product(), tmp_path)
    (tmp_path / "model.json.inputs" / "notes.txt").write_text("mine")
    export(make_model([node("Relu", "x", "y")], {"x": X}, "y"), tmp_path)
    names = sorted(path.name for path in tmp_path.rglob("*"))
    assert names == ["model.json", "model.json.inputs", "model.onnx", "notes.txt"]

"""oneDNN's own test graphs, against oneDNN itself, and again after export.

Those with over 50 MB of inputs run instead of the others if OG_LARGE_FILES is set.
"""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from models.onednn.oracle import assert_matches, run_oracle
from models.onednn.seeding import attr, make_inputs
from support import ROOT, command, load_tensors, refusal, save_tensors

CORPUS = Path(os.environ.get("OG_CORPORA", ROOT.parent / "shared" / "corpora")) / "onednn-graph"
with (CORPUS / "STATUS.tsv").open() as table:
    ROWS = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}

INVALID = "pattern/f32/avgpool_3d_chain_fusion.json"
WRONG_WITH_AVX512 = "pattern/f32/maxpool_sum_relu_fusion.json"
FILES = [
    name
    for name, row in ROWS.items()
    if name != INVALID and (int(row["input_bytes"]) > 50e6) == ("OG_LARGE_FILES" in os.environ)
]


def bias_gradient(ops, dy):
    channels = 1 if attr(ops[0], "data_format") == "NCX" else dy.ndim - 1
    return dy.sum(tuple(axis for axis in range(dy.ndim) if axis != channels))


def swish_of_product(ops, a, b, bias):
    a = a.T if attr(ops[0], "transpose_a") else a
    y = a @ (b.T if attr(ops[0], "transpose_b") else b) + bias
    return y / (1 + np.exp(-y))


# oneDNN has no kernel for the first two, and takes minutes over the third.
FORMULAS = {
    "op/f32/biasadd_bwd.json": bias_gradient,
    "op/f32/reciprocal.json": lambda _, x: 1 / x,
    "pattern/f32/matmul_post_ops_swish_fusion.json": swish_of_product,
}


def by_formula(formula, ops, inputs):
    operands = [inputs[str(tensor["id"])].astype(np.float64) for tensor in ops[0]["inputs"]]
    return {str(ops[-1]["outputs"][0]["id"]): formula(ops, *operands)}


def run_opgraph(model, inputs, outputs):
    process = command("run", model, "--inputs", inputs, "--outputs", outputs)
    assert process.returncode == 0, process.stderr
    return load_tensors(outputs)


def essence(document):
    """What export has to keep."""
    ops = [
        (
            op["id"],
            op["name"],
            op["kind"].replace("Backprop", "Backward"),
            op.get("attrs", {}),
            [[(t["id"], t["dtype"]) for t in op[side]] for side in ("inputs", "outputs")],
        )
        for op in document["graph"]
    ]
    produced = {t["id"] for op in document["graph"] for t in op["outputs"]}
    inputs = {
        t["id"]: {**t, "property_type": t["property_type"].replace("variable", "undef")}
        for op in document["graph"]
        for t in op["inputs"]
        if t["id"] not in produced
    }
    applies = document.get("fpmath_mode_apply_to_int", "false")
    return ops, inputs, document["engine_kind"], document["fpmath_mode"], applies


@pytest.fixture
def folder(tmp_path):
    """Even a failed test's tensors are too large to keep."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_matches_onednn_before_and_after_export(name, folder):
    model, exported, inputs = CORPUS / name, folder / "exported.json", folder / "inputs"
    document = json.loads(model.read_text())
    dtypes = {str(t["id"]): t["dtype"] for op in document["graph"] for t in op["outputs"]}
    save_tensors(inputs, make_inputs(document))
    process = command("convert", model, exported, "--to", "onednn")
    assert process.returncode == 0, process.stderr
    assert essence(json.loads(exported.read_text())) == essence(document)

    if name in FORMULAS:
        expected = by_formula(FORMULAS[name], document["graph"], load_tensors(inputs))
    else:
        options = ["--f16-as-f32"] * (ROWS[name]["status"] != "runs")
        isa = {"isa": "AVX2"} if name == WRONG_WITH_AVX512 else {}
        expected = run_oracle(model, inputs, folder / "expected", *options, **isa)
        assert_same(run_oracle(exported, inputs, folder / "theirs", *options, **isa), expected)

    actual = run_opgraph(model, inputs, folder / "actual")
    assert_same(run_opgraph(exported, inputs, folder / "again"), actual)
    assert sorted(actual) == sorted(expected)
    for key, array in expected.items():
        assert_matches(actual[key], array, dtypes[key], f"output {key}")


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for key, array in expected.items():
        assert np.array_equal(actual[key], array, equal_nan=True), f"export changed output {key}"


def test_the_whole_corpus_is_there():
    assert len(ROWS) == 226


def test_negative_padding_is_refused_as_onednn_refuses_it():
    assert "pads_end" in refusal(CORPUS / INVALID)

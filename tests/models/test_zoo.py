"""The zoo's models against ONNX Runtime. `make zoo` exports them to $OG_ZOO."""

import filecmp
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from bench.zoo import MODELS
from support import (
    ISAS,
    ROOT,
    assert_close,
    assert_same_bits,
    command,
    convert,
    load_tensors,
    run,
    run_onnxruntime,
)

ZOO = Path(os.environ.get("OG_ZOO", ROOT / ".zoo"))
LARGE = ["bert_base", "gpt2_prefill", "vit_b_16", "whisper_encoder"]  # for the reference engine
SMALL = [name for name in MODELS if name not in LARGE]


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    model = ZOO / request.param / "model.onnx"
    inputs = load_tensors(model.with_name("inputs"))
    return SimpleNamespace(model=model, inputs=inputs, expected=run_onnxruntime(model, inputs))


@pytest.mark.parametrize("isa", ISAS)
def test_matches_onnxruntime_with_the_same_bits_at_any_thread_count(case, isa):
    outputs = run(case.model, case.inputs, isa=isa, threads=1)
    assert_close(outputs, case.expected)
    for threads in (2, 3) if isa == ISAS[0] else (3,):
        again = run(case.model, case.inputs, isa=isa, threads=threads)
        assert_same_bits(again, outputs, f"{threads} threads")


def test_runs_on_the_tuned_path(case, assert_tuned):
    assert_tuned(case.model, case.inputs)


@pytest.mark.parametrize("name", LARGE if "OG_LARGE_FILES" in os.environ else SMALL)
def test_verify_passes(name):
    model = ZOO / name / "model.onnx"
    process = command("verify", model, "--inputs", model.with_name("inputs"))
    assert process.returncode == 0, process.stdout + process.stderr
    assert process.stdout.count(" matches, ") == len(onnx.load(model).graph.output)


def test_accepts_seeded_inputs(case):
    outputs = run(case.model)
    assert outputs.keys() == case.expected.keys()
    assert all(np.isfinite(array).all() for array in outputs.values())


def test_survives_both_native_formats(case, tmp_path):
    binary = convert(case.model, tmp_path / "model.og")
    text = convert(binary, tmp_path / "model.json")
    assert filecmp.cmp(convert(text, tmp_path / "again.og"), binary, shallow=False)
    expected = run(case.model, case.inputs)
    for converted in (binary, text):
        assert_same_bits(run(converted, case.inputs), expected, converted.name)


def test_the_fused_view_is_valid_and_runs_in_onnxruntime(case, tmp_path):
    path, inputs = tmp_path / "view.onnx", case.model.with_name("inputs")
    process = command("view", case.model, "--inputs", inputs, "--output", path)
    assert (process.returncode, process.stderr) == (0, "")
    onnx.checker.check_model(path.read_bytes(), full_check=True)
    assert_close(run_onnxruntime(path, case.inputs), case.expected)


@pytest.mark.parametrize("name", ["resnet50", "minilm"])
def test_graphviz_renders_the_view(name, tmp_path):
    path = tmp_path / "view.dot"
    assert command("view", ZOO / name / "model.onnx", "--output", path).returncode == 0
    process = subprocess.run(["dot", "-Tsvg", path], capture_output=True, text=True, check=True)
    assert (process.stderr, "Block A2" in process.stdout) == ("", True)

"""The generated kernels: on PoCL against the reference engine, and then through NVRTC.

The tests run in this order, since the last compiles whatever the others have generated.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import support
from models.gpu import check, nvrtc
from models.gpu.groups import GROUPS
from ops.cases import CASES

ZOO = Path(os.environ.get("OG_ZOO", support.ROOT / ".zoo"))


@pytest.fixture(scope="module")
def dump(caches):
    return str(caches / "sources")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_ops_agree_with_the_reference_engine(case, dump):
    check.check_case(case, "opencl", dump=dump)


@pytest.mark.parametrize("group", GROUPS, ids=str)
def test_fused_groups_agree_with_the_reference_engine(group, dump):
    check.check_group(group, "opencl", dump=dump)


def test_the_demo_model_runs_wholly_on_the_device(dump):
    folder = support.ROOT / "examples" / "digits"
    model, feeds = folder / "model.onnx", support.load_tensors(folder / "inputs")
    outputs = check.outputs_of(check.open_session(model, "opencl", dump=dump), feeds)
    support.assert_close(outputs, support.run_onnxruntime(model, feeds))
    [scores] = outputs.values()
    assert (scores.argmax(1) == np.load(folder / "labels.npy")).mean() > 0.95
    check.assert_all_on_device(check.groups_of(model, feeds, "opencl"), "opencl")


def has_tiles(source):
    """As products, convolutions and attention do."""
    return "#define THREAD_ROWS" in source


def assert_no_spills(log, kernel_count=1):
    assert log.count(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill") == kernel_count, (
        log
    )


def as_one_program(sources):
    """Starting NVRTC takes longer than compiling a small kernel does."""
    parts = []
    for number, source in enumerate(sources):
        macros = "".join(f"#undef {name}\n" for name in re.findall(r"^#define (\w+)", source, re.M))
        parts += [
            f"namespace k{number} {{",
            source.replace(" entry(", f" entry{number}("),
            "}",
            macros,
        ]
    return "\n".join(parts)


@pytest.mark.parametrize("sm", ["80", "90"])
def test_the_engine_compiles_the_zoo_with_nvrtc(sm, with_stand_in, tmp_path):
    for name in check.ZOO_MODELS:
        model = ZOO / name / "model.onnx", "--inputs", ZOO / name / "inputs"
        options = "--engine=cuda", f"--knob=cuda.dump={tmp_path}"
        process = with_stand_in(
            "info", *model, *options, command=True, real_nvrtc=True, libraries=False, sm=sm
        )
        assert "Left on the CPU: nothing" in process.stdout
    sources = list(tmp_path.glob("*.cu"))
    assert len(sources) > 20
    for path in sources:
        log = path.with_suffix(".log").read_text()
        assert f"sm_{sm}" in log
        if has_tiles(path.read_text()):
            assert_no_spills(log)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_nvrtc_compiles_every_kernel(architecture, dump):
    sources = [path.read_text() for path in Path(dump).glob("*.cl")]
    for tiled in (True, False):
        kind = [source for source in sources if has_tiles(source) == tiled]
        assert len(kind) > 50
        for start in range(0, len(kind), 20):
            batch = kind[start : start + 20]
            log = nvrtc.compile_for(as_one_program(batch), architecture)
            assert log.count("Compiling entry function") == len(batch)
            if tiled:
                assert_no_spills(log, len(batch))

"""The CUDA layer without a GPU: against the vendors' headers, and over a stand-in."""

import ctypes
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import support
from manual import snippet
from models.gpu import nvrtc
from models.gpu.groups import GROUPS
from support import make_model, node

HERE = Path(__file__).parent
SCENARIOS = HERE / "on_stand_in.py"
SOURCES = support.ROOT / "src" / "engines" / "gpu"


def compile_against_vendors(source, *flags):
    includes = [f"-isystem{folder}" for folder in nvrtc.folders("include")]
    return subprocess.run(
        [
            *("cc", "-std=c11", "-D_GNU_SOURCE", "-DOG_VENDOR_HEADERS", "-fsyntax-only", *flags),
            *("-Wall", "-Werror", "-Wno-deprecated-declarations", *includes),
            *(f"-I{support.ROOT / 'include'}", f"-I{support.ROOT / 'src'}", source),
        ],
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "name", ["opencl/backend.c", "cuda/backend.c", "cuda/blas.c", "cuda/dnn.c"]
)
def test_the_calls_compile_against_the_vendors_headers(name):
    process = compile_against_vendors(SOURCES / name)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("OG_VENDOR_CONSTANT(CU_STREAM_NON_BLOCKING, 2)", "differs"),
        ("OG_VENDOR_FUNCTION(CUresult, cuInit, long)", "another prototype"),
        ("OG_VENDOR_FUNCTION(CUresult, cuMemFree, CUdeviceptr)", "a newer version"),
    ],
)
def test_a_wrong_declaration_would_not(entry, message, tmp_path):
    (tmp_path / "wrong.c").write_text(f'#include "engines/gpu/cuda/api.h"\n{entry}\n')
    assert message in compile_against_vendors(tmp_path / "wrong.c").stderr


@pytest.mark.parametrize(
    ("header", "prefix", "pattern"),
    [
        ("api.h", "nvrtc", "libnvrtc.so.*"),
        ("blas_api.h", "cublasLt", "libcublasLt.so.*"),
        ("dnn_api.h", "cudnn", "libcudnn.so.9"),
    ],
)
def test_the_libraries_have_the_functions(header, prefix, pattern):
    names = re.findall(rf"F\([^,]*, ({prefix}\w+)", (SOURCES / "cuda" / header).read_text())
    library = ctypes.CDLL(nvrtc.find(pattern))
    assert len(names) > 5
    assert [name for name in names if not hasattr(library, name)] == []


def test_gpu_check_passes_on_the_libraries_groups(with_stand_in):
    count = sum(group.library is not None for group in GROUPS)
    process = with_stand_in(HERE / "check.py", "cuda", "--libraries")
    assert f"{count} of {count} checks passed" in process.stdout


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        ({"libraries": False}, "cublaslt did not run, but only ['upload', 'matmul', 'download']"),
        ({"refuses_tasks": "1"}, "cublaslt did not run"),
        ({"refuses_graphs": "1"}, "recording a CUDA graph"),
    ],
)
def test_gpu_check_fails_if_the_fast_path_did_not_run(obstacle, message, with_stand_in):
    arguments = HERE / "check.py", "cuda", "--libraries", "--only=middling"
    assert message in with_stand_in(*arguments, status=1, **obstacle).stdout


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("product_with_an_epilogue-float16", "cublaslt"),
        ("gemm_of_transposes-bfloat16", "cublaslt"),
        ("batched_product_with_a_tail-float16", "cublaslt, tail"),
        ("conv_with_an_epilogue-float16", "cudnn"),
        ("grouped_conv_with_a_tail-float32", "cudnn, tail"),
    ],
)
def test_a_tail_is_the_librarys_epilogue_if_it_can_be(name, kernel, with_stand_in, tmp_path):
    model, _ = next(group for group in GROUPS if str(group) == name).sketch()
    (tmp_path / "model.onnx").write_bytes(model)
    process = with_stand_in(
        "info", tmp_path / "model.onnx", "--engine=cuda", "--json", command=True
    )
    assert kernel in [group["kernel"] for group in json.loads(process.stdout)["groups"]]


def test_weights_go_up_once_and_a_plan_is_replayed(with_stand_in):
    notes = with_stand_in(SCENARIOS, "replays", "on").notes
    up, down = "copy HD 60", "copy DH 60"
    assert notes.count("copy HD 100") == 1
    assert notes[notes.index(up) :] == [
        *(up, "launch", down),
        *(up, "launch", "record", "replay", down),
        *(up, "replay", down) * 2,
        *("forget", "free", "free"),
    ]


@pytest.mark.parametrize(("wish", "obstacle"), [("off", {}), ("on", {"refuses_graphs": "1"})])
def test_without_graphs_the_kernels_are_launched(wish, obstacle, with_stand_in):
    notes = with_stand_in(SCENARIOS, "replays", wish, **obstacle).notes
    assert (notes.count("launch"), notes.count("replay")) == (4, 0)


def test_recordings_go_with_their_plans_and_workspaces(with_stand_in):
    notes = with_stand_in(SCENARIOS, "survives_new_workspaces_and_dropped_plans").notes
    assert notes.count("record") == notes.count("forget") >= 10
    assert notes.count("allocate") == notes.count("free")


def test_tensors_on_the_device_stay_there(with_stand_in):
    notes = with_stand_in(SCENARIOS, "takes_device_tensors").notes
    start = notes.index("launch")
    assert notes[start - 1 : start + 2] == ["copy DD 60", "launch", "copy DD 60"]


@pytest.mark.parametrize(
    "scenario",
    [
        "takes_providers",
        "brings_device_tensors_to_the_cpu_where_it_needs_them",
        "recovers_from_a_failed_allocation",
        "runs_the_manuals_example",
    ],
)
def test_scenario(scenario, with_stand_in, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert "launch" in with_stand_in(SCENARIOS, scenario).notes


def test_the_manuals_commands(with_stand_in, monkeypatch, tmp_path):
    """OpenCL's is run by PoCL."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    x, nodes = support.random(2, 2), [node("Det", "x", "d"), node("Relu", "d", "y")]
    model = make_model(nodes, {"x": x}, "y")
    Path("model.onnx").write_bytes(model.SerializeToString())
    engines, info, run = (
        with_stand_in(*shlex.split(line, comments=True)[1:], command=True).stdout
        for line in snippet("docs/gpu.md sh").splitlines()
    )
    assert len(re.findall(r"^  device 1: ", engines, re.M)) == 2
    assert re.search(r"cuda .*Relu", info) and "Left on the CPU\n  Cast: " in info
    assert run == support.command("run", "model.onnx", "--engine=reference").stdout


def test_tf32_is_used_only_when_asked_for(with_stand_in):
    def plans(*use_tf32):
        notes = with_stand_in(SCENARIOS, "plans_in_float32", *use_tf32).notes
        return [note for note in notes if note.startswith(("product", "plan"))]

    assert plans() == ["product in float32", "plan in float32"]
    assert plans("1") == ["product in tf32", "plan on tensor cores"]

"""What surrounds the kernels, on PoCL: choosing, working with the CPU, memory and caches."""

import ctypes
import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opgraph
import support
from models.gpu.check import open_session
from sketch import Sketch
from support import assert_close, make_model, node, random

X = random(4, 5)
RELU = make_model([node("Relu", "x", "y")], {"x": (np.float32, ["n", 5])}, "y")
GATHER = make_model(
    [node("Gather", "t i", "y", name="lookup")], {"i": (np.int64, [3])}, "y", {"t": X}
)


@pytest.fixture
def relu(tmp_path):
    (tmp_path / "relu.onnx").write_bytes(RELU.SerializeToString())
    support.save_tensors(tmp_path / "inputs", {"x": X})
    return tmp_path / "relu.onnx", "--inputs", tmp_path / "inputs"


def assert_runs(model, *options, outputs):
    process = support.command("run", *model, "--engine=opencl", *options, "--outputs", outputs)
    assert process.returncode == 0, process.stderr
    assert_close(support.load_tensors(outputs), {"y": np.maximum(X, 0)})


def test_the_library_links_no_gpu_software():
    for name in ("opgraph", "opgraph-gpu.so"):
        needed = subprocess.check_output(
            ["readelf", "-d", support.OPGRAPH.with_name(name)], text=True
        )
        assert "libc.so" in needed
        assert not any(word in needed for word in ("OpenCL", "cuda", "nvrtc", "cublas", "cudnn"))


def test_a_device_that_cannot_be_had_is_an_error(relu, monkeypatch, tmp_path):
    def refusal(*options):
        process = support.command("run", *relu, *options)
        assert process.returncode == 1
        return process.stderr

    assert "there is no device 9: OpenCL finds" in refusal(
        "--engine=opencl", "--knob=opencl.device=9"
    )
    assert any(why in refusal("--engine=cuda") for why in ("no NVIDIA driver", "cuInit"))
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "engine 'opencl': no OpenCL driver is installed" in refusal("--engine=opencl")
    assert "device 0 cannot be had: no OpenCL" in support.command("engines", "--gpu").stdout
    preferred = support.command("info", *relu, "--prefer-engine=opencl", "--json")
    assert [group["engine"] for group in json.loads(preferred.stdout)["groups"]] == ["cpu"]


def test_without_the_plugin_only_its_engines_are_missing(relu, tmp_path):
    alone = shutil.copy(support.OPGRAPH, tmp_path)
    assert subprocess.run([alone, "run", *relu], capture_output=True).returncode == 0
    process = subprocess.run(
        [alone, "run", *relu, "--engine=opencl"], capture_output=True, text=True
    )
    assert (process.returncode, "opgraph-gpu.so is neither in" in process.stderr) == (1, True)


def test_a_missing_cuda_provider_is_never_passed_over_in_silence():
    model = RELU.SerializeToString()
    with pytest.raises(opgraph.Unsupported, match=r"CUDAExecutionProvider cannot be had: ."):
        opgraph.InferenceSession(model, providers=["CUDAExecutionProvider"])
    with pytest.warns(UserWarning, match=r"so CPUExecutionProvider is used: ."):
        opgraph.InferenceSession(model, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])


def test_the_cpu_takes_what_the_device_cannot_and_info_says_why(tmp_path):
    s = Sketch()
    x = s.Relu(s.input(6, 9))
    largest, _ = s.TopK(x, [3], outputs=2, name="best")
    y = s.Concat(s.Relu(largest), x, axis=1)
    model = s.model(y)
    assert_close(
        support.run(model, s.inputs, engine="opencl"), support.run_onnxruntime(model, s.inputs)
    )
    groups = support.info(model, s.inputs, engine="opencl")["groups"]
    assert [(x["ops"], x["host_reason"]) for x in groups if x["engine"] == "cpu"] == [
        ("TopK", "there is no GPU kernel for this op on this type")
    ]
    moves = [call for x in groups for call in x["calls"].split("+") if call.endswith("load")]
    assert moves == ["upload", "download", "upload", "download"]
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    text = support.command("info", tmp_path / "model.onnx", "--engine=opencl").stdout
    assert "Left on the CPU\n  TopK best: there is no GPU kernel" in text
    required = support.command("run", tmp_path / "model.onnx", "--require-engine=opencl")
    assert "engine 'opencl' is required, but cannot run this TopK" in required.stderr


@pytest.mark.parametrize("index", [4, -5, 2**40])
def test_an_index_out_of_range_is_an_error_that_passes(index):
    session = open_session(GATHER.SerializeToString(), "opencl")
    message = rf"node 'lookup' \(Gather\): index {index} is outside axis 0, of length 4"
    with pytest.raises(opgraph.InvalidArgument, match=message):
        session.run(None, {"i": np.int64([0, index, 1])})
    assert_close(session.run(None, {"i": np.int64([3, -4, 1])})[0], X[[3, 0, 1]])


def test_running_out_of_device_memory_leaves_the_model_usable():
    session = open_session(RELU.SerializeToString(), "opencl", memory_limit=20_000)
    for _ in range(2):
        assert_close(session.run(None, {"x": X})[0], np.maximum(X, 0))
        with pytest.raises(MemoryError, match=r"out of device memory.*memory_limit is 20000"):
            session.run(None, {"x": random(1000, 5)})


def test_plans_share_their_weights():
    weights = random(200, 200)
    model = make_model(
        [node("MatMul", "x w", "y")], {"x": (np.float32, ["n", 200])}, "y", {"w": weights}
    )
    session = open_session(
        model.SerializeToString(), "opencl", memory_limit=weights.nbytes * 3 // 2
    )
    for rows in (1, 2, 3):
        assert_close(session.run(None, {"x": random(rows, 200)})[0], random(rows, 200) @ weights)
    too_small = open_session(model.SerializeToString(), "opencl", memory_limit=weights.nbytes // 2)
    with pytest.raises(MemoryError, match="out of device memory"):
        too_small.run(None, {"x": random(1, 200)})


def test_strided_arrays_and_pickled_sessions():
    session = pickle.loads(pickle.dumps(open_session(RELU.SerializeToString(), "opencl")))
    for x in (random(5, 4).T, random(8, 10)[::-2, 1::2], np.broadcast_to(random(5), (4, 5))):
        out = np.zeros((5, 4), np.float32).T
        assert session.run(None, {"x": x}, out={"y": out})[0] is out
        assert_close(out, np.maximum(x, 0))


def test_threads_share_a_session():
    session = open_session(RELU.SerializeToString(), "opencl")

    def work(seed):
        x = random(1 + seed % 7, 5, seed=seed)
        assert_close(session.run(None, {"x": x})[0], np.maximum(x, 0))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))


def test_the_callers_queue_and_memory():
    cl, pointer = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p
    for name in ("clCreateContext", "clCreateCommandQueueWithProperties", "clSVMAlloc"):
        getattr(cl, name).restype = pointer
    platform, device = pointer(), pointer()
    assert cl.clGetPlatformIDs(1, ctypes.byref(platform), None) == 0
    assert (
        cl.clGetDeviceIDs(platform, ctypes.c_uint64(2**32 - 1), 1, ctypes.byref(device), None) == 0
    )
    context = pointer(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
    queue = pointer(cl.clCreateCommandQueueWithProperties(context, device, None, None))
    size = ctypes.c_size_t(X.nbytes)
    x, y = (cl.clSVMAlloc(context, ctypes.c_uint64(1), size, 0) for _ in range(2))

    def copy(to, source, waits):
        assert (
            cl.clEnqueueSVMMemcpy(queue, waits, pointer(to), pointer(source), size, 0, None, None)
            == 0
        )

    session = open_session(RELU.SerializeToString(), "opencl", stream=queue.value)
    binding, result = session.io_binding(), np.empty_like(X)
    binding.bind_input("x", "opencl", 0, np.float32, X.shape, x)
    binding.bind_output("y", "opencl", 0, np.float32, X.shape, y)
    copy(x, X.ctypes.data, waits=False)
    session.run_with_iobinding(binding)
    copy(result.ctypes.data, y, waits=True)
    assert_close(result, np.maximum(X, 0))


def test_no_text_of_the_users_reaches_a_kernel(tmp_path):
    word = "*/ #error marker"
    nodes = [node("Relu", [f"{word}x"], [f"{word}y"], name=word)]
    model = make_model(nodes, {f"{word}x": (np.float32, [word, 5])}, [f"{word}y"])
    options = {"engine": "opencl", "knob": f"opencl.dump={tmp_path}"}
    assert_close(support.run(model, {f"{word}x": X}, **options), {f"{word}y": np.maximum(X, 0)})
    [source] = tmp_path.glob("*.cl")
    assert "marker" not in source.read_text()


def test_one_kernel_serves_many_shapes(tmp_path):
    model = make_model([node("Asinh", "x", "y")], {"x": (np.float32, None)}, "y")
    knobs = {"opencl.dump": str(tmp_path)}
    code = (
        "import sys, numpy as np, opgraph\n"
        f"options = opgraph.SessionOptions(engine='opencl', knobs={knobs})\n"
        "session = opgraph.InferenceSession(sys.stdin.buffer.read(), options)\n"
        "for shape in [(), (7,), (3, 4), (2, 1, 9)]:\n"
        "    session.run(None, {'x': np.ones(shape, np.float32)})"
    )
    environment = {**os.environ, **support.PYTHON_ENVIRONMENT}
    subprocess.run(
        [sys.executable, "-c", code], input=model.SerializeToString(), env=environment, check=True
    )
    assert len(list(tmp_path.glob("*.cl"))) == 1


def test_the_disk_cache_is_used_and_survives_racing_writers_and_damage(relu, tmp_path):
    cache = tmp_path / "deep" / "cache"

    def builds(name):
        folder = tmp_path / name
        knobs = f"--knob=opencl.cache={cache}", f"--knob=opencl.dump={folder}"
        assert_runs(relu, *knobs, outputs=folder)
        return len(list(folder.glob("*.log")))

    with ThreadPoolExecutor(3) as pool:
        assert any(list(pool.map(builds, "abc")))
    [path] = cache.iterdir()
    assert builds("warm") == 0
    whole = path.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for number, damaged in enumerate([b"", whole[:middle], flipped]):
        path.write_bytes(damaged)
        assert builds(f"damaged{number}") == 1
    assert builds("mended") == 0


def test_a_cache_that_cannot_be_written_costs_only_time(relu, tmp_path):
    assert_runs(relu, f"--knob=opencl.cache={relu[0]}/below", outputs=tmp_path / "outputs")


def test_profile_and_verify(relu):
    profile = support.command("profile", *relu, "--engine=opencl", "--runs=2")
    assert (profile.returncode, "Relu" in profile.stdout) == (0, True), profile.stderr
    verify = support.command("verify", *relu, "--engine=opencl")
    assert (verify.returncode, " matches" in verify.stdout) == (0, True), verify.stderr

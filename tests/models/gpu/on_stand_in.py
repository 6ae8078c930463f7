"""Scenarios that test_cuda.py runs over the stand-in, each in a process of its own."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opgraph
from manual import execute
from models.gpu.check import open_session
from models.gpu.groups import GROUPS
from sketch import Sketch
from support import assert_close, make_model, node, random

CUDA = "CUDAExecutionProvider"
W = random(5, 5)
MODEL = make_model(
    [node("MatMul", "x w", "y")], {"x": (np.float32, ["n", 5])}, "y", {"w": W}
).SerializeToString()
driver = ctypes.CDLL("libcuda.so.1")


def new_stream(device=0):
    """It leaves the device's context current."""
    context, stream = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuStreamCreate(ctypes.byref(stream), 1)
    return stream


class OnDevice:
    """NumPy makes the capsule, in which the address and the device are then changed."""

    def __init__(self, array, stream):
        self.array, self.stream, self.address = array.copy(order="K"), stream, ctypes.c_uint64()
        driver.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(array.nbytes))
        self.copy(self.address, ctypes.c_uint64(self.array.ctypes.data))

    def copy(self, to, source):
        driver.cuMemcpyAsync(to, source, ctypes.c_size_t(self.array.nbytes), self.stream)

    def read(self):
        self.copy(ctypes.c_uint64(self.array.ctypes.data), self.address)
        return self.array

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        self.consumer, capsule = stream, self.array.__dlpack__()
        opener = ctypes.PYFUNCTYPE(
            ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
        )
        words = opener(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        words[0], words[1] = self.address.value, 2
        return capsule


def replays():
    session = open_session(MODEL, "cuda", graphs=sys.argv[2])
    for seed in range(4):
        assert_close(
            session.run(None, {"x": random(3, 5, seed=seed)})[0], random(3, 5, seed=seed) @ W
        )


def survives_new_workspaces_and_dropped_plans():
    session = opgraph.InferenceSession(MODEL, opgraph.SessionOptions(max_plans=2), [CUDA])

    def work(seed):
        x = random(1 + seed // 12 % 5 * 40, 5, seed=seed)
        assert_close(session.run(None, {"x": x})[0], x @ W)

    for seed in range(120):
        work(seed)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(240)))


def takes_providers():
    assert opgraph.get_available_providers() == [CUDA, "CPUExecutionProvider"]
    session = opgraph.InferenceSession(MODEL, providers=[(CUDA, {"device_id": 1})])
    assert session.get_providers() == [CUDA, "CPUExecutionProvider"]
    assert session.get_provider_options()[CUDA] == {"device_id": "1"}
    assert_close(session.run(None, {"x": W})[0], W @ W)
    session.set_providers(["CPUExecutionProvider"])
    assert_close(session.run(None, {"x": W})[0], W @ W)
    with pytest.raises(opgraph.InvalidArgument, match="there is no device 2: CUDA finds 2"):
        opgraph.InferenceSession(MODEL, providers=[CUDA], provider_options=[{"device_id": "2"}])
    foreign = {"user_compute_stream": str(new_stream(1).value)}
    with pytest.raises(opgraph.InvalidArgument, match="not in device 0's primary context"):
        opgraph.InferenceSession(MODEL, providers=[(CUDA, foreign)])


def runs_the_manuals_example():
    Path("model.onnx").write_bytes(MODEL)
    x, y = random(3, 5), np.empty((3, 5), np.float32)
    session = execute("docs/gpu.md python", x=x, y=y)["session"]
    assert session.get_provider_options()[CUDA] == {"device_id": "1"}
    assert_close(y, x @ W)


def takes_device_tensors():
    opgraph.get_available_providers()
    stream = new_stream()
    options = {"user_compute_stream": stream.value}
    session = opgraph.InferenceSession(MODEL, providers=[(CUDA, options)])
    x, y = OnDevice(random(5, 3).T, stream), OnDevice(random(3, 5), stream)
    assert session.run(None, {"x": x}, out={"y": y}) == [y]
    assert x.consumer == stream.value
    assert_close(y.read(), random(5, 3).T @ W)
    elsewhere = opgraph.InferenceSession(MODEL, providers=[(CUDA, {"device_id": 1})])
    with pytest.raises(opgraph.InvalidArgument, match="the session is on cuda device 1"):
        elsewhere.run(None, {"x": x})
    with pytest.raises(opgraph.InvalidArgument, match="not dense and row-major"):
        session.run(None, {"x": y}, out={"y": x})


def brings_device_tensors_to_the_cpu_where_it_needs_them():
    """In an op that the device lacks, as the output itself, and in a later stage."""
    opgraph.get_available_providers()
    stream, data = new_stream(), random(4, 4)
    for build in (
        lambda s, x: [s.Det(x)],
        lambda s, x: [s.Identity(x)],
        lambda s, x: [(y := s.Relu(x)), s.NonZero(y), s.NonZero(x)],
    ):
        s = Sketch()
        results = build(s, s.given(data))
        model = s.model(*results).SerializeToString()
        expected = opgraph.InferenceSession(model).run(None, s.inputs)
        buffers = {
            y.name: OnDevice(np.zeros_like(x), stream)
            for y, x in zip(results, expected, strict=True)
        }
        session = opgraph.InferenceSession(model, providers=[CUDA])
        outputs = session.run(None, {"x0": OnDevice(data, stream)}, out=buffers)
        for output, wanted in zip(outputs, expected, strict=True):
            assert_close(output.read(), wanted)


def recovers_from_a_failed_allocation():
    nodes = [
        node("Relu", "x", "r"),
        node("Add", "r z", "s"),
        node("ReduceMax", "s", "y", keepdims=0),
    ]
    inputs = {"x": (np.float32, ["n", 1]), "z": (np.float32, ["n"])}
    session = open_session(make_model(nodes, inputs, "y").SerializeToString(), "cuda")
    with pytest.raises(MemoryError, match=r"out of device memory.*cuMemAlloc"):
        session.run(None, {"x": random(20000, 1), "z": random(20000)})
    [y] = session.run(None, {"x": random(9, 1), "z": random(9)})
    assert_close(y, (np.maximum(random(9, 1), 0) + random(9)).max())


def plans_in_float32():
    for name in ("product_with_an_epilogue-float32", "conv_with_an_epilogue-float32"):
        model, feeds = next(group for group in GROUPS if str(group) == name).sketch()
        providers = [(CUDA, {"use_tf32": sys.argv[2]} if len(sys.argv) > 2 else {})]
        opgraph.InferenceSession(model, providers=providers).run(None, feeds)


if __name__ == "__main__":
    globals()[sys.argv[1]]()

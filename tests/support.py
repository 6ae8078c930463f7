"""What the tests share: making ONNX models, running them, and comparing results.

A model is a ModelProto, its bytes, or a path. Tensors travel as dicts from names to arrays.
"""

import json
import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parent.parent
OPGRAPH = Path(os.environ.get("OPGRAPH", ROOT / "build" / "opgraph")).resolve()
COMMAND = [OPGRAPH]
PYTHON_BUILD = OPGRAPH.with_name("python")

# What a Python needs to import the package. The command must not inherit it: it checks for leaks.
PYTHON_ENVIRONMENT = {
    "PYTHONPATH": str(PYTHON_BUILD),
    **{name: os.environ.pop(name) for name in ("LD_PRELOAD", "LSAN_OPTIONS") if name in os.environ},
}

ISAS = ("avx512", "avx2", "portable")

# As shares of the largest finite magnitude that is expected.
TOLERANCES = {"bfloat16": 1.6e-2, "float16": 2e-3, "float32": 1e-4, "float64": 1e-10}


def sanitizer_flags():
    """What a program that links to this build's libraries must be compiled with."""
    cache = OPGRAPH.with_name("CMakeCache.txt").read_text()
    return [f"-fsanitize={names}" for names in re.findall(r"^OG_SANITIZE:\w+=(.+)", cache, re.M)]


def random(*shape, dtype=np.float32, seed=0):
    """Standard normal values, which the same arguments always repeat."""
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def node(op, inputs, outputs, **attributes):
    """`inputs` and `outputs` are lists of names, or strings of them with spaces between."""
    inputs, outputs = (x.split() if isinstance(x, str) else x for x in (inputs, outputs))
    return helper.make_node(op, inputs, outputs, **attributes)


def declare(name, like):
    """Declares a tensor like an array, or like a pair (dtype, shape).

    A shape may hold names and None, or be None if the rank is unknown.
    """
    dtype, shape = like if isinstance(like, tuple) else (like.dtype, like.shape)
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def make_graph(nodes, inputs, outputs, initializers=None):
    """`inputs` maps names to what `declare` takes. So may `outputs`; else it only lists names."""
    if isinstance(outputs, dict):
        results = [declare(name, like) for name, like in outputs.items()]
    else:
        names = outputs.split() if isinstance(outputs, str) else outputs
        results = [ValueInfoProto(name=name) for name in names]
    return helper.make_graph(
        nodes,
        "test",
        [declare(name, like) for name, like in inputs.items()],
        results,
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (initializers or {}).items()],
    )


def make_model(nodes, inputs, outputs, initializers=None, *, opset=21, ir_version=10):
    return helper.make_model(
        make_graph(nodes, inputs, outputs, initializers),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=ir_version,
    )


def command(*arguments, isa=None):
    """Runs the command and returns the finished process, whatever its exit status."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, **({"OG_MAX_ISA": isa} if isa else {})},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=300,
        check=False,
    )


def convert(model, out, *options):
    """Converts the model at a path, which must succeed, and returns `out`."""
    process = command("convert", model, out, *options)
    assert process.returncode == 0, process.stderr
    return out


def carried(array):
    """The array as the command exchanges it, which is in another type if NumPy lacks its own."""
    array = np.asarray(array)
    if array.dtype.isbuiltin != 2:
        return array
    return array.astype({"i": np.int8, "u": np.uint8}.get(array.dtype.name[0], np.float32))


def retyped_like(results, expected):
    """Undoes `carried` for those of the results that are expected in such a type."""
    return {
        name: x.astype(np.asarray(expected[name]).dtype)
        if name in expected and carried(expected[name]).dtype == x.dtype
        else x
        for name, x in results.items()
    }


def save_tensors(folder, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in tensors.items():
        stem = re.sub(rb"[^A-Za-z0-9._-]", lambda byte: b"%%%02X" % byte[0][0], name.encode())
        np.save(folder / f"{stem.decode()}.npy", carried(array))


def load_tensors(folder):
    def name_of(path):
        stem = path.stem.encode()
        return re.sub(rb"%(..)", lambda code: bytes([int(code[1], 16)]), stem).decode()

    return {name_of(path): np.load(path) for path in folder.glob("*.npy")}


@contextmanager
def _staged(model, inputs, options):
    """Yields a scratch folder, and the arguments that name the model, its inputs and options."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if isinstance(model, ModelProto):
            model = model.SerializeToString()
        if isinstance(model, bytes):
            (folder / "model.onnx").write_bytes(model)
            model = folder / "model.onnx"
        arguments = [model]
        if inputs is not None:
            save_tensors(folder / "inputs", inputs)
            arguments += ["--inputs", folder / "inputs"]
        arguments += [f"--{name}={value}" for name, value in options.items() if value]
        yield folder, arguments


def attempt(model, inputs=None, *, isa=None, **options):
    """Runs a model, and returns the finished process and whatever outputs it wrote.

    The options are the command's: `engine`, `threads`, `disable`.
    """
    with _staged(model, inputs, options) as (folder, arguments):
        process = command("run", *arguments, "--outputs", folder / "outputs", isa=isa)
        return process, load_tensors(folder / "outputs")


def run(model, inputs=None, **options):
    """The outputs of a run that must succeed. Takes the options of `attempt`."""
    process, outputs = attempt(model, inputs, **options)
    assert process.returncode == 0, process.stderr
    return outputs


def refusal(model, inputs=None, **options):
    """The message of a run that must be refused. Takes the options of `attempt`."""
    process, _ = attempt(model, inputs, **options)
    assert process.returncode == 1, f"exit status {process.returncode}: {process.stderr}"
    assert not crashed(process), process.stderr
    return process.stderr


def crashed(process):
    """Sanitizers exit with 1 as a refusal does, so their reports count too."""
    return process.returncode not in (0, 1) or any(
        mark in process.stderr for mark in ("Sanitizer", "runtime error:")
    )


def info(model, inputs=None, *, isa=None, **options):
    """The object that `opgraph info --json` prints."""
    with _staged(model, inputs, options) as (_, arguments):
        process = command("info", *arguments, "--json", isa=isa)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def run_onnxruntime(model, inputs):
    """ONNX Runtime's outputs, with its graph optimisations off."""
    import onnxruntime  # here, since `make gpu-check` does without it

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, ModelProto) else model
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    feeds = {name: np.asarray(array) for name, array in inputs.items()}
    return dict(zip(names, session.run(names, feeds), strict=True))


def assert_close(actual, expected, tolerance=None, label="result"):
    """Compares two arrays, or two dicts of them.

    Shapes and types must be the same, and so must integers, NaNs and infinities. Other floats may
    differ by `tolerance` times the largest finite magnitude expected. It can only tighten the
    type's default.
    """
    if isinstance(expected, dict):
        assert sorted(actual) == sorted(expected), f"{label}: the names differ"
        for name, array in expected.items():
            assert_close(actual[name], array, tolerance, f"{label}, '{name}'")
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(carried(actual), carried(expected), err_msg=label)
        return
    limit = TOLERANCES[expected.dtype.name]
    share = limit if tolerance is None else min(tolerance, limit)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=share * largest, equal_nan=True, err_msg=label
    )


def assert_same_bits(actual, expected, label="result"):
    """Compares two dicts of arrays byte for byte."""
    assert_close(actual, expected, 0, label)
    for name, array in expected.items():
        assert actual[name].tobytes() == array.tobytes(), f"{label}, '{name}': the bits differ"

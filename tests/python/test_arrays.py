"""Arrays on their way in and out: types, layouts, copies, and the caller's own buffers."""

import subprocess
import sys
import tracemalloc

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import opgraph
from support import PYTHON_ENVIRONMENT, assert_close, make_model, node, random

REFUSED = {"UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128"}
TYPES = [name for name in TensorProto.DataType.keys() if name not in REFUSED]  # noqa: SIM118
X = random(4, 6)
NEGATE = make_model([node("Neg", "x", "y")], {"x": (np.float32, None)}, "y").SerializeToString()


@pytest.fixture(params=[opgraph, onnxruntime], ids=lambda module: module.__name__)
def ort(request):
    return request.param


@pytest.fixture
def negate():
    return opgraph.InferenceSession(NEGATE)


@pytest.mark.parametrize("name", TYPES)
def test_each_element_type_goes_in_and_comes_out(name):
    """Each way is checked apart, against a Cast and against what the onnx package packed."""
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    x = (random(3, 5) * 2).round().astype(np.int64 if "INT" in name else np.float32)
    x = (abs(x) + 1 if name == "FLOAT8E8M0" else x).astype(dtype).T
    nodes = [
        node("Cast", "x", "wide", to=TensorProto.DOUBLE),
        node("Constant", "", "stored", value=numpy_helper.from_array(x)),
    ]
    model = make_model(nodes, {"x": x}, "wide stored", opset=25)
    session = opgraph.InferenceSession(model.SerializeToString())
    assert session.get_inputs()[0].type == f"tensor({name.lower()})"
    wide, stored = session.run(None, {"x": x})
    np.testing.assert_array_equal(wide, x.astype(np.float64), strict=True)
    assert stored.dtype == dtype
    np.testing.assert_array_equal(stored.astype(np.float64), wide, strict=True)


class OnlyDLPack:
    def __dlpack__(self, **options):
        return X.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


def in_records():
    records = np.zeros(X.shape, [("x", np.float32), ("tag", np.uint8)])
    records["x"] = X
    return records["x"]


FORMS = {
    "transposed": (X.T, X.T),
    "reversed": (X[::-1, ::2], X[::-1, ::2]),
    "broadcast": (np.broadcast_to(X[0], X.shape), np.tile(X[0], (4, 1))),
    "read-only": (np.frombuffer(X.tobytes(), np.float32), X.ravel()),
    "unaligned": (np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1), X.ravel()),
    "odd strides": (in_records(), X),
    "big-endian": (X.astype(">f4"), X),
    "subclass": (np.ma.masked_array(X), X),
    "empty": (X[:0], X[:0]),
    "rank 0": (np.array(X[0, 0]), X[0, 0]),
    "scalar": (X[0, 0], X[0, 0]),
    "number": (2, np.float32(2)),
    "list": (X.tolist(), X),
    "buffer": (memoryview(X), X),
    "DLPack": (OnlyDLPack(), X),
    "OrtValue": (opgraph.OrtValue.ortvalue_from_numpy(X), X),
}


@pytest.mark.parametrize(("given", "meant"), FORMS.values(), ids=FORMS)
def test_an_input_may_have_any_form(negate, given, meant):
    [y] = negate.run(None, {"x": given})
    assert type(y) is np.ndarray
    np.testing.assert_array_equal(y, np.asarray(-meant), strict=True)


@pytest.mark.parametrize("index", [np.s_[:], np.s_[::-1, ::2]])
def test_inputs_and_given_outputs_are_not_copied_by_python(negate, index):
    x = np.ones((500, 500), np.float32)[index]
    y = np.empty_like(x)
    tracemalloc.start()
    negate.run(None, {"x": x}, out={"y": y})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert (y == -1).all()


def test_an_output_goes_to_the_callers_array_for_that_call_alone(negate):
    y = np.zeros((6, 4), np.float32).T
    assert negate.run(None, {"x": X}, out={"y": y})[0] is y
    negate.run(None, {"x": 2 * X})
    assert_close(y, -X)


def test_large_outputs_are_new_each_time_whether_or_not_the_plan_knows_their_shapes():
    nodes = [node("Transpose", "x", "t"), node("NonZero", "x", "places"), node("Neg", "x", "y")]
    model = make_model(nodes, {"x": (np.float32, [None, 200])}, "t places y x")
    session = opgraph.InferenceSession(model.SerializeToString())
    inputs = [
        random(rows, 200, seed=seed).round() for seed, rows in enumerate([200, 200, 300, 1, 200])
    ]
    results = [session.run(None, {"x": x}, out={"y": np.empty_like(x)}) for x in inputs]
    for x, outputs in zip(inputs, results, strict=True):
        for actual, expected in zip(outputs, [x.T, np.array(x.nonzero()), -x, x], strict=True):
            assert_close(actual, expected)
            assert actual.flags.c_contiguous
            assert not np.shares_memory(actual, x)


def test_a_sequence_is_a_list_and_an_empty_optional_is_none(ort):
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    sequence = helper.make_sequence_type_proto(tensor)
    maybe = helper.make_optional_type_proto(sequence)
    nodes = [node("SequenceInsert", "s x", "longer"), node("Identity", "o", "same")]
    model = make_model(nodes, {"x": X}, "longer same")
    model.graph.input.extend(map(helper.make_value_info, "so", [sequence, maybe]))
    session = ort.InferenceSession(model.SerializeToString())
    types = ["seq(tensor(float))", "optional(seq(tensor(float)))"]
    assert [port.type for port in session.get_inputs()[1:]] == types
    assert [port.type for port in session.get_outputs()] == types
    longer, same = session.run(None, {"x": X, "s": [X.T, X[0]], "o": [X[1]]})
    assert_close(dict(enumerate(longer + same)), dict(enumerate([X.T, X[0], X, X[1]])))
    longer, same = session.run(None, {"x": X, "s": [], "o": None})
    assert (len(longer), same) == (1, None)


def test_an_output_may_overwrite_an_input(negate):
    x = X.copy()
    negate.run(None, {"x": x[::-1]}, out={"y": x})
    assert_close(x, -X[::-1])


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({"y": np.zeros(3, np.float32)}, "but its buffer has shape"),
        ({"y": np.zeros(X.shape)}, "expected type float32"),
        ({"y": np.broadcast_to(X, X.shape)}, "read-only"),
        ({"y": X.astype(">f4")}, "can be written\nin output 'y'"),
        ({"y": X.tolist()}, "can be written"),
        ({"k": X.copy()}, "no output 'k'"),
    ],
)
def test_an_unfit_buffer_is_refused(negate, out, message):
    with pytest.raises(ValueError, match=message):
        negate.run(None, {"x": X}, out=out)


def test_bound_addresses_are_read_and_written_by_each_run(ort):
    session, x, y = ort.InferenceSession(NEGATE), X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, TensorProto.FLOAT, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        assert_close(y, -x)
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data
    assert not np.shares_memory(binding.copy_outputs_to_cpu()[0], y)


def test_an_output_bound_without_a_buffer_is_allocated(ort):
    session = ort.InferenceSession(NEGATE)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_close(binding.copy_outputs_to_cpu()[0], -X)


def test_ort_values_are_bound_and_run(ort):
    session = ort.InferenceSession(NEGATE)
    x = ort.OrtValue.ortvalue_from_numpy(np.zeros_like(X), "cpu", 0)
    y = ort.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("y", y)
    x.update_inplace(X)
    session.run_with_iobinding(binding)
    assert_close(y.numpy(), -X)
    [z] = session.run_with_ort_values(["y"], {"x": y})
    assert_close(np.asarray(z), X)
    facts = z.shape(), z.data_type(), z.element_type(), z.device_name(), z.tensor_size_in_bytes()
    assert facts == ([4, 6], "tensor(float)", TensorProto.FLOAT, "cpu", X.nbytes)
    assert (z.has_value(), z.is_tensor(), z.is_tensor_sequence()) == (True, True, False)


def test_other_devices_are_refused(negate):
    with pytest.raises(opgraph.Unsupported, match="no device 'cuda'"):
        negate.io_binding().bind_output("y", "cuda")


def test_only_numpy_is_needed_and_a_type_that_it_lacks_is_explained():
    program = """
import sys
sys.modules.update(onnx=None, ml_dtypes=None)
import opgraph
graph = opgraph.Graph()
graph.output(graph.op("Cast", graph.input("x", "float32"), to=16))
try:
    opgraph.InferenceSession(graph).run(None, {"x": [1]})
except opgraph.Unsupported as error:
    print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", program], env=PYTHON_ENVIRONMENT)
    assert said == b"an array of bfloat16 needs a recent ml_dtypes package\n"

"""InferenceSession beside ONNX Runtime's: most tests run the same code on both."""

import collections
import gc
import queue
import sys
import weakref

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import opgraph
from support import ROOT, assert_close, convert, make_model, node, random

DIGITS = ROOT / "examples" / "digits"
X, W = random(2, 5, 3), random(3)
FLOAT = np.float32


def sample():
    """y = x + w and z = -y, where w has a default, and `unread` an unknown rank."""
    return make_model(
        [node("Add", "x w", "y"), node("Neg", "y", "z")],
        {"x": (FLOAT, ["batch", None, 3]), "w": W, "unread": (np.int64, None)},
        {"y": (FLOAT, ["batch", "rows", 3]), "z": (FLOAT, ["batch", "rows", 3])},
        {"w": W},
    )


MODEL = sample().SerializeToString()
FEED = {"x": X, "unread": np.array(1)}


@pytest.fixture(params=[opgraph, onnxruntime], ids=lambda module: module.__name__)
def ort(request):
    return request.param


def listed(ports):
    return [(port.name, port.type, port.shape) for port in ports]


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
@pytest.mark.parametrize("suffix", ["onnx", "og", "json"])
def test_each_format_opens_from_a_path_or_bytes(tmp_path, form, suffix):
    (tmp_path / "source.onnx").write_bytes(MODEL)
    path = convert(tmp_path / "source.onnx", tmp_path / f"modèle.{suffix}")
    y, z = opgraph.InferenceSession(form(path)).run(None, FEED)
    assert_close({"y": y, "z": z}, {"y": X + W, "z": -(X + W)})


def test_a_typical_program_runs_unchanged(ort):
    ort.set_default_logger_severity(3)
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert ort.get_device() == "CPU"
    assert "CPUExecutionProvider" in ort.get_available_providers()
    session = ort.InferenceSession(
        DIGITS / "model.onnx",
        sess_options=options,
        providers=[("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})],
    )
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_session_options().intra_op_num_threads == 1
    feed = {session.get_inputs()[0].name: np.load(DIGITS / "inputs" / "images.npy")}
    [scores] = session.run([session.get_outputs()[0].name], feed, ort.RunOptions())
    assert np.mean(scores.argmax(1) == np.load(DIGITS / "labels.npy")) > 0.95


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_all_of_onnx_runtimes_attributes_with_their_defaults(name):
    ours, theirs = getattr(opgraph, name)(), getattr(onnxruntime, name)()
    for key, member in vars(type(theirs)).items():
        if isinstance(member, property):
            default = getattr(theirs, key)
            assert getattr(ours, key) == getattr(default, "value", default), key
    with pytest.raises(AttributeError):
        ours.misspelt = 1


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums_are_onnx_runtimes(name):
    theirs = getattr(onnxruntime, name).__members__
    assert getattr(opgraph, name).__members__ == {key: x.value for key, x in theirs.items()}


def test_ports_are_described(ort):
    session = ort.InferenceSession(MODEL)
    assert listed(session.get_inputs()) == [
        ("x", "tensor(float)", ["batch", None, 3]),
        ("unread", "tensor(int64)", []),
    ]
    assert listed(session.get_overridable_initializers()) == [("w", "tensor(float)", [3])]
    assert listed(session.get_outputs()) == [
        (name, "tensor(float)", ["batch", "rows", 3]) for name in "yz"
    ]


def test_a_named_dimension_can_be_fixed(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = ort.InferenceSession(MODEL, options)
    assert session.get_inputs()[0].shape == [2, None, 3]
    assert_close(session.run(["y"], FEED)[0], X + W)


def described(model):
    fields = ("graph_name", "producer_name", "domain", "version", "description")
    meta = model.get_modelmeta()
    return [getattr(meta, x) for x in (*fields, "graph_description", "custom_metadata_map")]


@pytest.mark.parametrize("format", ["onnx", "og", "json"])
@pytest.mark.parametrize("is_described", [True, False])
def test_metadata_is_onnx_runtimes_and_survives_conversion(format, is_described):
    model = sample()
    if is_described:
        model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
        model.doc_string, model.graph.doc_string = 'a "model"', "its\ngraph"
        helper.set_model_props(model, {"labels": "猫\n犬", "empty": "", "": "keyless"})
    original = model.SerializeToString()
    expected = described(onnxruntime.InferenceSession(original))
    assert described(opgraph.InferenceSession(original)) == expected
    converted = opgraph.Graph.load(original).to_bytes(format)
    if format == "onnx" and not is_described:
        expected[1] = "opgraph"
    assert described(opgraph.InferenceSession(converted)) == expected


def test_outputs_come_in_the_order_asked_for(ort):
    session = ort.InferenceSession(MODEL)
    z, y, again = session.run(("z", "y", "z"), FEED)
    assert_close({"y": y, "z": z, "again": again}, {"y": X + W, "z": -(X + W), "again": -(X + W)})
    assert len(session.run([], FEED)) == 2


def test_a_default_holds_unless_this_call_overrides_it(ort):
    session = ort.InferenceSession(MODEL)
    for extra, w in (({"w": 2 * W}, 2 * W), ({}, W), ({"w": None}, W)):
        assert_close(session.run(["y"], FEED | extra)[0], X + w)


def test_a_feed_may_be_any_mapping():
    assert_close(opgraph.InferenceSession(MODEL).run(["y"], collections.UserDict(FEED))[0], X + W)


def test_outputs_outlive_later_runs_and_the_session():
    session = opgraph.InferenceSession(MODEL)
    [first] = session.run(["y"], FEED)
    session.run(["y"], FEED | {"x": -X})
    del session
    gc.collect()
    assert first.flags.writeable
    assert_close(first, X + W)


def test_a_run_keeps_no_reference_whether_or_not_it_fails():
    session, x, y = opgraph.InferenceSession(MODEL), X.copy(), np.empty_like(X)
    [z] = session.run(["z"], FEED | {"x": x}, out={"y": y})
    with pytest.raises(opgraph.InvalidArgument):
        session.run(["z"], {"x": x}, out={"y": y})
    watched = [weakref.ref(array) for array in (x, y, z)]
    del x, y, z
    assert [each() for each in watched] == [None] * 3


def test_runs_leak_no_objects():
    session = opgraph.InferenceSession(MODEL)

    def churn():
        for _ in range(1000):
            session.run(None, {"x": X.tolist(), "unread": 1})
            session.get_inputs()
        gc.collect()
        return sys.getallocatedblocks()

    before = churn()
    assert churn() - before < 100


@pytest.mark.parametrize(
    ("names", "feed", "error", "message"),
    [
        (None, {"x": X}, opgraph.InvalidArgument, "input 'unread' is not bound"),
        (None, FEED | {"k": X}, ValueError, "no input 'k'; it has 'x', 'w', 'unread'"),
        (["k"], FEED, ValueError, "no output 'k'; it has 'y', 'z'"),
        (
            None,
            FEED | {"x": X.astype(float)},
            ValueError,
            "'x': expected type float32, got float64",
        ),
        (None, FEED | {"x": W}, RuntimeError, "input 'x': expected shape"),
        (None, FEED | {"x": np.array(["a"])}, ValueError, "<U1 are not supported\nin input 'x'"),
        (None, FEED | {"x": [[1], []]}, ValueError, "in input 'x'"),
        (None, FEED | {"unread": np.zeros([1] * 20, int)}, ValueError, "the rank is 20"),
        ("yk", FEED, ValueError, "no output 'yk'"),
        (None, W, TypeError, "input_feed must be a dict from names to arrays, not ndarray"),
        ([0], FEED, TypeError, "must be a str, not 0"),
        (None, FEED | {0: X}, TypeError, "must be a str, not 0"),
    ],
)
def test_a_wrong_call_is_explained_and_harms_nothing(names, feed, error, message):
    session = opgraph.InferenceSession(MODEL)
    session.run(None, FEED)
    with pytest.raises(error, match=message):
        session.run(names, feed)
    assert_close(session.run(["y"], FEED)[0], X + W)


def with_op(kind, inputs):
    return make_model([node(kind, inputs, "y")], {"x": X}, "y").SerializeToString()


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("missing.onnx", OSError, "missing.onnx"),
        ("model\0.onnx", opgraph.InvalidArgument, "zero byte"),
        (b"<html>", opgraph.InvalidFile, "looks like a web page"),
        (with_op("Frobnicate", "x"), opgraph.Unsupported, "Frobnicate"),
        (with_op("Add", "x ghost"), opgraph.InvalidGraph, "'ghost' is not defined"),
        (3, TypeError, "not int"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_wrong_model_is_explained(source, error, message):
    with pytest.raises(error, match=message):
        opgraph.InferenceSession(source)


def test_providers_in_the_place_of_options_are_refused():
    with pytest.raises(TypeError, match=r"must be an opgraph\.SessionOptions, not <class 'list'>"):
        opgraph.InferenceSession(MODEL, ["CPUExecutionProvider"])


def test_a_keyword_that_onnx_runtime_lacks_draws_a_warning():
    with pytest.warns(UserWarning) as caught:
        opgraph.InferenceSession(MODEL, provider=[], precision="bf16", disabled_optimizers=[])
    assert [(str(each.message), each.filename) for each in caught] == [
        ("the keyword 'provider' has no effect", __file__),
        ("the keyword 'precision' has no effect: set it in SessionOptions", __file__),
    ]


def test_a_missing_provider_draws_a_warning(ort):
    providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(MODEL, None, providers, [{"device_id": 0}, {}])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ({"engine": "reference"}, {"engine": "abacus"}, "abacus"),
        ({"disabled": ["gelu", "silu"]}, {"disabled": ["gelu", "magic"]}, "magic"),
        ({"knobs": {"cpu.winograd": False}}, {"knobs": {"cpu.winograd": 2.5}}, "not float"),
        ({"disabled": "gelu"}, {"disabled": "magic"}, "'magic'"),
        ({"knobs": {"cpu.winograd": np.False_}}, {"knobs": {"cpu.dots": np.int8(1)}}, "not int"),
        ({"max_plans": 1}, {"max_plans": -1}, "max_plans"),
        ({"precision": "bf16"}, {"precision": "f16"}, "precision is 'f32' or 'bf16', not 'f16'"),
        ({"intra_op_num_threads": 3}, {"intra_op_num_threads": -1}, "thread count is -1"),
    ],
)
def test_our_own_options_reach_the_library(right, wrong, message):
    session = opgraph.InferenceSession(MODEL, opgraph.SessionOptions(**right))
    assert_close(session.run(["y"], FEED)[0], X + W)
    with pytest.raises(opgraph.InvalidArgument, match=message):
        opgraph.InferenceSession(MODEL, opgraph.SessionOptions(**wrong))


@pytest.mark.parametrize(("precision", "dtype"), [("f32", "float32"), ("bf16", "bfloat16")])
def test_the_precision_is_what_weights_are_rounded_to(precision, dtype):
    w = random(32, 16)
    graph = opgraph.Graph()
    graph.output(graph.input("x", np.float32, [32, 32]) @ w)
    session = opgraph.InferenceSession(graph, opgraph.SessionOptions(precision=precision))
    (y,) = session.run(None, {"x": np.eye(32, dtype=np.float32)})
    np.testing.assert_array_equal(y, w.astype(dtype).astype(np.float32))


def test_the_optimised_model_is_written(ort, tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    ort.InferenceSession(MODEL, options)
    written = onnx.load(options.optimized_model_filepath).SerializeToString()
    assert_close(onnxruntime.InferenceSession(written).run(["y"], FEED)[0], X + W)


def test_an_asynchronous_run_calls_back_with_outputs_or_the_error():
    session, calls = opgraph.InferenceSession(MODEL), queue.Queue()
    session.run_async(["y"], FEED, lambda *arguments: calls.put(arguments), "mine")
    [y], user_data, error = calls.get(timeout=60)
    assert_close(y, X + W)
    assert (user_data, error) == ("mine", "")
    session.run_async(["y"], {}, lambda *arguments: calls.put(arguments), None)
    assert calls.get(timeout=60) == ([], None, "input 'x' is not bound")


def edited(old, new):
    """A graph of `x @ w`, as opgraph's JSON with one change."""
    graph = opgraph.Graph()
    x, w = graph.input("x", FLOAT, [8, 8]), graph.input("w", FLOAT, [8, 8])
    graph.output(x @ w, "y")
    text = graph.to_bytes("json").decode()
    assert old in text
    return text.replace(old, new).encode()


def test_a_constant_input_is_read_anew_though_its_address_is_the_same():
    session = opgraph.InferenceSession(edited('"w", "role": "input"', '"w", "role": "constant"'))
    x, w = random(8, 8), np.empty((8, 8), FLOAT)
    for seed in (1, 2):
        w[:] = random(8, 8, seed=seed)
        assert_close(session.run(None, {"x": x, "w": w})[0], x @ w)


def test_a_variable_is_written_in_place_and_never_through_a_copy():
    graph = opgraph.Graph.load(edited('"x", "role": "input"', '"x", "role": "variable"'))
    graph.op("Assign", graph.value("x"), graph.outputs[0])
    session, x, w = opgraph.InferenceSession(graph), random(8, 8), random(8, 8, seed=1)
    expected = x @ w
    session.run(None, {"x": x, "w": w})
    assert_close(x, expected)
    with pytest.raises(opgraph.InvalidArgument, match="can be written"):
        session.run(None, {"x": x.tolist(), "w": w})

"""The ONNX Backend API, and the onnx package's suite but for its large models."""

import numpy as np
import pytest

import backend_suite
import opgraph
from opgraph import backend
from support import assert_close, make_model, node, random, run_onnxruntime

X, Y = random(2, 3), random(2, 3, seed=1)
SUBTRACT = make_model([node("Sub", "x y", "x-y")], {"x": X, "y": Y}, "x-y")


@pytest.mark.parametrize("inputs", [[X, Y], {"y": Y, "x": X}])
def test_inputs_and_outputs_go_by_position_or_by_name(inputs):
    outputs = backend.run_model(SUBTRACT, inputs, intra_op_num_threads=1, rtol=1)
    assert_close(outputs[0], X - Y)
    assert outputs["x-y"] is outputs[0]


def test_a_node_runs_alone_in_any_opset():
    assert_close(
        backend.run_node(node("Clip", ["x", "", "top"], "y"), [X, X[0, 0]])[0], X.clip(max=X[0, 0])
    )
    assert_close(
        backend.run_node(node("Clip", "x", "y", min=0.0), [X], opset_version=10)[0], X.clip(0)
    )


def test_what_cannot_be_done_is_refused():
    assert backend.supports_device("CPU")
    assert not backend.is_compatible(SUBTRACT, "CUDA:1")
    with pytest.raises(opgraph.Unsupported, match="no device 'CUDA'"):
        backend.prepare(SUBTRACT, "CUDA")
    with pytest.raises(opgraph.InvalidArgument, match="abacus"):
        backend.prepare(SUBTRACT, engine="abacus")
    with pytest.raises(opgraph.InvalidArgument, match="3 inputs were given"):
        backend.prepare(SUBTRACT).run([X, Y, np.zeros(1)])


@pytest.fixture(scope="module")
def failures():
    return backend_suite.failures(backend_suite.run_suite(backend, ("Node", "Simple")))


def test_just_the_listed_cases_fail(failures):
    assert failures.keys() == backend_suite.listed_failures().keys(), "run make backend-failures"


def test_no_case_gives_a_wrong_value(failures):
    assert not {name: why for name, why in failures.items() if why.startswith("WRONG")}


def test_98_percent_of_the_numeric_node_cases_pass(failures):
    numeric = backend_suite.numeric_node_cases()
    assert len(numeric) > 2000
    assert len(numeric - failures.keys()) >= 0.98 * len(numeric)


def causal_attention(_, *inputs):
    q, k, v = (x.astype(float) for x in inputs)
    weights = np.tril(np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])))
    return (weights / weights.sum(-1, keepdims=True) @ v).astype(np.float16)


def inverse_dft(_, x, axis=1):
    y = np.fft.ifft(x.astype(float) @ [1, 1j], axis=axis)
    return np.stack([y.real, y.imag], -1).astype(np.float32)


RIGHT_ANSWERS = {
    "attention": causal_attention,
    "averagepool": lambda case, x: run_onnxruntime(case.model, {"x": x})["y"],
    "dft": inverse_dft,
    "loop16": lambda case, *_: case.data_sets[0][1][0],
}


@pytest.mark.parametrize("name", backend_suite.DISPUTED)
def test_a_disputed_case_gets_the_right_answer(name):
    case = backend_suite.node_cases()[name]
    inputs = case.data_sets[0][0]
    [actual] = backend.run(case.model, inputs)
    expected = RIGHT_ANSWERS[name.split("_")[1]](case, *inputs)
    for ours, right in zip(actual, expected, strict=True):
        assert_close(ours, np.asarray(right))

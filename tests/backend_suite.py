"""Runs the onnx package's backend suite by its own runner, which compares the results.

As a program, it rewrites the list of the cases that opgraph fails: `make backend-failures`.
"""

import os
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import onnx
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests

import opgraph.backend

LIST = Path(__file__).with_name("backend_failures.txt")
HEADING = "# The cases of onnx {}'s backend suite that fail. `make backend-failures` writes this.\n"
KINDS = ("Node", "Simple", "Real")  # the real models are in the package, without their weights

# Their expected values are NumPy's random draws. tests/ops checks these ops by their statistics.
DRAWS = ("test_bernoulli", "test_training_dropout")

# These get the right answer, and the suite rejects it. test_backend.py checks each another way.
DISPUTED = {
    "test_attention_4d_causal_fp16_expanded": "expects NumPy's roundings; ours is nearer the truth",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "counts ceil_mode's overhang as padding, which PyTorch and ONNX Runtime do not"
    ),
    "test_dft_inverse": "expects a rounding error of 2e-7 where the answer is 0",
    "test_dft_inverse_opset19": "expects a rounding error of 2e-7 where the answer is 0",
    "test_loop16_seq_none": "the runner cannot compare a sequence that holds a scalar",
}


def run_suite(backend, kinds=KINDS):
    """Maps the name of each case to the exception that it raised, or to None."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, ONNX_MODELS=scratch),
        warnings.catch_warnings(action="ignore"),
    ):
        suites = BackendTest(backend).test_cases
        return {
            name.removesuffix("_cpu"): error_of(getattr(suite(name), name))
            for suite in (suites[f"OnnxBackend{kind}ModelTest"] for kind in kinds)
            for name in vars(suite)
            if name.endswith("_cpu")
        }


def error_of(case):
    try:
        case()
    except Exception as error:  # ONNX Runtime's skips among them
        return error.with_traceback(None)
    return None


def reason(name, error):
    text = " ".join(str(error).split())
    if isinstance(error, opgraph.Error):
        return f"refused: {text}"
    if name in DISPUTED:
        return f"disputed: {DISPUTED[name]}"
    return "expects random draws" if name.startswith(DRAWS) else f"WRONG: {text[:300]}"


def failures(outcomes):
    return {name: reason(name, error) for name, error in sorted(outcomes.items()) if error}


def listed_failures():
    lines = LIST.read_text().splitlines()
    return dict(line.split(maxsplit=1) for line in lines if not line.startswith("#"))


def node_cases():
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case for case in load_model_tests(kind="node")}


def numeric_node_cases():
    """The names of those that use neither strings nor images."""

    def is_numeric(graph):
        ports = "".join(str(port.type) for port in (*graph.input, *graph.output))
        has_strings = f"elem_type: {onnx.TensorProto.STRING}\n" in ports
        return not has_strings and all(node.op_type != "ImageDecoder" for node in graph.node)

    return {name for name, case in node_cases().items() if is_numeric(case.model.graph)}


if __name__ == "__main__":
    outcomes = run_suite(opgraph.backend)
    failed, numeric = failures(outcomes), numeric_node_cases()
    lines = (f"{name}  {why}\n" for name, why in failed.items())
    LIST.write_text(HEADING.format(onnx.__version__) + "".join(lines))
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} cases pass,")
    print(f"and {len(numeric - failed.keys())} of {len(numeric)} numeric node cases")

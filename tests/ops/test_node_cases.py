"""The onnx package's own node tests that use only our ops, also as other ops' expansions."""

import warnings

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import support
from ops.cases import CASES

OPS = {case.op for case in CASES}
TYPES = {*range(TensorProto.FLOAT, TensorProto.FLOAT6E3M2 + 1)}
TYPES -= {TensorProto.STRING, TensorProto.COMPLEX64, TensorProto.COMPLEX128}

# ONNX Runtime gives the results of these.
BADLY_RECORDED = {
    # Has only four digits.
    "test_averagepool_2d_ceil_last_window_starts_on_pad",
    # Counts the overhang that ceil_mode adds as padding, unlike the other cases.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


with warnings.catch_warnings(action="ignore"):
    NODE_CASES = [
        case
        for case in collect_testcases()
        if all(
            f"{node.domain}.{node.op_type}".lstrip(".") in OPS
            for node in nodes_in(case.model.graph)
        )
    ]


def has_unsupported_type(graph):
    return any(
        port.type.tensor_type.elem_type not in TYPES for port in [*graph.input, *graph.output]
    )


def by_name(ports, values):
    arrays = (numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in values)
    return {port.name: np.asarray(x) for port, x in zip(ports, arrays, strict=True)}


def is_left_to_chance(name):
    """test_random.py checks such values by their statistics."""
    return "bernoulli" in name or ("training_dropout" in name and "zero_ratio" not in name)


def types_of(tensors):
    return {name: (x.dtype, x.shape) for name, x in tensors.items()}


@pytest.mark.parametrize("case", NODE_CASES, ids=lambda case: case.name)
def test_node_case(case):
    graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
    if has_unsupported_type(graph):
        assert "not supported" in support.refusal(case.model)
        return
    feeds, expected = by_name(graph.input, inputs), by_name(graph.output, outputs)
    if case.name in BADLY_RECORDED:
        expected = support.run_onnxruntime(case.model, feeds)
    for engine in ("reference", "cpu"):
        results = support.run(case.model, feeds, engine=engine)
        results = support.retyped_like(results, expected)
        if is_left_to_chance(case.name):
            assert types_of(results) == types_of(expected)
        else:
            support.assert_close(results, expected, label=engine)

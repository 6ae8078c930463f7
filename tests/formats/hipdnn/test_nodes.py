"""Each node type and mode against NumPy, and the rules that a node can break."""

import numpy as np
import pytest

from formats.hipdnn.cases import CASES
from formats.hipdnn.documents import encode, export
from support import assert_close, refusal, run


@pytest.mark.parametrize("name", CASES)
def test_a_node_matches_numpy_on_both_engines_and_after_export(name, tmp_path):
    case = CASES[name]
    inputs, expected = case.arrays(case.inputs), case.arrays(case.outputs)
    model = encode(case.graph())
    assert_close(run(model, inputs, engine="reference"), expected, 1e-5, "reference")
    assert_close(run(export(model, tmp_path), inputs), expected, 1e-5, "cpu")


def test_there_is_a_case_for_each_pointwise_mode():
    modes = {case.attributes["operation"] for case in CASES.values() if case.kind == "Pointwise"}
    assert len(modes) == 47


def altered(name, changes):
    """A change is to a port's dims or type, to an attribute, or None to leave either out."""
    case = CASES[name]
    graph, uids = case.graph(), case.uids({**case.inputs, **case.outputs})
    (only,) = graph["nodes"]
    for key, change in changes.items():
        if key not in uids:
            only[key] = change
        elif change is None:
            only["inputs" if key in case.inputs else "outputs"][f"{key}_tensor_uid"] = None
            graph["tensors"][uids[key]]["virtual"] = True
        elif isinstance(change, str):
            graph["tensors"][uids[key]]["data_type"] = change
        else:
            graph["tensors"][uids[key]] |= {"dims": change, "strides": []}
    return encode(graph)


FORWARD, DATA, WEIGHTS = (
    f"Convolution{direction}-plain-CROSS_CORRELATION" for direction in ["Fwd", "Bwd", "Wrw"]
)
MAXIMUM = "ResampleBwd-maxpool-zero_pad-1"


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        (FORWARD, {"w": [4, 2, 3, 2]}, "fit no count of groups"),
        (FORWARD, {"w": [4, 1, 3, 2]}, "fit no count of groups"),
        (FORWARD, {"w": [4, 3, 8, 2]}, "do not fit along axis 2"),
        (FORWARD, {"w": [4, 3, 3]}, "w has shape [4,3,3]"),
        (FORWARD, {"y": [2, 4, 5, 6]}, "is declared with shape [2,4,5,6], but gets [2,4,5,5]"),
        (FORWARD, {"stride": [1]}, "stride has 1 entries"),
        (FORWARD, {"dilation": [1, 0]}, "dilation[1] cannot be 0"),
        (FORWARD, {"pre_padding": [-1, 0]}, "pre_padding[0] cannot be -1"),
        (FORWARD, {"conv_mode": "FLIPPED"}, "FLIPPED"),
        (DATA, {"dx": [2, 3, 6, 4]}, "do not fit along axis 2"),
        (DATA, {"pre_padding": [9, 0]}, "do not fit along axis 2"),
        (DATA, {"dy": [2, 4, 2**40, 1], "stride": [2**31 - 1, 1]}, "(hipdnn.ConvolutionBwd)"),
        (WEIGHTS, {"dy": [3, 4, 5, 5]}, "fit no count of groups"),
        (WEIGHTS, {"dy": [2, 4, 9, 5]}, "do not fit along axis 2"),
        (WEIGHTS, {"dilation": [4, 1]}, "do not fit along axis 2"),
        ("Batchnorm-rank-4", {"scale": [1, 3, 2, 4]}, "but needs [1,3,1,1]"),
        ("Batchnorm-rank-2", {"x": [1, 3]}, "too few values"),
        ("Batchnorm-rank-2-running", {"momentum": None}, "all or not at all"),
        ("Batchnorm-rank-2-running", {"next_running_mean": None}, "all or not at all"),
        ("Batchnorm-rank-2-running", {"epsilon": [2]}, "epsilon"),
        ("BatchnormBackward-rank-2", {"mean": None}, "both or not at all"),
        ("BatchnormBackward-rank-2", {"x": [4, 3]}, "x has shape [4,3]"),
        ("Layernorm-short-baked", {"normalized_dim_count": 2}, "the scale has shape [4]"),
        ("Layernorm-short-baked", {"normalized_dim_count": 5}, "the scale has shape [4]"),
        ("Layernorm-short-baked", {"bias": [1, 4]}, "the bias has shape [1,4]"),
        ("Layernorm-short-baked", {"forward_phase": 3}, "forward_phase"),
        ("LayernormBackward-short-saved", {"mean": [2, 1, 1, 1]}, "but needs [2,3,2,1]"),
        ("LayernormBackward-short-saved", {"inv_variance": None}, "both or not at all"),
        ("RMSNorm-1-axes", {"scale": [1, 3, 1]}, "the scale has shape [1,3,1]"),
        ("Matmul-dividing", {"b": [3, 2, 5, 2]}, "neither batch length divides the other"),
        ("Matmul-dividing", {"b": [5, 2]}, "the ranks differ"),
        ("Matmul-plain", {"b": [4, 2]}, "the inner lengths differ"),
        ("Pointwise-add", {"in_1": None}, "add takes 2 inputs, but in_1 is missing"),
        ("Pointwise-add", {"operation": "abs"}, "abs takes 1 inputs, but in_1 is given"),
        ("Pointwise-add", {"operation": "unset"}, "operation"),
        ("Pointwise-add", {"in_1": [2, 3]}, "broadcast"),
        ("Pointwise-gen_index", {"axis_tensor_uid": None}, "needs an axis"),
        ("Pointwise-gen_index", {"axis_tensor_uid": 3}, "axis 3"),
        ("Reduction-add", {"out": []}, "must be declared"),
        ("Reduction-add", {"out": [3, 2, 4]}, "must be declared"),
        ("Reduction-add", {"out": [1, 2, 2]}, "is declared with shape [1,2,2]"),
        (MAXIMUM, {"index": None}, "needs the index"),
        (MAXIMUM, {"index": "float"}, "the index cannot be float32"),
        (MAXIMUM, {"dx": [2, 2, 9, 5]}, "do not fit along axis 2"),
        ("BlockScaleQuantize-int8", {"block_size": 4}, "blocks of 4 do not divide axis 1"),
        ("BlockScaleQuantize-int8", {"block_size": 0}, "block_size cannot be 0"),
        ("BlockScaleQuantize-int8", {"axis": 2}, "has no axis 2"),
        ("BlockScaleQuantize-int8", {"scale": "int32"}, "with a scale of int32"),
        ("BlockScaleQuantize-int8", {"y": "fp6_e2m3"}, "'fp6_e2m3' is not supported"),
        ("BlockScaleDequantize-fp8_e4m3", {"block_size": [2]}, "but needs [2,4,4]"),
        ("BlockScaleDequantize-fp8_e4m3", {"block_size": []}, "block_size has 0 entries"),
        ("BlockScaleDequantize-fp8_e4m3", {"block_size": [0]}, "block_size[0] cannot be 0"),
    ],
)
def test_a_broken_rule_is_named(name, changes, message):
    assert message in refusal(altered(name, changes))


@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_an_index_outside_its_channel_fails_the_run(engine):
    case = CASES[MAXIMUM]
    inputs = case.inputs | {"index": np.full_like(case.inputs["index"], 30)}
    assert "30" in refusal(encode(case.graph()), case.arrays(inputs), engine=engine)

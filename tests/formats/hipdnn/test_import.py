"""What the reader takes, what it refuses, and the meanings that its options choose."""

import json
import re

import numpy as np
import pytest

from formats.hipdnn.documents import document, encode, node, scalar, tensor
from support import assert_close, attempt, crashed, info, random, refusal, run

X = random(2, 3)


def adder(operand=None, uids=(1, 2, 3)):
    x, b, y = uids
    add = node("Pointwise", {"in_0": x, "in_1": b}, {"out_0": y}, operation="add")
    return document([add], [tensor(x, [2, 3]), operand or scalar(b, 0.5), tensor(y, [2, 3])])


def chain():
    """Sums the rows of |x|. The nodes are listed out of order."""
    nodes = [
        node("Reduction", {"in": 2}, {"out": 0}, mode="add"),
        node("Pointwise", {"in_0": 1}, {"out_0": 2}, operation="abs"),
    ]
    return document(nodes, [tensor(0, [2, 1]), tensor(1, [2, 3]), tensor(2, [2, 3], virtual=True)])


def use_early_names(graph):
    for role in ["compute", "intermediate", "io"]:
        graph[f"{role}_type"] = graph.pop(f"{role}_data_type")
    for each in graph["nodes"]:
        del each["compute_data_type"]
    for each in graph["tensors"]:
        each["data_type"] = "unset"


def flatten_ports(graph):
    graph["nodes"][0] |= graph["nodes"][0].pop("inputs") | graph["nodes"][0]["outputs"]


def nest_attributes(graph):
    graph["nodes"][0]["attributes"] = {"mode": graph["nodes"][0].pop("mode").upper()}
    graph["nodes"][1]["inputs"]["operation"] = graph["nodes"][1].pop("operation")


def add_harmless_keys(graph):
    graph |= {"_comment": "${x}", "id": "0f8fad5b-d9cb-469f-a165-70867728950e"}
    graph["nodes"][1]["inputs"] |= {"in_1_tensor_uid": None, "future_tensor_uid": None}
    graph["tensors"][1] |= {"alignment": 16, "ragged_offset_multiplier": 1}
    graph["tensors"].append(tensor(9, [1], virtual=True))


def leave_out_shapes(graph):
    graph["tensors"][2] |= {"dims": [], "strides": []}
    del graph["tensors"][1]["strides"]


@pytest.mark.parametrize(
    "vary", [use_early_names, flatten_ports, nest_attributes, add_harmless_keys, leave_out_shapes]
)
def test_older_and_hand_written_forms_mean_the_same(vary):
    graph = chain()
    vary(graph)
    assert_close(run(encode(graph), {"1": X}), {"0": np.abs(X).sum(1, keepdims=True)})


def test_line_ends_key_order_and_a_byte_order_mark_make_no_difference():
    text = "\ufeff\r\n" + json.dumps(adder(), indent="\t", sort_keys=True).replace("\n", "\r\n")
    assert_close(run(text.encode(), {"1": X}), {"3": X + 0.5})


def test_files_go_by_exact_signed_uids():
    low, high = -(2**63), 2**63 - 1
    assert_close(run(encode(adder(uids=(low, -1, high))), {str(low): X}), {str(high): X + 0.5})


@pytest.mark.parametrize(
    ("data_type", "value_type", "value", "number"),
    [
        ("float", "Float32Value", 2, 2),
        ("half", "Float16Value", 0.1, 0.0999755859375),
        ("bfloat16", "BFloat16Value", 0.1, 0.10009765625),
        ("float", "Float64Value", -0.25, -0.25),
        ("fp8_e4m3", "Float8Value", 0x3C, 1.5),
        ("uint8", "Float8Value", 200, 200),
        ("int32", "Int32Value", -3, -3),
        ("int64", "Int64Value", 7, 7),
        ("boolean", "BoolValue", True, 1),
    ],
)
def test_a_baked_scalar_needs_no_file(data_type, value_type, value, number):
    graph = adder(tensor(2, [1], data_type, value_type=value_type, value=value))
    assert_close(run(encode(graph), {"1": X}), {"3": X + np.float32(number)}, 1e-7)


def test_a_run_time_scalar_is_an_input_and_its_value_a_default():
    bare = tensor(2, [1], is_runtime_pass_by_value=True)
    valued = bare | {"value_type": "Float32Value", "value": 4}
    for operand in [bare, valued]:
        assert_close(run(encode(adder(operand)), {"1": X, "2": np.float32([3])}), {"3": X + 3})
    assert_close(run(encode(adder(valued)), {"1": X}), {"3": X + 4})
    assert "2.npy is missing" in refusal(encode(adder(bare)), {"1": X})


def test_a_virtual_tensor_is_rounded_to_its_type():
    graph = chain()
    graph["tensors"][2]["data_type"] = "half"
    rounded = np.abs(X).astype(np.float16).astype(np.float32)
    assert_close(run(encode(graph), {"1": X}), {"0": rounded.sum(1, keepdims=True)}, 1e-6)


def test_overridden_shapes_keep_the_axes_of_a_reduction():
    graph = chain() | {"is_override_shape_enabled": True}
    expected = np.abs(X[:1, :2]).sum(1, keepdims=True)
    assert_close(run(encode(graph), {"1": X[:1, :2]}), {"0": expected})
    assert "1.npy" in refusal(encode(chain()), {"1": X[:1, :2]})


def test_a_convolution_and_its_epilogue_are_one_tuned_group():
    nodes = [
        node("ConvolutionFwd", {"x": 0, "w": 1}, {"y": 3}),
        node("Pointwise", {"in_0": 3, "in_1": 2}, {"out_0": 4}, operation="add"),
        node("Pointwise", {"in_0": 4}, {"out_0": 5}, operation="relu_fwd", relu_upper_clip=6),
    ]
    shapes = [[1, 8, 6, 6], [8, 8, 3, 3], [1, 8, 1, 1], [], [], []]
    tensors = [tensor(uid, shape, virtual=uid in (3, 4)) for uid, shape in enumerate(shapes)]
    groups = info(encode(document(nodes, tensors)))["groups"]
    assert [(group["engine"], group["flops"] > 0) for group in groups] == [("cpu", True)]


def changed(path, value):
    graph = place = chain()
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        place = place[step]
    place[last] = value
    return encode(graph)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("nodes.1.type", "MoeGroupedMatmulAttributes", "nodes[1]: the node type 'MoeGrouped"),
        ("nodes.1.inputs.cu_seq_len_q_tensor_uid", 1, "port 'cu_seq_len_q_tensor_uid' is not"),
        ("nodes.0.in_tensor_uid", 1, "in_tensor_uid: is given twice, with different values"),
        ("nodes.0.inputs", {}, "in_tensor_uid: is missing"),
        ("nodes.0.inputs", [2], "inputs: expected an object"),
        ("nodes.0.inputs.in_tensor_uid", 7, "no tensor has the uid 7"),
        ("nodes.0.inputs.in_tensor_uid", 2.5, "expected an integer, not 2.5"),
        ("nodes.0.mode", "median", "median"),
        ("nodes.0.mode", 1, "mode: expected a string"),
        ("nodes.1.outputs.out_0_tensor_uid", 0, "tensor 't0' is already produced"),
        ("nodes.1.inputs.in_0_tensor_uid", 0, "cycle"),
        ("nodes", [], "no nodes"),
        ("nodes", {}, "nodes: expected a list"),
        ("tensors.1.uid", 0, "tensors[1]: uid 0 is listed twice"),
        ("tensors.1.uid", 2**63, "outside the range of int64"),
        ("tensors.1.uid", 2**64, "over 64 bits"),
        ("tensors.1.virtual", True, "tensor 't1' is not an input, and no op produces it"),
        ("tensors.1.dims", [2, -3], "dims[1] cannot be -3"),
        ("tensors.1.dims", [1] * 13, "over the limit of 12"),
        ("tensors.1.dims", [2**40, 2**40], "tensor 't1'"),
        ("tensors.1.strides", [1], "has 2 dims, but 1 strides"),
        ("tensors.1.data_type", "complex", "data_type: the type 'complex' is not supported"),
        ("tensors.1.ragged_offset_tensor_uid", 0, "ragged tensors"),
        ("tensors.1.value", 1, "has several elements"),
        ("tensors.1.value_type", "NONE", "value_type cannot be 'NONE'"),
        ("tensors.1.value_type", "Float32Value", "'value' is missing"),
        ("tensors.1.dims", "${case.dims}", 'sweep\'s template: fill in "${case.dims}"'),
        ("min_required_engine_api_version", {"major": 2}, "min_required_engine_api_version is 2"),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(path, value, message):
    assert message in refusal(changed(path, value))


def test_what_cannot_run_here_is_refused_by_name():
    shapes = [tensor(uid, [1, 1]) for uid in range(2)]
    ports = {"x": 0, "scale": 0, "bias": 0, "epsilon": 0, "peer_stats": [0]}
    shared = document([node("Batchnorm", ports, {"y": 1})], shapes)
    assert "peer_stats_tensor_uid: statistics from other devices" in refusal(encode(shared))
    foreign = {"context": {}, "json_version": "1.0", "nodes": [], "tensors": {}}
    assert "cudnn-frontend" in refusal(encode(foreign))
    assert "cases of a sweep" in refusal(encode({"version": 1, "cases": []}))


def test_no_damage_crashes_the_reader():
    text = encode(chain())
    values = list(re.finditer(rb'"\w+"(?!:)|-?\d+|true|false|\[[\d, ]*\]', text))
    wrong = [b"null", b"[]", b"{}", b"-1", b'""', b"1e99", b"[null]"]
    for i, found in enumerate(values):
        process, _ = attempt(text[: found.start()] + wrong[i % len(wrong)] + text[found.end() :])
        assert not crashed(process), process.stderr
    for length in range(1, len(text), 61):
        refusal(text[:length])


def attention(**attributes):
    sdpa = node("Sdpa", {"q": 0, "k": 0, "v": 0}, {"o": 1}, **attributes)
    return encode(document([sdpa], [tensor(uid, [1, 1, 5, 4]) for uid in range(2)]))


@pytest.mark.parametrize(
    ("attributes", "options", "scale", "keys", "doubt"),
    [
        ({}, {}, 0.5, None, "has no scale"),
        ({}, {"attention-scale": "rsqrt"}, 0.5, None, None),
        ({}, {"attention-scale": "one"}, 1, None, None),
        ({"attn_scale_value": 0}, {"attention-scale": "one"}, 0, None, None),
        ({"attn_scale_value": 2, "left_bound": -1}, {}, 2, None, None),
        ({"attn_scale_value": 0, "left_bound": 2}, {}, 0, 2, "has a left_bound"),
        ({"attn_scale_value": 0, "left_bound": 2}, {"left-bound": "exclusive"}, 0, 2, None),
        ({"attn_scale_value": 0, "left_bound": 2}, {"left-bound": "inclusive"}, 0, 3, None),
    ],
)
def test_an_open_meaning_is_chosen_or_warned_of(attributes, options, scale, keys, doubt):
    q = random(1, 1, 5, 4)
    process, outputs = attempt(attention(**attributes), {"0": q}, **options)
    weights = np.exp(q @ q.swapaxes(2, 3) * scale)
    weights = weights if keys is None else np.triu(weights, 1 - keys)
    assert_close(outputs, {"1": weights / weights.sum(-1, keepdims=True) @ q})
    if doubt is None:
        assert process.stderr == ""
    else:
        assert f"warning: node 'n' (hipdnn.Sdpa) {doubt}" in process.stderr

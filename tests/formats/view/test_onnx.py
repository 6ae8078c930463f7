"""Views as ONNX: they are valid, run in ONNX Runtime, and say what the plan is."""

import functools
import os

import numpy as np
import onnx
import pytest
from google.protobuf import json_format
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import support
from formats.hipdnn import documents as hipdnn
from formats.onednn import documents as onednn
from formats.view.viewing import (
    AWKWARD,
    STAGES,
    awkward_model,
    branching,
    facts,
    groups,
    inside,
    quoted,
    small_cnn,
    title,
    titles,
)
from ops.cases import CASES
from ops.flow import parse
from plan.test_random_graphs import assert_agrees, random_graph
from sketch import Sketch


def test_a_group_is_a_function_with_the_plans_facts(view):
    model, inputs = small_cnn()
    shown, plan = view.check(model, inputs), support.info(model, inputs)
    assert [
        (title(call), facts(call)["engine"], facts(call)["kernel"], facts(call)["partition"])
        for call in groups(shown)
    ] == [(group["ops"], group["engine"], group["calls"], "0") for group in plan["groups"]]
    assert int(facts(shown)["workspace_bytes"]) == plan["workspace_bytes"]

    stem, mix = groups(shown)[:2]
    assert titles(inside(shown, mix)) == ["Conv", "Add", "Relu"]
    assert facts(mix)["sources"] == "mix (id 2), skip (id 3), mix_relu (id 4)"
    assert facts(mix)["flops"] == str(2 * 32 * 32 * 16 * 16)
    assert facts(stem)["layout"] == "row-major -> channels-last"
    assert facts(stem)["workspace"] == "input -> 0"
    assert facts(mix)["workspace"] == f"0, 0 -> {4 * 32 * 16 * 16}"
    assert "time_us" not in facts(mix)
    assert {"c0", "c1", "c2", "c3"} <= {tensor.name for tensor in shown.graph.initializer}


def test_the_stages_differ_as_the_compiler_goes(view):
    s = Sketch()
    x = s.Reshape(s.input(4, 6), s.Shape(s.input(6, 4))) @ s.Transpose(s.weight(20, 4))
    model = s.model(x * s.Sigmoid(x))
    assert [titles(view.check(model, s.inputs, "--stage", stage).graph) for stage in STAGES] == [
        ["Shape", "Reshape", "Transpose", "MatMul", "Sigmoid", "Mul"],
        ["Reshape", "MatMul", "Swish"],
        ["Reshape", "MatMul+Swish"],
    ]


@pytest.mark.parametrize("stage", STAGES)
def test_json_says_what_protobuf_does_and_names_stay(view, stage):
    model, inputs = awkward_model()
    shown = view.check(model, inputs, "--stage", stage)
    text = view.write("json", model, inputs, "--stage", stage).read_text()
    assert json_format.Parse(text, onnx.ModelProto()) == shown
    assert [tensor.name for tensor in shown.graph.initializer] == [f"w{x}" for x in AWKWARD]
    if stage == "fused":
        sources = [f"{quoted(name)} (id {i})" for i, name in enumerate(AWKWARD)]
        assert [facts(call)["sources"] for call in groups(shown)] == sources
    else:
        assert tuple(node.name for node in shown.graph.node) == AWKWARD


def test_a_copy_lies_between_a_tensor_and_just_the_reader_that_needs_it(view):
    s = Sketch()
    x = s.input(4, 6)
    joined, other = s.Concat(x, s.Relu(x), axis=0), s.Tanh(x)
    shown = view.check(s.model(joined, other), s.inputs)
    nodes = {title(node): node for node in shown.graph.node}
    assert sorted(nodes) == ["Concat", "Copy", "Relu", "Tanh"]
    assert nodes["Concat"].input == [*nodes["Copy"].output, *nodes["Relu"].output]
    assert nodes["Copy"].input == nodes["Tanh"].input == ["x0"]


def test_outputs_that_are_inputs_constants_or_empty(view):
    s = Sketch()
    x = s.input(4, 6)
    nothing = s.Relu(s.Slice(s.Tanh(x), [0], [0]))
    outputs = s.Identity(x), s.Neg(s.weight(9, 9)), nothing, s.Exp(s.Concat(nothing, x, axis=0))
    view.check(s.model(*outputs), s.inputs)


def runtime_for(model, inputs):
    """ONNX Runtime, unless it lacks a kernel for the model itself, as it does for many doubles."""
    try:
        support.run_onnxruntime(model, inputs)
    except (errors.NotImplemented, errors.Fail):
        return functools.partial(support.run, engine="reference")
    return support.run_onnxruntime


@pytest.mark.parametrize("seed", range(int(os.environ.get("OG_RANDOM_VIEWS", "40"))))
def test_random_graph(view, seed):
    draft = random_graph(seed)
    model, inputs = draft.model(*draft.outputs), draft.inputs
    shown = view.onnx(model, inputs)
    onnx.checker.check_model(shown, full_check=True)
    results, expected = runtime_for(model, inputs)(shown, inputs), support.run(model, inputs)
    for value, tolerance in draft.outputs.items():
        assert_agrees(results[value.name], expected[value.name], tolerance)
    bodies = [shown.graph, *shown.functions]
    read = {name for body in bodies for node in body.node for name in node.input}
    read |= {output.name for output in shown.graph.output}
    unread = [call for call in groups(shown) if not call.output or set(call.output) - read]
    assert len(unread) == len(results.keys() & inputs.keys()), "only an input's copy may be unread"


def test_stages_are_joined(view):
    s = Sketch()
    x = s.input(12)
    early = s.Tanh(x)
    first = s.Exp(s.Slice(early, [0], s.ArgMax(s.Abs(x)) + 1))
    shown = view.check(s.model(first, early), s.inputs)
    assert facts(shown)["stages"] == "2"
    stages = {title(call): facts(call)["stage"] for call in groups(shown)}
    assert (stages["Tanh"], stages["ArgMax"], stages["Exp"]) == ("0", "0", "1")
    (slicing,) = (node for node in shown.graph.node if node.op_type == "Slice")
    assert facts(slicing)["after"] == "Add (id 3)"


def test_a_moving_slice_runs(view):
    s = Sketch()
    window = s.Slice(s.input(5, 12), s.given([3]), s.given([9]), [1])
    assert "SliceCopy" in titles(view.check(s.model(s.Exp(window)), s.inputs).graph)


@pytest.mark.parametrize(("condition", "taken"), [(True, "Sin"), (False, "Cos")])
def test_a_plan_has_the_branch_that_was_taken(view, condition, taken):
    inputs = {"x": support.random(2, 3), "c": np.array(condition)}
    assert titles(view.check(branching(), inputs).graph) == ["Relu", taken]
    assert titles(view.check(branching(), inputs, "--stage=imported").graph) == ["Relu", "If"]


def test_an_imported_model_keeps_its_open_shapes_unless_they_are_given(view):
    model = support.make_model([support.node("Relu", "x", "y")], {"x": ("f", ["n", 3])}, "y")

    def first_dim(*options):
        shown = view.onnx(model, None, "--stage=imported", *options)
        return shown.graph.output[0].type.tensor_type.shape.dim[0]

    assert first_dim().dim_param == "n"
    assert first_dim("--shape", "x=7x3").dim_value == 7


def test_a_model_that_does_not_compile_is_shown_as_imported(view):
    model = onednn.encode(onednn.op(5, "Wildcard", [onednn.tensor(0)], [onednn.tensor(1)]))
    refused = support.command(
        "view", *view.arguments(model, None), "--output", view.folder / "v.dot"
    )
    assert (refused.returncode, "Wildcard" in refused.stderr) == (1, True)
    assert not (view.folder / "v.dot").exists()
    (node,) = view.onnx(model, None, "--stage=imported").graph.node
    assert "Wildcard" in node.op_type
    assert "cannot run" in view.warnings


def test_without_weights_only_their_types_are_left(view):
    s = Sketch()
    model = s.model(s.input(2, 300) @ s.Abs(s.weight(300, 200)) @ s.weight(200, 100) * 0.5)
    path = view.write("onnx", model, s.inputs, "--no-weights")
    assert path.stat().st_size < 3000
    tensors = onnx.load(path).graph.initializer
    assert [(list(x.dims), len(x.raw_data)) for x in tensors] == [
        ([300, 200], 0),
        ([200, 100], 0),
        ([], 4),
    ]


def test_a_profile_gives_each_group_a_time(view):
    shown = view.check(*small_cnn(), "--profile")
    times = [float(facts(call)["time_us"]) for call in groups(shown)]
    assert min(times) > 0
    assert float(facts(shown)["time_us"]) == pytest.approx(sum(times), abs=0.01)


def test_on_the_reference_engine_each_op_is_a_group(view):
    shown = view.check(*small_cnn(), "--engine=reference")
    assert groups(shown) == list(shown.graph.node)
    assert {facts(call)["engine"] for call in groups(shown)} == {"reference"}
    assert titles(shown.graph)[:5] == ["Conv", "Relu", "Conv", "Add", "Relu"]


def onednn_graph():
    x, y, z = (onednn.tensor(uid, (2, 80)) for uid in (10, 12, 13))
    w = onednn.tensor(11, (80, 80), property_type="constant")
    return onednn.encode(onednn.op(7, "MatMul", [x, w], [y]), onednn.op(9, "ReLU", [y], [z]))


def hipdnn_graph():
    tensors = [hipdnn.tensor(uid, [2, 80], virtual=uid == 12) for uid in (10, 12, 13)]
    nodes = [
        hipdnn.node("Matmul", {"a": 10, "b": 11}, {"c": 12}),
        hipdnn.node("Pointwise", {"in_0": 12}, {"out_0": 13}, operation="relu_fwd"),
    ]
    return hipdnn.encode(hipdnn.document(nodes, [*tensors, hipdnn.tensor(11, [80, 80])]))


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("graph", [onednn_graph, hipdnn_graph])
def test_a_vendors_tensors_go_by_their_ids(view, graph, stage):
    inputs = {"10": support.random(2, 80), "11": support.random(80, 80)}
    shown = view.onnx(graph(), inputs, "--stage", stage)
    onnx.checker.check_model(shown, full_check=True)
    assert all(list(tensor.dims) != [80, 80] for tensor in shown.graph.initializer)
    expected = {"13": np.maximum(inputs["10"] @ inputs["11"], 0)}
    support.assert_close(support.run_onnxruntime(shown, inputs), expected)


def test_a_group_lists_the_ids_of_its_ops(view):
    (call,) = groups(view.onnx(onednn_graph()))
    assert facts(call)["sources"] == "MatMul_7 (id 7), ReLU_9 (id 9)"


def test_a_loop_lists_the_groups_of_its_body(view):
    text = """(float[2,8] x) => (y) {
        first = Neg(x)
        turned = Abs(w)
        last, all = Loop(n, "", first) <body = step (int64 i, bool on, float[2,8] v)
            => (bool again, float[2,8] next, float[2,8] seen) {
            again = Identity(on)
            product = MatMul(v, turned)
            next = Tanh(product)
            seen = Add(next, x)
        }>
        y = Mul(all, last)
    }"""
    model, inputs = parse(text, n=np.int64(3), w=support.random(8, 8)), {"x": support.random(2, 8)}
    view.check(model, inputs, "--stage=optimized")
    shown, plan = view.check(model, inputs, "--profile"), support.info(model, inputs)
    (loop,) = (node for node in shown.graph.node if node.op_type == "Loop")
    listed = {call.name: title(call) for call in groups(shown)}
    listed |= {key: text.split(";")[0] for key, text in facts(loop).items() if "Group" in key}
    assert listed == {f"Group {i}": group["ops"] for i, group in enumerate(plan["groups"])}
    assert "MatMul+Tanh; stage: 1; partition: 0; engine: cpu" in str(facts(loop))
    assert float(facts(loop)["time_us"]) > 0
    assert facts(groups(shown)[-1])["stage"] == "2"


def test_a_sequence_passes_between_stages(view):
    text = """(float[4,3] x, int64 i) => (y) {
        h = Relu(x)
        rows = SequenceConstruct(h, x)
        row = SequenceAt(rows, i)
        y = Exp(row)
    }"""
    arguments = parse(text), {"x": support.random(4, 3), "i": np.int64(1)}
    shown = titles(view.check(*arguments).graph)
    assert [x for x in shown if x != "Copy"] == ["Relu", "SequenceConstruct", "SequenceAt", "Exp"]
    assert "rows: sequence(float32) = SequenceConstruct(h, x)" in view.text(*arguments)


def test_a_long_chain_of_stages_is_drawn_whole(view):
    s = Sketch()
    x = s.input(12)
    for _ in range(40):
        x = s.Sin(s.Reshape(x, s.Cast(s.ReduceMax(s.Abs(x)) * 0.0 + 12.0, to=7)))
    model = s.model(x)
    shown, plan = view.check(model, s.inputs), support.info(model, s.inputs)
    assert [title(call) for call in groups(shown)] == [group["ops"] for group in plan["groups"]]
    assert len(shown.graph.node) < 50


TAKEN_APART = ("RNN", "GRU", "LSTM", "Compress", "NonMaxSuppression", "STFT")


@pytest.mark.parametrize("op", TAKEN_APART)
def test_the_parts_of_an_op_that_the_compiler_takes_apart_run_too(view, op):
    cases = [case for case in CASES if case.op == op and case.expect is None]
    assert cases
    for case in cases[:: 1 + len(cases) // 8]:
        view.check(case.model(), case.feeds())

"""Exports pass the checker, and give the original's results in ONNX Runtime."""

import copy
import json
import os
import re
import subprocess
from itertools import pairwise

import numpy as np
import onnx
import pytest
from google.protobuf import json_format
from onnx import helper

import opgraph
import support
from formats.onnx.exporting import export, op_types
from ops.covering import write_covering_cases
from support import assert_close, convert, make_model, node, random, run, run_onnxruntime

ANY_BATCH = (np.float32, ["batch", 4])


def read_tensor(file, dtype):
    shape = np.fromfile(file, np.int64, np.fromfile(file, np.int64, 1)[0])
    return np.fromfile(file, dtype, shape.prod()).reshape(shape)


def read_ports(file, ports):
    types = {port.name: port.type.tensor_type.elem_type for port in ports}
    return {
        name: read_tensor(file, helper.tensor_dtype_to_np_dtype(x)) for name, x in types.items()
    }


def single(tensors):
    return {name: x.astype("f4") if x.dtype == "f8" else x for name, x in tensors.items()}


def without_unranked_outputs(model):
    """The checker wants a rank, which only a run knows of a sequence's element, for one."""
    checked = copy.deepcopy(model)
    for port in list(checked.graph.output):
        if port.type.HasField("tensor_type") and not port.type.tensor_type.HasField("shape"):
            checked.graph.output.remove(port)
    return checked


DOMAINS = r"^(com\.microsoft|ai\.onnx\.preview)\."


def check_example(kind, file):
    """Whether it is opaque. One that is written as it is has its results checked elsewhere."""
    model = onnx.load_from_string(read_tensor(file, np.uint8).tobytes())
    graph = model.graph
    onnx.checker.check_model(without_unranked_outputs(model), full_check=True)
    if any("Not runnable" in each.doc_string for each in graph.node):
        return True
    is_as_given = [each.op_type for each in graph.node] == [re.sub(DOMAINS, "", kind)]
    types = [port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]]
    if (
        file.peek()
        and max(types) < onnx.TensorProto.BFLOAT16
        and (model.functions or not is_as_given)
    ):
        results = run_onnxruntime(model, read_ports(file, graph.input))
        assert_close(single(results), single(read_ports(file, graph.output)))
    return False


def test_every_op_through_descriptors_and_files_and_in_onnx_runtime(tmp_path, tmp_path_factory):
    """The C test that knows the registry leaves them here."""
    program = support.OPGRAPH.parent / "tests" / "test_api_every_op"
    for cases in ([], write_covering_cases(tmp_path_factory.mktemp("cases"))):
        exports = {"OG_EXPORTS": str(tmp_path)}
        subprocess.run([program, *cases], env=os.environ | exports, check=True)
    failures, is_opaque = [], {}
    for path in tmp_path.iterdir():
        kind = path.name.split()[0]
        with path.open("rb") as file:
            try:
                is_opaque[kind] = check_example(kind, file) or is_opaque.get(kind, False)
            except Exception as error:
                failures.append(f"{path.name}: {error}")
    assert not failures, "\n".join(failures)
    opaque = {kind for kind in is_opaque if is_opaque[kind]}
    assert len(is_opaque) > 300
    assert opaque == {"Assign", "onednn.Dropout", "onednn.Wildcard", "hipdnn.CustomOp"}


def small_network(**options):
    nodes = [
        node("MatMul", "x w", "product"),
        node("Add", "product bias", "sum"),
        node("LeakyRelu", "sum", "y", alpha=0.25, name="activation"),
    ]
    stored = {"w": random(4, 300), "bias": random(300)}
    return make_model(nodes, {"x": ANY_BATCH}, "y", stored, **options)


def shapes_of(model):
    graph = model.graph
    return {
        value.name: [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim]
        for value in [*graph.input, *graph.value_info, *graph.output]
    }


def test_every_tensor_has_its_shape_with_named_dimensions(tmp_path):
    exported = onnx.load(export(tmp_path, small_network()))
    wide = ["batch", 300]
    assert shapes_of(exported) == {"x": ["batch", 4], "product": wide, "sum": wide, "y": wide}
    assert exported.graph.node == small_network().graph.node


def test_shape_fixes_an_input(tmp_path):
    exported = onnx.load(export(tmp_path, small_network(), "--shape", "x=2x4"))
    assert shapes_of(exported)["y"] == [2, 300]


@pytest.mark.parametrize("route", ["source.onnx", "source.og"])
def test_metadata_and_the_opset_are_kept(tmp_path, route):
    model = small_network(opset=13)
    model.doc_string, model.domain, model.model_version = "About it", "org.example", 7
    model.graph.doc_string, model.producer_name = "About its graph", "maker"
    helper.set_model_props(model, {"names": "{0: 'cat'}", "stride": "32"})
    onnx.save(model, tmp_path / "m.onnx")
    kept = onnx.load(export(tmp_path, convert(tmp_path / "m.onnx", tmp_path / route)))
    for field in ["doc_string", "domain", "model_version", "metadata_props", "opset_import"]:
        assert getattr(kept, field) == getattr(model, field)
    assert (kept.graph.name, kept.graph.doc_string) == ("test", "About its graph")
    assert (kept.producer_name, kept.producer_version) == ("maker", "")


def test_an_export_is_its_own_export(tmp_path):
    first = export(tmp_path, small_network()).read_bytes()
    assert export(tmp_path, first).read_bytes() == first


def test_inputs_keep_their_defaults(tmp_path):
    model = small_network()
    model.graph.input.append(support.declare("bias", random(300)))
    for options in [[], ["--optimize"]]:
        exported = export(tmp_path, model, *options)
        for feeds in [{"x": random(2, 4)}, {"x": random(2, 4), "bias": random(300, seed=1)}]:
            assert_close(run_onnxruntime(exported, feeds), run_onnxruntime(model, feeds))


def branching():
    """Its branches read from one and two graphs further out, and one passes a value through."""

    def branch(nodes, result, stored=None):
        return support.make_graph(nodes, {}, {result: ANY_BATCH}, stored)

    inner = node(
        "If",
        "second",
        "picked",
        then_branch=branch([node("Mul", "x gain", "scaled")], "scaled", {"gain": random(4)}),
        else_branch=branch([node("Sub", "flipped x", "less")], "less"),
    )
    outer = node(
        "If",
        "first",
        "y",
        then_branch=branch([node("Neg", "x", "flipped"), inner], "picked"),
        else_branch=branch([], "x"),
    )
    return make_model([outer], {"x": ANY_BATCH, "first": (bool, []), "second": (bool, [])}, "y")


@pytest.mark.parametrize("options", [[], ["--optimize"]])
def test_subgraphs(tmp_path, options):
    exported, x = export(tmp_path, branching(), *options), random(3, 4)
    for first, second, y in [(True, True, x * random(4)), (True, False, -2 * x), (False, True, x)]:
        feeds = {"x": x, "first": np.array(first), "second": np.array(second)}
        assert_close(run_onnxruntime(exported, feeds), {"y": y})


@pytest.mark.parametrize("options", [[], ["--optimize"]])
def test_outputs_that_are_inputs_constants_or_each_other(tmp_path, options):
    nodes = [node("Neg", "x", "a"), node("Neg", "x", "b"), node("Dropout", "x", "c")]
    model = make_model(nodes, {"x": ANY_BATCH}, "a b c x w", {"w": random(2)})
    x = random(1, 4)
    results = run_onnxruntime(export(tmp_path, model, *options), {"x": x})
    assert_close(results, {"a": -x, "b": -x, "c": x, "x": x, "w": random(2)})


def with_dead_branch(subject):
    x = random(2, 3)
    live = support.make_graph([node("Neg", "x", "a")], {}, {"a": x})
    dead = support.make_graph([node("Concat", "x w", "c", axis=0), subject], {}, {"b": x})
    choice = node("If", "yes", "y", then_branch=live, else_branch=dead)
    return make_model([choice], {"x": x}, {"y": x}, {"yes": np.array(True), "w": random(4)})


def test_a_dead_branch_may_have_broken_types_but_no_broken_nodes(tmp_path):
    model, x = tmp_path / "m.onnx", random(2, 3)
    onnx.save(with_dead_branch(node("onednn.ReLU", "c", "b", domain="opgraph")), model)
    assert_close(run(convert(model, tmp_path / "out.onnx"), {"x": x}), {"y": -x})
    onnx.save(with_dead_branch(node("Transpose", "c", "b", perm=1.5)), model)
    process = support.command("convert", model, tmp_path / "out.onnx")
    assert process.returncode == 1 and "(Transpose): attribute 'perm'" in process.stderr


def test_json_is_the_same_model(tmp_path):
    for model in [small_network(), branching()]:
        odd = helper.make_node("Constant", [], ["odd"], value_floats=[np.inf, -np.inf, 1e-45, 0.1])
        model.graph.node.append(odd)
        exported = export(tmp_path, model)
        text = convert(exported, tmp_path / "m.json", "--to", "onnx-json").read_text()
        assert json_format.Parse(text, onnx.ModelProto()) == onnx.load(exported)
        assert json.loads(text)["irVersion"] == "10"


def test_names_stay_text(tmp_path):
    names = ['"a" \\ b', "line\nbreak\x01", "<b>&amp;</b>", "слой 层 😀", "BROKEN"]
    nodes = [node("Neg", [a], [b], name=b) for a, b in pairwise(names)]
    model = make_model(nodes, {names[0]: (np.float32, [names[1]])}, names[-1:])
    exported = export(tmp_path, model.SerializeToString().replace(b"BROKEN", b"caf\xe9\xff!"))
    text = convert(tmp_path / "source", tmp_path / "m.json", "--to", "onnx-json").read_text()
    kept = onnx.load(exported)
    assert json_format.Parse(text, onnx.ModelProto()) == kept
    assert shapes_of(kept) == {name: [names[1]] for name in [*names[:-1], "caf%E9%FF!"]}


OLD_FORMS = {
    "Clip": (node("Clip", "x", "y", min=-0.5, max=0.25), lambda x: x.clip(-0.5, 0.25)),
    "ReduceSum": (node("ReduceSum", "x", "y", axes=[1]), lambda x: x.sum(1, keepdims=True)),
    "Split": (node("Split", "x", "y z", axis=1), lambda x: x[:, :2]),
    "Slice": (node("Slice", "x", "y", starts=[1], ends=[3], axes=[1]), lambda x: x[:, 1:3]),
    "Softmax": (node("Softmax", "x", "y"), lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
    "Add": (node("Add", "x x", "y", broadcast=1), lambda x: 2 * x),
}


@pytest.mark.parametrize("op", OLD_FORMS)
def test_opsets_that_runtimes_have_dropped_are_brought_up_to_date(tmp_path, op):
    subject, formula = OLD_FORMS[op]
    exported = export(tmp_path, make_model([subject], {"x": ANY_BATCH}, "y", opset=6))
    assert op in op_types(exported)
    x = random(3, 4)
    assert_close(run_onnxruntime(exported, {"x": x}), {"y": formula(x)})


@pytest.mark.parametrize(
    ("subject", "formula"),
    [
        (node("MatMul", "x x", "y"), lambda x: x @ x),
        (node("ReduceSum", "x", "y", keepdims=0), lambda x: x.sum(dtype=x.dtype)),
        (node("ReduceMax", "x", "y", keepdims=0), np.max),
    ],
)
def test_types_that_an_op_lacks_in_onnx_are_widened(tmp_path, subject, formula):
    x = np.array([[30000, -7], [200, 20000]], np.int16)
    exported = export(tmp_path, make_model([subject], {"x": (x.dtype, ["n", "n"])}, "y"))
    assert_close(run_onnxruntime(exported, {"x": x}), {"y": formula(x)})


def own_op(kind, inputs, **attributes):
    """One of the ops that ONNX lacks, without its function."""
    subject = node(kind, list(inputs), "y", domain="opgraph", **attributes)
    model = make_model([subject], {k: (np.float32, x) for k, x in inputs.items()}, "y")
    model.opset_import.append(helper.make_opsetid("opgraph", 1))
    return model


@pytest.mark.parametrize("options", [[], ["--optimize"]])
@pytest.mark.parametrize("names", [["n", "queries", "keys"], [None] * 3])
def test_a_function_keeps_dimensions_open(tmp_path, names, options):
    def shapes(n, queries, keys):
        return {"q": [n, 4, queries, 8], "k": [n, 2, keys, 8], "v": [n, 2, keys, 8]}

    model = own_op("ScaledDotProductAttention", shapes(*names), is_causal=1)
    exported = export(tmp_path, model, *options)
    assert len(onnx.load(exported).functions) == (0 if options else 3)
    for lengths in [(1, 1, 1), (2, 5, 3), (3, 1, 70)]:
        feeds = {k: random(*x, seed=ord(k)) for k, x in shapes(*lengths).items()}
        assert_close(run_onnxruntime(exported, feeds), run(model, feeds))


def test_a_window_along_open_axes_needs_fixed_shapes(tmp_path):
    window = {"strides": [3], "kernel": [3], "pads_begin": [0], "pads_end": [0]}
    pool = own_op("onednn.MaxPool", {"x": [1, None, 2]}, **window, auto_pad="SAME_UPPER")
    onnx.save(pool, tmp_path / "m.onnx")
    process = support.command("convert", tmp_path / "m.onnx", tmp_path / "out.onnx")
    assert process.returncode == 0 and "only for fixed shapes" in process.stderr
    exported, feeds = export(tmp_path, pool, "--shape", "x=1x8x2"), {"x": random(1, 8, 2)}
    assert_close(run_onnxruntime(exported, feeds), run(pool, feeds))


def test_equal_nodes_share_a_function_and_others_do_not(tmp_path):
    model = own_op("onednn.Elu", {"x": [3]}, alpha=1.0)
    for i, alpha in enumerate([1.0, 2.0]):
        model.graph.node.append(node("onednn.Elu", "y", f"y{i}", domain="opgraph", alpha=alpha))
    exported = export(tmp_path, model)
    assert op_types(exported) == ["onednn.Elu", "onednn.Elu", "1.onednn.Elu"]
    assert len(onnx.load(exported).functions) == 2
    text = convert(exported, tmp_path / "m.json").read_text()
    assert text.count('"onednn.Elu"') == 3


def spelled_out_block(batch):
    nodes = [
        node("Transpose", "turned", "w", perm=[1, 0, 2, 3]),
        node("Conv", "x w", "convolved"),
        node("BatchNormalization", "convolved gain bias mean gain", "normed"),
        node("Sigmoid", "normed", "gate"),
        node("Mul", "normed gate", "active"),
        node("ConstantOfShape", "shape", "zeros"),
        node("Add", "active zeros", "y"),
        node("Exp", "x", "unread"),
    ]
    stored = {"turned": random(4, 6, 3, 3), "gain": abs(random(6)), "bias": random(6, seed=1)}
    stored |= {"mean": random(6, seed=2), "shape": np.array([6, 8, 8])}
    return make_model(nodes, {"x": (np.float32, [batch, 4, 10, 10])}, "y", stored)


@pytest.mark.parametrize(
    ("batch", "ops"),
    [
        (2, "Conv Swish Expand Add"),
        ("n", "Conv BatchNormalization Sigmoid Mul Expand Add"),
    ],
)
def test_optimize_folds_what_does_not_grow_and_applies_rules(tmp_path, batch, ops):
    model, feeds = spelled_out_block(batch), {"x": random(2, 4, 10, 10)}
    exported = export(tmp_path, model, "--optimize")
    assert op_types(exported) == ops.split()
    assert shapes_of(onnx.load(exported))["y"] == [batch, 6, 8, 8]
    assert_close(run_onnxruntime(exported, feeds), run_onnxruntime(model, feeds))


def test_optimize_is_only_for_onnx(tmp_path):
    process = support.command(
        "convert", export(tmp_path, small_network()), tmp_path / "m.og", "--optimize"
    )
    assert process.returncode == 1 and "only ONNX" in process.stderr


@pytest.mark.parametrize("opset", range(21, onnx.defs.onnx_opset_version() + 1))
def test_the_ir_version_is_the_one_that_came_with_the_opset(opset):
    model = make_model([node("Neg", "x", "y")], {"x": random(2)}, "y", opset=opset)
    saved = onnx.load_from_string(opgraph.Graph.load(model.SerializeToString()).to_bytes("onnx"))
    assert saved.opset_import[0].version == opset
    assert saved.ir_version == onnx.helper.find_min_ir_version_for(saved.opset_import)

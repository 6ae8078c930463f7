"""What is written: hipDNN's own layout, the same nodes again, and other graphs translated."""

import json

import numpy as np
import pytest
from onnx import TensorProto

import support
from formats.hipdnn import formulas
from formats.hipdnn.cases import CASES
from formats.hipdnn.documents import document, encode, export, exported, node, tensor
from formats.onednn import documents as onednn
from support import assert_close, command, make_model, random, run, run_onnxruntime

WINDOW = "pre_padding post_padding stride"
CONVOLUTION = {"parameters": f"{WINDOW} dilation conv_mode"}
RESAMPLING = f"{WINDOW} window resample_mode padding_mode"

# The keys that hipDNN's reader insists on, by where they go. A "." stands for "_tensor_uid".
LAYOUTS = {
    "ConvolutionFwd": {"inputs": "x. w.", "outputs": "y.", **CONVOLUTION},
    "ConvolutionBwd": {"inputs": "dy. w.", "outputs": "dx.", **CONVOLUTION},
    "ConvolutionWrw": {"inputs": "x. dy.", "outputs": "dw.", **CONVOLUTION},
    "Batchnorm": {
        "inputs": "x. scale. bias. epsilon. peer_stats. prev_running_mean. "
        "prev_running_variance. momentum.",
        "outputs": "y. mean. inv_variance. next_running_mean. next_running_variance.",
    },
    "BatchnormInference": {"inputs": "x. mean. inv_variance. scale. bias.", "outputs": "y."},
    "BatchnormInferenceAttributesVarianceExt": {
        "inputs": "x. mean. variance. scale. bias. epsilon.",
        "outputs": "y.",
    },
    "BatchnormBackward": {
        "inputs": "dy. x. mean. inv_variance. scale. peer_stats.",
        "outputs": "dx. dscale. dbias.",
    },
    "Layernorm": {
        "inputs": "x. scale. bias. epsilon.",
        "outputs": "y. mean. inv_variance.",
        "": "normalized_dim_count forward_phase",
    },
    "LayernormBackward": {
        "inputs": "dy. x. scale. mean. inv_variance. epsilon.",
        "outputs": "dx. dscale. dbias.",
        "": "normalized_dim_count",
    },
    "RMSNorm": {"inputs": "x. scale. epsilon.", "outputs": "y.", "": "forward_phase"},
    "RMSNormBackward": {"inputs": "dy. x. scale. inv_rms.", "outputs": "dx. dscale. dbias."},
    "Matmul": {"inputs": "a. b.", "outputs": "c."},
    "Pointwise": {
        "inputs": "in_0. in_1. in_2. axis. operation relu_lower_clip relu_upper_clip "
        "relu_lower_clip_slope swish_beta elu_alpha softplus_beta",
        "outputs": "out_0.",
    },
    "Reduction": {"": "in. out. mode is_deterministic"},
    "ResampleFwd": {"": f"x. y. index. generate_index {RESAMPLING}"},
    "ResampleBwd": {"": f"dy. dx. index. {RESAMPLING}"},
    "BlockScaleQuantize": {"inputs": "x.", "outputs": "y. scale.", "": "block_size transpose"},
    "BlockScaleDequantize": {
        "inputs": "x. scale.",
        "outputs": "y.",
        "": "block_size is_negative_scale",
    },
}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_a_node_is_written_in_hipdnns_layout_with_its_own_attributes(kind):
    case = next(case for case in CASES.values() if case.kind == kind)
    graph = exported(case.graph())
    (written,) = graph["nodes"]
    assert exported(graph) == graph
    values = {}
    for place, keys in ({"": ""} | LAYOUTS[kind]).items():
        wanted = set(keys.replace(".", "_tensor_uid").split())
        if not place:
            wanted |= {"type", "name", "compute_data_type", *LAYOUTS[kind]} - {""}
        assert set(written[place] if place else written) == wanted
        values |= written[place] if place else written
    (given,) = case.graph()["nodes"]
    given |= given.pop("inputs") | given.pop("outputs")
    assert {key: values[key] for key in given} == given


def test_uids_names_types_strides_and_options_come_back(tmp_path):
    low, high = -(2**63), 2**63 - 1
    scalars = [
        tensor(0, [1], "double", value_type="Float64Value", value=0.1),
        tensor(1, [1], "fp8_e5m2", value_type="Float8Value", value=0xFC),
        tensor(2, [1], "int64", value_type="Int64Value", value=high, is_runtime_pass_by_value=True),
        tensor(3, [1], "half", is_runtime_pass_by_value=True),
    ]
    tensors = [
        tensor(low, [2, 3], "bfloat16", strides=[1, 4], name='é "x"\n'),
        tensor(-1, [2, 3], "half", virtual=True, name=""),
        tensor(high, [2, 3], strides=[8, 2], name=""),
        *scalars,
    ]
    opaque = {"custom_op_id": "some.op", "data": [0, 255], "compute_data_type": "half"}
    opaque |= {"input_tensor_uids": [low, 0, 1, 2, 3, 0, low], "output_tensor_uids": [-1, high]}
    options = {"preferred_engine_id": low + 1, "is_override_shape_enabled": True}
    graph = document([{"type": "CustomOpAttributes", "name": "c", **opaque}], tensors, **options)
    graph["intermediate_data_type"] = "unset"
    (tmp_path / "graph.json").write_bytes(encode(graph))
    assert "no custom op 'some.op' is registered" in support.refusal(tmp_path / "graph.json")
    assert command("convert", tmp_path / "graph.json", tmp_path / "graph.og").returncode == 0
    written = json.loads(export(tmp_path / "graph.og", tmp_path).read_text())
    assert {each["uid"]: each for each in written.pop("tensors")} == {
        each["uid"]: {"is_runtime_pass_by_value": False} | each for each in graph.pop("tensors")
    }
    version = {"major": 1, "minor": 2, "patch": 0}
    assert written == graph | {"min_required_engine_api_version": version}


@pytest.mark.parametrize("extension", ["og", "json"])
def test_opgraphs_own_formats_keep_ports_going_by_uid(extension, tmp_path):
    case = CASES["Matmul-plain"]
    (tmp_path / "graph").write_bytes(encode(case.graph()))
    assert command("convert", tmp_path / "graph", tmp_path / f"own.{extension}").returncode == 0
    outputs = run(tmp_path / f"own.{extension}", case.arrays(case.inputs))
    assert_close(outputs, case.arrays(case.outputs))


def test_attention_is_written_with_its_scale_and_the_later_left_bound():
    sdpa = node("Sdpa", {"q": 0, "k": 0, "v": 0}, {"o": 1}, left_bound=2, mma_core_mode="UNSET")
    graph = document([sdpa], [tensor(uid, [1, 1, 5, 4]) for uid in range(2)])
    for options, scale, bound in [
        ((), 0.5, 2),
        (("--attention-scale=one", "--left-bound=inclusive"), 1, 3),
    ]:
        (written,) = exported(graph, *options)["nodes"]
        assert (len(written["inputs"]), len(written["outputs"])) == (21, 7)
        assert written["attributes"] == {
            **dict.fromkeys(["generate_stats", "dropout_probability", "right_bound"]),
            **dict.fromkeys(["alibi_mask", "padding_mask", "causal_mask"], False),
            "causal_mask_bottom_right": False,
            "attn_scale_value": scale,
            "left_bound": bound,
            "max_seq_len_kv": None,
            "diagonal_alignment": "TOP_LEFT",
            "mma_core_mode": "unset",
            "implementation": "AUTO",
        }


def test_a_weight_of_a_negative_uid_is_read_and_written(tmp_path):
    product = node("Matmul", {"a": 0, "b": -4}, {"c": 1})
    graph = document([product], [tensor(uid, [2, 2]) for uid in (0, -4, 1)])
    (tmp_path / "graph.json").write_bytes(encode(graph))
    a, b = random(2, 2), random(2, 2, seed=1)
    support.save_tensors(tmp_path / "graph.json.inputs", {"-4": b})
    assert_close(run(export(tmp_path / "graph.json", tmp_path), {"0": a}), {"1": a @ b})


def chain(shape, *steps):
    """A model of ops in a row. A step is an op, further inputs and attributes; an input is a
    constant, or the number of an earlier result, where 0 is the model's input."""
    nodes, constants = [], {}
    for i, (op, *operands) in enumerate(steps):
        attributes = operands.pop() if operands and isinstance(operands[-1], dict) else {}
        names = [f"v{x}" if isinstance(x, int) else f"c{i}_{j}" for j, x in enumerate(operands)]
        constants |= {n: x for n, x in zip(names, operands, strict=True) if n[0] == "c"}
        nodes.append(support.node(op, [f"v{i}", *names], [f"v{i + 1}"], **attributes))
    return make_model(nodes, {"v0": (np.float32, shape)}, [f"v{len(steps)}"], constants, opset=23)


def ints(*numbers):
    return np.array(numbers, np.int64)


F = np.float32
IMAGE, ROWS = (2, 4, 7, 6), (2, 3, 4)
STATISTICS = [random(4), random(4, seed=1), random(4, seed=2), random(4, seed=3) ** 2]
MODELS = {
    "residual-network": chain(
        IMAGE,
        ("Conv", random(4, 2, 3, 3), {"group": 2, "auto_pad": "SAME_UPPER"}),
        ("BatchNormalization", *STATISTICS),
        ("Add", 0),
        ("Relu",),
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
        ("GlobalAveragePool",),
        ("Flatten",),
        ("Gemm", random(5, 4), random(5), {"transB": 1}),
        ("Softmax",),
    ),
    "dense-head": chain(
        IMAGE,
        ("Conv", random(3, 4, 2, 2), random(3), {"strides": [2, 1], "dilations": [1, 2]}),
        ("Clip", F(0), F(6)),
        ("AveragePool", {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1], "count_include_pad": 1}),
        ("Reshape", ints(2, -1)),
        ("Dropout",),
        ("MatMul", random(36, 4)),
        ("BatchNormalization", *STATISTICS),
        ("LeakyRelu",),
        ("Gemm", random(4, 3), random(3)),
        ("LogSoftmax",),
    ),
    "squeeze-and-excite": chain(
        IMAGE,
        ("ReduceMean", ints(2, 3), {"keepdims": 0}),
        ("MatMul", random(4, 4)),
        ("HardSigmoid",),
        ("Unsqueeze", ints(2, 3)),
        ("Mul", 0),
        ("PRelu", random(4, 1, 1)),
    ),
    "upsampling": chain(
        IMAGE,
        (
            "ConvTranspose",
            random(4, 3, 3, 2),
            random(6),
            {"group": 2, "strides": [2, 3], "pads": [1, 0, 1, 0], "output_padding": [1, 2]},
        ),
        ("Elu", {"alpha": 0.5}),
    ),
    "feed-forward": chain(
        ROWS,
        ("LayerNormalization", random(4)),
        ("MatMul", random(4, 4)),
        ("Gelu", {"approximate": "tanh"}),
        ("RMSNormalization", random(4), {"axis": 1}),
        ("Pow", F(2)),
        ("Min", 0, random(3, 1)),
        ("Clip", F(-np.inf), F(0.5)),
        ("Softplus",),
    ),
    "masking": chain(ROWS, ("Greater", F(0)), ("Not",), ("Where", 0, F(-np.inf)), ("Exp",)),
    "casting": chain(ROWS, ("Mul", F(9)), ("Cast", {"to": TensorProto.INT32}), ("Abs",)),
    "widening": chain((3, 1), ("Expand", ints(2, 3, 4)), ("Softmax", {"axis": 1})),
    "passing": chain(ROWS, ("Identity",)),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_onnx_model_gives_the_same_elements_after_export(name, tmp_path):
    model = MODELS[name]
    x = random(*(dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim))
    (expected,) = run_onnxruntime(model, {"v0": x}).values()
    path = export(model.SerializeToString(), tmp_path)
    uids = {each["name"]: str(each["uid"]) for each in json.loads(path.read_text())["tensors"]}
    actual = run(path, {uids["v0"]: x})[uids[model.graph.output[0].name]]
    has_dense_head = name in ("residual-network", "dense-head")
    assert_close(actual, expected[..., None, None] if has_dense_head else expected)


def test_onednns_ops_are_expanded_and_keep_their_ids(tmp_path):
    x, w, sums, y = map(onednn.tensor, range(4), [(1, 2, 5), (3, 2, 2), (1, 3, 4), (1, 3, 4)])
    window = {"strides": [1], "dilations": [1], "pads_begin": [0], "pads_end": [0]}
    model = onednn.encode(
        onednn.op(
            0, "Convolution", [x, w], [sums], data_format="NCX", weights_format="OIX", **window
        ),
        onednn.op(1, "ReLU", [sums], [y]),
    )
    inputs = {"0": random(1, 2, 5), "1": random(3, 2, 2)}
    sums = formulas.convolution(*inputs.values(), pre_padding=[0], post_padding=[0], stride=[1])
    assert_close(run(export(model, tmp_path), inputs), {"3": np.maximum(sums, 0)})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (chain(ROWS, ("Concat", 0, {"axis": 0})), "(Concat): hipDNN has no op"),
        (chain(ROWS, ("Transpose",), ("Relu",)), "(Transpose): hipDNN has no op"),
        (chain(ROWS, ("Flatten",)), "(Flatten): hipDNN has no op"),
        (chain((3,), ("Unsqueeze", ints(1)), ("Add", 0)), "(Add): hipDNN has no Reshape"),
        (chain(IMAGE, ("MaxPool", {"kernel_shape": [2, 2], "dilations": [2, 2]})), "(MaxPool)"),
        (chain(ROWS, ("Cast", {"to": TensorProto.UINT16})), "hipDNN has no type uint16"),
        (chain(ROWS, ("Cast", {"to": TensorProto.FLOAT8E5M2, "saturate": 0})), "(Cast)"),
        (chain(("N", 2), ("Relu",)), "(Relu): to be said in hipDNN's ops it needs fixed shapes"),
    ],
    ids=lambda argument: argument if isinstance(argument, str) else "",
)
def test_what_hipdnn_cannot_say_is_named_and_nothing_is_written(model, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    process = command("convert", tmp_path / "model.onnx", tmp_path / "out.json", "--to", "hipdnn")
    assert process.returncode == 1
    assert message in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]

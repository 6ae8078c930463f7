"""opgraph quantize: what it writes and reports, against ONNX Runtime and NumPy."""

import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.numpy_helper import to_array

from support import (
    command,
    make_graph,
    make_model,
    node,
    random,
    run,
    run_onnxruntime,
    save_tensors,
)

MODES = ["static", "dynamic", "int4"]


@pytest.fixture
def attempt(tmp_path):
    """Quantises a model into out.onnx, with inputs that are saved first if they are a dict."""

    def call(model, inputs, *options):
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, tmp_path / "model.onnx")
            model = tmp_path / "model.onnx"
        if isinstance(inputs, dict):
            save_tensors(tmp_path / "samples", inputs)
            inputs = tmp_path / "samples"
        folder = ["--inputs", inputs] if inputs is not None else []
        return command("quantize", model, tmp_path / "out.onnx", *folder, *options)

    return call


@pytest.fixture
def quantize(attempt, tmp_path):
    """The same if it must succeed. Gives the checked model, and the report."""

    def call(*arguments):
        process = attempt(*arguments)
        assert process.returncode == 0, process.stderr
        onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
        return onnx.load(tmp_path / "out.onnx"), process.stdout

    return call


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def assert_near(quantized, model, inputs, limit):
    """Both runtimes agree with the original, and more closely with each other."""
    assert quantized.graph.input == model.graph.input
    assert quantized.graph.output == model.graph.output
    theirs, ours = run_onnxruntime(quantized, inputs), run(quantized, inputs)
    for name, expected in run_onnxruntime(model, inputs).items():
        assert error(theirs[name], expected) < limit
        assert error(ours[name], theirs[name]) < limit / 5


def ops(model):
    return Counter(each.op_type for each in model.graph.node)


def constants(model):
    return {each.name: to_array(each) for each in model.graph.initializer}


def reported(report):
    """The relative errors of outputs and then of layers, by name."""
    rows = re.findall(r"^ +([\d.]+)%.*  (\S+)$", report, re.M)
    return {name: float(percent) / 100 for percent, name in rows}


def cnn(opset=17):
    """Its third stem channel has next to no weights, but a bias."""
    nodes = [
        node("Conv", "x w1 b1", "c1", name="stem", pads=[1] * 4),
        node("Relu", "c1", "r1"),
        node("MaxPool", "r1", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "p w2 b2", "c2", name="depthwise", group=8, pads=[1] * 4),
        node("Clip", "c2 zero six", "r2"),
        node("Conv", "r2 w3", "c3", name="project"),
        node("Add", "c3 p", "sum", name="residual"),
        node("Relu", "sum", "r3"),
        node("GlobalAveragePool", "r3", "mean", name="pool"),
        node("Flatten", "mean", "flat"),
        node("Gemm", "flat w4 b4", "y", name="head", transB=1),
    ]
    weights = {"w1": random(8, 3, 3, 3) / 4, "w2": random(8, 1, 3, 3), "w3": random(8, 8, 1, 1) / 4}
    weights["w1"][2] *= 1e-12
    weights |= {"w4": random(5, 8), "b1": abs(random(8)), "b2": random(8, seed=1), "b4": random(5)}
    weights |= {"zero": np.float32(0), "six": np.float32(6)}
    x = ("f4", ["batch", 3, "height", "width"])
    return make_model(nodes, {"x": x}, {"y": ("f4", ["batch", 5])}, weights, opset=opset)


@pytest.mark.parametrize("opset", [11, 17])
def test_a_cnn_stays_in_bytes(quantize, opset, tmp_path):
    quantized, _ = quantize(cnn(opset), {"x": random(16, 3, 8, 8)})
    assert_near(quantized, cnn(opset), {"x": random(3, 3, 8, 10, seed=1)}, 0.03)
    stored = constants(quantized)
    assert (stored["w1_quantized"].dtype, stored["b1_quantized"].dtype) == (np.int8, np.int32)
    assert stored["r1_zero_point"].dtype == np.uint8
    w = constants(cnn())["w3"]
    scales = abs(w).max(axis=(1, 2, 3), keepdims=True) / 127
    np.testing.assert_array_equal(stored["w3_quantized"], np.rint(w / scales))

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(tmp_path / "out.onnx", options)
    fused = ops(onnx.load(tmp_path / "fused.onnx"))
    assert (fused["QLinearConv"], fused["QLinearAdd"], fused["QGemm"]) == (3, 1, 1)
    assert (fused["QuantizeLinear"], fused["DequantizeLinear"]) == (1, 0)


def product(nodes, weights, shape=("rows", 72), opset=13):
    return make_model(nodes, {"x": ("f4", shape)}, {"y": ("f4", ["rows", 9])}, weights, opset=opset)


W, TURNED, B = {"w": random(72, 9)}, {"w": random(9, 72)}, {"b": random(9)}
PRODUCTS = {
    "matmul": product([node("MatMul", "x w", "y")], W, opset=11),
    "gemm": product([node("Gemm", "x w b", "y", transB=1)], TURNED | B),
    "scaled": product([node("Gemm", "x w b", "y", alpha=0.5, beta=3.0)], W | B),
    "turned-input": product([node("Transpose", "x", "t"), node("Gemm", "t w", "y", transA=1)], W),
    "turned-weights": product([node("Transpose", "w", "t"), node("MatMul", "x t", "y")], TURNED),
    "computed-weights": product([node("Mul", "w b", "t"), node("MatMul", "x t", "y")], W | B),
    "old-softmax": product([node("MatMul", "x w", "t"), node("Softmax", "t", "y")], W, opset=9),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("form", PRODUCTS)
def test_products(quantize, form, mode):
    inputs = {"x": random(40, 72) / 8}
    quantized, report = quantize(PRODUCTS[form], inputs, "--mode", mode)
    assert_near(quantized, PRODUCTS[form], inputs, 0.12 if mode == "int4" else 0.02)
    assert "w" not in constants(quantized)
    assert ops(quantized)["MatMulInteger"] == (mode == "dynamic")
    assert quantized.opset_import[0].version >= {"static": 13, "dynamic": 11, "int4": 21}[mode]
    assert "in 1 layer," in report


@pytest.mark.parametrize(("options", "size"), [([], 32), (["--group-size=16"], 16)])
def test_int4_beats_rounding_by_each_groups_extreme(quantize, options, size):
    w = random(64, 9)
    model = product([node("MatMul", "x w", "y")], {"w": w}, ("rows", 64))
    quantized, _ = quantize(model, None, "--mode=int4", *options)
    stored = constants(quantized)
    assert (stored["w_quantized"].dtype.name, stored["w_scale"].shape) == ("int4", (64 // size, 9))
    groups = w.reshape(-1, size, 9)
    scales = np.take_along_axis(groups, abs(groups).argmax(axis=1, keepdims=True), 1) / -8
    plain = np.clip(np.rint(groups / scales), -8, 7) * scales
    found = run_onnxruntime(quantized, {"x": np.eye(64, dtype=np.float32)})["y"]
    assert error(found, w) < error(plain, groups)


@pytest.mark.parametrize(("mode", "share"), [("static", 0.33), ("dynamic", 0.33), ("int4", 0.46)])
def test_tied_embeddings_leave_no_float_copy(quantize, mode, share):
    nodes = [
        node("Gather", "e ids", "h"),
        node("Transpose", "e", "t"),
        node("MatMul", "h t", "y"),
    ]
    outputs = {"y": ("f4", ["batch", "length", 1024])}
    model = make_model(
        nodes, {"ids": ("i8", ["batch", "length"])}, outputs, {"e": random(1024, 64)}
    )
    inputs = {"ids": np.arange(0, 1024, 16).reshape(2, 32)}
    quantized, _ = quantize(model, inputs, "--mode", mode)
    assert_near(quantized, model, inputs, 0.1 if mode == "int4" else 0.02)
    assert quantized.ByteSize() < share * model.ByteSize()


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_huge_channel_does_not_drown_the_rest(quantize, mode):
    x, w = random(200, 72), random(72, 9)
    x[:, 5] *= 300
    w[5] /= 300
    model = product([node("MatMul", "x w", "y")], {"w": w})
    assert_near(quantize(model, {"x": x}, "--mode", mode)[0], model, {"x": x}, 0.08)


@pytest.mark.parametrize("op", ["LayerNormalization", "Mul"])
def test_a_norms_gain_shows_a_huge_channel_without_samples(quantize, op):
    gain, w = np.ones(72, np.float32), random(72, 9)
    gain[5] = 300
    nodes = [node(op, "x gain", "t"), node("MatMul", "t w", "y")]
    model = product(nodes, {"gain": gain, "w": w / gain[:, None]}, opset=17)
    assert_near(quantize(model, None)[0], model, {"x": random(200, 72)}, 0.08)


def test_weights_that_are_listed_as_inputs(quantize):
    model = make_model(
        [node("MatMul", "x w", "y")], {"x": random(2, 72)} | W, {"y": random(2, 9)}, W
    )
    quantized, _ = quantize(model, None)
    assert ops(quantized)["MatMulInteger"] == 1
    assert [each.name for each in quantized.graph.input] == ["x"]


@pytest.mark.parametrize("mode", MODES)
def test_a_branch_still_reads_a_layers_result(attempt, tmp_path, mode):
    branch = make_graph([node("Neg", "t", "n")], {}, {"n": ("f4", ["rows", 9])})
    choice = node("If", "flag", "y", then_branch=branch, else_branch=branch)
    model = product([node("MatMul", "x w", "t"), choice], W | {"flag": True})
    inputs = {"x": random(8, 72)}
    assert "inside If, Loop and Scan is not" in attempt(model, inputs, "--mode", mode).stderr
    assert_near(onnx.load(tmp_path / "out.onnx"), model, inputs, 0.12)


def test_the_report_has_the_errors_that_onnx_runtime_finds(quantize):
    inputs = {"x": random(4, 3, 8, 8)}
    expected = run_onnxruntime(cnn(), inputs)["y"]

    def measure(*excluded):
        quantized, report = quantize(cnn(), inputs, *(f"--exclude={name}" for name in excluded))
        return error(run_onnxruntime(quantized, inputs)["y"], expected), reported(report)

    found, figures = measure()
    assert figures.pop("y") == pytest.approx(found, rel=0.05)
    assert sorted(figures) == ["depthwise", "head", "pool", "project", "residual", "stem"]
    assert list(figures.values()) == sorted(figures.values(), reverse=True)
    found, rest = measure("depthwise", "p*", "residual", "head")
    assert list(rest) == ["y", "stem"]
    assert figures["stem"] == pytest.approx(found, rel=0.05)


@pytest.mark.parametrize("mode", MODES)
def test_an_excluded_layer_is_untouched(quantize, mode):
    nodes = [node("MatMul", "x w", "y", name="a[0]"), node("MatMul", "x w", "z")]
    inputs = {"x": random(4, 72)}
    model = make_model(nodes, inputs, {"y": random(4, 9), "z": random(4, 9)}, W)
    for name, kept, changed in [("a[0]", "y", "z"), ("z", "z", "y")]:
        quantized, _ = quantize(model, inputs, "--mode", mode, "--exclude", name)
        found, expected = run_onnxruntime(quantized, inputs), inputs["x"] @ W["w"]
        assert error(found[kept], expected) < 1e-6 < error(found[changed], expected)


X, MASK = random(6, 4, 72), np.arange(24).reshape(6, 4, 1) % 3


def masked(batch="batch"):
    nodes = [node("Cast", "x_mask", "m", to=1), node("Mul", "x m", "t"), node("MatMul", "t w", "y")]
    inputs = {"x": ("f4", [batch, 4, 72]), "x_mask": ("i8", [batch, 4, 1])}
    return make_model(nodes, inputs, {"y": ("f4", [batch, 4, 9])}, W)


def plain():
    shapes = {"x": ("f4", [1, 4, 72])}, {"y": ("f4", [1, 4, 9])}
    return make_model([node("MatMul", "x w", "y")], *shapes, W)


def lay_out(folder, files):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
        else:
            np.save(folder / name, content)
    return folder


def each_sample(pattern, **arrays):
    return {pattern.format(name=name, i=i): x[i] for name, x in arrays.items() for i in range(6)}


@pytest.mark.parametrize(
    ("model", "files"),
    [
        (masked(), each_sample("{i}/{name}.npy", x=X[:, None], x_mask=MASK[:, None])),
        (masked(), each_sample("{name}_{i}.npy", x=X, x_mask=MASK)),
        (masked(), {"x.npy": X.astype("f8"), "x_mask.npy": MASK.astype("i4"), "labels.npy": MASK}),
        (masked(1), {"x.npy": X, "x_mask.npy": MASK, ".DS_Store": b"", "._x.npy": b""}),
        (masked(1), {"x.npy": X[:, None], "x_mask.npy": MASK[:, None]}),
        (plain(), each_sample("class{i}/photo.npy", x=X * MASK.astype("f4")) | {"README": b""}),
    ],
    ids=["folders", "numbered", "other-types", "batches", "stacked", "any-names"],
)
def test_folders_of_samples(quantize, tmp_path, model, files):
    quantized, report = quantize(model, lay_out(tmp_path / "data", files))
    assert "on 6 of 6 samples" in report
    (scale,) = (x for x in constants(quantized).values() if x.shape == () and x.dtype == "f4")
    assert scale == pytest.approx(np.ptp(X * MASK) / 255)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "data holds no samples: expected x.npy as float32 [batch,4,72], x_mask.npy as int64"),
        ({"cat.jpg": b""}, "these files match no input: cat.jpg"),
        ({"0.npz": b""}, ".npz archives are not read"),
        ({"7/x.npy": X}, "7/x_mask.npy is missing: expected input 'x_mask' there"),
        ({"x.npy": X.astype("u1"), "x_mask.npy": MASK}, "x.npy holds uint8 [6,4,72], but input"),
        ({"x.npy": X.swapaxes(1, 2), "x_mask.npy": MASK}, "holds float32 [6,72,4], but input 'x'"),
        ({"x.npy": X[:, None], "x_mask.npy": MASK[:5, None]}, "x_mask.npy holds 5 samples, but"),
        ({"x.npy": X, "x_mask.npy": MASK[:5]}, "x.npy: "),
        ({"x.npy": X * np.nan, "x_mask.npy": MASK}, "x.npy: element 0 is NaN"),
        ({"x.npy": X * np.inf, "x_mask.npy": MASK}, "tensor 't' holds a NaN or an infinity"),
        ({"x.npy": b"\x93NUMPY", "x_mask.npy": MASK}, "x.npy"),
    ],
)
def test_a_bad_folder_is_named_and_nothing_is_replaced(attempt, tmp_path, files, cause):
    (tmp_path / "out.onnx").write_text("old")
    process = attempt(masked(), lay_out(tmp_path / "data", files))
    assert (process.returncode, process.stdout) == (1, "")
    assert cause in process.stderr
    assert (tmp_path / "out.onnx").read_text() == "old"


def single(op, x, w):
    return make_model([node(op, "x w", "y")], {"x": x}, "y", {"w": w})


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (
            cnn(),
            ["--exclude=haed"],
            "'haed' names no layer that would be quantised; those are: head",
        ),
        (cnn(), ["--exclude=*"], "--exclude leaves nothing to quantise"),
        (single("Conv", random(1, 1, 3), random(1, 1, 3)), [], "only by --mode static"),
        (single("Add", random(3), random(3)), [], "no Conv, MatMul or Gemm has constant weights"),
        (single("MatMul", *[random(3, 3, dtype="f2")] * 2), [], "only float32 layers"),
        (single("MatMul", random(3), random(3, 3) * np.inf), [], "layer 'y' has a NaN or an inf"),
    ],
)
def test_refusals(attempt, tmp_path, model, options, cause):
    process = attempt(model, None, *options)
    assert (process.returncode, process.stdout) == (1, "")
    assert cause in process.stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("mode", MODES)
def test_a_model_may_replace_itself_but_not_be_quantised_twice(attempt, tmp_path, mode):
    inputs, out = {"x": random(4, 72)}, tmp_path / "out.onnx"
    onnx.save(PRODUCTS["gemm"], out)
    assert attempt(out, inputs, "--mode", mode).returncode == 0
    assert_near(onnx.load(out), PRODUCTS["gemm"], inputs, 0.12)
    assert "the model is quantised already" in attempt(out, inputs, "--mode", mode).stderr

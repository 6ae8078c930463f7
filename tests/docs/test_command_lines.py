"""The manual's lines for the command. Those for GPUs are in models/gpu/test_cuda.py."""

import json
import re
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from manual import snippet
from support import (
    OPGRAPH,
    assert_close,
    convert,
    load_tensors,
    make_model,
    node,
    random,
    run,
    run_onnxruntime,
    save_tensors,
)


def ops_of(path):
    return [each.op_type for each in onnx.load(path).graph.node]


def result_of(shell, key, op, x, **weights):
    """Of a model of one op, by a snippet that ends with `opgraph run`."""
    onnx.save(make_model([node(op, ["x", *weights], "y")], {"x": x}, "y", weights), "model.onnx")
    save_tensors(Path("in"), {"x": x})
    shell(f"{snippet(key).strip()} --inputs in --outputs out")
    return np.load("out/y.npy")


def assert_is_near(path, original, feed, share):
    [actual], [expected] = (run_onnxruntime(x, feed).values() for x in (path, original))
    assert np.linalg.norm(actual - expected) < share * np.linalg.norm(expected)


def test_the_readmes_tour(shell, images, scores):
    shutil.copytree("in", "samples")
    printed = shell(snippet("README.md#the-command sh")).stdout
    for part in ("Conv\\+Relu", "^threads +2$", "total, over", "'probabilities' matches"):
        assert re.search(part, printed, re.M)
    assert_close(load_tensors(Path("out")), scores)
    assert "QuantizeLinear" in ops_of("int8.onnx")
    assert_is_near("int8.onnx", "model.onnx", images, 0.02)
    assert_close(run("model.og", images), scores)
    assert b"time_us" in Path("shown.onnx").read_bytes()


def test_the_demos_model(shell):
    feed = load_tensors(Path("examples/digits/inputs"))
    printed = shell(snippet("examples/digits/README.md sh")).stdout
    first = np.float32(printed.splitlines()[1].removesuffix("...").split())
    assert_close(first, run_onnxruntime("model.onnx", feed)["probabilities"][0, :8])


def test_one_shape_sizes_all_inputs(shell):
    inputs = dict.fromkeys(("input_ids", "mask", "types"), (np.int64, ["batch", "length"]))
    onnx.save(make_model([node("Max", list(inputs), "y")], inputs, "y"), "bert.onnx")
    line = snippet("docs/command.md#seeded-inputs sh").strip()
    assert shell(f"{line} --runs 1 --outputs out").stderr == ""
    assert np.load("out/y.npy").shape == (8, 128)


def test_a_trace(shell, images):
    printed = shell(snippet("docs/diagnosis.md#profile sh").strip() + " --runs 3").stdout
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    timed = [event["name"] for event in events if event["ph"] == "X"]
    assert timed.count("Conv+Relu") == printed.count("Conv+Relu") == 3


def test_a_mismatch(shell):
    nodes = [node("Neg", "x", "minus"), node("Abs", "minus", "out", name="abs")]
    nodes.append(node("MatMul", "out w", "y"))
    onnx.save(make_model(nodes, {"x": random(4, 16)}, "y", {"w": random(16, 16)}), "model.onnx")
    shutil.copy(OPGRAPH.parent / "tests" / "libwrong_plugin.so", "mine.so")
    line, transcript = snippet("docs/diagnosis.md#verify console").split("\n", 1)
    printed = shell(line.removeprefix("$ "), status=1).stdout
    assert re.fullmatch(".*".join(map(re.escape, transcript.split("..."))), printed), printed
    assert ops_of("reproducer.onnx") == ["Neg", "Abs"]


def test_a_plugin(shell):
    x, step = random(8), 2 * np.pi / 256
    y = result_of(shell, "docs/engines.md#plugins sh", "Sin", x)
    assert_close(y, np.sin(np.round(x / step) * step))


def test_exporting(shell, images, scores):
    convert("model.onnx", "graph.json")
    Path("model.onnx").unlink()
    shell(snippet("docs/export.md sh"))
    for name in ("model.onnx", "small.onnx"):
        assert_close(run_onnxruntime(name, images), scores)
    nodes = json.loads(Path("model.json").read_text())["graph"]["node"]
    assert [each["opType"] for each in nodes] == ops_of("model.onnx")


def test_converting_to_json(shell, images, scores):
    shell(snippet("docs/formats.md sh"))
    assert json.loads(Path("model.json").read_text())["format"] == "opgraph"
    assert_close(run("model.json", images), scores)


@pytest.mark.parametrize(
    ("key", "vendor", "file", "member"),
    [
        ("docs/onednn.md sh", "onednn", "sdpa.json", "input_ports"),
        ("docs/hipdnn.md sh", "hipdnn", "conv.json", "io_data_type"),
    ],
)
def test_a_vendors_files(shell, key, vendor, file, member):
    x, inputs = random(1, 3, 224, 224), {"x": ("f", ["n", 3, "h", "w"])}
    nodes = [node("Conv", "x w", "y", strides=[32, 32])]
    onnx.save(make_model(nodes, inputs, "y", {"w": random(2, 3, 3, 3)}), "model.onnx")
    convert("model.onnx", file, "--to", vendor, "--shape", "x=1x3x224x224")
    save_tensors(Path("in"), {"0": x})
    shell(snippet(key))
    [expected] = run_onnxruntime("model.onnx", {"x": x}).values()
    for outputs in (load_tensors(Path("out")), run("model.json", {"0": x})):
        assert_close(*outputs.values(), expected)
    assert member in json.loads(Path("model.json").read_text())


def test_limits(shell):
    line = snippet("docs/limits.md#limits sh")
    assert shell(line).stdout.startswith("probabilities: ")
    assert "nodes" in shell(line.replace("=5M", "=5"), status=1).stderr


def test_bfloat16(shell):
    x, w = np.eye(64, dtype="f"), random(64, 16)
    y = result_of(shell, "docs/precision.md#bfloat16-and-float16 sh", "MatMul", x, w=w)
    assert_close(y, w.astype(ml_dtypes.bfloat16).astype("f"))


def test_quantising(shell, images):
    nodes = [node("MatMul", "x w", "h", name="mlp"), node("MatMul", "h v", "y", name="/lm_head/")]
    feed, weights = {"x": random(4, 64)}, {"w": random(64, 32), "v": random(32, 16)}
    for name in ("bert.onnx", "llama.onnx"):
        onnx.save(make_model(nodes, feed, "y", weights), name)
    shutil.copy("model.onnx", "resnet.onnx")
    shutil.copytree("in", "samples")
    static, dynamic, int4 = snippet("docs/quantize.md sh").splitlines()
    assert "static int8 in 4 layers" in shell(static).stdout
    assert_is_near("int8.onnx", "resnet.onnx", images, 0.02)
    assert "dynamic int8 in 2 layers" in shell(dynamic).stdout
    assert_is_near("int8.onnx", "bert.onnx", feed, 0.03)
    assert re.match("int4.onnx: int4 weights in 1 layer.*; 1 excluded", shell(int4).stdout)
    assert_is_near("int4.onnx", "llama.onnx", feed, 0.15)


def test_views(shell):
    shell(snippet("docs/view.md sh"))
    assert ops_of("shown.onnx")[0] == "Group 0.Conv+Relu"
    assert "Conv+Relu" in Path("view.svg").read_text()

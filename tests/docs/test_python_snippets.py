"""The manual's Python, and its samples of files. PyTorch's, Ray's and CUDA's are in models/."""

from pathlib import Path

import numpy as np
import onnx

import opgraph
from manual import execute, snippet
from support import assert_close, make_model, node, random, run, run_onnxruntime


def test_the_readmes_example(capsys):
    y = execute("README.md python")["y"]
    assert f"print(y)  # {capsys.readouterr().out}" in snippet("README.md python")
    assert_close(y, run_onnxruntime("model.onnx", {"x": np.float32([[3, 4]])})["y"])


def test_a_session():
    table, ids = random(5, 3), np.array([[4, 0]])
    nodes = [node("Gather", "table input_ids", "logits")]
    onnx.save(make_model(nodes, {"input_ids": ids}, "logits", {"table": table}), "model.onnx")
    assert_close(execute("docs/python.md#sessions python", ids=ids)["logits"], table[ids])


def test_editing_a_graph(images):
    execute("docs/python.md#graphs python")
    expected = onnx.load("model.onnx")
    for place, each in reversed(list(enumerate(expected.graph.node))):
        if each.op_type == "Relu":
            expected.graph.node.insert(place, node("Sigmoid", each.input, f"gate{place}"))
            each.op_type = "Mul"
            each.input.append(f"gate{place}")
    assert "Relu" not in [each.op_type for each in onnx.load("edited.onnx").graph.node]
    assert_close(run_onnxruntime("edited.onnx", images), run_onnxruntime(expected, images))


def test_a_cache_that_grows():
    token = random(1, 2, 1, 4)
    nodes = [node("Concat", "past token", "present", axis=2), node("Neg", "token", "logits")]
    model = make_model(nodes, {"past": ("f", [1, 2, "n", 4]), "token": token}, "logits present")
    names = {"np": np, "heads": 2, "capacity": 6, "depth": 4, "n": 3, "feed": {"token": token}}
    session = opgraph.InferenceSession(model.SerializeToString())
    names = execute("docs/decoding.md#a-cache-that-grows-in-place python", session=session, **names)
    assert_close(names["room"][:, :, 3:4], token)


def test_a_model_in_json():
    Path("model.json").write_text(snippet("docs/formats.md#json json"))
    x = random(9, 2)
    y = x + np.float32([0.5, -1])
    assert_close(run("model.json", {"x": x}), {"y": np.where(y > 0, y, y / 4)})


def test_a_listing():
    nodes = [
        node("Conv", "x w", "c", pads=[1, 1], name="conv"),
        node("Clip", ["c", "", "top"], "h"),
    ]
    weights = {"w": random(4, 3, 3), "top": np.float32(0.5)}
    model = make_model(nodes, {"x": ("f", ["batch", 3, 8])}, "h", weights)
    listing = str(opgraph.Graph.load(model.SerializeToString()))
    assert listing == snippet("docs/view.md#the-listing text")

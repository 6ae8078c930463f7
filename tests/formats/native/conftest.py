from types import SimpleNamespace

import numpy as np
import pytest

from support import convert, make_model, node, random


@pytest.fixture
def layer(tmp_path):
    """A model whose `w` is large enough to be weights, in each format, with what it computes."""
    x, w, b = random(2, 3), random(3, 100), random(100)
    nodes = [node("Gemm", "x w b", "sum", alpha=2.0), node("Relu", "sum", "y")]
    onnx = tmp_path / "model.onnx"
    onnx.write_bytes(make_model(nodes, {"x": x}, "y", {"w": w, "b": b}).SerializeToString())
    return SimpleNamespace(
        og=convert(onnx, tmp_path / "model.og"),
        json=convert(onnx, tmp_path / "model.json"),
        w=w,
        inputs={"x": x},
        outputs={"y": np.maximum(2 * x @ w + b, 0)},
    )

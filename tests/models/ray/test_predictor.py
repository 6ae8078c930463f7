"""What a Predictor makes of a batch. Ray is imported, but not started."""

import numpy as np
import pytest
import ray

import opgraph
from opgraph.ray import Predictor
from support import assert_close, make_model, node, random

X, W = random(7, 3), random(3, 2)


def model(rows="batch", dtype=np.float32):
    nodes = [node("Cast", "x", "f", to=1), node("MatMul", "f w", "y")]
    nodes.append(node("ReduceSum", "y", "total", keepdims=0))
    inputs = {"x": (dtype, [rows, 3])}
    return make_model(nodes, inputs, ["y", "total"], {"w": W}).SerializeToString()


def lists(rows):
    column = np.empty(len(rows), object)
    column[:] = list(rows)
    return column


@pytest.mark.parametrize("rows", ["batch", 1, 3, 7, 10])
def test_any_number_of_rows_passes_with_its_other_columns(rows):
    results = Predictor(model(rows), outputs=["y"])({"id": np.arange(7), "x": X})
    assert_close(results, {"id": np.arange(7), "y": X @ W})
    assert not ray.is_initialized()


@pytest.mark.parametrize("column", [X.astype(np.float64), X.tolist(), lists(X)], ids=type)
def test_columns_take_the_inputs_type(column):
    assert_close(Predictor(model(), outputs=["y"])({"x": column}), {"y": X @ W})


@pytest.mark.parametrize(
    ("dtype", "batch", "message"),
    [
        (np.float32, {"text": X}, r"none of the columns \['text'\] is one of \['x'\]"),
        (np.float32, {"x": lists([X[0], X[1, :2]])}, "column 'x': .*same shape"),
        (np.float32, {"x": 1.0}, "column 'x' has no rows"),
        (np.int32, {"x": X}, "column 'x': Cannot cast"),
        (np.int32, {"x": np.full((1, 3), 2**40)}, "column 'x' has values that do not fit int32"),
        (np.float32, {"x": X}, "output 'total' does not have the batch's 7 rows"),
    ],
)
def test_a_wrong_batch_is_refused(dtype, batch, message):
    with pytest.raises(opgraph.InvalidArgument, match=message):
        Predictor(model(dtype=dtype))(batch)


def test_an_unknown_output_is_refused_at_once():
    with pytest.raises(opgraph.InvalidArgument, match=r"no output 'z'; it has \['y', 'total'\]"):
        Predictor(model(), outputs=["z"])

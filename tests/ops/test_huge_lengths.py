"""A tiny file may ask for a loop of any length. It is skipped, or else it can be cancelled."""

import threading

import numpy as np
import pytest
from onnx import helper

import opgraph
from ops.case import Case, f32, i64
from support import assert_close, declare, node

HUGE = 2**40


def empty(*shape):
    return np.empty(shape, np.float32)


def run(case, options=None):
    model = case.model().SerializeToString()
    session = opgraph.InferenceSession(model, opgraph.SessionOptions(engine="reference"))
    return session.run(None, case.feeds(), options)


@pytest.mark.parametrize(
    "case",
    [
        Case("Conv", empty(1, 0, HUGE), empty(1, 0, HUGE), f32([3])),
        Case("ConvTranspose", empty(1, 0, HUGE), empty(0, 1, HUGE), f32([3]), output_shape=[1]),
    ],
    ids=str,
)
def test_the_taps_of_empty_weights_are_skipped(case):
    assert_close(run(case)[0], f32([[[3]]]))


PORTS = [[declare(name, (np.float32, None))] for name in "ab"]
BODY = helper.make_graph([node("Identity", "a", "b")], "body", *PORTS)
PAIR = {"ngram_counts": [0, 0], "ngram_indexes": [0], "pool_int64s": [1, 2], "mode": "TF"}
SKIPS = {"min_gram_length": 2, "max_gram_length": 2, "max_skip_count": HUGE}
SHRINKING = (None, f32([0.34] * 12))


@pytest.mark.parametrize(
    "case",
    [
        Case("SplitToSequence", empty(HUGE, 0)),
        Case("Scan", None, empty(HUGE, 0), opset=8, body=BODY, num_scan_inputs=1),
        Case("TfIdfVectorizer", i64([0] * 2**20), **PAIR, **SKIPS),
        Case("Resize", np.zeros([3] * 12, "f4"), *SHRINKING, mode="cubic", antialias=1),
    ],
    ids=lambda case: case.op,
)
def test_a_run_of_hours_can_be_cancelled(case):
    options = opgraph.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(opgraph.Cancelled):
        run(case, options)

"""Small models whose sizes overflow, or whose single tasks would take hours.

Expand makes the large tensors, since as a view it takes no memory.
"""

import threading
import time

import numpy as np
import pytest

import opgraph
from sketch import Sketch
from support import assert_close, random, refusal, run, run_onnxruntime


@pytest.fixture
def _capped(monkeypatch):
    monkeypatch.setenv("OG_LIMITS", "memory_bytes=1G")


def wide(s, *shape):
    return s.Expand(s.input(1), shape)


@pytest.mark.usefixtures("_capped")
def test_a_padded_copy_of_two_to_the_64_bytes_is_refused():
    s = Sketch()
    x = wide(s, 1, 2**14, 2**30, 1)
    y = s.Conv(x, s.weight(1, 2**14, 1, 1), strides=[2**30, 1], pads=[0, 0, 0, 2**18 - 1])
    assert "memory_bytes" in refusal(s.model(y), s.inputs)


@pytest.mark.usefixtures("_capped")
def test_the_taps_of_a_transposed_kernel_are_not_tried_one_by_one():
    s = Sketch()
    y = s.ConvTranspose(s.input(1, 1, 1), wide(s, 1, 1, 2**44))
    assert "memory_bytes" in refusal(s.model(y), s.inputs)


def test_an_average_over_two_to_the_66_cells():
    s, side = Sketch(), 2**22
    x = s.given(np.full((1, 4, 1, 1, 1), 2.0**66, np.float32))
    pads = [side - 1] * 3 + [0] * 3
    y = s.AveragePool(x, kernel_shape=[side] * 3, pads=pads, count_include_pad=1)
    assert_close(run(s.model(y), s.inputs)[y.name], np.ones((1, 4, 1, 1, 1), np.float32))


@pytest.mark.parametrize(("stride", "dilation"), [(1, 3), (2, 2), (3, 2), (4, 6), (5, 1), (6, 4)])
def test_each_phase_finds_all_the_taps_of_a_long_transposed_kernel(stride, dilation):
    s = Sketch()
    window = {"strides": [stride], "dilations": [dilation], "pads": [1, 2]}
    y = s.ConvTranspose(s.input(1, 2, 5), s.weight(2, 3, 17), **window)
    assert_close(run(s.model(y), s.inputs), run_onnxruntime(s.model(y), s.inputs))


@pytest.mark.parametrize("op", ["ScatterND", "ScatterElements"])
def test_the_last_of_many_updates_wins(op):
    s, updates = Sketch(), random(4000, 8)
    indices = np.zeros((4000, 1 if op == "ScatterND" else 8), np.int64)
    y = getattr(s, op)(s.input(1, 8), s.given(indices), s.given(updates))
    assert_close(run(s.model(y), s.inputs, threads=3)[y.name], updates[-1:])


def test_a_very_tall_depthwise_kernel():
    s = Sketch()
    s.check(s.Conv(s.input(1, 5, 310, 9), s.weight(5, 1, 300, 3), group=5, pads=[2, 1, 0, 1]))


def pooled_line(s):
    return s.MaxPool(s.given(np.zeros((1, 1, 2**23), np.float32)), kernel_shape=[2**22])


def one_query(s):
    keys = s.Expand(s.input(1, 1, 4096), [1, 2**36, 4096])
    weights = s.Softmax(s.input(1, 1, 4096) @ s.Transpose(keys, perm=[0, 2, 1]), axis=-1)
    return weights @ s.Expand(s.input(1, 1, 16), [1, 2**36, 16])


@pytest.mark.parametrize("build", [pooled_line, one_query])
def test_an_endless_task_can_be_cancelled(build):
    s = Sketch()
    first = s.Neg(s.input())
    model = s.model(first, build(s)).SerializeToString()
    session, options = opgraph.InferenceSession(model), opgraph.RunOptions()
    started = np.zeros((), np.float32)

    def terminate():
        while started == 0:
            time.sleep(0.001)
        time.sleep(0.05)  # from the first step into the task
        options.terminate = True

    threading.Thread(target=terminate, daemon=True).start()
    with pytest.raises(opgraph.Cancelled):
        session.run(None, s.inputs, options, out={first.name: started})

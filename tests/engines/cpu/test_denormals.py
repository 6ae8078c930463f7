"""Denormal numbers count as zeros in products, and nowhere else."""

import numpy as np
import pytest

import opgraph
from sketch import Sketch

TINY = np.float32(2.0**-140)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("flushes", [True, False])
def test_only_products_flush_and_the_callers_mode_stays(threads, flushes):
    s = Sketch()
    x = s.given(np.full((4000, 64), TINY))
    model = s.model(s.MatMul(x, s.constant(np.ones((64, 64), "f"))), x + x).SerializeToString()
    disabled = [] if flushes else ["flush"]
    options = opgraph.SessionOptions(intra_op_num_threads=threads, disabled=disabled)
    session = opgraph.InferenceSession(model, options)
    for _ in range(5):
        sums, doubled = (x.view(np.int32) for x in session.run(None, s.inputs))
        assert np.all(sums == (0 if flushes else 64 << 9))
        assert np.all(doubled == 2 << 9)
    assert (TINY + TINY).view(np.int32) == 2 << 9

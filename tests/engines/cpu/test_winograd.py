"""Winograd's convolution, on sizes that cross its patches, blocks and panels."""

import numpy as np
import pytest

import support
from sketch import Sketch


def kernels(report):
    return [group["kernel"] for group in report["groups"] if group["kernel"] != "copy"]


@pytest.mark.parametrize(
    ("shape", "outputs", "pads", "kernel"),
    [
        ((1, 32, 16, 16), 32, [1, 1, 1, 1], "winograd-4x4"),
        ((2, 19, 23, 17), 67, [0, 0, 0, 0], "winograd-4x4"),
        ((1, 67, 13, 41), 17, [2, 0, 1, 5], "winograd-4x4"),
        ((2, 131, 2, 18), 131, [1, 1, 1, 1], "winograd-2x2"),
        ((3, 83, 2, 11), 99, [1, 0, 1, 0], "winograd-2x2"),
    ],
    ids=str,
)
def test_sizes_with_a_fused_tail(shape, outputs, pads, kernel):
    s = Sketch()
    y = s.Conv(s.input(*shape), s.weight(outputs, shape[1], 3, 3), s.weight(outputs), pads=pads)
    height, width = (shape[2 + i] + pads[i] + pads[2 + i] - 2 for i in range(2))
    y = s.Relu(y + s.input(shape[0], outputs, height, width)) * s.input(height, 1)
    assert kernels(s.check(y).report) == [kernel]


@pytest.mark.parametrize("weights", ["weight", "input"])
@pytest.mark.parametrize(
    ("shape", "outputs", "pads"),
    [
        ((3, 32, 16, 16), 32, [1, 1, 1, 1]),
        ((2, 67, 23, 17), 41, [0, 0, 0, 0]),
        ((2, 35, 19, 41), 83, [2, 0, 4, 5]),
    ],
    ids=str,
)
def test_a_transposed_convolution(shape, outputs, pads, weights):
    s = Sketch()
    w = getattr(s, weights)(shape[1], outputs, 3, 3)
    y = s.ConvTranspose(s.input(*shape), w, s.weight(outputs), pads=pads)
    assert kernels(s.check(s.Relu(y)).report) == ["winograd-4x4"]


def test_a_gradient_that_overflowed_spoils_only_the_pixels_that_meet_it():
    dy = support.random(2, 32, 20, 20)
    dy[1, 5, 7, 9] = np.inf
    s = Sketch()
    model = s.model(s.ConvTranspose(s.given(dy), s.input(32, 32, 3, 3), pads=[1] * 4))
    assert kernels(support.info(model, s.inputs)) == ["winograd-4x4"]
    (dx,) = support.run(model, s.inputs).values()
    spoilt = np.zeros(dx.shape, bool)
    spoilt[1, :, 6:9, 8:11] = True
    assert np.array_equal(~np.isfinite(dx), spoilt)


@pytest.mark.parametrize("where", ["input", "weights"])
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_infinities_and_nans_reach_only_the_outputs_that_meet_them(where, special):
    arrays = {"input": support.random(1, 32, 20, 20), "weights": support.random(32, 32, 3, 3)}
    arrays[where][0, 5, 2, 1] = special
    windows = np.lib.stride_tricks.sliding_window_view(arrays["input"], (3, 3), axis=(2, 3))
    expected = np.einsum("ncyxij,ocij->noyx", windows, arrays["weights"])
    assert 0 < np.isfinite(expected).mean() < 1
    s = Sketch()
    y = s.Conv(s.given(arrays["input"]), s.constant(arrays["weights"]))
    assert kernels(s.check(y, expected=[expected]).report) == ["winograd-4x4"]


def test_it_can_be_switched_off():
    s = Sketch()
    model = s.model(s.Conv(s.input(1, 32, 20, 20), s.weight(32, 32, 3, 3)))
    assert kernels(support.info(model, s.inputs, disable="winograd")) == ["direct-conv"]
    results = support.run(model, s.inputs, disable="winograd")
    support.assert_close(results, support.run_onnxruntime(model, s.inputs))


@pytest.mark.parametrize("shape", [(2, 32, 22, 19), (2, 131, 2, 18)], ids=str)
@pytest.mark.parametrize("share", [0.01, 0.3])
@pytest.mark.parametrize("factor", [30, 100, 300, 1e3, 1e6, 1e20])
def test_each_pixel_is_accurate_beside_outliers(shape, share, factor):
    x, w = support.random(*shape), support.random(shape[1] + 35, shape[1], 3, 3)
    x[:, 3:9] *= np.where(np.random.default_rng(1).random(x[:, :1].shape) < share, factor, 1)
    x[1, :, :, 11:16] = 0
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    expected = np.einsum("ncyxij,ocij->noyx", windows, w, optimize=True)
    s = Sketch()
    model = s.model(s.Conv(s.given(x), s.constant(w), pads=[1] * 4))
    assert kernels(support.info(model, s.inputs))[0].startswith("winograd")
    for isa in support.ISAS:
        alone, shared = (support.run(model, s.inputs, isa=isa, threads=n) for n in (1, 5))
        support.assert_same_bits(shared, alone)
        (y,) = alone.values()
        assert np.all(abs(y - expected).max(1) <= 1e-4 * abs(expected).max(1)), isa

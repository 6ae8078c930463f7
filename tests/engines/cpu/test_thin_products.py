"""Products and convolutions that have kernels of their own, against ONNX Runtime."""

import numpy as np
import pytest

import support
from sketch import Sketch


@pytest.mark.parametrize("size", [2, 4, 8])
@pytest.mark.parametrize("groups", [3, 21])
def test_narrow_groups_stay_apart(size, groups):
    s, channels = Sketch(), size * groups
    x = support.random(2, channels, 9, 7)
    x[0, size, 4, 4] = np.nan
    weights, bias = s.weight(channels, size, 3, 2), s.weight(channels)
    s.check(s.Conv(s.given(x), weights, bias, group=groups, pads=[1] * 4, strides=[2, 1]))


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 67, 4133), (3, 9, 130), (2, 301, 17)])
def test_few_rows_read_a_changing_matrix_in_place(rows, depth, columns):
    s = Sketch()
    b = s.Slice(s.input(2, depth, columns + 3), [2], [columns + 2], [2])
    s.check(s.Tanh(s.Relu(s.MatMul(s.input(2, rows, depth), b) + s.weight(columns)) / 9.0))


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)])
@pytest.mark.parametrize("width", [7, 8, 14, 23, 30])
def test_depthwise_borders(kernel, stride, width):
    s, half = Sketch(), kernel // 2
    x, weights = s.input(1, 35, 8, width), s.weight(35, 1, kernel, kernel)
    paddings = ([half] * 4, [0, 0, 1, half], [half, half + 1, 0, 0])
    s.check(*(s.Conv(x, weights, group=35, pads=p, strides=[stride] * 2) for p in paddings))

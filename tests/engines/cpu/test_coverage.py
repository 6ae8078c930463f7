"""Ops amid channels-last neighbours and elementwise tails stay off the reference engine."""

import numpy as np
import pytest

from ops.case import f32, i64, sample
from sketch import Sketch

BOXES = f32([[0, 1, 5.5, 4], [-3, 2, 20, 3]])
ELEMENTS = abs(sample(np.int64, 2, 12, 6, 3)) % 6
MIDDLES = {
    "grid": lambda s, x: s.GridSample(x, s.input(2, 3, 5, 2), mode="cubic"),
    "regions": lambda s, x: s.RoiAlign(x, s.given(BOXES), s.given(i64([1, 0])), output_width=3),
    "unread indices": lambda s, x: s.MaxPool(x, kernel_shape=[2, 2], outputs=2)[0],
    "unread statistics": lambda s, x: s.LayerNormalization(x, s.weight(7), outputs=3)[0],
    "lines": lambda s, x: s.MaxPool(s.Slice(x, [1], [3], [1]), kernel_shape=[2, 2]),
    "resized channels": lambda s, x: s.Resize(x, None, f32([1, 2, 1, 1])),
    "upsampling": lambda s, x: s.ConvTranspose(x, s.weight(12, 1, 2, 2), group=12, strides=[2, 2]),
    "running sum": lambda s, x: s.CumSum(x, 2),
    "search": lambda s, x: s.Cast(s.ArgMax(x, axis=1), to=1),
    "gather": lambda s, x: s.GatherElements(x, s.given(ELEMENTS), axis=2),
    "scatter": lambda s, x: s.ScatterElements(
        x, s.given(ELEMENTS), s.input(*ELEMENTS.shape), axis=2, reduction="add"
    ),
    "slices": lambda s, x: s.ScatterND(x, s.given(i64([[1, -1], [0, 3]])), s.input(2, 6, 7)),
}


@pytest.mark.parametrize("name", MIDDLES)
def test_the_op_is_tuned(name):
    s = Sketch()
    x = s.Conv(s.input(2, 3, 6, 7), s.weight(12, 3, 1, 1))
    report = s.check(s.Atan(MIDDLES[name](s, x) * 0.1)).report
    assert {group["engine"] for group in report["groups"]} == {"cpu"}


def test_products_with_few_columns_take_a_tail():
    s = Sketch()
    y = s.Relu(s.input(3, 13, 300) @ s.Transpose(s.input(2, 300)) + s.weight(2) + s.input(13, 2))
    assert s.check(s.Tanh(y * 0.1)).groups == ["MatMul+Add+Add+Relu+Mul+Tanh"]

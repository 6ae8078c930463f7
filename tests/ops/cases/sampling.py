"""The ops of computer vision."""

import itertools

import numpy as np

from ops.case import Case, Stored, f32, i64, sample
from support import random

IMAGE = random(2, 3, 7, 9)


def upsamplings():
    yield Case("Upsample", IMAGE, f32([1, 1, 2, 1.5]), opset=9)
    linear = Case("Upsample", IMAGE, opset=7, mode="linear", scales=[1.0, 1.0, 2.0, 3.0])
    yield linear
    yield Case(
        "Upsample",
        IMAGE,
        opset=1,
        mode="bilinear",
        height_scale=2.0,
        width_scale=3.0,
        expect=lambda _: linear.expected()["y0"],
    )


def grids():
    grid = 1.5 * random(2, 5, 4, 2)
    modes = itertools.product(("linear", "nearest", "cubic"), ("zeros", "border", "reflection"))
    for i, (mode, padding) in enumerate(modes):
        yield Case("GridSample", IMAGE, grid, mode=mode, padding_mode=padding, align_corners=i % 2)
    yield Case(
        "GridSample",
        IMAGE,
        grid,
        opset=16,
        mode="bicubic",
        padding_mode="reflection",
        align_corners=1,
    )
    yield Case("GridSample", random(1, 2, 3, 4, 5), random(1, 2, 3, 2, 3))
    wild = f32([[[np.nan], [np.inf], [-1e30], [0]]])
    yield Case("GridSample", f32([[[np.inf, 2, 3, 4]]]), wild, expect=f32([[[np.nan, 0, 0, 2.5]]]))
    yield Case(
        "GridSample",
        i64([[[2**62 + 1, 3]]]),
        f32([[[-1]]]),
        mode="nearest",
        align_corners=1,
        expect=i64([[[2**62 + 1]]]),
    )
    yield Case("AffineGrid", random(2, 2, 3), [2, 1, 5, 7])
    yield Case("AffineGrid", random(2, 3, 4), i64([2, 1, 3, 2, 4]), align_corners=1)


def deformable_convolutions():
    x, w = random(2, 4, 7, 6), random(6, 2, 3, 2)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 2], "group": 2}
    offsets, mask = 2 * random(2, 2 * 6 * 2, 4, 6), random(2, 2 * 6, 4, 6)
    yield Case("DeformConv", x, Stored(w), offsets, random(6), mask, offset_group=2, **window)
    x, w = sample(np.float16, 1, 2, 3, 4, 5), sample(np.float16, 3, 2, 2, 3, 2)
    plain = Case("Conv", f32(x), f32(w))
    yield Case(
        "DeformConv",
        x,
        w,
        np.zeros((1, 36, 2, 2, 4), np.float16),
        expect=lambda *_: plain.expected()["y0"].astype(np.float16),
    )


def regions():
    boxes, images = (
        f32([[0.5, 1, 15, 11.3], [-5, -4, 6, 30], [4, 4, 4.2, 4.2], [40, 40, 50, 50]]),
        i64([1, 0, 1, 0]),
    )
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    yield Case("RoiAlign", IMAGE, boxes, images, **bins)
    yield Case("RoiAlign", random(2, 259, 3, 3), boxes, images, opset=10, sampling_ratio=2, **bins)
    yield Case(
        "RoiAlign",
        IMAGE,
        boxes,
        images,
        mode="max",
        coordinate_transformation_mode="output_half_pixel",
        **bins,
    )
    yield Case("RoiAlign", IMAGE, boxes[:0], images[:0], expect=random(0, 3, 1, 1))
    yield Case(
        "MaxRoiPool",
        IMAGE,
        f32(np.column_stack([images, boxes])),
        pooled_shape=[2, 3],
        spatial_scale=0.5,
    )


def blocks():
    x, winners = random(1, 2, 2), i64([[[1, 2], [5, 9]]])
    yield Case("MaxUnpool", x, winners, kernel_shape=[3], strides=[3], pads=[1, 0])
    yield Case(
        "MaxUnpool",
        f32([[[5, 6]]]),
        i64([[[1, 4]]]),
        i64([1, 1, 5]),
        kernel_shape=[2],
        expect=f32([[[0, 5, 0, 0, 6]]]),
    )
    yield Case(
        "Col2Im",
        random(2, 3 * 6, 3 * 7),
        [5, 7],
        i64([2, 3]),
        strides=[2, 1],
        dilations=[1, 2],
        pads=[1, 3, 0, 1],
    )
    yield Case("Col2Im", i64([[[1, 2], [3, 4]]]), [3], [2], expect=i64([[[1, 5, 4]]]))

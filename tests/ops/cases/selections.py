"""Ops that choose among their input's elements."""

import numpy as np

from ops.case import FLOATS, INT64_MAX, SIGNED, UNSIGNED, Case, Stored, f32, given, i64, sample
from support import random

SPECIAL = f32([0.0, np.nan, -0.0, np.inf, -1, -np.nan, 1e-45, -np.inf, 0.0, 1])


def nonzero():
    def expect(x):
        return i64(np.nonzero(x))

    for dtype in (np.bool_, np.int8, np.uint16, np.int32, np.int64, *FLOATS):
        yield Case("NonZero", sample(np.int8, 3, 5, 7).astype(dtype), expect=expect)
    for x in (SPECIAL, random(2, 0, 3), np.zeros((2, 3), np.float32), Stored(sample(bool, 9, 40))):
        yield Case("NonZero", x, opset=9, expect=expect)
    for count in (0, 1):
        yield Case("NonZero", f32(count), expect=np.zeros((0, count), np.int64))


def compress():
    x = random(3, 4, 5)
    for attributes, length in (({}, 50), ({"axis": 0}, 3), ({"axis": -1}, 4), ({"axis": 1}, 0)):
        yield Case("Compress", x, sample(bool, length), **attributes)
    yield Case("Compress", sample(np.int16, 4, 2), Stored(np.bool_([1, 0, 1, 1, 0])), axis=0)
    yield Case("Compress", random(0, 3), np.bool_([1, 0, 1]), axis=1, opset=9)


def unique_of(x, axis=None, in_order=True):
    y, firsts, inverse, counts = np.unique(x, True, True, True, axis=axis)
    order = np.arange(len(firsts)) if in_order else np.argsort(firsts)
    inverse = np.argsort(order)[inverse.ravel()]
    return [y.take(order, axis or 0), firsts[order], inverse, counts[order]]


def unique():
    for dtype in (np.bool_, np.int8, np.uint64, np.int64, np.float16, np.float64):
        x = sample(np.int8, 5, 31).astype(dtype)
        yield Case("Unique", x, outputs=4, expect=unique_of)
    bits = sample(bool, 2, 23, 2).astype(np.float32)
    for in_order in (0, 1):
        for axis in (None, 0, 1, -1):
            expected = unique_of(bits, axis, in_order)
            yield Case("Unique", bits, outputs=4, axis=axis, sorted=in_order, expect=expected)
    for x in (SPECIAL, f32(3), random(0, 2), Stored(sample(np.int32, 200))):
        yield Case("Unique", x, outputs=4, expect=unique_of)
    yield Case("Unique", sample(np.int64, 9), outputs=["y", "", "", "counts"], opset=11)


def top_of(x, k, axis=-1, largest=1):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    return [np.take_along_axis(x, order, axis), order]


def top_k():
    def case(x, k, form=Stored, **attributes):
        expected = top_of(x, k, **attributes)
        return Case("TopK", x, form(i64([k])), outputs=2, expect=expected, **attributes)

    for dtype in (*FLOATS, SIGNED[0], SIGNED[3], UNSIGNED[1]):
        yield case(sample(dtype, 3, 131), 7)
    yield case(sample(np.int32, 2, 300), 40)
    yield case(np.uint64([1, 2**63, 0, 2**64 - 1, 0]), 5)
    for largest in (0, 1):
        for k in (1, 20, 70, 1000):
            yield case(sample(np.int8, 9, 1000).astype(np.float32), k, largest=largest)
        yield case(np.arange(300, dtype=np.float32), 33, given, largest=largest)
        yield case(np.concatenate([random(70), SPECIAL, random(50)]), 4, largest=largest)
        yield case(np.tile(SPECIAL, 7), 60, largest=largest)
        yield case(random(3, 40, 5), 3, axis=1, largest=largest)
    yield case(random(2, 3), 0)
    yield case(random(0, 3), 2)
    yield Case("TopK", random(6, 2), outputs=2, opset=9, k=4, axis=0)


def non_max_suppression():
    boxes, scores = random(2, 60, 4), random(2, 3, 60)
    for most, overlap in ((5, 0.5), (INT64_MAX, 0.1), (60, 0), (60, 1), (0, 0.5), (-1, 0.5)):
        yield Case("NonMaxSuppression", boxes, scores, [most], f32([overlap]))
    yield Case("NonMaxSuppression", boxes, scores, i64(9), f32(0.2), f32(0.5), opset=10)
    yield Case("NonMaxSuppression", boxes, np.sign(scores), [30], f32(0.3), f32(-1))
    yield Case("NonMaxSuppression", abs(boxes), scores, [20], f32(0.1), center_point_box=1)
    yield Case("NonMaxSuppression", boxes, scores)
    yield Case("NonMaxSuppression", boxes[:, :0], scores[..., :0], [3], expect=i64([[0] * 3])[:0])

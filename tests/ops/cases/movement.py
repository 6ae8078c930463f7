import itertools

import numpy as np
from onnx import helper, numpy_helper

from ops.case import INT64_MAX, INT64_MIN, Case, Stored, f32, given, i64, sample
from support import random

WIDTHS = (bool, np.float16, np.float32, np.int64)


def reshapes():
    x = random(2, 3, 4)
    for target in ([4, 6], [0, -1], [-1], [2, 0, 2, 1, -1]):
        yield Case("Reshape", x, target)
    yield Case("Reshape", x, i64([6, -1]))
    yield Case("Reshape", random(1, 1), [])
    yield Case("Reshape", random(0, 3), [3, 0], allowzero=1)
    yield Case("Reshape", x, opset=1, shape=[0, 12], expect=x.reshape(2, 12))
    for axis in (0, 2, 3, -1):
        yield Case("Flatten", x, axis=axis)
    yield Case("Flatten", sample(np.int8, 2, 3, 4))
    yield Case("Identity", x)
    yield Case("Squeeze", random(1, 3, 1, 2))
    yield Case("Squeeze", random(1, 3, 1, 2), i64([-2]))
    yield Case("Squeeze", random(1, 3, 1), opset=11, axes=[2, 0])
    yield Case("Unsqueeze", x, [4, 0, -3])
    yield Case("Unsqueeze", random(), i64([0]))
    yield Case("Unsqueeze", x, opset=1, axes=[1], expect=x[:, None])
    yield Case("Dropout", x)
    yield Case("Dropout", x, f32(0.5), np.False_, outputs=2, seed=1)
    yield Case("Dropout", x, opset=10, outputs=2, ratio=0.3, expect=[x, np.ones(x.shape, bool)])
    yield Case("Dropout", x, opset=6, outputs=2, is_test=1, expect=[x, np.ones_like(x)])


def transposes():
    for perm in itertools.permutations(range(3)):
        yield Case("Transpose", random(3, 17, 33), perm=list(perm))
    for dtype in WIDTHS:
        yield Case("Transpose", sample(dtype, 67, 131))
    yield Case("Transpose", random(1, 601, 503), perm=[0, 2, 1])  # over one slab of the reference
    yield Case("Transpose", random(2, 33, 7, 9), perm=[0, 2, 3, 1])
    yield Case("Transpose", random(2, 7, 9, 33), perm=[0, 3, 1, 2])
    yield Case("Transpose", random(2, 3, 1, 2, 3, 2, 2), perm=[6, 0, 4, 2, 1, 5, 3])
    yield Case("Transpose", Stored(random(17, 33)))
    yield Case("Transpose", random(0, 3))
    yield Case("Transpose", random())


def slices():
    x = random(5, 7, 33)
    for kind in (list, i64):
        yield Case("Slice", x, kind([1, -20]), kind([4, 1000]), kind([0, -1]))
        yield Case("Slice", x, kind([4, 0, 30]), kind([0, 7, -40]), None, kind([-2, 3, -7]))
    yield Case("Slice", x, np.array([2], np.int32), np.array([1], np.int32))
    yield Case("Slice", x, opset=9, starts=[1, 2], ends=[-1, INT64_MAX], axes=[2, 1])
    yield Case("Slice", x, opset=9, starts=[1], ends=[3])
    yield Case("Slice", random(0, 2), [-1], [INT64_MIN], [0], [-1], expect=random(0, 2))
    for start, end, step, taken in [
        (-1, INT64_MIN, -1, [3, 2, 1]),
        (-1, -1, -1, []),
        (-1, INT64_MAX, -1, []),
        (INT64_MIN, INT64_MAX, INT64_MAX, [1]),
        (INT64_MAX, INT64_MIN, INT64_MIN, [3]),
    ]:
        yield Case("Slice", f32([1, 2, 3]), [start], [end], [0], [step], expect=f32(taken))
    yield Case("Split", x, outputs=3, axis=-1, opset=13)
    yield Case("Split", x, outputs=3, axis=1, num_outputs=3)
    yield Case("Split", x, i64([2, 0, 3]), outputs=3)
    yield Case("Split", random(2, 300), i64([2, 0, 1] * 100), outputs=300, axis=1)
    yield Case("Split", x, outputs=2, axis=2, opset=11, split=[1, 32])
    yield Case("Split", x, f32([1, 4]), outputs=2, opset=1, expect=[x[:1], x[1:]])


def repeats():
    for shape, target in [((3, 1), [2, 1, 17]), ((), [5]), ((2, 3), [1]), ((1, 3), [0, 3])]:
        yield Case("Expand", random(*shape), target)
    yield Case("Expand", sample(bool, 1, 7), i64([33, 7]))
    for counts in ([2, 1, 3], [1, 1, 1], [1, 0, 2], i64([3, 2, 2])):
        yield Case("Tile", random(2, 3, 5), counts)
    yield Case("Tile", sample(np.int64, *[2] * 7), [2] * 7)
    yield Case("Tile", random(2, 3), f32(2), f32(1), opset=1, expect=lambda x, *_: np.tile(x, 2))


def concats():
    for axis in (0, 1, 2, -1):
        shapes = [[2, 3, 5, 7] for _ in range(3)]
        shapes[0][axis], shapes[2][axis] = 17, 1
        first, second, third = (random(*shape) for shape in shapes)
        yield Case("Concat", first, Stored(second), third, axis=axis)
    for dtype in WIDTHS:
        yield Case("Concat", sample(dtype, 3, 0), sample(dtype, 3, 33), sample(dtype, 3, 2), axis=1)
    yield Case("Concat", random(7), axis=0)
    yield Case("Concat", *(random(2, n) for n in range(1, 12)), axis=1)
    yield Case("Concat", random(2, 3), random(2, 1), opset=1, expect=lambda *xs: np.hstack(xs))


def pads():
    x = random(2, 3, 5, 7)
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Case("Pad", x, [0, 0, 2, 1, 0, 1, 0, 3], mode=mode)
        yield Case(
            "Pad",
            i64([1, 2, 3]),
            i64([7, 8]),
            mode=mode,
            expect=lambda x, pads, mode=mode: np.pad(x, pads, mode),
        )
        yield Case(
            "Pad",
            x,
            [-2, 3],
            None,
            [-1],
            mode=mode,
            expect=np.pad(x[..., 2:], [(0, 0)] * 3 + [(0, 3)], mode),
        )
    yield Case("Pad", x, [1, 2, 0, 1], f32([1.5]), np.array([3, 1], np.int32))
    yield Case("Pad", f32([1, 2, 3]), [-1, 1], expect=f32([2, 3, 0]))
    yield Case("Pad", f32([1, 2, 3]), [-5, 4], Stored(f32(9)), expect=f32([9, 9]))
    yield Case("Pad", f32([1, 2, 3]), [4, -5], Stored(f32(9)), expect=f32([9, 9]))
    yield Case("Pad", random(0, 2), [1, 0, 1, 0])
    yield Case("Pad", x, [0] * 8)
    yield Case("Pad", random(2, 3), opset=10, pads=[1, 0, 0, 2], value=2.5)
    yield Case("Pad", f32([1]), opset=1, paddings=[1, 2], expect=f32([0, 1, 0, 0]))
    for upper, k in itertools.product((0, 1), (None, i64(2), Stored(i64(-1)), i64(99))):
        yield Case("Trilu", random(2, 7, 17), k, upper=upper)
    yield Case("Trilu", sample(bool, 3, 3))


def gathers():
    x = random(5, 7, 17)
    for axis, kind in itertools.product((0, 1, -1), (given, Stored)):
        yield Case("Gather", kind(x), i64([[4, -1, 0], [2, 2, -5]]), axis=axis)
    yield Case("Gather", x, Stored(i64(-2)), axis=1)
    yield Case("Gather", x, [3], axis=2)
    yield Case("Gather", x, i64([]))
    for dtype in WIDTHS:
        yield Case("Gather", sample(dtype, 131), np.arange(130, -131, -7, dtype=np.int32))
    for axis in (0, 1, -1):
        yield Case("GatherElements", x, sample(np.int64, 4, 7, 9) % 10 - 5, axis=axis)
    for length in (1, 2, 3):
        yield Case("GatherND", x, sample(np.int64, 2, 3, length) % 10 - 5)
    yield Case("GatherND", x, sample(np.int64, 5, 3, 1) % 7, batch_dims=1)
    yield Case("GatherND", x, sample(np.int64, 5, 7, 1), batch_dims=2)
    yield Case("GatherND", x, np.array([[1, 2]], np.int32), opset=29, expect=x[1:2, 2])
    yield Case("ScatterND", x, [[4, 0], [-2, 3]], random(2, 17))
    yield Case("ScatterND", sample(np.int64, 3, 4), i64([[2, 1]]), i64([99]))
    for reduction in ("add", "mul", "max", "min"):
        yield Case("ScatterND", x, i64([[1], [3], [1]]), random(3, 7, 17), reduction=reduction)


def generators():
    for dtype in WIDTHS:
        yield Case("Constant", value=numpy_helper.from_array(sample(dtype, 3, 33)))
        yield Case("ConstantOfShape", [3, 33], value=numpy_helper.from_array(np.ones(1, dtype)))
    yield Case("Constant", value_int=2**60 + 1)
    yield Case("Constant", value_ints=[3, -4])
    yield Case("Constant", value_float=0.1)
    yield Case("Constant", value_floats=[0.25 * i for i in range(99)])
    for indices in ([1, 5], [[0, 1], [1, 2]]):
        parts = numpy_helper.from_array(f32([7, 8])), numpy_helper.from_array(i64(indices))
        sparse = helper.make_sparse_tensor(*parts, [2, 3])
        yield Case("Constant", sparse_value=sparse, expect=f32([[0, 7, 0], [0, 0, 8]]))
    for shape in (i64([2, 17]), [], [2, 0]):
        yield Case("ConstantOfShape", shape)
    for dtype, *bounds in [
        (np.int64, 3, 200, 3),
        (np.int32, 10, 3, -2),
        (np.int16, 5, 5, 1),
        (np.float32, 0, 1, 0.1),
        (np.float64, 1, -2, 0.5),
    ]:
        yield Case("Range", *(np.array(x, dtype) for x in bounds))
    yield Case(
        "Range",
        i64(INT64_MIN),
        i64(INT64_MAX),
        i64(INT64_MAX),
        expect=i64([INT64_MIN, -1, INT64_MAX - 1]),
    )
    for window in ({}, {"start": 1}, {"end": -1}, {"start": -9, "end": 9}, {"start": 2, "end": 1}):
        yield Case("Shape", random(2, 0, 5), **window)
    yield Case("Shape", random())
    yield Case("Size", random(2, 3, 5))


def conditions():
    def branch(op):
        result = helper.make_tensor_value_info("result", 1, None)
        return helper.make_graph(
            [
                helper.make_node(op, ["x0"], ["bit"]),
                helper.make_node("Cast", ["bit"], ["result"], to=1),
            ],
            op,
            [],
            [result],
        )

    for condition in (np.True_, np.array([False]), Stored(np.False_)):
        yield Case("If", condition, then_branch=branch("Size"), else_branch=branch("Not"))

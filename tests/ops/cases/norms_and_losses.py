import numpy as np

from ops.case import Case, Stored, f32, i64, in_double, sample
from support import random


def sums():
    x = random(3, 7, 17)
    for op in ("ReduceL1", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"):
        yield Case(op, abs(x) if op == "ReduceLogSum" else x, [0, -1], keepdims=0)
        empty = np.full((2, 1), -np.inf if "Log" in op else 0, np.float32)
        yield Case(op, random(2, 0), opset=11, axes=[1], expect=empty)
    yield Case(
        "ReduceSumSquare", i64([2**31 + 1, -3]), keepdims=0, expect=i64((2**31 + 1) ** 2 + 9)
    )
    yield Case("ReduceSumSquare", f32(3), noop_with_empty_axes=1, expect=f32(9))
    extremes = f32(
        [[np.inf, 1], [-np.inf, -np.inf], [np.nan, 1], [-1e30, -1e30], [np.inf, -np.inf]]
    )
    yield Case("ReduceLogSumExp", extremes, [1], keepdims=0, expect=lambda x, _: np.logaddexp(*x.T))
    expect = in_double(lambda x: np.logaddexp.reduce(x, None, keepdims=True))
    yield Case("ReduceLogSumExp", 900 * sample(np.float64, 3, 4), expect=expect)


def running_totals():
    x = sample(np.int64, 3, 5)
    yield Case("CumProd", x, i64(-1), opset=26, expect=x.cumprod(1))
    yield Case(
        "CumProd", f32([2, 3, 4]), i64(0), opset=26, exclusive=1, reverse=1, expect=f32([12, 4, 1])
    )
    x = f32([[-np.inf, -np.inf, 200, 200, np.inf, np.inf, np.nan, 1], random(8)])
    yield Case("LogCumSumExp", x, opset=29, axis=1, expect=lambda x: np.logaddexp.accumulate(x, 1))


def hardmaxes():
    x = sample(np.int8, 3, 4, 5).astype(np.float32)
    yield Case("Hardmax", x)
    yield Case("Hardmax", x, axis=1)
    yield Case("Hardmax", x, opset=11)
    yield Case("Hardmax", random(2, 0), expect=random(2, 0))


def vector_norms():
    image = random(2, 17, 7, 6)
    yield Case("LpPool", image, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1])
    yield Case(
        "LpPool", image, p=3, kernel_shape=[2, 2], strides=[2, 3], dilations=[1, 2], ceil_mode=1
    )
    yield Case("LpPool", image[..., 0], p=1, kernel_shape=[2], auto_pad="SAME_LOWER")
    yield Case("LpPool", f32([[[1, -9]]]), opset=1, p=0.5, kernel_shape=[2], expect=f32([[[16]]]))
    yield Case("GlobalLpPool", image, p=3)
    yield Case("GlobalLpPool", f32([[[1, -9]]]), opset=1, p=0.5, expect=f32([[[16]]]))
    yield Case("LpNormalization", image, axis=1)
    yield Case("LpNormalization", f32([[0, 0], [1, -3]]), p=1, expect=f32([[0, 0], [0.25, -0.75]]))
    yield Case("LRN", image, size=5, alpha=0.5)
    yield Case(
        "LRN", f32([[1, 2, 3]]), size=2, alpha=2.0, beta=1.0, expect=f32([[1 / 6, 2 / 14, 3 / 10]])
    )
    yield Case("MeanVarianceNormalization", image)
    expect = in_double(lambda x: (x - x.mean()) / (x.std() + 0.5))
    yield Case(
        "MeanVarianceNormalization",
        sample(np.float16, 3, 5) + 500,
        opset=29,
        axes=[0, -1],
        epsilon=0.5,
        expect=expect,
    )


def losses():
    scores, labels, weights = (
        random(3, 5, 7),
        sample(np.uint8, 3, 7).astype(np.int64) % 5,
        f32([1, 2, 3, 4, 5]),
    )
    for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        yield Case(op, scores, labels, Stored(weights), ignore_index=1)
        yield Case(op, scores[..., 0], labels[:, 0], reduction="sum")
    yield Case("SoftmaxCrossEntropyLoss", scores, labels, outputs=2, reduction="none")
    # What is ignored does not count, even where it is out of range or infinite.
    scores = f32([[-np.inf, 0], [-2, -4]])
    yield Case(
        "NegativeLogLikelihoodLoss", scores, np.int32([-100, 1]), ignore_index=-100, expect=f32(4)
    )

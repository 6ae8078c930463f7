"""The rarer functions and activations, and the ops on bits."""

import numpy as np

from ops.case import INT64_MAX, INT64_MIN, Case, f32, i64, in_double, sample
from ops.cases.elementwise import sigmoid, tanh_gelu
from support import random

EDGES = f32([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-20, np.nan])
INFINITIES = f32([np.inf, -np.inf])


def exponential_unit(x, alpha, rate=1):
    return np.where(x < 0, alpha * np.expm1(rate * x), x)


FUNCTIONS = [
    ("Tan", {}, np.tan),
    ("Asin", {}, np.arcsin),
    ("Acos", {}, np.arccos),
    ("Atan", {}, np.arctan),
    ("Sinh", {}, np.sinh),
    ("Cosh", {}, np.cosh),
    ("Asinh", {}, np.arcsinh),
    ("Acosh", {}, np.arccosh),
    ("Atanh", {}, np.arctanh),
    ("Expm1", {}, np.expm1),
    ("Log1p", {}, np.log1p),
    ("Round", {}, np.rint),
    ("Sign", {}, np.sign),
    ("Selu", {"alpha": 1.5, "gamma": 3.0}, lambda x: 3 * exponential_unit(x, 1.5)),
    ("Celu", {"alpha": 0.5}, lambda x: exponential_unit(x, 0.5, 2)),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: np.where(x > 0.5, x, 0)),
    ("Shrink", {"bias": 0.25}, lambda x: np.where(abs(x) > 0.5, x - np.sign(x) / 4, 0)),
]


def functions():
    x = np.concatenate([EDGES, random(37), INFINITIES])
    for i, (op, attributes, function) in enumerate(FUNCTIONS):
        yield Case(op, x, opset=29, expect=in_double(function), **attributes)
        if i % 4 == 0:
            other = sample((np.float16, np.float64)[i // 4 % 2], 3, 2)
            yield Case(op, other, opset=29, expect=in_double(function), **attributes)
    yield Case("Selu", random(9))
    yield Case("Selu", random(9), opset=1, expect=lambda x: 1.0507 * exponential_unit(x, 1.6732))
    yield Case("Sign", i64([INT64_MIN, 0, INT64_MAX]), expect=np.sign)
    yield Case("Sign", np.uint64([0, 2**63 + 1]), expect=np.sign)
    yield Case("Shrink", sample(np.int8, 17), lambd=1.5, bias=1.0)
    yield Case("Round", f32(-3.5))
    for negative, positive in np.ndindex(2, 2):
        yield Case("IsInf", x, detect_negative=negative, detect_positive=positive)


def gated_units():
    a, b = random(3, 17), random(3, 17, seed=1)
    yield Case("SwiGLU", a, b, opset=28, alpha=2.0, expect=a * sigmoid(2 * a) * b)
    a, b = 3 * a.astype(np.float16), b.astype(np.float16)
    expect = in_double(lambda a, b: tanh_gelu(a) * b)
    yield Case("GeGLU", a, b, opset=29, approximate="tanh", expect=expect)


def bits():
    for op, dtype, function in (
        ("BitwiseAnd", np.int8, np.bitwise_and),
        ("BitwiseOr", np.uint16, np.bitwise_or),
        ("BitwiseXor", np.int64, np.bitwise_xor),
    ):
        yield Case(op, sample(dtype, 3, 1, 5), sample(dtype, 4, 5), expect=function)
    for dtype in (np.int16, np.uint64):
        yield Case("BitwiseNot", sample(dtype, 7), expect=np.invert)
    # NumPy shifts all bits out for a distance that is negative or too long, as ONNX asks.
    distances = np.array([0, 1, 7, 8, 63, 64, 100, -1])
    for dtype in (np.int8, np.int64, np.uint64):
        x, y = np.array([[1], [-3], [100]]).astype(dtype), distances.astype(dtype)
        yield Case("BitShift", x, y, opset=28, direction="LEFT", expect=np.left_shift)
        yield Case("BitShift", x, y, opset=28, direction="RIGHT", expect=np.right_shift)

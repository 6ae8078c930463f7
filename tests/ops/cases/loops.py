"""Loop and Scan."""

import numpy as np

from ops.case import Stored, f32, given, i64, sample
from ops.flow import Program
from support import random

RECURRENCE = """
y, all, counts = Loop(n, go, x) <body = step (int64 i, bool on, float[3,8] h)
        => (still, next, row, j) {
    still = Identity(on)
    turned = Transpose(w)
    product = MatMul(h, turned)
    next = Tanh(product)
    row = Gather(table, i)
    j = Identity(i)
}>"""

GROWING = """
y = Loop("", go, x) <body = step (int64 i, bool on, float[N] v) => (still, next) {
    next = Concat<axis = 0>(v, x)
    size = Size(next)
    still = Less(size, limit)
}>"""

NESTED = """
y, sums = Loop(n, "", x) <body = outer (int64 i, bool on, float[4] v) => (still, next, sum) {
    still = Identity(on)
    next = Loop(i, "", v) <body = inner (int64 k, bool on2, float[4] u) => (still2, chosen) {
        still2 = Identity(on2)
        total = ReduceSum<keepdims = 0>(u)
        high = Greater(total, limit)
        chosen = If(high) <then_branch = down () => (a) { a = Sub(u, x) },
                           else_branch = up () => (b) { b = Add(u, u) }>
    }>
    sum = ReduceSum(next)
}>"""

WINDOWS = """
y = Loop(n, "") <body = step (int64 i, bool on) => (still, window) {
    still = Identity(on)
    start = Mul(i, two)
    end = Add(start, two)
    window = Slice(x, start, end, axis)
}>"""


def loop():
    x, w, table = random(3, 8), random(8, 8), random(6, 2)
    for form in (given, Stored):
        inputs = {"x": x, "w": form(w), "table": form(table)}
        yield Program("Loop", "y all counts", RECURRENCE, n=form(i64(5)), go=np.True_, **inputs)
    none = [x, np.zeros((0, 2), np.float32), i64([])]
    for n, go in ((0, np.True_), (-1, np.True_), (3, np.False_)):
        inputs = {"n": i64(n), "go": go, "x": x, "w": w, "table": table}
        yield Program("Loop", "y all counts", RECURRENCE, expect=none, **inputs)
    yield Program("Loop", "y", GROWING, opset=11, go=np.True_, x=random(3), limit=i64(14))
    yield Program("Loop", "y sums", NESTED, n=i64(6), x=f32([1, 2, 0, 3]), limit=f32(20))
    for x in (random(3, 9), sample(np.int8, 2, 8), random(0, 8)):
        expected = np.stack([x[:, i : i + 2] for i in range(0, 8, 2)])
        yield Program("Loop", "y", WINDOWS, n=i64(4), x=x, two=[2], axis=[1], expect=expected)


def running_sums(dtype="float", attributes="", lengths=""):
    return f"""
    sum, sums, doubles = Scan({lengths} start, a, b) <num_scan_inputs = 2, {attributes}
        body = step ({dtype}[] s, {dtype}[] p, {dtype}[] q) => (next, copy, twice) {{
            product = Mul(p, q)
            next = Add(s, product)
            copy = Identity(next)
            twice = Add(p, p)
    }}>"""


def scan():
    def case(nodes, start, a, b, **rest):
        return Program("Scan", "sum sums doubles", nodes, start=start, a=a, b=b, **rest)

    start, a, b = random(2, 3), random(5, 2, 3), random(5, 3)
    yield case(running_sums(), start, a, Stored(b), opset=9)
    yield case(running_sums("int32"), *(sample(np.int32, *shape) for shape in ((), (7,), (7,))))
    yield case(running_sums(), start, a[:0], b[:0], expect=[start, a[:0], a[:0]])
    turned = """scan_input_axes = [1, -1], scan_input_directions = [1, 0],
        scan_output_axes = [-1, 1], scan_output_directions = [0, 1],"""
    sums = start + np.cumsum(a[::-1] * b[:, None], 0)
    expected = [sums[-1], sums.transpose(1, 2, 0), 2 * a.transpose(1, 0, 2)]
    yield case(running_sums("float", turned), start, a.transpose(1, 0, 2), b.T, expect=expected)

    start, a, b = random(3, 2), random(3, 4, 2), random(3, 4, 2, seed=1)
    yield case(running_sums(lengths='"",'), start, a, b, opset=8)
    ragged = running_sums("float", "directions = [1, 0],", "lengths,")
    yield case(ragged, start, a, b, lengths=i64([2, 4, 1]), opset=8)
    yield case(ragged, start, a, b, lengths=i64([0] * 3), opset=8, expect=[start, 0 * a, 0 * a])
    empty = [start[:0], a[:0], a[:0]]
    yield case(ragged, *empty, lengths=i64([]), opset=8, expect=empty)

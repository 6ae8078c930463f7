"""Sequences and optionals, between tensors. Stored positions and lengths let the compiler see
through a sequence, and given ones leave it to the run."""

import numpy as np

from ops.case import Stored, given, i64, sample
from ops.flow import Program
from support import random

FORMS = (given, Stored)
THREE = {"a": random(2, 3), "b": random(0, 3), "c": random(4, 3)}
LIST, JOIN = "s = SequenceConstruct(a, b, c)", "y = ConcatFromSequence<axis = 0>(t)"


def sequence_edits():
    for form in FORMS:
        for at in (0, -1):
            nodes = f"{LIST} y = SequenceAt(s, at)"
            yield Program("SequenceAt", "y", nodes, at=form(np.int32(at)), **THREE)
        for at in (0, -1, 3):
            nodes = f"{LIST} t = SequenceInsert(s, a, at) u = SequenceInsert(t, c) {JOIN}"
            nodes += " z = ConcatFromSequence<axis = -2>(u)"
            yield Program("SequenceInsert", "y z", nodes, at=form(i64(at)), **THREE)
        nodes = f"{LIST} r = SequenceErase(s, at) t = SequenceErase(r) {JOIN}"
        yield Program("SequenceErase", "y", nodes, at=form(i64(-2)), **THREE)
        nodes = f"{LIST} t = SequenceErase(s, at) y = SequenceLength(t)"
        yield Program("SequenceLength", "y", nodes, at=form(i64(1)), **THREE)
        nodes = f"s = SequenceEmpty<dtype = 7>() t = SequenceInsert(s, x, at) {JOIN}"
        yield Program("SequenceEmpty", "y", nodes, x=i64([4, 5]), at=form(i64(0)), opset=11)
    nodes = "s = SequenceConstruct(a, b) t = Identity(s) y = SequenceAt(t, at)"
    yield Program("SequenceConstruct", "y", nodes, a=np.True_, b=sample(bool, 2, 2), at=i64(0))


def sequence_parts():
    x, pick = random(3, 7, 2), "y = SequenceAt(s, at) n = SequenceLength(s)"
    for form in FORMS:
        for split in (i64(3), np.int32([2, 0, 5])):
            nodes = f"s = SplitToSequence<axis = 1>(x, split) {pick}"
            yield Program("SplitToSequence", "y n", nodes, x=x, split=form(split), at=form(i64(2)))
        for join in ("axis = 0", "axis = -1, new_axis = 1"):
            nodes = f"s = SplitToSequence<axis = -2>(x, split) y = ConcatFromSequence<{join}>(s)"
            yield Program("ConcatFromSequence", "y", nodes, x=x, split=form(i64(1)))
    for length in (4, 300):
        nodes = f"s = SplitToSequence<axis = -1, keepdims = 0>(x) {pick}"
        yield Program("SplitToSequence", "y n", nodes, x=sample(np.int32, 2, length), at=i64(-3))
    nodes = "s = SplitToSequence(x) n = SequenceLength(s)"
    yield Program("SplitToSequence", "n", nodes, x=random(0, 2), expect=i64(0))


def sequence_map():
    nodes = f"""{LIST}
    t, sizes = SequenceMap(s, bias, s) <body = each (float[N,3] p, float[3] q, float[N,3] r)
            => (float[N,30] u, int64[2] v) {{
        product = Mul(p, r)
        shifted = Add(product, q)
        u = MatMul(shifted, w)
        v = Shape(p)
    }}>
    {JOIN} z = ConcatFromSequence<axis = 0, new_axis = 1>(sizes)"""
    yield Program("SequenceMap", "y z", nodes, bias=random(3), w=Stored(random(3, 30)), **THREE)


MAYBE = """
o = If(c) <then_branch = some () => (a) { a = Optional(x) },
           else_branch = none () => (b) { b = Optional<type = float[2]>() }>
has = OptionalHasElement(o)
y = If(has) <then_branch = get () => (d) { d = OptionalGetElement(o) },
             else_branch = other () => (e) { e = Neg(x) }>"""


def optionals():
    x = random(2)
    for op, c in (("Optional", np.True_), ("OptionalHasElement", np.False_)):
        for form in FORMS:
            yield Program(op, "has y", MAYBE, c=form(c), x=x, expect=[c, x if c else -x])
    yield Program("OptionalGetElement", "y", "y = OptionalGetElement(x)", x=x, expect=x)

"""Sequences and optionals as a model's inputs and outputs, in files, and where they are refused."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import opgraph
import support
from ops.case import f32, i64
from ops.flow import parse
from support import random

FIXTURES = Path(__file__).parent.parent / "formats" / "native" / "fixtures"

# The fixtures of format 1.1 hold this model.
APPENDER = """(optional(seq(float[N])) old, float[2] x, int64 n)
    => (seq(float[N]) list, optional(float[N]) last) {
    has = OptionalHasElement(old)
    start = If(has) <then_branch = kept () => (seq(float[N]) a) { a = OptionalGetElement(old) },
                     else_branch = fresh () => (seq(float[N]) b) { b = SequenceEmpty() }>
    list = Loop(n, "", start) <body = step (int64 i, bool on, seq(float[N]) s)
            => (bool still, seq(float[N]) t) {
        still = Identity(on)
        factor = Cast<to = 1>(i)
        scaled = Mul(x, factor)
        t = SequenceInsert(s, scaled)
    }>
    last = If(has) <then_branch = some () => (optional(float[N]) c) {
        end = Constant<value_int = -1>()
        tail = SequenceAt(list, end)
        c = Optional(tail)
    }, else_branch = none () => (optional(float[N]) d) { d = Optional<type = float[N]>() }>
}"""


def check_appender(session):
    x = f32([1, 2])
    for old, n in ((None, 3), ([random(5), random(0)], 40), ([random(1)], 0), (None, 0)):
        expected = [*(old or []), *(x * i for i in range(n))]
        tensors, last = session.run(None, {"old": old, "x": x, "n": i64(n)})
        support.assert_close(dict(enumerate(tensors)), dict(enumerate(expected)))
        if old is None:
            assert last is None
        else:
            support.assert_close(last, expected[-1])


@pytest.mark.parametrize("suffix", ["og", "json", "onnx"])
def test_they_survive_a_file(suffix, tmp_path):
    onnx.save(parse(APPENDER), tmp_path / "given.onnx")
    path = support.convert(tmp_path / "given.onnx", tmp_path / f"model.{suffix}")
    check_appender(opgraph.InferenceSession(path))
    if suffix == "onnx":
        onnx.checker.check_model(path, full_check=True)
        check_appender(onnxruntime.InferenceSession(path))


@pytest.mark.parametrize("name", ["1.1.og", "1.1.json"])
def test_the_first_files_that_held_them_still_run(name):
    check_appender(opgraph.InferenceSession(FIXTURES / name))


def test_the_command_describes_them_but_has_no_files_for_them():
    assert support.info(parse(APPENDER))["inputs"][0]["dtype"] == "optional(sequence(float32))"
    model = parse("(float[2] x) => (s) { s = SequenceConstruct(x) }")
    assert "output 's' is sequence(float32), which is not supported" in support.refusal(model)


def test_lists_that_branch_from_one_do_not_see_each_other():
    text = """(seq(float[]) s, float[] a, float[] b) => (s, t, u, w) {
        t = SequenceInsert(s, a)
        u = SequenceInsert(s, b)
        shorter = SequenceErase(t)
        w = SequenceInsert(shorter, b)
    }"""
    session = opgraph.InferenceSession(parse(text).SerializeToString())
    results = session.run(None, {"s": [f32(1)], "a": f32(2), "b": f32(3)})
    assert [np.stack(each).tolist() for each in results] == [[1], [1, 2], [1, 3], [1, 3]]


def test_a_sequence_that_the_compiler_sees_through_costs_no_stage():
    text = """(float[N,6] x) => (y) {
        s = SplitToSequence<axis = 1>(x, two)
        first = SequenceAt(s, zero)
        positive = Relu(first)
        t = SequenceErase(s, zero)
        u = SequenceInsert(t, positive)
        y = ConcatFromSequence<axis = 1>(u)
    }"""
    model, x = parse(text, two=i64(2), zero=i64(0)), random(3, 6)
    expected = np.hstack([x[:, 2:], np.maximum(x[:, :2], 0)])
    support.assert_close(support.run(model, {"x": x}), {"y": expected})
    assert support.info(model, {"x": x})["stages"] == 1


NONE = "o = Optional<type = float[2]>()"
LIST = "s = SequenceConstruct(x, x)"


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (f"{LIST} y = Relu(s)", "input 0 cannot be sequence(float32)"),
        (f"{NONE} y = Shape(o)", "input 0 cannot be optional(float32)"),
        (f"{NONE} y = OptionalGetElement(o)", "(OptionalGetElement): the optional is empty"),
        ("y = Optional()", "needs an input or the attribute 'type'"),
        ("y = SequenceLength(x)", "float32, which cannot be the sequence"),
        (f"{LIST} y = SequenceConstruct(s)", "sequence(float32), which cannot be in this"),
        (f"{LIST} y = SequenceInsert(s, two)", "int64, which cannot be in this sequence"),
        (f"{LIST} y = SequenceAt(s, two)", "position 2 is outside a sequence of length 2"),
        ("e = SequenceEmpty() s = SequenceErase(e) y = SequenceLength(s)", "position -1"),
        ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "the sequence is empty"),
        (f"{LIST} y = ConcatFromSequence<axis = 1>(s)", "axis 1 is outside rank 1"),
        ("s = SplitToSequence(x, zero) y = SequenceLength(s)", "parts cannot have length 0"),
        ("s = SplitToSequence(x, parts) y = SequenceLength(s)", "do not add up to axis 0 of [2]"),
        (
            "s = SplitToSequence(w, two) y = ConcatFromSequence<axis = 1>(s)",
            "shapes [2,1] and [1,1] cannot be joined",
        ),
        (
            f"""{LIST} e = SequenceEmpty()
            t = SequenceMap(s, e) <body = each (a, b) => (c) {{ c = Add(a, b) }}>
            y = SequenceLength(t)""",
            "input 1 has 0 tensors, but input 0 has 2",
        ),
        (
            f"""{NONE} y = Loop(zero, "", o)
            <body = step (i, on, optional(float[2]) v) => (on, x) {{ }}>""",
            "(Loop): output 0 is an empty optional",
        ),
    ],
    ids=lambda value: "" if "=" in value else value,
)
def test_a_misuse_is_refused(nodes, cause):
    constants = {"zero": i64(0), "two": i64(2), "parts": i64([3, -1]), "w": random(601, 1)}
    assert cause in support.refusal(parse(f"(float[2] x) => (y) {{ {nodes} }}", **constants))

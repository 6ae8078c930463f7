"""Every oneDNN kind, on each engine, against NumPy."""

import json

import numpy as np
import pytest

from ops.onednn.backward import all_gradients
from ops.onednn.files import (
    assert_result,
    carried,
    check,
    document,
    op,
    side_by_side,
    tensor,
    use,
)
from ops.onednn.formulas import conv_transpose, evaluate, widened
from ops.onednn.forward import all_uses, integers, positive, retyped, typed, window
from support import assert_close, info, random, run

USES = all_uses()
GRADIENTS = all_gradients()
ENGINES = ("reference", None)


def test_every_kind_is_covered():
    assert len({*USES, *GRADIENTS, "End", "Wildcard"}) == 88


@pytest.mark.parametrize("kind", USES)
def test_forward(kind):
    expected = [evaluate(each) for each in USES[kind]]
    for engine in ENGINES:
        check(USES[kind], expected, engine=engine)


def slope_along(gradient, index, direction):
    """How fast the sum of y times dy changes as that input moves, by central differences."""
    step, sums = 1e-6, []
    for sign in (1, -1):
        inputs = list(gradient.forward.inputs)
        inputs[index] = widened(inputs[index]) + sign * step * direction
        sums.append(np.sum(evaluate(gradient.forward, inputs)[0] * gradient.dy))
    return (sums[0] - sums[1]) / (2 * step)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", GRADIENTS)
def test_backward(kind, engine):
    """A wrong element would show along almost any direction."""
    model, feeds, names = side_by_side([gradient.use for gradient in GRADIENTS[kind]])
    results = run(model, feeds, engine=engine)
    for gradient, outputs in zip(GRADIENTS[kind], names, strict=True):
        for name, index in zip(outputs, gradient.wanted, strict=True):
            assert results[name].shape == gradient.forward.inputs[index].shape, str(gradient.use)
            for seed in (11, 12):
                direction = random(*results[name].shape, dtype=np.float64, seed=seed)
                terms = results[name] * direction
                error = abs(terms.sum() - slope_along(gradient, index, direction))
                assert error <= 1e-5 * np.abs(terms).sum(), str(gradient.use)


@pytest.mark.parametrize("name", ["bf16", "f16"])
def test_backward_in_16_bits_rounds_only_its_results(name):
    narrow = [retyped(gradients[0].use, "f32", name) for gradients in GRADIENTS.values()]
    wide = [retyped(each, name, "f32") for each in narrow]
    model, feeds, names = side_by_side(wide)
    results = run(model, feeds)
    check(narrow, [[results[uid] for uid in outputs] for outputs in names])


def test_gradients_at_kinks_and_ties():
    x, ones = typed("f32", [-3, 0, 3]), np.ones(3, np.float32)
    pool = {"kernel": [3], "strides": [1], "pads_begin": [0], "pads_end": [0]}
    dy = typed("f32", [np.inf, 1]).reshape(1, 2, 1)
    uses, expected = zip(
        (use("AbsBackward", x, ones), [-1, 0, 1]),
        (use("ReLUBackward", x, ones), [0, 0, 1]),
        (use("ClampBackward", x, ones, min=-3.0, max=3.0), [0, 1, 0]),
        (use("HardSwishBackward", x, ones), [0, 0.5, 1]),
        (use("HardSigmoidBackward", x, ones, alpha=0.25, beta=0.25), [0, 0.25, 0]),
        (use("GELUBackward", x * 1e30, ones, mode="gelu_tanh"), [0, 0.5, 1]),
        (use("MaxPoolBackward", ones.reshape(1, 3, 1), dy[:, 1:], **pool), [[[1], [0], [0]]]),
        (
            use("InterpolateBackward", random(1, 4, 1), dy, sizes=[2], mode="nearest"),
            [[[0], [np.inf], [0], [1]]],
        ),
        strict=True,
    )
    for engine in ENGINES:
        check(uses, [[each] for each in expected], engine=engine)


@pytest.mark.parametrize(
    ("offset", "kept"),
    [(0, "11110000111100000000000011110000"), (5, "10011111000111011111100101010001")],
)
def test_dropout_keeps_what_onednn_does(offset, kept):
    """As oneDNN 3.13.4 gave them. Offset 0 has a scheme of its own."""
    numbers = typed("s64", 2**33 + 7), typed("s64", offset), typed("f32", 0.5)
    mask = np.array([int(digit) for digit in kept])
    check([use("Dropout", np.ones(32, np.float32), *numbers, out="f32 u8")], [[2 * mask, mask]])


@pytest.mark.parametrize("weights_format", ["IOX", "XOI"])
@pytest.mark.parametrize("rank", [1, 2])
def test_grouped_conv_transpose_has_a_scale_for_each_output_channel(weights_format, rank):
    x, q = random(1, 4, *[3] * rank), integers("s8", 4, 3, *[2] * rank)
    scales, zps = positive(6), integers("s8", 6)
    attrs = window(rank, dilations=[1] * rank, groups=2)
    by_input = [np.repeat(v.reshape(2, 3, *[1] * rank), 2, 0) for v in (scales, zps)]
    expected = conv_transpose(x, (q.astype(float) - by_input[1]) * by_input[0], **attrs)
    axis = 1
    if weights_format == "XOI":
        q, axis = np.moveaxis(q, (0, 1), (-1, -2)), -2
    lists = {"scales": scales.tolist(), "zps": zps.tolist(), "qtype": "per_channel", "axis": axis}
    attrs |= {"data_format": "NCX", "weights_format": weights_format}
    w = tensor(2, "f32")
    model = document(
        [
            op(0, "Dequantize", [tensor(1, "s8", q.shape)], [w], **lists),
            op(1, "ConvTranspose", [tensor(0, "f32", x.shape), w], [tensor(3, "f32")], **attrs),
        ]
    )
    assert_result(run(model, {"0": x, "1": carried(q)})["3"], expected, "f32", "y")


def test_end_makes_an_output_and_costs_nothing():
    x, inner = random(2, 3), tensor(1, "f32", (2, 3))
    ops = [
        op(0, "ReLU", [tensor(0, "f32", x.shape)], [inner]),
        op(1, "End", [inner], []),
        op(2, "Square", [inner], [tensor(2, "f32")]),
    ]
    for engine in ENGINES:
        results = run(document(ops), {"0": x}, engine=engine)
        assert_close(results, {"1": np.maximum(x, 0), "2": np.maximum(x, 0) ** 2})
    assert len(info(document(ops[:2]), {"0": x})["groups"]) == 1


def test_shapes_that_only_a_run_knows_pass_through_every_kind():
    """Each op's first input comes from a reduction whose axes are an input, so it has no rank."""
    uses = [listed[0] for kind, listed in USES.items() if kind not in ("Select", "TypeCast")]
    uses = [each for each in uses if each.inputs[0].dtype == np.float32]
    uses += [gradients[0].use for gradients in GRADIENTS.values()]
    model, feeds, _ = side_by_side(uses)
    expected, ops = run(model, feeds), json.loads(model)["graph"]
    for uid, each in enumerate(list(ops), 1000):
        first = each["inputs"][0]
        feeds[str(first["id"])] = feeds[str(first["id"])][None]
        stacked = tensor(first["id"], "f32", [1, *first["shape"]])
        each["inputs"][0] = tensor(uid, "f32")
        ops.append(op(uid, "ReduceSum", [stacked, tensor(999, "s32", [1])], [each["inputs"][0]]))
    assert_close(run(document(ops), feeds | {"999": typed("s32", [0])}), expected)

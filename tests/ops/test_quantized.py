"""Quantised ops: what they refuse, and what they run on."""

import numpy as np
import pytest

import support
from ops.case import Case, Stored, f32
from ops.cases.microsoft import Microsoft, i32
from ops.cases.quantized import codes, operand, scales
from sketch import Sketch
from support import random

X, Q, ONE, ZERO = random(2, 3), codes(np.uint8, 2, 3), f32(1), np.uint8(0)
IMAGE, KERNEL = codes(np.uint8, 1, 2, 5), codes(np.uint8, 4, 2, 3)
FEW_BITS = [random(1, 32), codes(np.uint8, 2, 2, 8), scales(2, 2)]
GRID = {"K": 32, "N": 2, "block_size": 16}

BROKEN = [
    (Case("QuantizeLinear", X, scales(2)), "the scale has shape [2], but needs [3]"),
    (Case("QuantizeLinear", X, scales(3), ZERO), "the zero point has shape []"),
    (Case("QuantizeLinear", X, scales(2, 1), block_size=2), "needs [2,2]"),
    (Case("QuantizeLinear", X, ONE, block_size=-1), "block_size"),
    (Case("QuantizeLinear", X, ONE, ZERO, output_dtype=3), "output_dtype cannot be int8"),
    (Case("QuantizeLinear", X, ONE, opset=23, precision=6), "precision cannot be int32"),
    (Case("DequantizeLinear", Q, scales(3), axis=2), "axis 2"),
    (Case("DequantizeLinear", Q, ONE, np.int8(0)), "input 2 is int8"),
    (Case("MatMulInteger", Q, Q), "inner lengths"),
    (Case("MatMulInteger", Q, Q.T, codes(np.uint8, 3)), "needs [2]"),
    (Case("MatMulInteger", Q, Q.T, Q), "does not broadcast to [2,1]"),
    (Case("MatMulInteger", Q, Q.T, np.int8(0)), "input 2 is int8"),
    (Case("ConvInteger", IMAGE, KERNEL, codes(np.uint8, 2)), "single"),
    (Case("ConvInteger", IMAGE, KERNEL, None, codes(np.uint8, 2)), "needs [4]"),
    (Case("QLinearConv", IMAGE, ONE, ZERO, KERNEL, ONE, ZERO, ONE, ZERO, i32([1])), "the bias"),
    (Case("Pack", Q, opset=29), "needs bits"),
    (Case("Pack", Q, opset=29, radix=256, group_size=8), "63 bits"),
    (Case("Unpack", Q, np.int64(9), opset=29, bits=3), "9 codes"),
    (Case("DequantizePacked", Q[0], opset=29, format="gguf:q4_0", shape=[32]), "needs [18]"),
    (Case("DequantizePacked", Q[0], opset=29, format="gguf:iq1_s", shape=[256]), "gguf:iq1_s"),
    (Microsoft("MatMulNBits", *FEW_BITS, bits=3, **GRID), "bits must be"),
    (Microsoft("MatMulNBits", *FEW_BITS, bits=8, **GRID), "B has shape [2,2,8]"),
    (Microsoft("MatMulNBits", *FEW_BITS, codes(np.uint8, 1), **GRID), "zero_points"),
    (Microsoft("MatMulNBits", *FEW_BITS, None, i32([2] * 32), **GRID), "no block 2"),
    (Microsoft("MatMulNBits", *FEW_BITS, weight_prepacked=1, **GRID), "not supported"),
    (Microsoft("MatMulNBits", *FEW_BITS, K=2**62, N=2, block_size=16), "elements"),
    (Microsoft("GatherBlockQuantized", Q, [0], scales(2, 2), block_size=16), "needs [2,1]"),
    (Microsoft("QGemm", Q, ONE, ZERO, Q.T, ONE, ZERO, None, ONE), "both a scale and"),
    (Microsoft("QLinearAdd", Q, ONE, ZERO, Q, ONE, ZERO), "input 6"),
    (Microsoft("QLinearConcat", ONE, ZERO, Q, ONE, ZERO, Q, axis=0), "input 6"),
    (
        Microsoft("QLinearGlobalAveragePool", IMAGE, ONE, ZERO, ONE, ZERO, channels_last=1),
        "not supported",
    ),
]


@pytest.mark.parametrize(("case", "cause"), BROKEN, ids=str)
def test_a_broken_node_is_refused(case, cause):
    message = support.refusal(case.model(), case.feeds())
    assert f"node 'subject' ({case.op}" in message
    assert cause in message


def test_both_of_two_quantisations_take_effect():
    s = Sketch()
    x = s.given(f32([0.4, 0.8, 2.6, 200, -3]))
    for scale in (0.5, 2.0):
        x = s.DequantizeLinear(s.QuantizeLinear(x, scale), scale)
    s.check(x, expected=[f32([0, 0, 2, 128, 0])])


def test_tied_weights_are_dequantised_for_each_reader():
    s = Sketch()
    x, weights = s.input(7, 33), s.constant(codes(np.int8, 33, 17))
    s.check(*(x @ s.DequantizeLinear(weights, scale) for scale in (0.5, 0.25)))


def test_a_dynamically_quantised_layer_stays_in_floats():
    s = Sketch()
    q, scale, zero_point = s.DynamicQuantizeLinear(s.input(7, 300), outputs=3)
    product = s.MatMulInteger(q, codes(np.int8, 300, 33) // 2, zero_point)
    plan = s.check(s.Cast(product, to=1) * (scale * 0.01) + s.weight(33))
    assert {group["engine"] for group in plan.report["groups"]} == {"cpu"}
    assert next(ops for ops in plan.groups if "MatMul" in ops).endswith("MatMul+Mul+Add")


@pytest.mark.parametrize(
    "case",
    [
        Case(
            "QLinearConv",
            *operand(np.uint8, (1, 70, 9, 9)),
            *operand(np.int8, (8, 70, 3, 3), 8, kind=Stored),
            ONE,
            ZERO,
        ),
        Case("MatMulInteger", codes(np.uint8, 7, 3000), Stored(codes(np.int8, 3000, 17))),
        Microsoft("MatMulNBits", FEW_BITS[0], *map(Stored, FEW_BITS[1:]), **GRID),
    ],
    ids=str,
)
def test_products_run_on_tuned_kernels(case):
    groups = support.info(case.model(), case.feeds())["groups"]
    assert {group["engine"] for group in groups} == {"cpu"}

"""For each rewrite rule, graphs on which it must fire and near misses on which it must not.

Either way, the results are ONNX Runtime's with its own optimisations off.
"""

import math
import re
from functools import partial

import numpy as np
import pytest

import support
from sketch import Sketch

CASES = []


def case(rule, fires, misses):
    """Registers a graph, with the sets of arguments on which the rule fires and does not."""

    def register(build):
        for expected, variants in ((True, fires), (False, misses)):
            for arguments in variants:
                label = f"{rule}-{'fires' if expected else 'declines'}-{build.__name__}{arguments}"
                CASES.append(pytest.param(rule, expected, partial(build, **arguments), id=label))
        return build

    return register


@case(
    "group-heads",
    [{}, {"queries": 1}, {"mask": (2, 6, 1, 9)}, {"mask": (9,)}, {"tiles": True}],
    [{"shared": 1}, {"repeats_values": False}],
)
def repeated_heads(s, queries=7, shared=2, mask=(2, 1, 1, 9), tiles=False, repeats_values=True):
    def repeated(width):
        x = s.Unsqueeze(s.input(2, shared, 9, width), [1 if tiles else 2])
        groups = [6 // shared, shared] if tiles else [shared, 6 // shared]
        return s.Reshape(s.Expand(x, [2, *groups, 9, width]), [2, 6, 9, width])

    keys = s.Transpose(s.Reshape(repeated(8), [12, 9, 8]), perm=[0, 2, 1])
    scores = s.input(2, 6, queries, 8) @ s.Reshape(keys, [2, 6, 8, 9]) + s.input(*mask)
    return s.Softmax(scores) @ (repeated(5) if repeats_values else s.input(2, 6, 9, 5))


@case("rotary", [{}, {"table": (40,)}], [{"cut": 10}, {"table": (5, 1)}, {"op": "Abs"}])
def rotary(s, cut=20, table=(2, 1, 5, 40), op="Neg"):
    x = s.Transpose(s.input(2, 5, 3, 40), perm=[0, 2, 1, 3])
    first, second = s.Slice(x, [0], [cut], [-1]), s.Slice(x, [cut], [99], [3])
    turned = s.Concat(getattr(s, op)(second), first, axis=-1)
    return x * s.input(*table) + turned * s.input(*table)


@case(
    "stripe-convolutions",
    [
        {},
        {"link": "Swish", "kernel": 5, "stride": 2, "pads": [1, 1, 2, 2]},
        {"link": None, "kernel": 2, "pads": [3, 0, 0, 1]},
        {"expands": False, "link": "Relu", "kernel": 7},
        {"projects": False, "stride": 3},
    ],
    [{"height": 3}, {"dilation": 2}, {"link": "Tanh"}, {"kernel": 9}],
)
def inverted_residual(
    s,
    expands=True,
    projects=True,
    link="Clip",
    height=29,
    kernel=3,
    stride=1,
    dilation=1,
    pads=None,
):
    def activated(x):
        if link == "Clip":
            return s.Clip(x, -0.5, 2.0)
        return x * s.Sigmoid(x) if link == "Swish" else getattr(s, link)(x) if link else x

    wide = 115
    x = s.input(2, 5 if expands else wide, height, 41)
    if expands:
        x = activated(s.Conv(x, s.weight(wide, 5, 1, 1), s.weight(wide)))
    window = {
        "pads": pads or [kernel // 2] * 4,
        "strides": [stride] * 2,
        "dilations": [dilation] * 2,
    }
    x = activated(s.Conv(x, s.weight(wide, 1, kernel, kernel), group=wide, **window))
    return (
        s.Abs(s.Conv(x, s.weight(70, wide, 1, 1), s.weight(70)) + s.input(70, 1, 1))
        if projects
        else x
    )


@case("drop-identity", [{}], [{"factor": 2.0}, {"factor": [[[1.0]]]}])
def times_one(s, factor=1.0):
    return s.Relu(s.input(2, 3) * factor)


@case("drop-identity", [{"via": 1}], [{"via": 10}, {"via": 6}])
def cast_and_back(s, via):
    return s.Cast(s.Cast(s.input(5) * 100.0, to=via), to=1)


@case("power-to-product", [{"power": 2.0}, {"power": 3.0}], [{"power": 4.0}, {"power": [[2.0]]}])
def powers(s, power):
    return s.input(19) ** power


@case("integer-product-to-float", [{"depth": 5}, {"depth": 600}, {"depth": 3000}], [{"to": 11}])
def integer_product_as_float(s, depth=5, to=1):
    a, b = (s.given(np.uint8(255 - abs(support.random(*x)))) for x in ((3, depth), (depth, 7)))
    return s.Cast(s.MatMulInteger(a, b), to=to)


def whole_numbers(dtype, *shape):
    return (abs(support.random(*shape)) * 30).astype(dtype)


@case(
    "integer-product",
    [{}, {"axis": 1}, {"dtype": np.int8}],
    [{"axis": 0}, {"by_rows": True}, {"dtype": np.uint16}, {"depth": 33100}],
)
def dequantized_product(s, axis=None, by_rows=False, dtype=np.uint8, depth=24):
    x = s.given(whole_numbers(dtype, 5, depth))
    x = (
        s.DequantizeLinear(x, s.weight(5), axis=0)
        if by_rows
        else s.DequantizeLinear(x, 0.1, dtype(9))
    )
    w = whole_numbers(np.int8, depth, 24)
    return x @ s.DequantizeLinear(w, 0.3 if axis is None else s.weight(24), axis=axis)


@case("integer-product", [{}], [{"zero": 0.5}, {"zero": 256.0}, {"axis": 1}])
def dequantized_convolution(s, zero=3.0, axis=0):
    x = (s.Cast(s.given(whole_numbers(np.uint8, 1, 8, 5, 5)), to=1) - zero) * 0.1
    w = s.DequantizeLinear(whole_numbers(np.int8, 8, 8, 3, 3), s.weight(8), axis=axis)
    return s.Conv(x, w, s.weight(8), pads=[1] * 4)


@case(
    "coded-weights",
    [{}, {"block": 16}, {"shape": (1, 32, 24)}],
    [
        {"block": 4},
        {"block": 24},
        {"axis": 1},
        {"constant": False},
        {"shape": (24, 32), "transposes": True},
    ],
)
def weights_in_blocks(s, block=8, axis=0, constant=True, shape=None, transposes=False):
    codes = (s.constant if constant else s.given)(whole_numbers(np.int8, 32, 24))
    grid = (-(-32 // block), 24) if axis == 0 else (32, 24 // block)
    w = s.DequantizeLinear(codes, s.weight(*grid), axis=axis, block_size=block)
    w = s.Reshape(w, shape) if shape else w
    return s.input(3, 32) @ (s.Transpose(w) if transposes else w)


@case("half-product", [{}], [{"factor": 3.0}, {"stored": np.int16}])
def widened_weights(s, stored=np.float16, factor=None):
    w = s.Cast(whole_numbers(stored, 9, 11), to=1)
    return s.input(4, 9) @ (w * factor if factor else w)


@case(
    "gather-narrow",
    [{}, {"axis": 0}, {"axis": 1}, {"axis": 1, "along": 1}, {"is_half": True}],
    [{"constant": False}, {"axis": 1, "block_size": 4}],
)
def embedding(s, constant=True, is_half=False, along=0, **grid):
    table = (s.constant if constant else s.given)(
        whole_numbers(np.float16 if is_half else np.int8, 12, 12)
    )
    shape = (12, 3) if "block_size" in grid else (12,) if grid else ()
    parameters = s.weight(*shape), whole_numbers(np.int8, *shape)
    real = s.Cast(table, to=1) if is_half else s.DequantizeLinear(table, *parameters, **grid)
    return s.Gather(real, s.given([[3, -1, 0], [7, 7, 11]]), axis=along)


@case("pool-bytes", [{}, {"dtype": np.int8}], [{"scale": -0.5}, {"dilations": [2, 2]}])
def pool_of_dequantized(s, dtype=np.uint8, scale=0.5, **window):
    x = s.DequantizeLinear(
        s.given(whole_numbers(np.uint8, 1, 5, 6, 7).astype(dtype) * 3), scale, dtype(7)
    )
    return s.MaxPool(x, kernel_shape=[3, 2], pads=[1] * 4, **window)


@case("keep-quantized", [{}], [{"scale": 0.3}, {"zero": np.uint8(8)}, {"zero": np.int8(7)}])
def quantized_again(s, scale=0.1, zero=None):
    x = s.DequantizeLinear(s.given(np.arange(256, dtype=np.uint8).reshape(8, 32)), 0.1, np.uint8(7))
    return s.QuantizeLinear(s.Transpose(x), scale, np.uint8(7) if zero is None else zero)


@case(
    "gelu",
    [{}, {"order": 1}, {"order": 2}],
    [{"half": 0.6}, {"one": 2.0}, {"root": 1.5}, {"other": True}, {"half": [[[0.5]]]}],
)
def gelu_by_erf(s, order=0, half=0.5, one=1.0, root=2**0.5, other=False):
    x = s.input(3, 19)
    curve = s.Erf((s.input(3, 19) if other else x) / root) + one
    return [lambda: x * curve * half, lambda: x * half * curve, lambda: x * (curve * half)][order]()


@case("gelu", [{}, {"factored": True}], [{"cubic": 0.05}, {"power": 2.0}])
def gelu_by_tanh(s, cubic=0.044715, power=3.0, factored=False):
    x, slope = s.input(3, 19), math.sqrt(2 / math.pi)
    inner = x * slope * (x * cubic * x + 1.0) if factored else (x + x**power * cubic) * slope
    return x * 0.5 * (s.Tanh(inner) + 1.0)


@case("silu", [{}, {"alpha": 1.702}], [{"other": True}, {"keep_gate": True}])
def silu(s, alpha=None, other=False, keep_gate=False):
    x = s.input(3, 19)
    gate = s.Sigmoid(s.input(3, 19) if other else x * alpha if alpha else x)
    return (x * gate, gate) if keep_gate else x * gate


@case(
    "log-softmax",
    [{}, {"axes": ([0], [0])}],
    [{"axes": ([0], [1])}, {"axes": ([0, 1], [0, 1])}, {"keep": 0}, {"other": True}],
)
def log_softmax(s, axes=([1], [-1]), keep=1, other=False):
    x = s.input(5, 5)
    shifted = x - s.ReduceMax(s.input(5, 5) if other else x, axes[0])
    return shifted - s.Log(s.ReduceSum(s.Exp(shifted), axes[1], keepdims=keep))


def over_root(s, x, square, spelling):
    if spelling == "power":
        return x * square**-0.5
    root = s.Sqrt(square)
    if spelling == "divide":
        return x / root
    return x * (s.Reciprocal(root) if spelling == "reciprocal" else s.Div(1.0, root))


SPELLINGS = [{"spelling": name} for name in ("divide", "reciprocal", "one over", "power")]


@case(
    "layer-norm",
    [*SPELLINGS, {"axes": [1, 2]}, {"gain": (5, 1)}, {"keep_mean": True}],
    [{"axes": [1]}, {"mean_axes": [1, 2]}, {"keepdims": 0}],
)
def layer_norm(s, spelling="divide", axes=(-1,), gain=(5,), keep_mean=False, **mean_options):
    x, keepdims = s.input(5, 5, 5) + 3.0, mean_options.get("keepdims", 1)
    mean = s.ReduceMean(x, mean_options.get("mean_axes", axes), keepdims=keepdims)
    centred = x - mean
    variance = s.ReduceMean(centred**2.0, axes, keepdims=keepdims)
    y = over_root(s, centred, variance + 1e-5, spelling) * s.weight(*gain) + s.weight(*gain)
    return (y, mean) if keep_mean else y


@case("rms-norm", SPELLINGS, [{"axis": 0}, {"power": 4.0}])
def rms_norm(s, spelling="divide", axis=-1, power=2.0):
    x = s.input(7, 131)
    return s.weight(131) * over_root(s, x, s.ReduceMean(x**power, [axis]) + 1e-6, spelling)


@case("group-norm", [{}, {"groups": 1}], [{"groups": 4}, {"back": (2, 6, 5, 4)}])
def group_norm(s, groups=3, back=(2, 6, 4, 5)):
    grouped = s.Reshape(s.input(2, 6, 4, 5), [0, groups, -1])
    normed = s.InstanceNormalization(grouped, s.weight(groups), s.weight(groups))
    return s.Reshape(normed, back) * s.weight(6, 1, 1) + s.weight(6, 1, 1)


@case(
    "affine-into-norm",
    [{}, {"shape": (1, 1, 5)}],
    [{"shape": (5, 1)}, {"shape": (1,)}, {"shape": (1, 1, 1, 5)}, {"keep": True}],
)
def gain_after_norm(s, shape=(5,), keep=False):
    normed = s.LayerNormalization(s.input(2, 5, 5), s.weight(5), s.weight(5))
    y = normed * s.weight(*shape) + s.weight(*shape)
    return (y, normed) if keep else y


def batch_norm(s, x, channels):
    variance = s.Abs(s.weight(channels)) + 0.5
    return s.BatchNormalization(x, *(s.weight(channels) for _ in range(3)), variance)


@case(
    "batch-norm-into-conv",
    [{}, {"group": 2}, {"bias": False}, {"op": "ConvTranspose", "group": 2}],
    [{"keep": True}, {"variable": True}],
)
def conv_then_norm(s, op="Conv", group=1, bias=True, keep=False, variable=False):
    shape = (6, 4 // group, 3, 3) if op == "Conv" else (4, 6 // group, 3, 3)
    weights = s.input(*shape) if variable else s.weight(*shape)
    y = getattr(s, op)(s.input(2, 4, 7, 7), weights, s.weight(6) if bias else None, group=group)
    return (batch_norm(s, y, 6), y) if keep else batch_norm(s, y, 6)


@case("batch-norm-into-conv", [{}], [])
def two_convs_share_weights(s):
    weights = s.weight(6, 4, 3, 3)
    return tuple(batch_norm(s, s.Conv(s.input(1, 4, 7, 7), weights), 6) for _ in range(2))


@case(
    "attention",
    [
        {},
        {"mask": None},
        {"mask": (7, 1)},
        {"mask": ()},
        {"guard": 0.0},
        {"guard": 1.0},
        {"early": True},
    ],
    [{"axis": 2}, {"keep": True}, {"mask": (4, 2, 3, 7, 7)}],
)
def attention(s, mask=(2, 1, 1, 7), axis=-1, guard=None, early=False, keep=False):
    q, k, v = (s.Transpose(s.input(2, 7, 3, 5), perm=[0, 2, 1, 3]) for _ in range(3))
    k = s.Transpose(k, perm=[0, 1, 3, 2])
    scores = (q * 0.6) @ (k * 0.7) if early else q @ k / 2.5
    weights = s.Softmax(scores if mask is None else scores + s.input(*mask), axis=axis)
    if guard is not None:
        weights = s.Where(s.IsNaN(weights), guard, weights)
    return (weights @ v, weights) if keep else weights @ v


@case("conversion-into-attention", [{"stored": np.float16}, {"stored": np.int8}], [{"stored": int}])
def attention_on_cast_values(s, stored):
    values = s.Cast(s.given((support.random(7, 5) * 9).astype(stored)), to=1)
    return s.Softmax(s.input(4, 3) @ s.input(3, 7)) @ values


@case("gather-to-slice", [{"index": 1}, {"index": [-1]}, {"index": [[2]]}], [{"index": [0, 1]}])
def gather_one(s, index):
    return s.Gather(s.input(2, 3, 4), index, axis=1)


@case("cancel-transposes", [{"perm": [2, 0, 1]}], [{"perm": [1, 2, 0]}, {"perm": [0, 2, 1]}])
def two_transposes(s, perm):
    return s.Relu(s.Transpose(s.Transpose(s.input(3, 3, 3), perm=[1, 2, 0]), perm=perm))


@case(
    "elementwise-before-view",
    [{}, {"other": (2, 3, 4)}, {"other": ()}],
    [{"other": (3, 1)}, {"other": (5, 2, 3, 4)}, {"keep": True}],
)
def add_after_reshape(s, other=(4,), keep=False):
    viewed = s.Reshape(s.input(6, 5) @ s.weight(5, 4), [2, 3, 4])
    y = viewed + s.input(*other)
    return (y, viewed) if keep else y


@case("elementwise-before-view", [{"other": (3, 1)}, {"other": (4, 3, 2)}], [])
def add_after_transpose(s, other):
    viewed = s.Transpose(s.input(2, 3, 5) @ s.weight(5, 4), perm=[2, 1, 0])
    return s.Relu(viewed + s.input(*other))


@case("cast-across-view", [{}], [{"keep": True}])
def dequantize_by_groups(s, keep=False):
    wide = s.Cast(s.given(support.random(6, 4, dtype="float16")), to=1)
    y = s.Reshape(wide, [2, 3, 4]) * s.input(2, 1, 4)
    return (y, wide) if keep else y


@case("cast-across-view", [{}], [{"keep": True}])
def cast_after_transpose(s, keep=False):
    viewed = s.Transpose(s.Relu(s.input(3, 5)))
    y = s.Cast(viewed, to=10)
    return (y, viewed) if keep else y


@pytest.mark.parametrize(("rule", "fires", "build"), CASES)
def test_rule(rule, fires, build):
    s = Sketch()
    outputs = build(s)
    plan = s.check(*outputs if isinstance(outputs, tuple) else (outputs,))
    assert (rule in plan.rules) == fires, plan.rules


def test_every_rule_has_both_kinds_of_case():
    sources = "".join(path.read_text() for path in (support.ROOT / "src/passes").glob("*.c"))
    rules = re.findall(r'\.name = "(.*?)"', sources)
    assert {tuple(case.values[:2]) for case in CASES} == {
        (rule, fires) for rule in rules for fires in (True, False)
    }


@pytest.mark.parametrize("build", [layer_norm, rms_norm, group_norm, attention, conv_then_norm])
def test_a_recognised_pattern_is_one_kernel(build):
    s = Sketch()
    groups = s.check(build(s)).groups
    assert len([ops for ops in groups if ops not in ("Copy", "Add")]) == 1, groups


def test_rules_can_be_switched_off_by_name():
    s = Sketch()
    model = s.model(silu(s), gelu_by_erf(s), powers(s, 2.0))
    assert support.info(model, s.inputs, disable="gelu, silu")["rules"] == {"power-to-product": 1}


def test_patterns_are_recognised_in_the_ops_of_old_opsets():
    s = Sketch(opset=11)
    assert s.check(attention(s, axis=3)).groups == ["FusedAttention"]
    s = Sketch(opset=11)
    assert "attention" not in s.check(attention(s, axis=2)).rules
    s = Sketch(opset=7)
    assert "batch-norm-into-conv" in s.check(conv_then_norm(s)).rules


def test_what_a_rule_builds_goes_to_the_best_engine():
    s = Sketch()
    assert s.check(s.input(19) ** 3).groups == ["Mul+Mul"]


def test_an_infinite_gain_stays_outside_its_norm():
    s = Sketch()
    normed = s.LayerNormalization(s.input(8, 3), s.weight(3), s.weight(3))
    assert "affine-into-norm" not in s.check(normed * [1.0, math.inf, 1.0]).rules


def test_extreme_scales_stay_outside_attention():
    s = Sketch()
    q, k = (s.given(support.random(4, 4, seed=i) * 3e19) * 1e-19 for i in range(2))
    assert "attention" not in s.check(s.Softmax(q @ k) @ s.input(4, 4)).rules

"""Graphs that tempt a compiler into a rewrite that does not hold."""

import numpy as np
import pytest
from onnx import TensorProto

import support
from ops.case import f32, i64
from pitfalls.checks import check, gives
from sketch import Sketch
from support import make_graph, make_model, node, random

IMAGE, KERNEL = random(1, 8, 3, 5), random(4, 8, 1, 1)
A, B = random(4, 3), random(3, 4)


def pointwise(x, kernel=KERNEL):
    return np.einsum("nchw,oc->nohw", x, kernel[..., 0, 0])


def test_01_an_output_in_the_middle_of_a_chain(s):
    middle = s.given(A) @ B + 1.0
    check({middle: A @ B + 1, s.Relu(middle): np.maximum(A @ B + 1, 0)})


def test_02_a_second_reader_sees_the_values_before_the_relu(s):
    y = s.Conv(s.given(IMAGE), KERNEL)
    check({s.Relu(y): np.maximum(pointwise(IMAGE), 0), s.Neg(y): -pointwise(IMAGE)})


def test_03_a_column_is_no_bias(s):
    check({s.given(A) @ B + random(4, 1): A @ B + random(4, 1)})


@pytest.mark.parametrize("shape", [(3, 1), (5,), (4, 1, 5)])
def test_04_a_factor_that_varies_across_the_image(s, shape):
    check({s.Conv(s.given(IMAGE), KERNEL) * random(*shape): pointwise(IMAGE) * random(*shape)})


def test_05_a_factor_that_makes_the_channels(s):
    x, factor = random(1, 1, 3, 5), random(1, 8, 1, 1)
    check({s.Conv(s.given(x) * factor, KERNEL): pointwise(x * factor)})


def test_06_a_single_element_that_adds_an_axis(s):
    check({s.given(A[:2]) @ B[:, :3] * [[[2.0]]]: 2 * (A[:2] @ B[:, :3])[None]})


def padded(s, values):
    return s.Pad(s.given(f32([[values]])), [0, 0, 1, 0, 0, 1])


def test_07_padded_zeros_win_a_max_pool(s):
    check({s.MaxPool(padded(s, [-3, -1]), kernel_shape=[2], strides=[2]): [[[0.0, 0]]]})


def test_08_padded_zeros_count_in_an_average(s):
    x = padded(s, [4, 8])
    plain = s.AveragePool(x, kernel_shape=[2], strides=[2])
    with_own_pads = s.AveragePool(x, kernel_shape=[3], strides=[3], pads=[1, 1])
    check({plain: [[[2.0, 4]]], with_own_pads: [[[2.0, 4]]]})


def test_09_a_clip_from_zero_keeps_its_upper_bound(s):
    y = s.given(f32([[-1], [1], [5]])) @ [[2.0]] + [1.0]
    check({s.Clip(y, 0.0, 6.0): [[0.0], [3], [6]]})


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int8, np.int64])
def test_10_a_relu_and_a_clip_in_another_type(s, dtype):
    x = s.given(np.array([-3, 0, 1, 3], dtype))
    low, high = s.constant(np.array(-1, dtype)), s.constant(np.array(1, dtype))
    s.initializers = {name: bound.astype(dtype) for name, bound in s.initializers.items()}
    check({s.Clip(s.Relu(x), low, high): np.array([0, 0, 1, 1], dtype)})


def test_11_casts_that_lose_something_stay(s):
    def via(x, first, second):
        return s.Cast(s.Cast(s.given(x), to=first), to=second)

    check(
        {
            via(f32(0.4), TensorProto.INT32, TensorProto.BOOL): False,
            via(f32([1e5, 2049]), TensorProto.FLOAT16, TensorProto.FLOAT): [np.inf, 2048],
            via(np.int8([-1]), TensorProto.UINT8, TensorProto.INT64): [255],
        },
        tolerance=0,
    )


def test_12_an_initializer_that_is_an_input():
    def model(version):
        nodes = [node("MatMul", "a b", "y")]
        return make_model(nodes, {"a": A, "b": B}, "y", {"b": B}, opset=8, ir_version=version)

    gives(model(4), {"a": A}, {"y": A @ B})
    gives(model(4), {"a": A, "b": -B}, {"y": A @ -B})
    gives(model(3), {"a": A}, {"y": A @ B})
    assert [port["name"] for port in support.info(model(3))["inputs"]] == ["a"]


def batch_norm(s, x, gains):
    zeros = np.zeros_like(gains)
    return s.BatchNormalization(x, gains, zeros, zeros, zeros + 1, epsilon=0.0)


def test_13_two_folds_into_one_weight(s):
    kernel, first, second = s.constant(KERNEL), f32([1, 2, 3, 4]), f32([-1, 5, 0, 2])
    check(
        {
            batch_norm(s, s.Conv(s.given(IMAGE), kernel), gains): pointwise(IMAGE)
            * gains[:, None, None]
            for gains in (first, second)
        }
    )


def test_13_two_readers_of_one_quantised_weight(s):
    x, w = np.uint8(abs(random(3, 40)) * 50), np.int8(random(40, 40) * 30)
    tied = s.constant(w)
    plain = s.MatMulInteger(s.given(x), tied)
    shifted = s.MatMulInteger(s.given(x), tied, np.uint8(3), np.int8(-2))
    turned = s.MatMulInteger(s.given(x), s.Transpose(tied))
    x, w = np.int32(x), np.int32(w)
    check({plain: x @ w, shifted: (x - 3) @ (w + 2), turned: x @ w.T})


def test_14_a_fold_into_a_grouped_conv_transpose(s):
    kernel, gains = random(8, 3, 1, 1), f32([1, 2, 3, 4, 5, 6])
    y = batch_norm(s, s.ConvTranspose(s.given(IMAGE), kernel, group=2), gains)
    groups = np.einsum("gchw,gco->gohw", IMAGE.reshape(2, 4, 3, 5), kernel.reshape(2, 4, 3))
    check({y: groups.reshape(1, 6, 3, 5) * gains[:, None, None]})


@pytest.mark.parametrize(("axis", "shape"), [(1, (4,)), (2, (4, 1)), (2, (1,))])
def test_15_a_spelled_out_norm_that_is_not_the_usual_one(s, axis, shape):
    x, gain, bias = random(2, 4, 4), random(*shape), random(*shape, seed=1)
    given = s.given(x)
    centred = given - s.ReduceMean(given, [axis])
    y = centred / s.Sqrt(s.ReduceMean(centred**2.0, [axis]) + 1e-5) * gain + bias
    deviation = np.sqrt(x.var(axis, keepdims=True) + 1e-5)
    check({y: (x - x.mean(axis, keepdims=True)) / deviation * gain + bias})


def test_16_sibling_gathers_keep_their_ranks(s):
    x = s.given(A)
    check({s.Gather(x, index, axis=1): A[:, index] for index in (0, [1], 2)})


def test_17_two_quantisations_in_a_row(s):
    x = s.given(f32([1.4, 2.6, 5.4, -300, 300]))
    for scale, zero in ((1.0, np.int8(0)), (2.0, np.int8(100))):
        x = s.DequantizeLinear(s.QuantizeLinear(x, scale, zero), scale, zero)
    check({x: [0.0, 4, 4, -128, 54]})


def loop_body(nodes, carried, outputs):
    inputs = {"trip": i64(0), "goes_on": np.True_, **carried}
    return make_graph([node("Identity", "goes_on", "again"), *nodes], inputs, f"again {outputs}")


def test_18_values_that_only_subgraphs_read_and_names_that_they_reuse():
    branch = make_graph([node("Add", "x inner", "sum")], {}, "sum")
    choice = node("If", "goes_on", "next", then_branch=branch, else_branch=branch)
    body = loop_body([choice], {"x": f32(0)}, "next")
    nodes = [node("Neg", "x", "inner"), node("Loop", "trips yes start", "y", body=body)]
    stored = {"trips": i64(3), "yes": np.True_, "start": f32(100)}
    gives(make_model(nodes, {"x": f32(2)}, "y", stored), {"x": f32(2)}, {"y": 94.0})


def test_19_the_trip_counter_as_a_scan_output():
    body = loop_body([node("Identity", "trip", "count")], {}, "count")
    model = make_model([node("Loop", ["trips", ""], "y", body=body)], {"trips": i64(3)}, "y")
    gives(model, {"trips": i64(3)}, {"y": [0, 1, 2]})


@pytest.mark.parametrize("name", ["", "None"])
def test_20_axes_of_one_name_differ(name):
    s = Sketch()
    a, b = s.given(random(3)), s.given(random(500))
    y = s.Concat(s.Neg(a), s.Neg(b), axis=0)
    declared = dict.fromkeys(s.inputs, (np.float32, [name]))
    expected = -np.concatenate(list(s.inputs.values()))
    gives(make_model(s.nodes, declared, y.name), s.inputs, {y.name: expected})

"""Corners of single ops."""

import numpy as np
import pytest

import support
from ops.case import INT64_MAX, INT64_MIN, f32, i64
from pitfalls.checks import check
from sketch import Sketch
from support import random


def signal(s, *values):
    return s.given(f32([[values]]))


def test_21_no_window_starts_in_the_end_padding(s):
    y = s.MaxPool(signal(s, 1, 2, 3), kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)
    check({y: [[[1.0, 3]]]})


def test_22_an_overhang_is_no_padding(s):
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    check({s.AveragePool(signal(s, 2, 4, 9), **window): [[[3.0, 9]]]})


def test_23_automatic_padding_of_a_conv(s):
    def conv(mode, **window):
        return s.Conv(signal(s, 1, 2, 3), [[[1.0, 1]]], auto_pad=mode, **window)

    check(
        {
            conv("SAME_UPPER"): [[[3.0, 5, 3]]],
            conv("SAME_LOWER"): [[[1.0, 3, 5]]],
            conv("SAME_UPPER", strides=[2]): [[[3.0, 3]]],
            conv("SAME_UPPER", dilations=[2]): [[[2.0, 4, 2]]],
        }
    )


def test_24_automatic_padding_of_a_conv_transpose(s):
    def spread(mode):
        return s.ConvTranspose(signal(s, 1, 2), [[[1.0, 1, 1]]], strides=[2], auto_pad=mode)

    check({spread("SAME_UPPER"): [[[1.0, 1, 3, 2]]], spread("SAME_LOWER"): [[[1.0, 3, 2, 2]]]})


def resized(s, x, mapping, *targets):
    return s.Resize(x, None, *targets, mode="linear", coordinate_transformation_mode=mapping)


def test_25_resizing_to_one_element(s):
    x, wanted = (
        signal(s, 0, 10, 20, 30),
        {"half_pixel": 15.0, "pytorch_half_pixel": 0.0, "align_corners": 0.0},
    )
    check({resized(s, x, mapping, None, [1, 1, 1]): [[[y]]] for mapping, y in wanted.items()})


def test_26_a_scale_counts_even_if_the_length_stays(s):
    y = resized(s, signal(s, 0, 11, 22, 33), "asymmetric", [1, 1, 1.1])
    check({y: [[[0.0, 10, 20, 30]]]})


def test_27_slicing_backwards(s):
    def back(end, step=-1):
        return s.Slice(s.given(f32([1, 2, 3])), [-1], [end], [0], [step])

    check(
        {
            back(INT64_MIN): [3.0, 2, 1],
            back(-1): [],
            back(INT64_MAX): [],
            back(INT64_MIN, INT64_MIN): [3.0],
            back(INT64_MAX, INT64_MAX): [3.0],
        }
    )


def test_28_a_negative_pad_crops(s):
    check({s.Pad(s.given(f32([1, 2, 3])), [-1, 1]): [2.0, 3, 0]})


def test_29_empty_sums_are_written(s):
    """Other values pass through the workspace first."""
    soiled = s.Softmax(s.Softmax(s.input(4, 4), axis=0))
    product = s.Slice(soiled, [0], [0], [1]) @ s.input(0, 4)
    total = s.ReduceSum(s.Slice(soiled, [0], [0], [0]), [0])
    check(
        {
            s.Softmax(product): np.full((4, 4), f32(0.25)),
            product: np.zeros((4, 4), "f"),
            total: np.zeros((1, 4), "f"),
        }
    )


def test_30_a_sum_without_axes(s):
    x = s.given(f32([[1, 2], [3, 4]]))
    check({s.ReduceSum(x, noop_with_empty_axes=1): [[1.0, 2], [3, 4]], s.ReduceSum(x): [[10.0]]})


@pytest.mark.parametrize(("opset", "count"), [(11, 12), (13, 4)])
def test_31_the_default_axis_of_a_softmax(opset, count):
    s = Sketch(opset)
    x, shares = s.given(np.zeros((2, 3, 4), "f")), np.full((2, 3, 4), f32(1 / count))
    firsts = f32(np.arange(24).reshape(2, 3, 4) % count == 0)
    check({s.Softmax(x): shares, s.LogSoftmax(x): np.log(shares), s.Hardmax(x): firsts})


def test_32_dividing_negative_integers(s):
    x = s.given(i64(-7))
    floored = (x - s.Mod(x, 2)) / 2
    check({x / 2: -3, s.Mod(x, 3): 2, s.Mod(x, 3, fmod=1): -1, floored: -4})


def test_33_integer_powers_are_exact(s):
    check({s.given(i64(11)) ** 9: 2357947691})


def test_34_a_nan_comes_through_wherever_it_sits(s):
    x = np.where(np.eye(67, dtype=bool), f32(np.nan), f32(0.5))
    given, half = s.given(x), s.given(np.full(67, f32(0.5)))
    results = [s.Relu(given), s.Clip(given, 0.0, 1.0)]
    results += [op(*pair) for op in (s.Min, s.Max) for pair in ((given, half), (half, given))]
    maxima = [s.ReduceMax(given, [axis], keepdims=0) for axis in (0, 1)]
    check(dict.fromkeys(results, x) | dict.fromkeys(maxima, np.full(67, f32(np.nan))))


def test_35_a_query_that_sees_no_key():
    s = Sketch(opset=23)
    q, k, v = s.input(1, 1, 2, 4), s.input(1, 1, 3, 4), s.given(np.ones((1, 1, 3, 1), "f"))
    seen = np.array([[True], [False]]).repeat(3, 1)
    mask = s.given(np.where(seen, f32(0), f32(-np.inf)))
    spelled = s.Softmax(q @ s.Transpose(k, perm=[0, 1, 3, 2]) + mask) @ v
    zeros = [[[[1.0], [0]]]]
    check(
        {
            s.Attention(q, k, v, s.given(seen)): zeros,
            s.Attention(q, k, v, mask): zeros,
            spelled: [[[[1.0], [np.nan]]]],
        }
    )
    assert "attention" in support.info(s.model(spelled), s.inputs)["rules"]


def test_36_a_layer_norm_far_from_zero(s):
    y = s.LayerNormalization(s.given(f32([50000, 50001, 50002])), [1.0, 1, 1])
    check({y: [-1.2247, 0, 1.2247]})


def test_37_float16_norms_of_thousands():
    s = Sketch(opset=23)
    x, gain = s.given(np.float16([3000, -3000])), np.float16([1, 1])
    check(
        dict.fromkeys(
            [s.RMSNormalization(x, gain), s.LayerNormalization(x, gain)], np.float16([1, -1])
        )
    )


def test_38_a_log_sum_exp_does_not_overflow(s):
    check({s.ReduceLogSumExp(s.given(f32([100, 100]))): [100.693]})


@pytest.mark.parametrize("stored", [False, True])
def test_39_sums_of_pairs_do_not_saturate(s, stored):
    weights = (s.constant if stored else s.given)(np.int8([[127], [127]]))
    check({s.MatMulInteger(s.given(np.uint8([[255, 255]])), weights): np.int32([[64770]])})


def test_40_ties_go_to_even_before_the_zero_point(s):
    static = s.QuantizeLinear(s.given(f32([0.5, 1.5, 2.5])), 1.0, np.uint8(1))
    y, scale, zero = s.DynamicQuantizeLinear(s.given(f32([0.5, 1.5, 2.5, -1, 254])), outputs=3)
    check(
        {static: np.uint8([1, 3, 3]), y: np.uint8([1, 3, 3, 0, 255]), scale: 1.0, zero: np.uint8(1)}
    )


def test_41_quantising_zeros(s):
    y, scale, zero = s.DynamicQuantizeLinear(s.given(np.zeros(5, "f")), outputs=3)
    check({y: np.zeros(5, np.uint8), scale: 1.0, zero: np.uint8(0)})


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_42_winograd_is_as_accurate_as_the_direct_form(s, dtype):
    x, kernel = random(1, 32, 18, 18, dtype=dtype), random(32, 32, 3, 3, dtype=dtype)
    windows = np.lib.stride_tricks.sliding_window_view(np.float64(x), (3, 3), axis=(2, 3))
    y = s.Conv(s.given(x), kernel)
    check({y: np.einsum("ncyxij,ocij->noyx", windows, kernel).astype(dtype)})
    for disabled in ("", "winograd"):
        groups = support.info(s.model(y), s.inputs, disable=disabled)["groups"]
        assert any("winograd" in group["kernel"] for group in groups) == (not disabled)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_43_recurrent_layers_with_the_batch_first(s, op, gates):
    x, start = random(2, 5, 3), random(2, 1, 4)
    weights = random(1, 4 * gates, 3), random(1, 4 * gates, 4)

    def layer(s, x, start, **attributes):
        inputs = s.given(x), *weights, None, None, s.given(start)
        return getattr(s, op)(*inputs, outputs=2, hidden_size=4, **attributes)

    usual = Sketch()
    model = usual.model(*layer(usual, x.swapaxes(0, 1).copy(), start.swapaxes(0, 1).copy()))
    all_states, last_state = support.run_onnxruntime(model, usual.inputs).values()
    y, last = layer(s, x, start, layout=1)
    check({y: all_states.transpose(2, 0, 1, 3), last: last_state.swapaxes(0, 1)})
    model = s.model(*layer(s, x, start, time_major=0))
    assert "attribute 'time_major'" in support.refusal(model, s.inputs)

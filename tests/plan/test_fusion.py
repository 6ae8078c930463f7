"""What fuses, and the places where fusing or folding has given other runtimes wrong results."""

import numpy as np
import pytest

import support
from sketch import Sketch


@pytest.fixture
def s():
    return Sketch()


def floats(values):
    return np.array(values, np.float32)


def test_a_convolution_takes_its_residual_and_activation(s):
    x = s.input(2, 5, 9, 7)
    y = s.Relu(s.Conv(x, s.weight(5, 5, 3, 3), s.weight(5), pads=[1] * 4) + x)
    assert s.check(y).groups == ["Conv+Add+Relu"]


def test_a_product_takes_a_long_tail_with_every_kind_of_broadcast(s):
    y = s.input(3, 7, 9) @ s.weight(9, 67)
    y = s.Tanh(s.Sigmoid(y * s.input(3, 1, 1)) + s.input(7, 1)) * y + s.input(3, 1, 67)
    assert s.check(y).groups == ["MatMul+Mul+Sigmoid+Add+Tanh+Mul+Add"]


def test_a_chain_too_long_for_one_group_is_split(s):
    y = s.input(5, 33)
    for _ in range(20):
        y = s.Where(s.Greater(y, s.input(33)), s.Max(y, s.input(5, 1), s.input(5, 33)), y * 0.5)
    assert 1 < len(s.check(y).groups) < 40


def test_a_group_with_the_most_operands(s):
    y = s.input(5, 33)
    for _ in range(12):
        y = s.Where(s.given(support.random(5, 33, seed=len(s.nodes)) > 1), s.input(33), y)
    assert len(s.check(y).groups) == 1


def test_an_inner_value_that_is_an_output_keeps_its_own_value(s):
    inner = s.input(4, 8) @ s.weight(8, 5) + s.weight(5)
    assert s.check(s.Relu(inner), inner).groups == ["MatMul+Add", "Relu"]


def test_a_second_reader_sees_values_from_before_the_activation(s):
    y = s.Conv(s.input(1, 3, 6, 6), s.weight(4, 3, 3, 3))
    assert s.check(s.Relu(y), s.ReduceMin(y)).outputs[1] < 0


def test_a_column_vector_is_no_bias(s):
    s.check(s.input(4, 4) @ s.weight(4, 4) + s.weight(4, 1))


@pytest.mark.parametrize("shape", [(4, 1), (4,), (4, 4), (4, 1, 1), (2, 1, 1, 1)])
def test_a_factor_after_a_convolution_may_vary_along_any_axis(s, shape):
    s.check(s.Conv(s.input(2, 3, 6, 6), s.weight(4, 3, 3, 3)) * s.weight(*shape))


def test_a_factor_may_widen_a_convolutions_input(s):
    s.check(s.Conv(s.input(1, 1, 6, 6) * s.weight(1, 8, 1, 1), s.weight(4, 8, 3, 3)))


def test_one_element_may_raise_the_rank(s):
    assert s.check(s.input(2, 4) @ s.weight(4, 3) * [[[2.0]]]).outputs[0].shape == (1, 2, 3)


@pytest.mark.parametrize(
    ("op", "values", "expected"), [("MaxPool", [-3, -1], [0, 0]), ("AveragePool", [4, 8], [2, 4])]
)
def test_padding_with_zeros_counts_in_a_pooling(s, op, values, expected):
    padded = s.Pad(s.given(floats([[values]])), [0, 0, 1, 0, 0, 1])
    y = getattr(s, op)(padded, kernel_shape=[2], strides=[2])
    s.check(y, expected=[floats([[expected]])])


def test_a_clip_from_zero_keeps_its_upper_bound(s):
    y = s.Clip(s.input(9, 40) @ s.weight(40, 9) + s.weight(9), 0.0, 6.0)
    assert s.check(y).outputs[0].max() == 6


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32])
def test_a_clip_after_a_relu_reads_its_bounds_in_their_own_type(s, dtype):
    x = s.given(np.array([-2, -1, 0, 1, 2], dtype))
    y = s.Clip(s.Relu(x), s.CastLike(-1.0, x), s.CastLike(1.0, x))
    s.check(y, expected=[np.array([0, 0, 0, 1, 1], dtype)])


def test_two_clamps_after_a_product_both_count(s):
    y = s.check(s.Clip(s.Relu(s.input(9, 40) @ s.weight(40, 9)), -1.0, 1.0)).outputs[0]
    assert (y.min(), y.max()) == (0, 1)


def test_a_chain_of_casts_keeps_every_rounding(s):
    truth = s.Cast(s.Cast(s.given(floats(0.4)), to=6), to=9)
    rounded = s.Cast(s.Cast(s.given(floats([1e5, 2049])), to=10), to=1)
    s.check(truth, rounded, expected=[np.False_, floats([np.inf, 2048])])


def test_sibling_gathers_keep_or_drop_their_axis(s):
    x = s.input(3, 4)
    shapes = [y.shape for y in s.check(s.Gather(x, 0), s.Gather(x, [1]), s.Gather(x, 2)).outputs]
    assert shapes == [(4,), (1, 4), (4,)]


def test_nan_comes_through_a_fused_clamp(s):
    x = floats([[1, 2], [np.nan, 0], [-1, -2]])
    y = s.Clip(s.given(x) @ s.constant(np.ones((2, 19))), 0.0, 2.0)
    s.check(y, expected=[np.clip(x @ np.ones((2, 19), np.float32), 0, 2)])


def test_equal_nodes_run_once_and_unread_ones_not_at_all(s):
    x, weights = s.input(4, 8), s.weight(8, 8)
    s.Softmax(x)
    assert s.check(x @ weights + x @ weights).groups == ["MatMul+Add"]


def test_nodes_that_differ_in_an_attribute_both_run(s):
    x = s.input(4, 4)
    assert s.check(s.Softmax(x, axis=0) - s.Softmax(x, axis=1)).calls.count("softmax") == 2


def test_constants_and_shape_arithmetic_fold_away(s):
    x = s.input(2, 3, 40)
    weights = s.Transpose(s.Tanh(s.weight(30, 20) @ s.weight(20, 120)))
    flat = s.Reshape(x, s.Concat(s.Shape(x, end=1), [-1], axis=0))
    assert s.check(flat @ weights).groups == ["MatMul"]


def test_views_of_one_constant_are_packed_apart(s):
    x, weights = s.input(3, 20), s.weight(40, 20)
    top, bottom = s.Split(weights, num_outputs=2, outputs=2)
    s.check(x @ top, x @ bottom, x @ s.Transpose(top), s.input(20, 20) + s.Transpose(bottom))


def test_types_without_a_kernel_go_to_the_reference_engine(s):
    y = s.Relu(s.Cast(s.Sqrt(s.Cast(s.Abs(s.input(9)), to=11)), to=1))
    report = s.check(y).report
    assert [group["engine"] for group in report["groups"]] == ["cpu", *["reference"] * 3, "cpu"]
    assert report["partitions"] == 3


def test_shape_arithmetic_keeps_no_partitions_apart():
    nodes = [
        support.node("Relu", "x", "a"),
        support.node("Shape", "a", "shape"),
        support.node("Abs", "shape", "target"),
        support.node("Reshape", "a target", "b"),
        support.node("Softmax", "b", "y"),
    ]
    model = support.make_model(nodes, {"x": (np.float32, ["n"])}, "y")
    assert support.info(model, {"x": support.random(5)})["partitions"] == 1


def test_a_folded_constant_serves_many_readers(s):
    stack = s.Cast(s.constant(support.random(4, 20, 20, dtype=np.float16)), to=1)
    y, offset = s.input(3, 20), s.weight(20, 20)
    for layer, part in enumerate(s.Split(stack, num_outputs=4, outputs=4)):
        offset = offset * 0.9
        y = s.Tanh(y @ s.Gather(stack, layer) @ part @ offset * 0.01) + s.Gather(offset, layer)
    s.check(y)


def test_tiny_results_keep_their_logarithms(s):
    x = s.given(floats([0, -15, -20, -80, -87, -95]))
    exact = s.inputs["x0"].astype(np.float64)
    expected = [exact - np.log(np.exp(exact).sum()), np.log(np.logaddexp(exact, 0))]
    s.check(s.Log(s.Softmax(x)), s.Log(s.Softplus(x)), expected=list(map(floats, expected)))

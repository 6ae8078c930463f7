"""Views are strides, layouts carry on from op to op, and the workspace is reused."""

import numpy as np
import pytest

from sketch import Sketch


@pytest.fixture
def s():
    return Sketch()


def test_a_chain_of_views_needs_no_kernel(s):
    x = s.Slice(s.input(4, 6, 10), [-1, 1], [-5, 9], [0, 2], [-1, 1])
    x = s.Expand(s.Unsqueeze(s.Transpose(x, perm=[1, 0, 2]), [0]), [2, 1, 1, 1])
    assert s.check(x @ s.weight(8, 3)).groups == ["MatMul"]


def test_a_reshape_that_strides_cannot_express_is_copied(s):
    flat = s.Reshape(s.Transpose(s.input(5, 7)), [35])
    assert s.check(s.Softmax(flat)).calls == ["copy", "softmax"]


def test_channels_stay_last_between_convolutions(s):
    y = s.Conv(s.input(1, 3, 12, 12), s.weight(8, 3, 3, 3))
    y = s.MaxPool(y, kernel_shape=[2, 2], strides=[2, 2])
    y = s.LayerNormalization(s.Transpose(y, perm=[0, 2, 3, 1]), s.weight(8))
    y = s.Conv(s.Transpose(y, perm=[0, 3, 1, 2]), s.weight(8, 1, 3, 3), group=8)
    assert "copy" not in s.check(s.GlobalAveragePool(y)).calls


def test_a_sum_around_the_channels_needs_no_copy(s):
    assert s.check(s.ReduceMean(s.input(3, 5, 6, 7), [0, 2, 3])).calls == ["reduce"]


def test_producers_write_straight_into_a_concat(s):
    x = s.input(2, 3, 6, 6)
    left, right = (s.Relu(s.Conv(x, s.weight(n, 3, 1, 1))) for n in (5, 19))
    joined = s.Concat(left, right, s.Sigmoid(left), axis=1)
    assert "copy" not in s.check(s.GlobalAveragePool(joined)).calls


def test_a_value_may_be_in_a_concat_twice_and_in_another_too(s):
    y = s.Relu(s.input(3, 4))
    s.check(s.Concat(y, s.input(3, 1), y, axis=1), s.Concat(s.weight(20, 4), y, axis=0), y)


def test_outputs_may_be_inputs_constants_and_each_other(s):
    x = s.input(3, 4)
    y = s.Relu(x)
    s.check(s.Identity(x), s.Identity(s.weight(9, 9)), y, s.Flatten(y, axis=0), s.Transpose(y))


def test_empty_tensors_pass_through(s):
    empty = s.Relu(s.input(4, 0))
    expected = [np.zeros((4, 5), np.float32), np.zeros((0, 4), np.float32)]
    joined = s.Concat(empty, empty @ s.weight(0, 5), axis=1)
    s.check(joined, s.Transpose(empty), expected=expected)


def test_a_long_chain_takes_turns_between_two_buffers(s):
    y = s.input(64, 256)
    for _ in range(10):
        y = s.Softmax(y * 8.0)
    assert s.check(y).report["workspace_bytes"] == 2 * 64 * 256 * 4


def test_attention_keeps_no_matrix_of_scores(s):
    y = s.Softmax(s.input(1000, 8) @ s.input(8, 1000)) @ s.input(1000, 8)
    report = s.check(y).report
    assert report["workspace_bytes"] / report["threads"] < 1000 * 1000 * 4 / 20

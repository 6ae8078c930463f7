"""16-bit and 8-bit tensors on the float32 kernels, against the reference engine."""

import numpy as np
import pytest
from onnx import TensorProto

import support
from sketch import Sketch


@pytest.fixture
def s():
    return Sketch()


def whole(s, *shape, dtype=np.float16, make=None):
    """Small whole numbers, whose products and sums are exact whatever their order."""
    values = support.random(*shape, seed=len(s.inputs) + len(s.initializers)) * 2
    return (make or s.given)(np.round(values).astype(dtype))


def check(s, y, **options):
    """Each instruction set gives the reference engine's result, in one group on the CPU engine."""
    model = s.model(y)
    expected = support.run(model, s.inputs, engine="reference")
    for isa in support.ISAS:
        results = support.run(model, s.inputs, isa=isa, threads=3, **options)
        support.assert_close(results, expected, label=isa)
        support.assert_same_bits(support.run(model, s.inputs, isa=isa, threads=1), results)
    (group,) = support.info(model, s.inputs)["groups"]
    assert group["engine"] == "cpu"
    calls = group["calls"].split("+")
    assert "elementwise" not in calls[calls.index(group["kernel"]) + 1 :], "the tail did not fuse"
    return group


def image(s, channels=5):
    return whole(s, 2, channels, 9, 7)


KERNELS = {
    "f16-weights-gemm": lambda s: whole(s, 2, 200, 9) @ whole(s, 9, 131),
    "direct-conv": lambda s: s.ConvTranspose(
        image(s), whole(s, 5, 7, 3, 3), whole(s, 7), strides=[2, 2]
    ),
    "winograd-4x4": lambda s: s.Conv(
        whole(s, 1, 64, 22, 21), whole(s, 70, 64, 3, 3, make=s.constant)
    ),
    "depthwise-conv": lambda s: s.Conv(image(s, 19), whole(s, 19, 1, 3, 3), group=19),
    "pool": lambda s: s.AveragePool(image(s), kernel_shape=[2, 3], pads=[1] * 4),
    "resize": lambda s: s.Resize(image(s), None, None, [2, 5, 11, 13], mode="linear"),
    "group-norm": lambda s: s.InstanceNormalization(image(s), whole(s, 5), whole(s, 5)),
    "layer-norm": lambda s: s.LayerNormalization(whole(s, 300, 35), whole(s, 35)),
    "softmax": lambda s: s.Softmax(image(s), axis=1),
    "reduce": lambda s: s.ReduceMean(whole(s, 40, 70, 3, 50), [1]),
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_kernel_takes_float16_and_a_tail(s, kernel):
    y = KERNELS[kernel](s)
    shape = support.info(s.model(y), s.inputs)["groups"][0]["shape"]
    y = s.Relu(y * whole(s, shape[-1]) + whole(s, *shape))
    assert check(s, y)["kernel"] == kernel


def test_a_result_that_winograd_must_redo_is_stored_in_its_type(s):
    x = np.ones((1, 64, 22, 21), np.float16)
    x[0, 3, 4, 5] = np.inf
    y = s.Conv(s.given(x), s.constant(np.full((70, 64, 3, 3), 0.5, np.float16)))
    assert check(s, y)["kernel"].startswith("winograd")


def test_a_sum_deeper_than_the_cache_goes_on_in_float32(s):
    check(s, whole(s, 7, 9000) @ whole(s, 9000, 70))


def dequantized(s, *shape):
    values = s.Cast(whole(s, *shape, dtype=np.int8), to=TensorProto.FLOAT)
    return (values - 1.0) * 0.25


@pytest.mark.parametrize("to", ["INT8", "UINT8", "FLOAT16", "BOOL"])
def test_a_channels_last_convolution_is_one_group_with_all_around_it(s, to):
    x = s.Transpose(dequantized(s, 2, 6, 5, 3), perm=[0, 3, 1, 2])
    weights = s.Transpose(dequantized(s, 3, 3, 3, 19), perm=[3, 2, 0, 1])
    y = s.Transpose(s.Conv(x, weights, pads=[1] * 4), perm=[0, 2, 3, 1])
    y = y * s.Clip(y, 0.0, 2.0) + dequantized(s, 2, 6, 5, 19)
    for inner in (TensorProto.BFLOAT16, TensorProto.FLOAT16) * 3:
        y = s.Cast(s.Cast(y, to=inner), to=TensorProto.FLOAT) + dequantized(s, 19)
    y = s.Where(s.given(support.random(6, 1, 1) > 0), y, -3.0)
    group = check(s, s.Cast(y, to=getattr(TensorProto, to)))
    assert "copy" not in group["calls"]


def test_a_batch_norm_with_run_time_parameters_is_in_the_tail(s):
    y = s.Conv(s.input(2, 3, 6, 6), s.input(4, 3, 3, 3))
    variance = s.given(np.abs(support.random(4)))
    check(s, s.Relu(s.BatchNormalization(y, s.input(4), s.input(4), s.input(4), variance)))


def test_a_program_may_hold_as_many_values_as_it_has_nodes(s):
    terms = [whole(s, 3, 700) * whole(s, 700) for _ in range(32)]
    y = terms.pop()
    while terms:
        y = y + terms.pop()
    check(s, y)


def test_a_conversion_that_two_kernels_share_stands_alone(s):
    x = s.Cast(whole(s, 4, 8), to=TensorProto.FLOAT)
    assert s.check(x @ s.weight(8, 3), s.Softmax(x)).groups == ["Cast", "MatMul", "Softmax"]


def test_float32_work_before_a_kernel_is_no_conversion(s):
    x = s.Transpose(s.Tanh(s.input(8, 4)))
    assert s.check(x @ s.weight(8, 3)).groups == ["Tanh", "MatMul"]

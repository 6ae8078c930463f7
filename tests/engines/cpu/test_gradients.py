"""The backward kernels on seeded shapes, against the reference engine."""

from random import Random

import numpy as np
import pytest

import support
from ops.onednn.files import side_by_side, use


class Window:
    """A sliding window in one to three dimensions, and tensors that fit it."""

    def __init__(self, rng, dilates):
        rank = rng.choice([1, 2, 2, 3])
        self.kernel, strides, dilations, before, after = (
            [rng.choice(choices) for _ in range(rank)]
            for choices in ([1, 2, 3], [1, 1, 2, 3], [1, 1 + dilates], [0, 1, 2], [0, 1])
        )
        self.inputs = [rng.choice([5, 6, 19 if rank < 3 else 7]) for _ in range(rank)]
        self.outputs = [
            (self.inputs[i] + before[i] + after[i] - (self.kernel[i] - 1) * dilations[i] - 1)
            // strides[i]
            + 1
            for i in range(rank)
        ]
        self.images, self.format = rng.choice([1, 3]), rng.choice(["NCX", "NXC"])
        self.attrs = {"strides": strides, "pads_begin": before, "pads_end": after}
        self.attrs |= {"data_format": self.format} | ({"dilations": dilations} if dilates else {})

    def tensor(self, channels, lengths, seed):
        shape = [channels, *lengths] if self.format == "NCX" else [*lengths, channels]
        return support.random(self.images, *shape, seed=seed)

    def x_and_dy(self, inputs, outputs):
        return self.tensor(inputs, self.inputs, 1), self.tensor(outputs, self.outputs, 2)


def backward_weights(rng):
    window, groups = Window(rng, dilates=True), rng.choice([1, 1, 3])
    inputs, outputs = rng.choice([1, 5, 18]), groups * rng.choice([1, 7, 35])
    order = rng.choice(["OIX", "XIO"])
    kernel = window.kernel
    shape = [outputs, inputs, *kernel] if order == "OIX" else [*kernel, inputs, outputs]
    tensors = window.x_and_dy(groups * inputs, outputs)
    dtype = rng.choice([np.float32, np.float32, np.float16])
    return use(
        "ConvolutionBackwardWeights",
        *(tensor.astype(dtype) for tensor in tensors),
        groups=groups,
        weights_format=order,
        weights_shape=shape,
        **window.attrs,
    )


def max_pool_backward(rng):
    window = Window(rng, dilates=True)
    x, dy = window.x_and_dy(19, 19)
    x = np.round(x)
    x[x == 2], x[x < -1] = np.nan, -np.inf
    return use("MaxPoolBackward", x, dy, kernel=window.kernel, **window.attrs)


def average_pool_backward(rng):
    window = Window(rng, dilates=False)
    x, dy = window.x_and_dy(19, 19)
    attrs = {"kernel": window.kernel, "exclude_pad": rng.random() < 0.5, **window.attrs}
    return use("AvgPoolBackward", dy, src_shape=list(x.shape), **attrs)


def layer_norm_backward(rng):
    shape = [rng.choice([1, 2, 7]), rng.choice([1, 3, 17]), rng.choice([2, 35, 4200])]
    axis, dtype = rng.choice([1, 2]), rng.choice([np.float32, np.float16])
    x, dy = (support.random(*shape, dtype=dtype, seed=seed) for seed in (1, 2))
    mean, variance = (abs(support.random(*shape[:axis], seed=seed)) + 0.1 for seed in (3, 4))
    if rng.random() < 0.3:
        return use(
            "LayerNormBackward", x, dy, mean, variance, begin_norm_axis=axis, use_affine=False
        )
    gamma = support.random(*shape[axis:]).ravel()
    out = ("f32" if dtype == np.float32 else "f16") + " f32 f32"
    return use("LayerNormBackward", x, dy, mean, variance, gamma, out=out, begin_norm_axis=axis)


def batch_norm_backward(rng):
    window = Window(rng, dilates=False)
    x, dy = (window.tensor(19, window.inputs, seed) for seed in (1, 2))
    mean, variance, gamma = (abs(support.random(19, seed=seed)) + 0.1 for seed in (3, 4, 5))
    attrs = {"out": "f32 f32 f32", "epsilon": 1e-3, "data_format": window.format}
    return use("BatchNormTrainingBackward", x, dy, mean, variance, gamma, **attrs)


KERNELS = {
    backward_weights: "conv-backward-weights",
    max_pool_backward: "max-pool-backward",
    average_pool_backward: "pool",
    layer_norm_backward: "norm-backward",
    batch_norm_backward: "reduce",
}


@pytest.mark.parametrize("make", KERNELS)
def test_seeded_cases(make):
    model, inputs, _ = side_by_side([make(Random(seed)) for seed in range(30)])
    kernels = [group["kernel"] for group in support.info(model, inputs)["groups"]]
    assert "reference" not in kernels
    assert kernels.count(KERNELS[make]) >= 30
    expected = support.run(model, inputs, engine="reference")
    for isa in support.ISAS:
        results = support.run(model, inputs, isa=isa, threads=3)
        support.assert_close(results, expected, label=isa)
        support.assert_same_bits(support.run(model, inputs, isa=isa, threads=1), results)


def test_a_sum_over_a_million_pixels_keeps_its_digits():
    x = np.full((1, 1, 2**20), 0.1, np.float32)
    window = {"strides": [1], "dilations": [1], "pads_begin": [0], "pads_end": [0]}
    formats = {"data_format": "NCX", "weights_format": "OIX", "weights_shape": [1, 1, 1]}
    dy = np.abs(support.random(*x.shape))
    model, inputs, _ = side_by_side([use("ConvolutionBackwardWeights", x, dy, **window, **formats)])
    (dw,) = support.run(model, inputs).values()
    support.assert_close(dw, np.float32([[[np.sum(x * dy, dtype=np.float64)]]]), 3e-6)

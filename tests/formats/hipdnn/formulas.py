"""hipDNN's forward nodes in NumPy. They take and give float64."""

import itertools
import math

import numpy as np

erf = np.vectorize(math.erf)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x, relu_lower_clip=0.0, relu_upper_clip=np.inf, relu_lower_clip_slope=0.0):
    leak = relu_lower_clip + relu_lower_clip_slope * (x - relu_lower_clip)
    return np.where(x <= relu_lower_clip, leak, np.minimum(x, relu_upper_clip))


ACTIVATIONS = {
    "relu": relu,
    "elu": lambda x, elu_alpha=1: np.where(x > 0, x, elu_alpha * np.expm1(x)),
    "gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "gelu_approx_tanh": lambda x: (
        x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    ),
    "sigmoid": sigmoid,
    "softplus": lambda x, softplus_beta=1: np.logaddexp(0, softplus_beta * x) / softplus_beta,
    "swish": lambda x, swish_beta=1: x * sigmoid(swish_beta * x),
    "tanh": np.tanh,
}

REDUCTIONS = {
    "add": np.sum,
    "mul": np.prod,
    "min": np.min,
    "max": np.max,
    "avg": np.mean,
    "amax": lambda x, **how: np.max(np.abs(x), **how),
    "norm1": lambda x, **how: np.sum(np.abs(x), **how),
    "norm2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "mul_no_zeros": lambda x, **how: np.prod(x, where=x != 0, **how),
}


def windows(x, sizes, pre_padding, post_padding, stride, dilation=None, fill=0.0):
    """[N, C, outputs..., window...]"""
    dilation = dilation or [1] * len(sizes)
    padded = np.pad(
        x, [(0, 0), (0, 0), *zip(pre_padding, post_padding, strict=True)], constant_values=fill
    )
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, x.ndim)))
    return view[(..., *(slice(None, None, step) for step in [*stride, *dilation]))]


def convolution(x, w, conv_mode="CROSS_CORRELATION", **geometry):
    rank, groups = x.ndim - 2, x.shape[1] // w.shape[1]
    if conv_mode == "CONVOLUTION":
        w = np.flip(w, tuple(range(2, w.ndim)))
    cells = np.split(windows(x, w.shape[2:], **geometry), groups, 1)
    axes = ([1, *range(-rank, 0)], list(range(1, w.ndim)))
    parts = [np.tensordot(a, b, axes) for a, b in zip(cells, np.split(w, groups), strict=True)]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


def resample(x, window, resample_mode, padding_mode, **geometry):
    """The result, and the maxima's positions in their channels."""

    def cells(values, fill):
        view = windows(values, window, **geometry, fill=fill)
        return view.reshape(*view.shape[: x.ndim], -1)

    if resample_mode == "avgpool_include_padding":
        return cells(x, 0).mean(-1), None
    if resample_mode == "avgpool_exclude_padding":
        return cells(x, 0).sum(-1) / cells(np.ones_like(x), 0).sum(-1), None
    values = cells(x, 0 if padding_mode == "zero_pad" else -np.inf)
    places = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:]) + np.zeros(x.shape, int)
    winners = np.take_along_axis(cells(places, -1), values.argmax(-1)[..., None], -1)
    return values.max(-1), winners[..., 0].astype(np.int32)


def norm(x, scale, bias, epsilon, axes, centres=True):
    """The result, the mean and the inverse deviation."""
    mean = x.mean(axes, keepdims=True) * centres
    inverse = 1 / np.sqrt(((x - mean) ** 2).mean(axes, keepdims=True) + epsilon)
    return (x - mean) * inverse * scale + bias, mean, inverse


def matmul(a, b):
    for axis in range(a.ndim - 2):
        length = max(a.shape[axis], b.shape[axis])
        a, b = (np.repeat(x, length // x.shape[axis], axis) for x in (a, b))
    return a @ b


def gradient(function, x, dy, step=1e-6):
    """The gradient of sum(dy * function(x)), by central differences."""
    result = np.zeros(x.shape)
    for index in itertools.product(*map(range, x.shape)):
        nudge = np.zeros(x.shape)
        nudge[index] = step
        result[index] = np.sum(dy * (function(x + nudge) - function(x - nudge))) / (2 * step)
    return result

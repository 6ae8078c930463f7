"""Every backward op of oneDNN against PyTorch's autograd."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from ops.onednn.backward import all_gradients
from ops.onednn.files import check
from ops.onednn.formulas import Window, channels_first, interpolated_sizes, widened
from support import ISAS

GRADIENTS = all_gradients()


def of_rank(name, x):
    return getattr(functional, f"{name}{x.ndim - 2}d")


def padded(x, pads, value=0):
    return functional.pad(x, [pad for pair in reversed(pads) for pad in pair], value=value)


def convolution(x, w, *, groups=1, **attrs):
    window = Window(x.shape[2:], w.shape[2:], attrs)
    x = padded(x, window.pads)
    return of_rank("conv", x)(x, w, None, window.strides, 0, window.dilations, groups)


def conv_transpose(x, w, *, groups=1, output_padding=0, **attrs):
    window = Window(x.shape[2:], w.shape[2:], attrs, transposed=True)
    spread = of_rank("conv_transpose", x)
    y = spread(x, w, None, window.strides, 0, output_padding, groups, window.dilations)
    return padded(y, [(-before, -after) for before, after in window.pads])


def max_pool(x, *, kernel, **attrs):
    window = Window(x.shape[2:], kernel, attrs)
    x = padded(x, window.pads, -np.inf)
    return of_rank("max_pool", x)(x, kernel, window.strides, 0, window.dilations)


def avg_pool(x, *, kernel, exclude_pad, **attrs):
    window = Window(x.shape[2:], kernel, attrs)
    y, share = (
        of_rank("avg_pool", x)(padded(v, window.pads), kernel, window.strides)
        for v in (x, torch.ones_like(x))
    )
    return y / share if exclude_pad else y


def interpolate(x, listed=None, *, mode, sizes=None, scales=None, **attrs):
    sizes = interpolated_sizes(x, listed, sizes, scales)
    aligns = attrs.get("coordinate_transformation_mode") == "align_corners"
    if mode != "nearest":
        mode = ("linear", "bilinear", "trilinear")[x.ndim - 3]
        return functional.interpolate(x, sizes, mode=mode, align_corners=aligns)
    if not aligns:
        return functional.interpolate(x, sizes, mode="nearest-exact")
    for axis, size in enumerate(sizes, 2):  # PyTorch has no such mode
        x = x.index_select(axis, (torch.linspace(0, x.shape[axis] - 1, size) + 0.5).long())
    return x


def batch_norm(x, _mean, _variance, *parameters, epsilon, **_):
    return functional.batch_norm(x, None, None, *parameters, training=True, eps=epsilon)


def layer_norm(x, *parameters, begin_norm_axis=-1, epsilon=1e-5, **_):
    shape = x.shape[begin_norm_axis:]
    return functional.layer_norm(x, shape, *(p.reshape(shape) for p in parameters), eps=epsilon)


def prelu(x, slope, **attrs):
    if slope.ndim == 1:
        return in_any_format(functional.prelu)(x, slope, **attrs)
    return torch.where(x > 0, x, slope * x)


def in_any_format(function):
    return channels_first(function, torch.moveaxis)


FORWARD = {
    "Abs": torch.abs,
    "Clamp": torch.clamp,
    "Elu": functional.elu,
    "GELU": lambda x, mode="": functional.gelu(x, approximate="tanh" if "tanh" in mode else "none"),
    "HardSigmoid": lambda x, alpha, beta: torch.clamp(alpha * x + beta, 0, 1),
    "HardSwish": functional.hardswish,
    "Mish": functional.mish,
    "ReLU": torch.relu,
    "Sigmoid": torch.sigmoid,
    "SoftPlus": lambda x, beta=1: functional.softplus(beta * x) / beta,
    "Sqrt": torch.sqrt,
    "Tanh": torch.tanh,
    "BiasAdd": in_any_format(lambda x, bias: x + bias.reshape(-1, *[1] * (x.ndim - 2))),
    "PReLU": prelu,
    "SoftMax": lambda x, axis=1: torch.softmax(x, axis),
    "LogSoftmax": lambda x, axis=-1: torch.log_softmax(x, axis),
    "Convolution": in_any_format(convolution),
    "ConvTranspose": in_any_format(conv_transpose),
    "MaxPool": in_any_format(max_pool),
    "AvgPool": in_any_format(avg_pool),
    "Interpolate": in_any_format(interpolate),
    "BatchNormForwardTraining": in_any_format(batch_norm),
    "LayerNorm": layer_norm,
}


def autograd(gradient):
    forward = gradient.forward
    inputs = [torch.tensor(widened(x)) for x in forward.inputs]
    wanted = [inputs[index].requires_grad_() for index in gradient.wanted]
    y = FORWARD[forward.kind](*inputs, **forward.attrs)
    return [g.numpy() for g in torch.autograd.grad(y, wanted, torch.tensor(widened(gradient.dy)))]


@pytest.mark.parametrize("kind", GRADIENTS)
def test_backward_op_matches_autograd(kind):
    uses = [gradient.use for gradient in GRADIENTS[kind]]
    expected = [autograd(gradient) for gradient in GRADIENTS[kind]]
    check(uses, expected, engine="reference")
    for isa in ISAS:
        check(uses, expected, isa=isa)

"""hipDNN's backward nodes by PyTorch's autograd, in float64.

Each function takes the node's inputs by port, its attributes, and the shapes of its outputs.
"""

import torch
from torch.nn import functional

ACTIVATIONS = {
    "elu": lambda x, elu_alpha=1: functional.elu(x, elu_alpha),
    "gelu": functional.gelu,
    "gelu_approx_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "relu": lambda x, relu_lower_clip=0, relu_upper_clip=torch.inf, relu_lower_clip_slope=0: (
        functional.leaky_relu(x - relu_lower_clip, relu_lower_clip_slope).where(
            x <= relu_upper_clip, 0
        )
    ),
    "sigmoid": torch.sigmoid,
    "softplus": lambda x, softplus_beta=1: functional.softplus(x, softplus_beta),
    "swish": lambda x, swish_beta=1: functional.silu(x * swish_beta) / swish_beta,
    "tanh": torch.tanh,
}


def differentiate(function, dy, **arguments):
    """The gradients, as "dx" for the argument "x"."""
    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in arguments.values()]
    gradients = torch.autograd.grad(function(*leaves), leaves, torch.tensor(dy).double())
    return {f"d{name}": x.numpy() for name, x in zip(arguments, gradients, strict=True)}


def pad(x, attributes, value=0):
    pairs = zip(attributes["pre_padding"], attributes["post_padding"], strict=True)
    return functional.pad(x, [size for pair in reversed([*pairs]) for size in pair], value=value)


def pointwise(inputs, attributes, _):
    parameters = dict(attributes)
    function = ACTIVATIONS[parameters.pop("operation").removesuffix("_bwd")]
    gradients = differentiate(lambda x: function(x, **parameters), inputs["in_0"], x=inputs["in_1"])
    return {"out_0": gradients["dx"]}


def convolution(inputs, attributes, shapes):
    def forward(x, w):
        if attributes["conv_mode"] == "CONVOLUTION":
            w = w.flip(tuple(range(2, w.ndim)))
        steps = {name: attributes[name] for name in ["stride", "dilation"]}
        convolve = getattr(functional, f"conv{x.ndim - 2}d")
        return convolve(pad(x, attributes), w, groups=x.shape[1] // w.shape[1], **steps)

    given = {x: inputs[x] if x in inputs else torch.zeros(shapes[f"d{x}"]).numpy() for x in "xw"}
    return differentiate(forward, inputs["dy"], **given)


def resample(inputs, attributes, shapes):
    """A maximum's gradient is that of reading the indexed cells."""

    def forward(x):
        if "index" in inputs:
            index = torch.tensor(inputs["index"]).long()
            return x.flatten(2).gather(2, index.flatten(2).relu()).view(index.shape) * (index >= 0)
        sums, cells = (
            functional.avg_pool2d(pad(y, attributes), attributes["window"], attributes["stride"])
            for y in (x, torch.ones_like(x))
        )
        return sums / cells if attributes["resample_mode"] == "avgpool_exclude_padding" else sums

    return differentiate(forward, inputs["dy"], x=torch.zeros(shapes["dx"]).numpy())


def norm(normalise, centres=True):
    """Saved statistics must be those of x, and tell the epsilon."""

    def backward(inputs, *_):
        x, scale = inputs["x"].astype(float), inputs["scale"]
        epsilon = inputs.get("epsilon", 1e-5)
        if (inverse := inputs.get("inv_variance" if centres else "inv_rms")) is not None:
            first = x[:, 0] if normalise is batch_norm else x.reshape(inverse.size, -1)[0]
            epsilon = float(inverse.flat[0]) ** -2 - (first.var() if centres else (first**2).mean())
        return differentiate(
            lambda x, scale, bias: normalise(x, scale.squeeze().shape, epsilon) * scale + bias,
            inputs["dy"],
            x=x,
            scale=scale,
            bias=scale,
        )

    return backward


def batch_norm(x, _, epsilon):
    return functional.batch_norm(x, None, None, training=True, eps=epsilon)


BACKWARD = {
    "Pointwise": pointwise,
    "ConvolutionBwd": convolution,
    "ConvolutionWrw": convolution,
    "ResampleBwd": resample,
    "BatchnormBackward": norm(batch_norm),
    "LayernormBackward": norm(lambda x, shape, eps: functional.layer_norm(x, shape, eps=eps)),
    "RMSNormBackward": norm(lambda x, shape, eps: functional.rms_norm(x, shape, eps=eps), False),
}

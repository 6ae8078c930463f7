"""Uses of each backward op, each with the forward op that it differentiates."""

from dataclasses import dataclass

import numpy as np

from ops.onednn import forward
from ops.onednn.files import Use, use
from ops.onednn.formulas import evaluate
from support import random


@dataclass
class Gradient:
    """The use's outputs are the gradients, given `dy`, of these inputs of the forward op."""

    use: Use
    forward: Use
    dy: np.ndarray
    wanted: tuple = (0,)


def results_and_dy(each):
    results = [np.float32(result) for result in evaluate(each)]
    return results, random(*results[0].shape, seed=9)


def activations():
    may_use_output = ("Clamp", "Elu", "ReLU", "Sigmoid", "Sqrt", "Tanh")
    others = ("Abs", "GELU", "HardSigmoid", "HardSwish", "Mish", "SoftPlus")
    for each in forward.activations():
        (y,), dy = results_and_dy(each)
        x, variants = each.inputs[0], []
        if each.kind in may_use_output:
            variants = [(y, {}), (y, {"use_dst": True}), (x, {"use_dst": False})]
        elif each.kind in others:
            variants = [(x, {})]
        for v, more in variants:
            yield Gradient(use(f"{each.kind}Backward", v, dy, **each.attrs, **more), each, dy)


def elementwise():
    for each in forward.biased():
        _, dy = results_and_dy(each)
        yield Gradient(use("BiasAddBackward", dy, **each.attrs), each, dy, (1,))
    for each in forward.prelus():
        _, dy = results_and_dy(each)
        backward = use("PReLUBackward", *each.inputs, dy, out="f32 f32", **each.attrs)
        yield Gradient(backward, each, dy, (0, 1))
    for each in forward.softmaxes():
        results, dy = results_and_dy(each)
        yield Gradient(use(f"{each.kind}Backward", dy, results[0], **each.attrs), each, dy)


def shaped(kind, inputs, attrs, name, shape, turn):
    """Takes turns at the three ways to give the result's shape."""
    if turn % 3 == 0:
        return use(kind, *inputs, **attrs, **{name: list(shape)})
    if turn % 3 == 1:
        return use(kind, *inputs, np.int32(shape), **attrs, **{name: [0] * 12})
    return use(kind, *inputs, shapes=(shape,), **attrs, **{name: [1] * len(shape)})


def convolutions():
    for kind in ("Convolution", "ConvTranspose"):
        for turn, (x, w, attrs) in enumerate(forward.convolutions(kind)):
            rank = x.ndim - 2
            pads = kind == "ConvTranspose" and turn % 2 == 1
            more = {"output_padding": [1, 0, 0][:rank]} if pads else {}
            each = use(kind, x, w, **attrs, **more)
            _, dy = results_and_dy(each)
            name = f"{kind}BackwardWeights"
            weights = shaped(name, (x, dy), attrs, "weights_shape", w.shape, turn)
            yield Gradient(weights, each, dy, (1,))
            name = f"{kind}BackwardData"
            if kind == "ConvTranspose":
                yield Gradient(use(name, dy, w, **attrs), each, dy)
                continue
            yield Gradient(shaped(name, (dy, w), attrs, "dst_shape", x.shape, turn), each, dy)
            if rank == 3:
                yield Gradient(use(name, dy, w, output_padding=[0, 0, 1], **attrs), each, dy)


def pools():
    for turn, each in enumerate(forward.pools()):
        x, (_, dy), kind = each.inputs[0], results_and_dy(each), f"{each.kind}Backward"
        if each.kind == "MaxPool":
            yield Gradient(use(kind, x, dy, **each.attrs), each, dy)
        else:
            yield Gradient(shaped(kind, (dy,), each.attrs, "src_shape", x.shape, turn), each, dy)
    for each in forward.interpolations():
        (x, *sizes), (_, dy) = each.inputs, results_and_dy(each)
        yield Gradient(use("InterpolateBackward", x, dy, *sizes, **each.attrs), each, dy)


def norms():
    for each in forward.batch_norms():
        if each.kind == "BatchNormInference":
            continue
        (*_, mean, variance), dy = results_and_dy(each)
        x, gamma = each.inputs[0], each.inputs[3:4]
        attrs = {name: value for name, value in each.attrs.items() if name != "momentum"}
        wanted = (0, 3, 4) if gamma else (0,)
        inputs, out = (x, dy, mean, variance, *gamma), "f32 " * len(wanted)
        yield Gradient(
            use("BatchNormTrainingBackward", *inputs, out=out, **attrs), each, dy, wanted
        )
    for turn, each in enumerate(forward.layer_norms()):
        (_, mean, variance), dy = results_and_dy(each)
        attrs = {name: value for name, value in each.attrs.items() if name != "keep_stats"}
        wanted = tuple(range(len(each.inputs)))
        inputs = each.inputs[0], dy, mean, variance, *each.inputs[1 : 2 + turn % 2]
        backward = use("LayerNormBackward", *inputs, out="f32 " * len(wanted), **attrs)
        yield Gradient(backward, each, dy, wanted)


def all_gradients():
    """Maps each backward kind to its uses."""
    gradients = {}
    for family in (activations, elementwise, convolutions, pools, norms):
        for gradient in family():
            gradients.setdefault(gradient.use.kind, []).append(gradient)
    return gradients

"""Translations of backward ops, onto the backward kernels of oneDNN's and hipDNN's ops."""

import math
from typing import Any

import torch

from opgraph._parts import Value
from opgraph.torch import _custom_ops  # noqa: F401 (it defines opgraph::max_pool2d_backward)
from opgraph.torch._builder import F32, I64, Builder, Tensor, fixed, require, translates
from opgraph.torch._elementwise import inverse_root
from opgraph.torch._layers import (
    channel_shape,
    for_each_axis,
    over_batch,
    parameter,
    pool_window,
    require_floats,
)
from opgraph.torch._movement import from_front
from opgraph.torch._traced import Size


def _window(strides: list[int], before: list[int], after: list[int]) -> dict[str, Any]:
    return {"strides": strides, "pads_begin": before, "pads_end": after, "data_format": "NCX"}


@translates("convolution_backward")
def convolution(b: Builder, dy: Tensor, x: Tensor, w: Tensor, *options: Any) -> list[Value | None]:
    _, strides, pads, dilations, is_transposed, _, groups, _ = options
    require_floats(x)
    pads = for_each_axis(x, pads)
    window = _window(for_each_axis(x, strides), pads, pads) | {
        "dilations": for_each_axis(x, dilations),
        "groups": fixed(groups)[0],
        "weights_format": "IOX" if is_transposed else "OIX",
    }
    kind = "onednn.ConvTranspose" if is_transposed else "onednn.Convolution"
    results: list[Value | None] = [None] * 3
    if b.wants(0):
        shape = [] if is_transposed else [x.shape]
        results[0] = b.op(f"{kind}BackwardData", dy, w, *shape, **window)
    if b.wants(1):
        results[1] = b.op(f"{kind}BackwardWeights", x, dy, w.shape, **window)
    if b.wants(2):
        results[2] = b.op("Reshape", over_batch(b, "ReduceSum", b.to(dy, F32), x.rank), [-1])
    return results


@translates("opgraph::max_pool2d_backward")
def max_pool(b: Builder, dy: Tensor, x: Tensor, *options: Any) -> Value:
    kernel, strides, pads = pool_window(x, *options[:3])
    dilations, rounds_up = for_each_axis(x, options[3]), options[4]
    after = pads
    if rounds_up:
        axes = zip(x.shape[2:], dy.shape[2:], kernel, strides, dilations, pads, strict=True)
        reaches = fixed(*((m - 1) * s + (k - 1) * d + 1 - p - n for n, m, k, s, d, p in axes))
        after = [max(reach, 0) for reach in reaches]
    window = _window(strides, pads, after) | {"kernel": kernel, "dilations": dilations}
    return b.op("onednn.MaxPoolBackward", b.to(x, F32), b.to(dy, F32), **window)


@translates("avg_pool2d_backward")
def average_pool(b: Builder, dy: Tensor, x: Tensor, *options: Any) -> Value:
    kernel, strides, pads = pool_window(x, *options[:3])
    rounds_up, counts_pads, divisor = options[3:]
    require(not rounds_up and divisor is None, "it has ceil_mode or a divisor of its own")
    window = _window(strides, pads, pads) | {"kernel": kernel, "exclude_pad": not counts_pads}
    return b.op("onednn.AvgPoolBackward", b.to(dy, F32), x.shape, **window)


@translates("native_batch_norm_backward")
def batch_norm(b: Builder, dy: Tensor, x: Tensor, scale: Any, *options: Any) -> list[Value]:
    *statistics, is_training, epsilon, _ = options
    shape = channel_shape(x)
    mean, inverse = (parameter(b, s, shape, 0) for s in statistics[2 * is_training :][:2])
    if not is_training:
        inverse = inverse_root(b, inverse + b.to(epsilon, F32))
    gradient, value = b.to(dy, F32), b.to(x, F32)
    dbias = over_batch(b, "ReduceSum", gradient, x.rank)
    dscale = over_batch(b, "ReduceSum", gradient * (value - mean), x.rank) * inverse
    if is_training:  # A subtraction would be merged with the one above, and then be stored.
        count = b.to(x.shape[0] * math.prod(x.shape[2:]), F32)
        gradient = gradient - dbias / count - (value + -mean) * (dscale * inverse / count)
    dx = gradient * (inverse * parameter(b, scale, shape, 1.0))
    return [dx, b.op("Reshape", dscale, [-1]), b.op("Reshape", dbias, [-1])]


@translates("native_layer_norm_backward")
def layer_norm(b: Builder, dy: Tensor, x: Tensor, shape: list[Size], *options: Any) -> list[Value]:
    mean, inverse, scale, _, _ = options
    rows, columns = math.prod(x.shape[: -len(shape)]), math.prod(shape)
    matrices = [b.to(b.reshape(each, (rows, columns)), F32) for each in (dy, x)]
    statistics = [b.to(b.reshape(each, (rows, 1)), F32) for each in (mean, inverse)]
    operands = *matrices, parameter(b, scale, (1, columns), 1.0), *statistics
    results = b.ops("hipdnn.LayernormBackward", *operands, normalized_dim_count=1)
    shapes = x.shape, shape, shape
    return [b.op("Reshape", *pair) for pair in zip(results, shapes, strict=True)]


@translates("threshold_backward")
def threshold(b: Builder, dy: Tensor, x: Tensor, limit: Any) -> Value:
    require_floats(x)
    return b.op("Where", b.to(x, F32) <= b.to(b.to(limit, x.dtype), F32), 0.0, b.to(dy, F32))


@translates("gelu_backward")
def gelu(b: Builder, dy: Tensor, x: Tensor, approximate: str) -> Value:
    mode = "gelu_tanh" if approximate == "tanh" else "gelu_erf"
    return b.op("onednn.GELUBackward", b.to(x, F32), b.to(dy, F32), mode=mode)


@translates("_softmax_backward_data")
def softmax(b: Builder, dy: Tensor, y: Tensor, dim: int, _: torch.dtype) -> Value:
    return b.op("onednn.SoftMaxBackward", b.to(dy, F32), b.to(y, F32), axis=dim)


@translates("embedding_dense_backward")
def embedding(b: Builder, dy: Tensor, indices: Tensor, *options: Any) -> Value:
    _, padding, scales_by_frequency = options
    require(not scales_by_frequency, "it scales by frequency")
    tuples, rows = b.reshape(indices, (*indices.shape, 1)), b.to(dy, F32)
    if padding != -1:
        rows = b.op("Where", b.op("Equal", b.to(tuples, I64), b.to(padding, I64)), 0.0, rows)
    zeros = b.op("Expand", 0.0, b.shape)
    return b.op("ScatterND", zeros, from_front(b, tuples), rows, reduction="add")

"""Translations of products, convolutions, poolings, norms and attention."""

import math
from typing import Any

from opgraph._parts import Value
from opgraph.torch import _custom_ops  # noqa: F401 (it defines opgraph::resize)
from opgraph.torch._builder import F32, FLOATS, Builder, Tensor, fixed, require, translates
from opgraph.torch._elementwise import inverse_root, scaled
from opgraph.torch._movement import broadcast
from opgraph.torch._reductions import moments
from opgraph.torch._traced import Size


def require_floats(x: Tensor) -> None:
    require(x.dtype in FLOATS, f"it has no tuned kernel for {x.dtype}")


# Products


@translates("mm", "bmm")
def product(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """PyTorch merges the batch axes first. That is undone, so that attention is recognised."""
    require_floats(x)
    shape = (*x.shape[:-1], y.shape[-1])
    for source, operand in ((x.reshaped, x), (y.reshaped, y)):
        if x.rank == 3 and source and source.rank > 3 and source.shape[-2:] == operand.shape[1:]:
            batch = source.shape[:-2]
            x, y = b.reshape(x, batch + x.shape[1:]), b.reshape(y, batch + y.shape[1:])
    whole = Tensor(b.op("MatMul", x, y), (*x.shape[:-1], y.shape[-1]), x.dtype)
    return b.reshape(whole, shape)


@translates("addmm", "baddbmm")
def product_and_sum(
    b: Builder, addend: Tensor, x: Tensor, y: Tensor, beta: Any, alpha: Any
) -> Value:
    result = scaled(b, product(b, x, y), alpha)
    return result if beta == 0 else b.op("Add", result, scaled(b, addend, beta))


# Windows


def for_each_axis(x: Tensor, sizes: list[Size]) -> list[int]:
    return fixed(*sizes) * (x.rank - 2 if len(sizes) == 1 else 1)


@translates("convolution")
def convolution(
    b: Builder,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    strides: list[Size],
    pads: list[Size],
    dilations: list[Size],
    is_transposed: bool,
    output_pads: list[Size],
    groups: Size,
) -> Value:
    require_floats(x)
    more = {"output_padding": for_each_axis(x, output_pads)} if is_transposed else {}
    return b.op(
        "ConvTranspose" if is_transposed else "Conv",
        *(operand for operand in (x, weights, bias) if operand is not None),
        strides=for_each_axis(x, strides),
        pads=for_each_axis(x, pads) * 2,
        dilations=for_each_axis(x, dilations),
        group=fixed(groups)[0],
        **more,
    )


def pool_window(
    x: Tensor, kernel: list[Size], strides: list[Size], pads: list[Size], rank: int = 2
) -> tuple[list[int], list[int], list[int]]:
    require_floats(x)
    require(x.rank == rank + 2, "it has no batch axis")
    return for_each_axis(x, kernel), for_each_axis(x, strides or kernel), for_each_axis(x, pads)


def _enter_pools(rank: int) -> None:
    def pool(b: Builder, kind: str, x: Tensor, *window: list[Size], **options: Any) -> Value:
        kernel, strides, pads = pool_window(x, window[0], window[1], window[2], rank)
        value = b.to(x, F32)
        return b.op(kind, value, kernel_shape=kernel, strides=strides, pads=pads * 2, **options)

    @translates(f"max_pool{rank}d_with_indices")
    def max_pool(b: Builder, x: Tensor, *arguments: Any) -> tuple[Value, None]:
        *window, dilations, rounds_up = arguments
        options = {"dilations": for_each_axis(x, dilations), "ceil_mode": rounds_up}
        return pool(b, "MaxPool", x, *window, outputs=1, **options), None

    @translates(f"avg_pool{rank}d")
    def average_pool(b: Builder, x: Tensor, *arguments: Any) -> Value:
        *window, rounds_up, counts_pads, divisor = arguments
        require(divisor is None, "it has a divisor of its own")
        options = {"ceil_mode": rounds_up, "count_include_pad": counts_pads}
        return pool(b, "AveragePool", x, *window, **options)

    @translates(f"_adaptive_avg_pool{rank}d")
    def adaptive_pool(b: Builder, x: Tensor, sizes: list[Size]) -> Value:
        pairs = list(zip(fixed(*x.shape[-rank:]), fixed(*sizes), strict=True))
        require(all(whole % parts == 0 for whole, parts in pairs), "its windows differ in size")
        return pool(b, "AveragePool", x, [whole // parts for whole, parts in pairs], [], [0])


_enter_pools(2)
_enter_pools(3)


@translates("opgraph::resize")
def resize(b: Builder, x: Tensor, sizes: list[Size], mode: str, aligns_corners: bool) -> Value:
    if mode == "nearest":
        ratios = zip(x.shape[2:], sizes, strict=True)
        require(all(new % old == 0 for old, new in ratios), "its factor is not a whole number")
        options = {"mode": mode, "nearest_mode": "floor"}
        mapping = "asymmetric"
    else:
        options = {"mode": "linear"}
        mapping = "align_corners" if aligns_corners else "half_pixel"
    operands = b.to(x, F32), None, None, b.shape
    return b.op("Resize", *operands, coordinate_transformation_mode=mapping, **options)


# Norms


def parameter(b: Builder, given: Tensor | None, shape: Any, neutral: float) -> Value:
    """A scale or a bias in float32, or else the number that changes nothing."""
    return b.op("Expand", neutral, shape) if given is None else b.to(b.reshape(given, shape), F32)


def channel_shape(x: Tensor) -> tuple[Size, ...]:
    return (1, x.shape[1], *[1] * (x.rank - 2))


def over_batch(b: Builder, kind: str, x: Value, rank: int) -> Value:
    """Reduces all axes but the channels. Image by image, the threads can share the work, and the
    sums are shorter."""
    return b.op(kind, b.op(kind, x, list(range(2, rank))) if rank > 2 else x, [0])


@translates("_native_batch_norm_legit_no_training")
def batch_norm(b: Builder, x: Tensor, *arguments: Any) -> list[Value | None]:
    scale, bias, mean, variance, _, epsilon = arguments
    shape = [x.shape[1]]
    vectors = [parameter(b, scale, shape, 1.0), parameter(b, bias, shape, 0.0), mean, variance]
    operands = [b.to(operand, F32) for operand in (x, *vectors)]
    return [b.op("BatchNormalization", *operands, epsilon=fixed(epsilon)[0], outputs=1), None, None]


@translates("_native_batch_norm_legit_functional")
def learning_batch_norm(b: Builder, x: Tensor, *arguments: Any) -> list[Value]:
    scale, bias, *running, is_training, momentum, epsilon = arguments
    require(is_training, "it is not in training mode")
    value, shape = b.to(x, F32), channel_shape(x)
    mean = over_batch(b, "ReduceMean", value, x.rank)
    centred = value - mean
    variance = over_batch(b, "ReduceMean", centred * centred, x.rank)
    inverse = inverse_root(b, variance + b.to(epsilon, F32))
    # Not `centred`, which would then be stored.
    factor = inverse * parameter(b, scale, shape, 1.0)
    y = (value + -mean) * factor + parameter(b, bias, shape, 0.0)
    count, rate = b.to(x.shape[0] * math.prod(x.shape[2:]), F32), b.to(momentum, F32)
    vectors = mean, inverse, variance * (count / (count - 1))
    mean, inverse, unbiased = (b.op("Reshape", vector, [-1]) for vector in vectors)
    updates = zip(running, (mean, unbiased), strict=False)
    return [y, mean, inverse, *(b.to(old, F32) * (1 - rate) + new * rate for old, new in updates)]


translates("_native_batch_norm_legit.no_stats")(learning_batch_norm)


@translates("native_layer_norm")
def layer_norm(b: Builder, x: Tensor, shape: list[Size], *arguments: Any) -> list[Value]:
    scale, bias, epsilon = arguments
    value, (epsilon,) = b.to(x, F32), fixed(epsilon)
    operands = value, parameter(b, scale, shape, 1.0), b.to(bias, F32)
    y = b.op("LayerNormalization", *operands, axis=-len(shape), epsilon=epsilon, outputs=1)
    if not b.wants(1, 2):
        return [y]
    mean, variance = moments(b, value, list(range(x.rank - len(shape), x.rank)))
    return [y, mean, inverse_root(b, variance + epsilon)]


@translates("native_group_norm")
def group_norm(b: Builder, x: Tensor, *arguments: Any) -> list[Value]:
    scale, bias, images, channels, _, groups, epsilon = arguments
    groups, epsilon = fixed(groups, epsilon)
    value = b.to(x, F32)
    vectors = parameter(b, scale, [channels], 1.0), parameter(b, bias, [channels], 0.0)
    y = b.op("GroupNormalization", value, *vectors, num_groups=groups, epsilon=epsilon)
    if not b.wants(1, 2):
        return [y]
    mean, variance = moments(b, b.op("Reshape", value, [images, groups, -1]), [2])
    statistics = mean, inverse_root(b, variance + epsilon)
    return [y, *(b.op("Reshape", each, [images, groups]) for each in statistics)]


@translates("_scaled_dot_product_flash_attention_for_cpu")
def attention(b: Builder, q: Tensor, k: Tensor, v: Tensor, *options: Any) -> tuple[Value, None]:
    dropout, is_causal, mask, scale = options
    require(dropout == 0, "it has dropout")
    require(q.shape[0] == k.shape[0] == v.shape[0], "its batches broadcast")
    if mask is not None:  # Attention would pad a mask that has one column
        mask = b.to(broadcast(b, mask, (*mask.shape[:-1], k.shape[-2])), q.dtype)
    more = {} if scale is None else {"scale": fixed(scale)[0]}
    return b.op("Attention", q, k, v, mask, is_causal=is_causal, outputs=1, **more), None

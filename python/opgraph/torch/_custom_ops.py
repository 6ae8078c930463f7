"""Ops of our own in traced graphs, where ATen's would hide what opgraph has a kernel for.

Their bodies are for when they stay with PyTorch.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx
from torch._prims_common import suggest_memory_format

aten = torch.ops.aten


@torch.library.custom_op("opgraph::max_pool2d_backward", mutates_args=())
def max_pool_backward(
    dy: Tensor,
    x: Tensor,
    kernel: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    rounds_up: bool,
) -> Tensor:
    """Finds the maxima anew, so that the forward kernel need not give their indices."""
    window = kernel, strides, pads, dilations, rounds_up
    _, indices = aten.max_pool2d_with_indices(x, *window)
    dx: Tensor = aten.max_pool2d_with_indices_backward(dy, x, *window, indices)
    return torch.empty_like(x).copy_(dx)


max_pool_backward.register_fake(lambda dy, x, *window: torch.empty_like(x))


def _empty_resized(x: Tensor, sizes: list[int], *_: Any) -> Tensor:
    shape, layout = (*x.shape[:2], *sizes), suggest_memory_format(x)
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)


@torch.library.custom_op("opgraph::resize", mutates_args=())
def _resize(x: Tensor, sizes: list[int], mode: str, aligns_corners: bool) -> Tensor:
    y = F.interpolate(x, sizes, mode=mode, align_corners=aligns_corners or None)
    return _empty_resized(x, sizes).copy_(y)


@torch.library.custom_op("opgraph::resize_backward", mutates_args=())
def _resize_backward(dy: Tensor, sizes: list[int], mode: str, aligns_corners: bool) -> Tensor:
    """`sizes` are x's. ATen's bilinear op cannot be traced with symbolic ones."""
    shapes = dy.shape[2:], (*dy.shape[:2], *sizes)
    if mode == "nearest":
        dx = aten.upsample_nearest2d_backward(dy, *shapes)
    else:
        dx = aten.upsample_bilinear2d_backward(dy, *shapes, aligns_corners)
    return _empty_resized(dy, sizes).copy_(dx)


def _keep_arguments(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.arguments = inputs[0].shape[2:], *inputs[2:]


_resize_backward.register_fake(_empty_resized)
_resize.register_fake(_empty_resized)
_resize.register_autograd(
    lambda ctx, dy: (_resize_backward(dy, *ctx.arguments), None, None, None),
    setup_context=_keep_arguments,
)


def _interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Takes what F.interpolate does, which Dynamo has called with these arguments already."""
    is_plain = mode in ("nearest", "bilinear") and not antialias
    if is_plain and input.dim() == 4 and input.is_cpu and input.is_floating_point():
        given = scale_factor if size is None else size
        pair = [*given] if isinstance(given, tuple | list) else [given, given]
        if size is None and all(isinstance(n, int | float) and n % 1 == 0 for n in pair):
            size = pair = [int(n) * length for n, length in zip(pair, input.shape[2:], strict=True)]
        if size is not None and all(isinstance(n, int | torch.SymInt) for n in pair):
            resized: Tensor = _resize(input, pair, mode, bool(align_corners))
            return resized
    options = scale_factor, mode, align_corners, recompute_scale_factor, antialias
    return F.interpolate(input, size, *options)


def keep_resizes_whole(module: fx.GraphModule) -> None:
    """AOTAutograd would turn them into gathers, before it asks for any decomposition."""
    nodes = module.graph.find_nodes(op="call_function", target=F.interpolate)
    for node in nodes:
        node.target = _interpolate
    if nodes:
        module.recompile()

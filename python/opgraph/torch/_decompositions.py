"""How ops are taken apart while tracing: mostly by PyTorch's own decompositions."""

import math
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions

from opgraph.torch._custom_ops import max_pool_backward
from opgraph.torch._traced import order_of

aten = torch.ops.aten

# These are in PyTorch's core set of ops, or have a decomposition that it does not use for that.
_FURTHER = [aten._addmm_activation, aten.addmv, aten.log2, aten.log10, aten.exp2]


def _dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """Draws what eager mode draws. The mask does not wait for x, and so parts no two kernels."""
    if train is False or x.device.type != "cpu":
        return NotImplemented  # type: ignore[no-any-return]
    order = order_of(x)
    mask = torch.empty([x.shape[axis] for axis in order], dtype=torch.bool, device=x.device)
    mask = aten.bernoulli.p(mask, 1 - p).permute([order.index(axis) for axis in range(x.dim())])
    return x * mask * (0 if p == 1 else 1 / (1 - p)), mask


def _attention_backward(
    dy: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    y: Tensor,
    log_sums: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    """Five products. The weights are computed anew, so the forward kernel keeps no statistics."""
    if dropout_p != 0 or not q.shape[0] == k.shape[0] == v.shape[0]:
        return NotImplemented  # type: ignore[no-any-return]
    dtype, repeats = q.dtype, q.shape[1] // k.shape[1]
    scale = 1 / math.sqrt(q.shape[-1]) if scale is None else scale
    dy, q, k, v, y = (x.to(torch.promote_types(dtype, torch.float32)) for x in (dy, q, k, v, y))
    if repeats != 1:
        k, v = (x[:, :, None].expand(-1, -1, repeats, -1, -1).flatten(1, 2) for x in (k, v))
    scores = q @ k.mT * scale
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        rows, columns = (torch.arange(n, device=q.device) for n in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    weights = aten._safe_softmax(scores, -1)
    dscores = weights * (dy @ v.mT - (dy * y).sum(-1, keepdim=True)) * scale
    dq, dk, dv = dscores @ k, dscores.mT @ q, weights.mT @ dy
    if repeats != 1:
        dk, dv = (x.unflatten(1, (-1, repeats)).sum(2) for x in (dk, dv))
    # The views that follow were traced for the layout of PyTorch's kernel.
    return tuple(x.to(dtype).transpose(1, 2).contiguous().transpose(1, 2) for x in (dq, dk, dv))


def _encoder_layer(x: Tensor, width: int, heads: int, *arguments: Any) -> Tensor:
    """What nn.TransformerEncoderLayer calls for inference. Its mask hides wherever it is not 0."""
    qkv, projection = arguments[:2], arguments[2:4]
    uses_gelu, norms_first, epsilon = arguments[4:7]
    first_norm, second_norm, up, down = (arguments[i : i + 2] for i in range(7, 15, 2))
    mask, mask_type = (*arguments[15:], None, None)[:2]
    if x.is_nested or not x.is_cpu:
        return NotImplemented  # type: ignore[no-any-return]
    if mask is not None:
        mask = mask[:, None, None] if mask_type == 1 else mask
        mask = x.new_zeros(()).masked_fill(mask != 0, -math.inf)

    def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return x @ weight.T + bias

    def attend(x: Tensor) -> Tensor:
        q, k, v = (
            torch.unflatten(linear(x, *qkv), -1, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        )
        y, _ = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, attn_mask=mask)
        return linear(y.transpose(1, 2).flatten(2), *projection)

    def feed_forward(x: Tensor) -> Tensor:
        return linear((aten.gelu if uses_gelu else aten.relu)(linear(x, *up)), *down)

    for block, norm in (attend, first_norm), (feed_forward, second_norm):
        if norms_first:
            x = x + block(aten.layer_norm(x, [width], *norm, epsilon))
        else:
            x = aten.layer_norm(x + block(x), [width], *norm, epsilon)
    return x


def _new_empty_strided(x: Tensor, size: Any, stride: Any, **options: Any) -> Tensor:
    """It need not wait for x."""
    given = {name: value for name, value in options.items() if value is not None}
    defaults: dict[str, Any] = {"dtype": x.dtype, "device": x.device}
    return torch.empty_strided(size, stride, **defaults | given)


def decompositions(translated: Collection[Any]) -> dict[Any, Callable[..., Any]]:
    """Random ops stay whole, so that they draw what they do in eager mode."""
    theirs = {**core_aten_decompositions(), **get_decompositions(_FURTHER)}
    return {
        op: decomposition
        for op, decomposition in theirs.items()
        if op not in translated and torch.Tag.nondeterministic_seeded not in op.tags
    } | {
        aten.new_empty_strided.default: _new_empty_strided,
        aten._transformer_encoder_layer_fwd.default: _encoder_layer,
        aten.native_dropout.default: _dropout,
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
        aten.max_pool2d_with_indices_backward.default: lambda *all: max_pool_backward(*all[:-1]),
    }

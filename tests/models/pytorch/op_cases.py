"""Functions that between them reach every row of the table of translations."""

import math

import torch
import torch.nn.functional as F

aten, prims = torch.ops.aten, torch.ops.prims

CASES = {}


def case(*inputs, learns=True, stays=()):
    """An input is a tensor, or the shape of a random one. `stays` are the ops left to PyTorch."""

    def enter(function):
        CASES[function.__name__] = function, inputs, learns, stays
        return function

    return enter


def integers(limit, *shape, low=0):
    return torch.randint(low, limit, shape, generator=torch.Generator().manual_seed(limit))


ODD = torch.tensor([-math.inf, -1e30, -2.5, -0.5, -0.0, 0.0, 0.5, 1.5, 1e30, math.inf, math.nan])


@case((5, 7), (7,))
def arithmetic(x, y):
    z = y.abs() + 0.5
    return (
        torch.add(x, y, alpha=2) - 3,
        torch.sub(x, y, alpha=0.5) * -y / z,
        aten.div.Scalar(aten.mul.Scalar(aten.sub.Scalar(aten.add.Scalar(x, 1), 2, 3), 4), 5),
        (z.log(), z.sqrt(), z.rsqrt(), z.reciprocal(), z**x, z**0.5, z**-0.5, x**3, 2**x),
        (x.exp(), x.sin(), x.cos(), x.atan(), x.erf(), torch.maximum(x, y), torch.minimum(x, y)),
    )


@case((5, 19))
def activations(x):
    x = 3 * x
    return (
        (x.relu(), x.sigmoid(), x.tanh(), F.silu(x), F.gelu(x), F.gelu(x, approximate="tanh")),
        (F.hardswish(x), F.hardsigmoid(x), F.leaky_relu(x, 0.2), F.elu(x), F.selu(x), F.relu6(x)),
    )


@case((5, 7), (7,))
def clamps(x, y):
    return (
        (x.clamp(-0.5, 0.5), x.clamp(max=0.1), x.clamp(0.5, -0.5), x.clamp(y, y + 1)),
        (x.clamp_min(0.1), x.clamp_max(0.1), x.clamp_min(y), x.clamp_max(y)),
    )


@case(ODD, learns=False)
def odd_numbers(x):
    y = x.flip(0)
    return (
        (
            x.isnan(),
            x.isinf(),
            x.sign(),
            x.floor(),
            x.ceil(),
            x.round(),
            x.relu(),
            x.sigmoid(),
            x.tanh(),
        ),
        (x.clamp(-1, 1), torch.maximum(x, y), torch.minimum(x, y), x.bool(), x.amax(0)),
        (x == y, x != y, x < y, x <= y, x > y, x >= y),
        (x == 0, x != 0, x < 0.5, x <= 0.5, x > 0.5, x >= 0.5),
    )


@case(integers(20, 4, 6, low=-20), integers(9, 6, low=1).int(), learns=False)
def integer_arithmetic(n, m):
    return (
        (n + m, n * m - 2**40, n / m, n * 0.5, -n, n.abs(), n.clamp(-3, 3), n % 7, n > 2.5),
        (n.div(7, rounding_mode="floor"), n.div(7, rounding_mode="trunc")),
        (aten.div.Scalar_mode(n, 3, rounding_mode="floor"), n.div(m, rounding_mode=None)),
        (n.cumsum(1), n.sum(0), n.amax(1), n + 2**53 + 1 == 2**53, (n * 20).to(torch.uint8)),
    )


@case(integers(2, 4, 6).bool(), integers(3, 6).bool(), (4, 6))
def logic(p, q, x):
    return (
        (p & q, p | q, p ^ q, ~p, p + q, p * q, p.sum(), p.any(), p.any(1), p.any((0, 1), True)),
        (p.logical_and(x), p.logical_or(q), p.logical_xor(q), x.logical_not()),
        (torch.where(p, x, 2.0), x.masked_fill(q, -math.inf)),
    )


@case((5, 7), learns=False)
def conversions(x):
    wide = prims.convert_element_type(x.half(), torch.float32)
    return x.bfloat16(), wide, (9 * x).long(), (9 * x).to(torch.int8), x.bfloat16() * 3 + x


@case((3, 4, 5))
def reductions(x):
    return (
        (x.sum(), x.sum((0, 2)), x.mean(), x.mean(-1, keepdim=True), x.amax(1), x.amin((0, 1))),
        (x.var(1), x.var((0, 2), correction=0, keepdim=True), torch.var_mean(x, -1)),
        (x.softmax(1), x.log_softmax(-1)),
    )


@case((3, 4, 5), learns=False)
def extremes(x):
    hidden = x.masked_fill(x[..., :1] > 0, -math.inf)
    return x.max(), x.min(), x.max(1)[0], x.min(-1, True)[0], aten._safe_softmax(hidden, -1)


@case((3, 4, 6), stays=["aten.slice_scatter.default"])  # for the gradient of a step
def views(x):
    parts = (
        (
            x.view(12, 6).t(),
            x.permute(2, 0, 1),
            x.transpose(0, 2).reshape(-1),
            x[:, None, 1:3, ::2],
        ),
        (x[-1], x[:, :1].squeeze(), x[:, :1].squeeze(1), x[:1, :1].squeeze((0, 1)), aten.alias(x)),
        (x[:, :1].expand(2, 3, 5, 6), *x.split([1, 5], 2), *x.chunk(2, 1), x.detach() * x),
    )
    return [2 * y for row in parts for y in row]


@case((3, 4, 6), (3, 2, 6))
def assembling(x, y):
    z = x.clone()
    z[:, 1:3] = y
    return (
        (
            z,
            torch.cat([x, y, x[:, :0]], 1),
            torch.stack([x, x]),
            x.flip(0, 2),
            y.repeat(2, 1, 2, 1),
        ),
        F.pad(x, (1, 2, -1, 3), value=0.5),
    )


@case((2, 3, 4, 5, 6), learns=False)
def padding(x):
    sources = (x[0, 0], (2, 1)), (x[0], (2, 1, 0, 3)), (x, (2, 1, 0, 3, 1, 1))
    return [F.pad(y, pads, mode) for y, pads in sources for mode in ("reflect", "replicate")]


@case((3, 4), learns=False)
def making(x):
    counted = prims.iota(4, start=1, step=2, dtype=torch.int64, device="cpu", requires_grad=False)
    return (
        (x + torch.arange(9, 1, -2), x * counted, x + torch.tensor([1.0, 2, 3, 4]), x.tril()),
        (torch.full((2, 3), 7), torch.full_like(x, 0.5), torch.zeros(2), torch.ones_like(x).bool()),
    )


@case((6, 5, 4), integers(4, 3, 2), integers(4, 6, 2, 4))
def indexing(x, i, j):
    return (
        (x[i], x[:, -i], x[i, :, i], x[:, i, i[0]], aten._unsafe_index(x, [i])),
        (x.gather(1, j), x.index_select(2, i[0]), F.embedding(i, x[:, 0], padding_idx=1)),
    )


@case((6, 5), (3, 5), torch.tensor([4, 0, 2]), integers(2, 3, 5))
def scattering(x, y, rows, repeated):
    places = rows[:, None].expand(3, 5)
    return (
        (x.scatter(0, places, y), x.scatter(0, places, 2.0), x.scatter_add(0, repeated, y)),
        (x.index_put([rows], y), x.index_put([repeated[:, 0]], y, accumulate=True)),
        aten._unsafe_index_put(x, [rows], y),
    )


@case((2, 3, 5, 7), (2, 3, 7, 4), (9, 7), (9,))
def products(x, y, w, bias):
    return (
        (x @ y, x @ w.T, F.linear(x, w, bias), w @ x[0, 0, 0], torch.einsum("abij,kj->aik", x, w)),
        torch.baddbmm(bias[:4], x[0], y[0], beta=0.5, alpha=2),
    )


@case((2, 6, 9, 10), (4, 6, 3, 3), (4,), (6, 1, 3, 2))
def convolutions(x, w, bias, thin):
    return (
        F.conv2d(x, w, bias, padding=1),
        F.conv2d(x, w, None, stride=2, padding=(0, 2), dilation=(1, 2)),
        F.conv2d(x, w[:, :3], bias, stride=(3, 1), groups=2),
        F.conv2d(x, thin, padding=1, groups=6),
        F.conv_transpose2d(x, w.transpose(0, 1), bias, stride=2, padding=1, output_padding=1),
        F.conv1d(x[:, :, 0], w[:, :, 0], bias, stride=2),
        F.conv3d(x[:, :, None], w[:, :, None], padding=(0, 1, 1)),
    )


@case((3, 32, 14, 15), (48, 32, 3, 3), (48,))
def wide_convolutions(x, w, bias):
    return F.conv2d(x, w, bias, padding=1), F.conv2d(x, w, padding=(0, 2))


@case((2, 19, 9, 12))
def pools(x):
    return (
        (F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, ceil_mode=True), F.max_pool2d(x.relu(), 2)),
        (F.max_pool2d(x, 2, 1, dilation=2), F.avg_pool2d(x, 3, 2, 1), F.adaptive_avg_pool2d(x, 1)),
        F.avg_pool2d(x, (2, 3), padding=1, count_include_pad=False),
    )


@case((2, 3, 4, 6, 9), learns=False)
def further_pools(x):
    return (
        (F.max_pool3d(x, 2), F.avg_pool3d(x, 3, 2, 1), F.adaptive_avg_pool3d(x, (2, 3, 3))),
        (F.adaptive_avg_pool2d(x[0], (2, 3)), F.avg_pool2d(x[0], 2, ceil_mode=True)),
    )


@case((2, 3, 4, 6), stays=["opgraph.resize_backward.default"])
def resizing(x):
    return (
        (F.interpolate(x, scale_factor=2), F.interpolate(x, (12, 12))),
        F.interpolate(x, scale_factor=(2.0, 3.0), mode="bilinear"),
        F.interpolate(x, (7, 5), mode="bilinear", align_corners=True),
        F.interpolate(x, 3, mode="bilinear"),
    )


@case((2, 3, 5, 7), learns=False, stays=["opgraph.resize.default"])
def uneven_resizing(x):
    return (
        (F.interpolate(x, (7, 9)), F.interpolate(x, scale_factor=1.5)),
        (F.interpolate(x, scale_factor=0.7, mode="bilinear"), F.interpolate(x[0], scale_factor=2)),
    )


@case((4, 6, 5, 3), (6,), (6,), (5, 3))
def norms(x, scale, bias, gain):
    mean, variance = bias.detach().clone(), scale.detach().abs() + 0.5
    frozen = F.batch_norm(x, mean.clone(), variance.clone(), scale, bias)
    return (
        (frozen, F.batch_norm(x + 100, mean, variance, scale, bias, training=True), mean, variance),
        (F.batch_norm(x[:, :, 0, 0], None, None, training=True), F.instance_norm(x)),
        (F.layer_norm(x, (5, 3), gain, gain), F.layer_norm(x, (3,)), F.rms_norm(x, (5, 3), gain)),
        (F.group_norm(x, 2, scale, bias), F.group_norm(x, 3)),
    )


@case((2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 8), integers(2, 5, 7).bool())
def attention(q, k, v, mask):
    attend = F.scaled_dot_product_attention
    return (
        (attend(q, k, v), attend(q, k, v, is_causal=True, scale=0.2), attend(q, k, v, mask)),
        (attend(q, k[:, :2], v[:, :2], enable_gqa=True), attend(q, k, v, mask & mask[:, :1])),
    )


@case((6, 5), integers(5, 6))
def losses(x, labels):
    return F.cross_entropy(x, labels, ignore_index=2), F.mse_loss(x, x.flip(0))


@case((6, 50), stays=["aten.bernoulli.p"])
def dropout(x):
    return F.dropout(x, 0.3).exp(), F.dropout(x.T, 0.6)

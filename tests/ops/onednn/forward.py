"""Uses of each forward op, which between them have every attribute value, format and type."""

from itertools import product

import numpy as np

from ops.onednn.files import TYPES, use
from support import random

FORMATS = ({}, {"data_format": "NXC"}, {"data_format": "NCX"})
AUTO_PADS = ("None", "SAME_UPPER", "SAME_LOWER", "VALID")
ACTIVATIONS = {
    "Abs": [{}],
    "Clamp": [{"min": -0.75, "max": 1.5}],
    "Elu": [{"alpha": 0.75}],
    "Exp": [{}],
    "GELU": [{}, {"mode": "gelu_erf"}, {"mode": "gelu_tanh"}],
    "HardSigmoid": [{"alpha": 0.25, "beta": 0.375}],
    "HardSwish": [{}],
    "LeakyReLU": [{"alpha": 0.25}, {"alpha": -2.0}],
    "Log": [{}],
    "Mish": [{}],
    "Pow": [{"beta": 2.0}, {"beta": -0.5}, {"beta": 3.0}],
    "Reciprocal": [{}],
    "ReLU": [{}],
    "Round": [{}],
    "Sigmoid": [{}],
    "SoftPlus": [{}, {"beta": 2.5}, {"beta": -1.0}],
    "Sqrt": [{}],
    "Square": [{}],
    "Tanh": [{}],
}


def typed(name, values):
    return np.asarray(values).astype(TYPES[name])


def integers(name, *shape, seed=0):
    low, high = {"s4": (-8, 8), "u4": (0, 16), "u8": (0, 256)}.get(name, (-128, 128))
    return typed(name, np.random.default_rng([seed, *shape]).integers(low, high, shape))


def positive(*shape, seed=0):
    return np.abs(random(*shape, seed=seed)) + np.float32(0.25)


def image(attrs, *shape):
    """Takes a shape with channels first, and gives a tensor in the attributes' data format."""
    x = random(*shape)
    return x if attrs.get("data_format") == "NCX" else np.moveaxis(x, 1, -1)


def window(rank, **more):
    lists = {"strides": [2, 1, 3], "pads_begin": [1, 0, 1], "pads_end": [2, 1, 0]}
    return {name: numbers[:rank] for name, numbers in lists.items()} | more


def activations():
    for kind, variants in ACTIVATIONS.items():
        x = positive(3, 11) if kind in ("Log", "Sqrt", "Reciprocal") else random(3, 11) * 3
        for attrs in variants:
            yield use(kind, np.abs(x) if attrs.get("beta") == -0.5 else x, **attrs)


def elementwise():
    yield use("Round", typed("f32", [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49999997, np.nan]))
    for large in (2**22 + 0.5, 2**23 + 1, -(2**23) + 0.5, 3e38, -np.inf):
        yield use("Round", typed("f32", large))
    for kind in ("SoftPlus", "Mish", "Sigmoid"):
        yield use(kind, typed("f32", [-200, 200]))
    yield use("Clamp", random(5), min=1.0, max=-1.0)
    yield use("ReLU", random(2, 0, 3))
    a, b = random(2, 1, 5), random(3, 1)
    for kind in (
        "Add",
        "Subtract",
        "Multiply",
        "Divide",
        "Maximum",
        "Minimum",
        "SquaredDifference",
    ):
        yield use(kind, a, b)
        yield use(kind, a, a[::-1], auto_broadcast="none")
        yield use(kind, random(), b, auto_broadcast="numpy")
    for kind in ("Add", "Subtract", "Multiply", "Divide"):
        yield use(kind, typed("bf16", a), typed("bf16", b), out="f32")
        yield use(kind, typed("f16", a), b, out="bf16")
    large = typed("s32", [2**30 + 1, 2**24 + 1, -5]), typed("s32", [[2**24], [2**24 + 2]])
    yield from (use("Add", *large), use("Subtract", *large))
    yield use("GreaterEqual", *large, out="boolean")
    yield use("GreaterEqual", np.round(a), np.round(b), out="boolean")
    yield use("Select", b > 0, random(2, 3, 5), a, out="f32")
    yield use("Select", a > 0, a, -2 * a, out="f32", auto_broadcast="none")


def biased():
    for attrs, shape in product(FORMATS, [(2, 3), (2, 3, 4, 5)]):
        yield use("BiasAdd", image(attrs, *shape), random(3), **attrs)


def prelus():
    for attrs, slope in product(FORMATS, [(3,), (1,), (3, 1), (2, 1, 3), (2, 3, 3)]):
        yield use("PReLU", random(2, 3, 3), random(*slope, seed=1), **attrs)


def matmuls():
    for flips in product((False, True), repeat=2):
        a, b = random(2, 1, 3, 4), random(5, 4, 6)
        a, b = (x.mT if flip else x for x, flip in zip((a, b), flips, strict=True))
        yield use("MatMul", a, b, transpose_a=flips[0], transpose_b=flips[1])
    yield use("MatMul", random(4), random(2, 4, 3), transpose_a=True)
    yield use("MatMul", random(2, 3, 4), random(4), transpose_b=True)
    yield use("MatMul", random(4), random(4, seed=1))
    yield use("MatMul", random(3, 0), random(0, 2))
    a, b = random(2, 3, 4), random(4, 5)
    for bias in [(), (5,), (3, 1), (2, 1, 5)]:
        yield use("MatMul", a, b, random(*bias))
    for mode in ("strict", "relaxed", "any", "f32", "s32", "f16"):
        yield use("MatMul", a, b, accumulation_mode=mode)
    for name in ("bf16", "f16"):
        yield use("MatMul", typed(name, a), typed(name, b), out="f32")


def convolutions(kind):
    """Yields x, w and the attributes. The batch has 2 images of 4 channels, which become 6."""
    first, other = ("XIO", "OIX") if kind == "Convolution" else ("XOI", "IOX")
    formats = [{}, {"weights_format": first}, {"weights_format": other}]
    variants = [(2, data | weights) for data, weights in product(FORMATS[1:], formats[1:])]
    variants += [(1, {}), (1, {"groups": 2}), (2, {"groups": 2}), (3, {})]
    variants += [(2, {"auto_pad": mode}) for mode in AUTO_PADS]
    for rank, more in variants:
        attrs = window(rank, dilations=[1, 3, 1][:rank], **more)
        groups, kernel = more.get("groups", 1), (3, 2, 2)[:rank]
        channels = (6, 4 // groups) if kind == "Convolution" else (4, 6 // groups)
        w = random(*channels, *kernel)
        if more.get("weights_format") != other:
            w = np.moveaxis(w, (0, 1), (-1, -2))
        yield image(attrs, 1 if rank == 3 else 2, 4, *(4, 5, 2)[:rank]), w, attrs


def convolved():
    for kind in ("Convolution", "ConvTranspose"):
        for x, w, attrs in convolutions(kind):
            yield use(kind, x, w, **attrs)
            yield use(kind, x, w, random(6), **attrs)
            if kind == "ConvTranspose":
                yield use(kind, x, w, output_padding=[1, 0, 2][: x.ndim - 2], **attrs)
    yield use("ConvTranspose", x, w, output_padding=[1] + [0] * 11, **attrs)


def pools(roundings=({},)):
    variants = [(2, attrs) for attrs in FORMATS] + [(1, {}), (3, {})]
    variants += [(2, {"auto_pad": mode}) for mode in AUTO_PADS]
    for (rank, more), rounding in product(variants, roundings):
        attrs = window(rank, kernel=[4, 2, 3][:rank], **more, **rounding)
        x = image(attrs, 2, 3, *(6, 4, 4)[:rank])
        yield use("MaxPool", x - 3, **attrs)
        yield use("MaxPool", x, dilations=[1, 2, 1][:rank], **attrs)
        yield use("AvgPool", x, exclude_pad=True, **attrs)
        yield use("AvgPool", x, exclude_pad=False, **attrs)


def pooled():
    yield from pools([{}, {"rounding_type": "floor"}, {"rounding_type": "ceil"}])
    yield use("MaxPool", random(1, 6, 2), dilations=[1] * 12, **window(1, kernel=[3]))
    # PyTorch would drop the last window, which starts in the padding.
    attrs = {"strides": [2], "pads_begin": [1], "pads_end": [1], "rounding_type": "ceil"}
    yield use("MaxPool", random(1, 5, 2), kernel=[2], **attrs)
    yield use("AvgPool", random(1, 5, 2), kernel=[2], exclude_pad=False, **attrs)


def interpolations():
    for mode, mapping in product(("nearest", "linear"), ("half_pixel", "align_corners")):
        attrs = {"mode": mode, "coordinate_transformation_mode": mapping}
        yield use("Interpolate", random(2, 4, 5, 2), sizes=[7, 3], **attrs)
        yield use("Interpolate", random(1, 2, 6), sizes=[3], data_format="NCX", **attrs)
        yield use("Interpolate", random(1, 3, 5, 2), scales=[1.5, 0.7], **attrs)
        yield use("Interpolate", random(1, 3, 5, 2), typed("s32", [1, 5]), **attrs)
    yield use("Interpolate", random(1, 10, 2), scales=[0.7], mode="nearest", data_format="NXC")
    yield use("Interpolate", random(1, 3, 4, 2), sizes=[5, 9], mode="bilinear")
    yield use("Interpolate", random(1, 2, 3, 4, 2), sizes=[3, 6, 2], mode="trilinear")


def batch_norms():
    for attrs, shape in product(FORMATS, [(5, 3), (2, 3, 4, 2)]):
        x, gamma, beta = image(attrs, *shape) + 2, random(3), random(3, seed=1)
        old = random(3, seed=2), positive(3)
        attrs = {"epsilon": 0.125, **attrs}
        yield use("BatchNormInference", x, gamma, beta, *old, **attrs)
        attrs["out"] = "f32 " * 5
        yield use("BatchNormForwardTraining", x, *old, **attrs)
        yield use("BatchNormForwardTraining", x, *old, gamma, beta, momentum=0.875, **attrs)


def layer_norms():
    x = random(2, 3, 4) + 2
    for first, shape in [(-1, (4,)), (1, (12,)), (-2, (3, 4)), (0, (24,))]:
        gamma, beta = random(*shape), random(*shape, seed=1)
        yield use("LayerNorm", x, gamma, beta, out="f32 f32 f32", begin_norm_axis=first)
    yield use("LayerNorm", x, random(4), random(4, seed=1), keep_stats=False, epsilon=0.5)
    yield use("LayerNorm", x, out="f32 f32 f32", use_affine=False, keep_stats=True)


def other_norms():
    x = random(2, 3, 4)
    yield use("LayerNorm", typed("bf16", x), random(4), random(4, seed=1), out="bf16 f32 f32")
    yield use("LayerNorm", x, random(4), random(4), use_affine=False, keep_stats=False)
    yield from (use("RMSNorm", x), use("RMSNorm", x, random(4), epsilon=0.5))
    yield use("RMSNorm", x, random(12), begin_norm_axis=1)
    yield use("RMSNorm", typed("f16", x), random(4))
    for attrs, shape in product(FORMATS, [(2, 6), (2, 6, 3, 2)]):
        x = image(attrs, *shape)
        yield use("GroupNorm", x, random(6), random(6, seed=1), out="f32 " * 3, groups=2, **attrs)
        yield use(
            "GroupNorm", x, groups=3, use_affine=False, keep_stats=False, epsilon=0.5, **attrs
        )


def softmaxes():
    for kind, attrs in product(("SoftMax", "LogSoftmax"), [{}, {"axis": 0}, {"axis": -1}]):
        yield use(kind, random(2, 3, 4) * 3, **attrs)


def reductions():
    masked = random(3, 4) + 200
    masked[0, 1] = masked[1] = -np.inf
    yield use("SoftMax", masked, mode="none")
    yield use("SoftMax", masked, mode="inf_as_zero", out="f32 f32")
    yield use("SoftMax", random(2, 3, 4), out="bf16 f32")
    yield use("SoftMax", typed("f16", random(2, 3)), out="f32")
    x = random(2, 3, 4)
    for name in ("L1", "L2", "Max", "Mean", "Min", "Prod", "Sum"):
        yield use(f"Reduce{name}", x, axes=[2, 0])
        yield use(f"Reduce{name}", x, axes=[-2], keep_dims=True)
        yield use(f"Reduce{name}", x, axes=[0, 1, 2], keep_dims=False)
        yield use(f"Reduce{name}", x, typed("s32", [-1, 1]))
        yield use(f"Reduce{name}", x, typed("s32", [0]), axes=[], keep_dims=True)
        yield use(f"Reduce{name}", x)


def quantizations():
    # Halves with odd zero points show whether those are added before rounding.
    x = typed("f32", np.round(random(2, 3, 8) * 200) / 4)
    scales, zps = [0.5, 0.25, 2.0], [3, 0, -7]
    channel = {"qtype": "per_channel"}
    for name in ("u8", "s8"):
        q = integers(name, 2, 3, 8)
        for lists in [
            {"scales": [0.5]},
            {"scales": [0.5], "zps": [5], "qtype": "per_tensor", "axis": 9},
            {"scales": scales, "zps": zps, **channel},
            {"scales": scales[:2], "axis": -3, **channel},
        ]:
            yield use("Quantize", x, out=name, **lists)
            yield use("Dequantize", q, out="f32", **lists)
        for inputs, attrs in [
            ([typed("f32", [0.5])], {}),
            ([typed("f32", [0.5]), typed("u8", [131])], {"qtype": "per_tensor"}),
            ([typed("f32", scales), typed("s32", zps)], channel),
            ([typed("f32", scales[:2]), typed("s8", [-3])], {"axis": 0, **channel}),
        ]:
            yield use("DynamicQuantize", x, *inputs, out=name, **attrs)
            yield use("DynamicDequantize", q, *inputs, out="f32", **attrs)
    # The last two are just above a tie, but only until they are rounded to float16.
    x = typed("f32", [*random(20) * 30, 1e-3, 1e3, -1e5, 1e6, 2.125 + 2e-4, 2.25 + 2e-4])
    for name in ("f8_e4m3", "f8_e5m2"):
        yield use("Quantize", x, out=name, scales=[2.0])
        yield use("Dequantize", typed(name, random(2, 3)), out="f32", scales=scales, **channel)
    kinds = [("s4", "f32", "u4"), ("u4", "f16", "s8"), ("s8", "bf16", "s4"), ("u8", "f32", "s32")]
    for (stored, real, zero), group in product(kinds, ([1, 3, 1], [3, 2, 5], [1, 1, 1])):
        q, grid = integers(stored, 3, 6, 5), np.array([3, 6, 5]) // group
        inputs = q, typed(real, positive(*grid)), integers(zero, *grid, seed=1)
        attrs = {"out": real, "qtype": "per_group", "group_shape": group, "axis": 7}
        yield use("DynamicDequantize", *inputs, **attrs)
        yield use("DynamicDequantize", *inputs[:2], **attrs)
    yield use("DynamicDequantize", integers("s4", 3, 3), positive(3), out="f32", **channel)


def movements():
    x = random(2, 3, 4)
    for name in ("bf16", "f16"):
        yield from (use("TypeCast", x, out=name), use("TypeCast", typed(name, x), out="f32"))
    yield use("Concat", x, random(2, 0, 4), random(2, 1, 4), axis=-2)
    yield use("Concat", x, axis=0)
    yield use("Concat", *(random(2, 1, seed=i) for i in range(64)), axis=1)
    yield use("StaticReshape", x, shape=[0, -1, 2], special_zero=True)
    yield use("StaticReshape", x, shape=[-1], special_zero=False)
    yield use("StaticReshape", random(2, 0), shape=[0, 5], special_zero=False)
    yield use("StaticTranspose", x, order=[1, -1, 0])
    yield use("Reorder", x)
    for axis in (0, 1, -1):
        yield use("GenIndex", random(5, 6, 7), axis=axis, out="s32")
    for seed, offset, p in [(7, 1, 0.25), (-(2**40) - 3, 2**35 + 9, 0.5), (1, 1, 0), (1, 1, 1)]:
        inputs = random(3, 5, 7), typed("s64", seed), typed("s64", offset), typed("f32", p)
        yield from (use("Dropout", *inputs), use("Dropout", *inputs, out="f32 u8"))


def retyped(each, old, new):
    """The same use in another float type. The probability of a Dropout stays float32."""
    inputs = [typed(new, x) if x.dtype == TYPES[old] else x for x in each.inputs]
    if each.kind == "Dropout":
        inputs[3] = each.inputs[3]
    types = " ".join(new if dtype == old else dtype for dtype in each.types)
    return use(each.kind, *inputs, out=types, shapes=each.shapes, **each.attrs)


def all_uses():
    """Maps each kind to its uses."""
    x, slope = random(2, 3, 4), random(4)
    uses = {}
    for family in (
        *(activations(), elementwise(), biased(), prelus(), matmuls(), convolved(), pooled()),
        *(interpolations(), batch_norms(), layer_norms(), other_norms(), softmaxes()),
        *(reductions(), quantizations(), movements()),
        [use("PReLU", x, slope, data_format="NCX", per_channel_broadcast=False)],
    ):
        for each in family:
            uses.setdefault(each.kind, []).append(each)
    for kind, listed in uses.items():
        if "uantize" not in kind and kind != "TypeCast":
            plain = next(each for each in listed if each.inputs[-1].dtype == np.float32)
            listed += [retyped(plain, "f32", name) for name in ("bf16", "f16")]
    return uses

"""A case for each node type and mode. Gradients are differences of the forward formulas."""

from functools import partial

import numpy as np

from formats.hipdnn import formulas
from formats.hipdnn.documents import Case
from formats.hipdnn.formulas import gradient
from support import random


def single(**arrays):
    return {
        port: x.astype(np.float32) if isinstance(x, np.ndarray) and x.dtype == np.float64 else x
        for port, x in arrays.items()
    }


def draw(*shape, seed=0):
    """Values that float32 holds exactly, as float64."""
    return random(*shape, seed=seed).astype(np.float64)


def pointwise(mode, inputs, expected, label="", **attributes):
    ports = single(**{f"in_{i}": x for i, x in enumerate(inputs)})
    attributes["operation"] = mode
    return Case(f"{mode}{label}", "Pointwise", ports, single(out_0=expected), attributes)


def plain_modes():
    x, positive = draw(2, 3, 5), np.abs(draw(2, 3, 5)) + 0.25
    a, b = np.round(draw(2, 3, 5)), np.round(draw(3, 1, seed=1))
    for mode in ["abs", "ceil", "floor", "exp", "sin", "tan"]:
        yield pointwise(mode, [x], getattr(np, mode)(x))
    for mode in ["log", "sqrt", "reciprocal"]:
        yield pointwise(mode, [positive], getattr(np, mode)(positive))
    yield pointwise("erf", [x], formulas.erf(x))
    yield pointwise("neg", [x], -x)
    yield pointwise("identity", [x], x)
    yield pointwise("rsqrt", [positive], positive**-0.5)
    yield pointwise("logical_not", [a], a == 0)
    yield pointwise("div", [b, positive], b / positive)
    yield pointwise("add_square", [x, b], x + b * b)
    yield pointwise("binary_select", [x, b, a], np.where(a != 0, x, b))
    yield pointwise("gen_index", [x], np.indices(x.shape, np.int32)[1], axis_tensor_uid=1)
    binary = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "max_op": np.maximum,
        "min_op": np.minimum,
        "cmp_eq": np.equal,
        "cmp_neq": np.not_equal,
        "cmp_ge": np.greater_equal,
        "cmp_gt": np.greater,
        "cmp_le": np.less_equal,
        "cmp_lt": np.less,
        "logical_and": np.logical_and,
        "logical_or": np.logical_or,
    }
    for mode, function in binary.items():
        yield pointwise(mode, [a, b], function(a, b))
    yield pointwise("cmp_gt", [a, b], (a > b).astype(float), "-as-floats")
    large = np.array([2**60 + 1, -7])
    yield pointwise("add", [large, np.array([2], np.int32)], large + 2, "-exact-integers")
    wide = pointwise("neg", [b], np.broadcast_to(-b, x.shape), "-widened")
    wide.declares = True
    yield wide


ACTIVATIONS = [
    *((name, {}) for name in formulas.ACTIVATIONS),
    ("relu", {"relu_lower_clip": -0.5, "relu_upper_clip": 0.75}),
    ("relu", {"relu_lower_clip_slope": 0.125}),
    ("relu", {"relu_lower_clip": 0.25, "relu_upper_clip": 1.0, "relu_lower_clip_slope": -2.0}),
    ("elu", {"elu_alpha": 0.5}),
    ("softplus", {"softplus_beta": 2.5}),
    ("swish", {"swish_beta": 1.75}),
]


def activations():
    x, dy = 2 * draw(4, 9), draw(4, 9, seed=1)
    for i, (name, attributes) in enumerate(ACTIVATIONS):
        function = partial(formulas.ACTIVATIONS[name], **attributes)
        yield pointwise(f"{name}_fwd", [x], function(x), f"-{i}", **attributes)
        yield pointwise(f"{name}_bwd", [dy, x], gradient(function, x, dy), f"-{i}", **attributes)
    corners, ones = np.array([0.0, 6.0]), np.ones(2)
    yield pointwise("relu_bwd", [ones, corners], np.array([0.0, 1]), "-ends", relu_upper_clip=6)


def geometry(pre, post, stride, **more):
    return {"pre_padding": pre, "post_padding": post, "stride": stride, **more}


# The shapes of x and w, whether inference gives the same, and the attributes.
CONVOLUTIONS = {
    "plain": ((2, 3, 5, 4), (4, 3, 3, 2), True, geometry([1, 0], [1, 2], [1, 1], dilation=[1, 1])),
    "line": ((2, 2, 8), (3, 2, 3), True, geometry([2], [1], [2], dilation=[2])),
    "groups": (
        (1, 4, 7, 5),
        (6, 2, 2, 3),
        False,
        geometry([0, 1], [0, 0], [3, 2], dilation=[1, 1]),
    ),
    "volume": (
        (1, 2, 3, 4, 3),
        (2, 1, 2, 2, 1),
        False,
        geometry([0, 1, 0], [1, 0, 0], [1, 2, 1], dilation=[2, 1, 1]),
    ),
}


def convolutions():
    for label, (x_shape, w_shape, is_inferred, window) in CONVOLUTIONS.items():
        for mode in ["CROSS_CORRELATION", "CONVOLUTION"]:
            attributes, name = {**window, "conv_mode": mode}, f"{label}-{mode}"
            forward = partial(formulas.convolution, **attributes)
            x, w = draw(*x_shape), draw(*w_shape, seed=1)
            y = forward(x, w)
            dy = draw(*y.shape, seed=2)
            dx, dw = gradient(partial(forward, w=w), x, dy), gradient(partial(forward, x), w, dy)
            yield Case(name, "ConvolutionFwd", single(x=x, w=w), single(y=y), attributes)
            rest = {"attributes": attributes, "declares": not is_inferred or label == "line"}
            yield Case(name, "ConvolutionBwd", single(dy=dy, w=w), single(dx=dx), **rest)
            yield Case(name, "ConvolutionWrw", single(x=x, dy=dy), single(dw=dw), **rest)


def norm_gradients(x, scale, dy, **how):
    bias = np.zeros_like(scale)
    return single(
        dx=gradient(lambda x: formulas.norm(x, scale, bias, **how)[0], x, dy),
        dscale=gradient(lambda scale: formulas.norm(x, scale, bias, **how)[0], scale, dy),
        dbias=gradient(lambda bias: formulas.norm(x, scale, bias, **how)[0], bias, dy),
    )


def batch_norms():
    for shape in [(5, 3), (2, 3, 2, 4)]:
        name, axes = f"rank-{len(shape)}", (0, *range(2, len(shape)))
        x, dy = draw(*shape) + 1, draw(*shape, seed=1)
        channel = (1, 3, 1, 1)[: len(shape)]
        scale, bias, old_mean, root = (draw(*channel, seed=seed) for seed in range(4))
        y, mean, inverse = formulas.norm(x, scale, bias, 0.25, axes)
        affine, variance = single(x=x, scale=scale, bias=bias), x.var(axes, keepdims=True)
        saved = single(mean=mean, inv_variance=inverse)
        yield Case(name, "BatchnormInference", {**affine, **saved}, single(y=y))
        given = single(**affine, mean=mean, variance=variance, epsilon=0.25)
        yield Case(name, "BatchnormInferenceAttributesVarianceExt", given, single(y=y))
        yield Case(name, "Batchnorm", {**affine, "epsilon": 0.25}, single(y=y, **saved))
        yield Case(
            f"{name}-running",
            "Batchnorm",
            single(
                **affine,
                epsilon=np.array([0.25]),
                prev_running_mean=old_mean,
                prev_running_variance=root**2,
                momentum=0.125,
            ),
            single(
                y=y,
                next_running_mean=0.875 * old_mean + 0.125 * mean,
                next_running_variance=0.875 * root**2 + 0.125 * x.var(axes, ddof=1, keepdims=True),
            ),
        )
        given = single(dy=dy, x=x, scale=scale)
        gradients = partial(norm_gradients, x, scale, dy, axes=axes)
        yield Case(name, "BatchnormBackward", {**given, **saved}, gradients(epsilon=0.25))
        yield Case(f"{name}-unsaved", "BatchnormBackward", given, gradients(epsilon=1e-5))


def layer_norms():
    x, dy = draw(2, 3, 2, 4) + 1, draw(2, 3, 2, 4, seed=1)
    for name, shape, axes, attributes in [
        ("short", (4,), (3,), {"normalized_dim_count": 1}),
        ("short-uncounted", (2, 4), (2, 3), {"normalized_dim_count": 0}),
        ("full-uncounted", (1, 3, 2, 4), (1, 2, 3), {}),
    ]:
        scale, bias = draw(*shape, seed=2), draw(*shape, seed=3)
        y, mean, inverse = formulas.norm(x, scale, bias, 0.25, axes)
        saved = single(mean=mean, inv_variance=inverse)
        for kind, epsilon in [("baked", 0.25), ("given", np.array([0.25]))]:
            given = single(x=x, scale=scale, bias=bias, epsilon=epsilon)
            phased = {**attributes, "forward_phase": 2}
            yield Case(f"{name}-{kind}", "Layernorm", given, single(y=y, **saved), phased)
        given = single(dy=dy, x=x, scale=scale)
        gradients = norm_gradients(x, scale, dy, epsilon=0.25, axes=axes)
        squeezed = {port: value.squeeze(axes) for port, value in saved.items()}
        for kind, more in [("saved", saved), ("flat", squeezed), ("unsaved", {"epsilon": 0.25})]:
            yield Case(f"{name}-{kind}", "LayernormBackward", given | more, gradients, attributes)


def rms_norms():
    x, dy = draw(2, 3, 4) + 1, draw(2, 3, 4, seed=1)
    for shape, axes in [((1, 1, 4), (2,)), ((1, 3, 4), (1, 2))]:
        name, scale, bias = f"{len(axes)}-axes", draw(*shape, seed=2), draw(*shape, seed=3)
        y, _, inverse = formulas.norm(x, scale, 0, 0.25, axes, centres=False)
        given = single(x=x, scale=scale, epsilon=0.25)
        yield Case(name, "RMSNorm", given, single(y=y), {"forward_phase": "INFERENCE"})
        for kind, epsilon in [("baked", 0.25), ("given", np.array([0.25]))]:
            biased = given | single(bias=bias, epsilon=epsilon)
            yield Case(f"{name}-{kind}", "RMSNorm", biased, single(y=y + bias, inv_rms=inverse))
        gradients = norm_gradients(x, scale, dy, epsilon=0.25, axes=axes, centres=False)
        given = single(dy=dy, x=x, scale=scale, inv_rms=inverse)
        yield Case(name, "RMSNormBackward", given, gradients)
        unbiased = {port: gradients[port] for port in ["dx", "dscale"]}
        yield Case(f"{name}-unbiased", "RMSNormBackward", given, unbiased)


def products():
    for name, left, right in [
        ("plain", (3, 5), (5, 2)),
        ("broadcast", (1, 2, 3, 5), (4, 2, 5, 2)),
        ("dividing", (2, 6, 3, 5), (4, 2, 5, 2)),
    ]:
        a, b = draw(*left), draw(*right, seed=1)
        yield Case(name, "Matmul", single(a=a, b=b), single(c=formulas.matmul(a, b)))
    yield Case("double", "Matmul", {"a": a, "b": b}, {"c": formulas.matmul(a, b)})
    a, b = a.astype(np.float16), b.astype(np.float16)
    c = formulas.matmul(a.astype(float), b.astype(float))
    yield Case("half-to-float", "Matmul", {"a": a, "b": b}, single(c=c))
    a, b = np.full((1, 1101), 127, np.int8), np.full((1101, 1), 127, np.int8)
    yield Case("int8", "Matmul", {"a": a, "b": b}, {"c": a.astype(np.int32) @ b.astype(np.int32)})


def reductions():
    x = draw(3, 2, 4)
    x[0, 0, :2] = 0
    for mode, function in formulas.REDUCTIONS.items():
        expected = single(out=function(x, axis=(0, 2), keepdims=True))
        yield Case(mode, "Reduction", single(**{"in": x}), expected, {"mode": mode}, declares=True)


def resamplings():
    x = draw(2, 2, 6, 5) - 0.5
    for mode, padding in [
        ("maxpool", "neg_inf_pad"),
        ("maxpool", "zero_pad"),
        ("avgpool_exclude_padding", "zero_pad"),
        ("avgpool_include_padding", "zero_pad"),
    ]:
        for stride, declares in [([1, 2], False), ([3, 3], True)]:
            how = geometry([1, 0], [1, 1], stride, window=[3, 2])
            how |= {"resample_mode": mode, "padding_mode": padding}
            y, index = formulas.resample(x, **how)
            dy = draw(*y.shape, seed=1)
            dx = gradient(lambda x, how=how: formulas.resample(x, **how)[0], x, dy)
            name, more = f"{mode}-{padding}-{stride[0]}", {} if index is None else {"index": index}
            indexed = {**how, "generate_index": index is not None}
            yield Case(name, "ResampleFwd", single(x=x), single(y=y, **more), indexed)
            given = single(dy=dy, **more)
            yield Case(name, "ResampleBwd", given, single(dx=dx), how, declares=declares)


def floats_of(exponent_bits, fraction_bits, largest):
    """The values of a small float format from 0 up, in the order of their bits."""
    exponent, fraction = np.divmod(
        np.arange(2 ** (exponent_bits + fraction_bits)), 2**fraction_bits
    )
    bias = 2 ** (exponent_bits - 1) - 1
    values = (fraction / 2**fraction_bits + (exponent > 0)) * 2.0 ** (
        np.maximum(exponent, 1) - bias
    )
    return values[values <= largest]


GRIDS = {
    "fp8_e4m3": floats_of(4, 3, 448),
    "fp8_e5m2": floats_of(5, 2, 57344),
    "fp8_e8m0": 2.0 ** np.arange(-127, 128),
    "fp4_e2m1": floats_of(2, 1, 6),
    "int8": np.arange(128.0),
    "int4": np.arange(8.0),
}


def nearest(x, grid):
    """Ties go to the even position."""
    grid = np.concatenate([grid[::2], grid[1::2]])
    return np.copysign(grid[np.abs(np.abs(x)[..., None] - grid).argmin(-1)], x)


def quantizations():
    x = 20 * draw(4, 6)
    x[:2, :3] = 0
    for y_type, scale_type, axis in [
        ("fp8_e4m3", "fp8_e8m0", None),
        ("fp8_e5m2", "fp8_e8m0", 0),
        ("fp4_e2m1", "fp8_e4m3", 1),
        ("int8", "fp8_e5m2", None),
        ("int4", "fp8_e4m3", 0),
    ]:
        along, size = (0, 2) if axis == 0 else (1, 3)
        peaks = np.maximum.reduceat(np.abs(x), np.arange(0, x.shape[along], size), along)
        scale = GRIDS[scale_type][np.searchsorted(GRIDS[scale_type], peaks / GRIDS[y_type][-1])]
        y = nearest(x / np.repeat(np.where(scale == 0, 1, scale), size, along), GRIDS[y_type])
        outputs = single(y=y.astype(np.int8) if "int" in y_type else y, scale=scale)
        attributes = {"block_size": size} | ({} if axis is None else {"axis": axis})
        types = {"y": y_type, "scale": scale_type}
        yield Case(y_type, "BlockScaleQuantize", single(x=x), outputs, attributes, types)


def dequantizations():
    for x_type, sizes, is_negative in [
        ("fp8_e4m3", [4], False),
        ("fp4_e2m1", [2, 1], False),
        ("fp8_e5m2", [3, 5], True),
    ]:
        x, blocks = nearest(3 * draw(2, 4, 8), GRIDS[x_type]), [1] * (3 - len(sizes)) + sizes
        scale = 2.0 ** np.round(draw(*(-(-np.array(x.shape) // blocks))))
        filled = np.kron(2.0**-scale if is_negative else scale, np.ones(blocks))[:, :4, :8]
        yield Case(
            x_type,
            "BlockScaleDequantize",
            single(x=x, scale=scale),
            single(y=x * filled),
            {"block_size": sizes, "is_negative_scale": is_negative},
            {"x": x_type, "scale": "fp8_e8m0"},
        )


FAMILIES = [
    plain_modes,
    activations,
    convolutions,
    batch_norms,
    layer_norms,
    rms_norms,
    products,
    reductions,
    resamplings,
    quantizations,
    dequantizations,
]
CASES = {f"{case.kind}-{case.name}": case for family in FAMILIES for case in family()}

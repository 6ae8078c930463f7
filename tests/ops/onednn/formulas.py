"""oneDNN's forward ops in NumPy, from its documentation. They get their floats as float64."""

import math
from functools import partial, wraps

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def channels_first(function, moveaxis=np.moveaxis):
    """Lets a function of NCX and OIX or IOX tensors take any format."""

    @wraps(function)
    def wrapped(x, *rest, data_format="NXC", **attrs):
        if rest and rest[0].ndim > 2 and attrs.pop("weights_format", "X")[0] == "X":
            rest = (moveaxis(rest[0], (-1, -2), (0, 1)), *rest[1:])
        if data_format == "NCX":
            return function(x, *rest, **attrs)
        y = function(moveaxis(x, -1, 1), *rest, **attrs)
        return (moveaxis(y[0], 1, -1), *y[1:]) if isinstance(y, tuple) else moveaxis(y, 1, -1)

    return wrapped


class Window:
    """`pads` has a pair for each spatial axis, which includes what a last window hangs over."""

    def __init__(self, lengths, kernel, attrs, transposed=False):
        self.strides = attrs["strides"]
        self.dilations = attrs.get("dilations", [1] * 3)[: len(kernel)]
        self.reaches = [(k - 1) * d + 1 for k, d in zip(kernel, self.dilations, strict=True)]
        self.pads = []
        mode = attrs.get("auto_pad", "None")
        for i, (n, s, e) in enumerate(zip(lengths, self.strides, self.reaches, strict=True)):
            total = max(0, e - s if transposed else (math.ceil(n / s) - 1) * s + e - n)
            before, after = {
                "VALID": (0, 0),
                "SAME_UPPER": (total // 2, total - total // 2),
                "SAME_LOWER": (total - total // 2, total // 2),
            }.get(mode) or (attrs["pads_begin"][i], attrs["pads_end"][i])
            if attrs.get("rounding_type") == "ceil":
                after += -(n + before + after - e) % s
            self.pads.append((before, after))

    def patches(self, x, fill=0):
        """Has the axes of the result, and then one for all the cells of the kernel."""
        x = np.pad(x, [(0, 0), (0, 0), *self.pads], constant_values=fill)
        views = sliding_window_view(x, self.reaches, tuple(range(2, x.ndim)))
        views = views[..., *(slice(None, None, step) for step in self.strides + self.dilations)]
        return views.reshape(*views.shape[: x.ndim], -1)


def along(vector, axis, x):
    return np.reshape(vector, [-1 if i == axis % x.ndim else 1 for i in range(x.ndim)])


def convolution(x, w, bias=0, *, groups=1, **attrs):
    patches = Window(x.shape[2:], w.shape[2:], attrs).patches(x)
    pairs = zip(np.split(patches, groups, 1), np.split(w, groups), strict=True)
    parts = [np.einsum("nc...k,ock->no...", p, v.reshape(*v.shape[:2], -1)) for p, v in pairs]
    return np.concatenate(parts, 1) + along(bias, 1, x)


def conv_transpose(x, w, bias=0, *, groups=1, output_padding=(0, 0, 0), **attrs):
    window = Window(x.shape[2:], w.shape[2:], attrs, transposed=True)
    spans = (np.array(x.shape[2:]) - 1) * window.strides + 1
    lengths = spans + window.reaches - 1 + output_padding[: x.ndim - 2]
    y = np.zeros((len(x), w.shape[1] * groups, *lengths))
    for tap in np.ndindex(w.shape[2:]):
        pairs = zip(np.split(x, groups, 1), np.split(w[..., *tap], groups), strict=True)
        starts = np.array(tap) * window.dilations
        cells = map(slice, starts, starts + spans, window.strides)
        y[..., *cells] += np.concatenate([np.einsum("nc...,co->no...", *p) for p in pairs], 1)
    kept = (slice(a, n - b) for (a, b), n in zip(window.pads, lengths, strict=True))
    return y[..., *kept] + along(bias, 1, x)


def max_pool(x, *, kernel, **attrs):
    return Window(x.shape[2:], kernel, attrs).patches(x, np.finfo(np.float32).min).max(-1)


def avg_pool(x, *, kernel, exclude_pad, **attrs):
    window = Window(x.shape[2:], kernel, attrs)
    return window.patches(x).sum(-1) / window.patches(np.ones_like(x), not exclude_pad).sum(-1)


def interpolated_sizes(x, listed, sizes, scales):
    if listed is not None:
        return [int(size) for size in listed]
    return sizes or [
        int(np.float32(n) * np.float32(s)) for n, s in zip(x.shape[2:], scales, strict=True)
    ]


def interpolate(x, listed=None, *, mode, sizes=None, scales=None, **attrs):
    for axis, size in enumerate(interpolated_sizes(x, listed, sizes, scales), 2):
        length, at = x.shape[axis], np.arange(size)
        if attrs.get("coordinate_transformation_mode") == "align_corners":
            at = at * (length - 1) / max(size - 1, 1)
        else:
            at = np.clip((at + 0.5) * length / size - 0.5, 0, length - 1)
        if mode == "nearest":
            at = np.floor(at + 0.5)
        low, share = at.astype(int), along(at % 1, axis, x)
        x = x.take(low, axis) * (1 - share) + x.take(low + 1, axis, mode="clip") * share
    return x


def normalise(x, axes, epsilon):
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon), mean.squeeze(axes), variance.squeeze(axes)


def batch_norm(x, *parameters, epsilon):
    gamma, beta, mean, variance = (along(p, 1, x) for p in parameters)
    return (x - mean) / np.sqrt(variance + epsilon) * gamma + beta


def batch_norm_training(x, old_mean, old_variance, gamma=1, beta=0, *, epsilon, momentum=0.5):
    y, mean, variance = normalise(x, (0, *range(2, x.ndim)), epsilon)
    return (
        y * along(gamma, 1, x) + along(beta, 1, x),
        momentum * old_mean + (1 - momentum) * mean,
        momentum * old_variance + (1 - momentum) * variance,
        mean,
        variance,
    )


def layer_norm(x, gamma=None, beta=0, *, begin_norm_axis=-1, epsilon=1e-5, **attrs):
    first = begin_norm_axis % x.ndim
    y, mean, variance = normalise(x.reshape(*x.shape[:first], -1), -1, epsilon)
    if gamma is not None and attrs.get("use_affine", True):
        y = y * np.ravel(gamma) + np.ravel(beta)
    return y.reshape(x.shape), mean, variance


def group_norm(x, gamma=1, beta=0, *, epsilon=1e-5, **attrs):
    y, mean, variance = normalise(x.reshape(len(x), attrs["groups"], -1), -1, epsilon)
    return y.reshape(x.shape) * along(gamma, 1, x) + along(beta, 1, x), mean, variance


def rms_norm(x, gamma=1, *, begin_norm_axis=-1, epsilon=1e-5):
    rows = x.reshape(*x.shape[:begin_norm_axis], -1)
    return (rows / np.sqrt((rows**2).mean(-1, keepdims=True) + epsilon) * gamma).reshape(x.shape)


def softmax(x, axis=1, mode="none"):
    stats = np.logaddexp.reduce(x, axis, keepdims=True)
    y = np.exp(x - stats)
    if mode == "inf_as_zero":
        return np.where(stats == -np.inf, 0, y), np.where(stats == -np.inf, 0, stats)
    return y, stats


def reduction(function, x, listed=None, *, axes=(), keep_dims=False):
    axes = tuple(axes if listed is None else listed)
    return function(x, axis=axes, keepdims=keep_dims) if axes else x


def matmul(a, b, bias=0, *, transpose_a=False, transpose_b=False, **_):
    a = a.mT if transpose_a and a.ndim > 1 else a
    return a @ (b.mT if transpose_b and b.ndim > 1 else b) + bias


def channel_axis(data_format):
    return 1 if data_format == "NCX" else -1


def prelu(x, slope, data_format="NXC", per_channel_broadcast=True):
    if slope.ndim == 1 and per_channel_broadcast:
        slope = along(slope, channel_axis(data_format), x)
    return np.where(x > 0, x, slope * x)


def gelu(x, mode="gelu_erf"):
    if mode == "gelu_tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2)))


def spread(values, x, qtype="per_tensor", axis=1, group_shape=()):
    """Scales or zero points, in float32 and ready to broadcast."""
    values = np.asarray(values).astype(np.float32)
    if qtype == "per_group":
        return np.kron(values, np.ones(group_shape, np.float32))
    return along(values, axis, x) if qtype == "per_channel" else values.item()


def quantize(x, scales, zps=0, *, to, **attrs):
    steps = x.astype(np.float32) / spread(scales, x, **attrs) + spread(zps, x, **attrs)
    if to.startswith("f8"):
        return steps.astype(np.float16)
    limits = np.iinfo(np.int8 if to == "s8" else np.uint8)
    return np.clip(np.rint(steps), limits.min, limits.max)


def dequantize(q, scales, zps=None, **attrs):
    offset = 0 if zps is None else spread(zps, q, **attrs)
    return (q.astype(np.float64) - offset) * spread(scales, q, **attrs)


def philox(counter, key):
    """Philox4x32-10, of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"."""
    (a, b, c, d), (low, high) = counter, key
    for _ in range(10):
        first, second = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = second[0] ^ b ^ low, second[1], first[0] ^ d ^ high, first[1]
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return a, b, c, d


def dropout(x, seed, offset, p):
    def halves(number):
        return divmod(int(number) % 2**64, 2**32)[::-1]

    draws = [philox(halves(offset) + halves(i & ~3), halves(seed))[i & 3] for i in range(x.size)]
    keep = np.reshape(draws, x.shape) > p * (2**32 - 1)
    return np.where(keep, x / (1 - p), 0), keep


def static_reshape(x, shape, special_zero):
    return x.reshape([x.shape[i] if special_zero and n == 0 else n for i, n in enumerate(shape)])


def binary(function):
    return lambda *operands, **_: function(*operands)


FORMULAS = {
    "Abs": np.abs,
    "Clamp": lambda x, min, max: np.minimum(np.maximum(x, min), max),
    "Elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)),
    "Exp": np.exp,
    "GELU": gelu,
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyReLU": lambda x, alpha: np.where(x > 0, x, alpha * x),
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Pow": lambda x, beta: x**beta,
    "Reciprocal": np.reciprocal,
    "ReLU": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "SoftPlus": lambda x, beta=1: np.logaddexp(0, beta * x) / beta,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Tanh": np.tanh,
    "Add": binary(np.add),
    "Subtract": binary(np.subtract),
    "Multiply": binary(np.multiply),
    "Divide": binary(np.divide),
    "Maximum": binary(np.maximum),
    "Minimum": binary(np.minimum),
    "SquaredDifference": binary(lambda a, b: (a - b) ** 2),
    "GreaterEqual": binary(np.greater_equal),
    "Select": binary(np.where),
    "BiasAdd": lambda x, bias, data_format="NXC": x + along(bias, channel_axis(data_format), x),
    "PReLU": prelu,
    "MatMul": matmul,
    "Convolution": channels_first(convolution),
    "ConvTranspose": channels_first(conv_transpose),
    "MaxPool": channels_first(max_pool),
    "AvgPool": channels_first(avg_pool),
    "Interpolate": channels_first(interpolate),
    "BatchNormInference": channels_first(batch_norm),
    "BatchNormForwardTraining": channels_first(batch_norm_training),
    "LayerNorm": layer_norm,
    "GroupNorm": channels_first(group_norm),
    "RMSNorm": rms_norm,
    "SoftMax": softmax,
    "LogSoftmax": lambda x, axis=-1: x - softmax(x, axis)[1],
    "ReduceL1": partial(reduction, lambda x, **where: np.abs(x).sum(**where)),
    "ReduceL2": partial(reduction, lambda x, **where: np.sqrt((x * x).sum(**where))),
    "ReduceMax": partial(reduction, np.max),
    "ReduceMean": partial(reduction, np.mean),
    "ReduceMin": partial(reduction, np.min),
    "ReduceProd": partial(reduction, np.prod),
    "ReduceSum": partial(reduction, np.sum),
    "Quantize": quantize,
    "DynamicQuantize": quantize,
    "Dequantize": dequantize,
    "DynamicDequantize": dequantize,
    "TypeCast": lambda x: x,
    "Reorder": lambda x: x,
    "Concat": lambda *pieces, axis: np.concatenate(pieces, axis),
    "StaticReshape": static_reshape,
    "StaticTranspose": lambda x, order: x.transpose(order),
    "GenIndex": lambda x, axis: np.indices(x.shape)[axis],
    "Dropout": dropout,
}


def widened(x):
    is_float = x.dtype.kind == "f" or x.dtype.name.startswith(("bfloat", "float8"))
    return x.astype(np.float64) if is_float else x


def evaluate(use, inputs=None):
    """The op's results, as a tuple that may have more of them than the use asks for."""
    to = {"to": use.types[0]} if FORMULAS[use.kind] is quantize else {}
    with np.errstate(all="ignore"):
        results = FORMULAS[use.kind](*map(widened, inputs or use.inputs), **use.attrs, **to)
    return results if isinstance(results, tuple) else (results,)

"""What each rewrite rule looks for, with slips that turn it into a near miss.

Besides those that `near` spells out here, any value on the way may get another reader or become an
output. A pattern reads a value that has elements, or declines with None.
"""

import math

import numpy as np

from plan.random_graphs import steps
from plan.random_graphs.steps import damped, replaced

PATTERNS = {}


def pattern(*rules):
    def register(build):
        PATTERNS[build] = rules
        return build

    return register


def scalar(d, value, x):
    """The number, or else another one, one that adds an axis, one that varies, or a fed one."""
    shape = d.shape(x)
    slip = d.near(None, "value", "rank", "varies", "fed")
    if slip == "fed":
        return d.given(np.array(value, d.dtype))
    if slip == "varies":
        return d.constant(value * np.linspace(1, 1.5, shape[-1]))
    rank = len(shape) + 1 if slip == "rank" else d.pick(0, 0, 1)
    return d.constant(np.full([1] * rank, value * (d.pick(1.02, 2) if slip == "value" else 1.0)))


def same(d, x):
    """The value, or else another of its shape."""
    return d.input(*d.shape(x)) if d.near(False, True) else x


def commuted(d, op, *operands):
    return getattr(d, op)(*d.rng.sample(operands, 2))


def product(d, *factors):
    """In any order, with any brackets."""
    factors = list(factors)
    while len(factors) > 1:
        d.rng.shuffle(factors)
        factors.append(factors.pop() * factors.pop())
    return factors[0]


def scaled(d, x, factor):
    if d.chance(0.3):
        return x / scalar(d, 1 / factor, x)
    return commuted(d, "Mul", x, scalar(d, factor, x))


def parameter(d, shape):
    """A constant of this shape, or else an input."""
    return d.near(d.weight, d.input)(*shape)


def affine(d, x, shape):
    """Gains and biases of this shape, or else of one that also broadcasts."""
    for _ in range(d.pick(0, 1, 2, 3)):
        own = d.near(shape, d.part_of(d.shape(x)), [1] * len(d.shape(x)) + [1])
        x = commuted(d, d.near(d.pick("Mul", "Add"), "Sub"), x, parameter(d, own))
    return x


@pattern("drop-identity")
def identity(d, x, shape):
    if d.chance(0.5):
        return scaled(d, x, 1.0)
    if d.chance(0.5):
        return d.reshaped(x, d.near(shape, shape[::-1], [1, *shape]))
    via = d.pick(d.dtype, np.float16, np.int32, bool)
    return x + d.cast(d.cast(d.input(*shape), via), d.dtype)


@pattern("power-to-product")
def power(d, x, shape):
    own = d.near([], [1, *shape][-2:], [1] * (len(shape) + 1))
    return d.Tanh(x) ** np.full(own, d.near(d.pick(2.0, 3.0, 2), 4.0, 1.0))


@pattern("gelu")
def gelu(d, x, _):
    slope = math.sqrt(2 / math.pi)
    if d.chance(0.5):
        curve = d.near(d.Erf, d.Tanh)(scaled(d, same(d, x), 0.5**0.5))
    elif d.chance(0.5):
        cube = same(d, x) ** d.near(3.0, 2.0) if d.chance(0.5) else product(d, x, x, same(d, x))
        curve = d.Tanh(scaled(d, commuted(d, "Add", same(d, x), scaled(d, cube, 0.044715)), slope))
    else:
        square = product(d, x, same(d, x), scalar(d, 0.044715, x))
        curve = d.Tanh(product(d, x, scalar(d, slope, x), square + scalar(d, 1.0, x)))
    gate = commuted(d, d.near("Add", "Sub"), curve, scalar(d, 1.0, x))
    return product(d, x, gate, scalar(d, 0.5, x))


@pattern("silu")
def silu(d, x, _):
    argument = same(d, x) if d.chance(0.5) else scaled(d, same(d, x), d.pick(1.702, -0.5))
    return commuted(d, d.near("Mul", "Add"), x, d.Sigmoid(argument))


@pattern("log-softmax")
def log_softmax(d, x, shape):
    axis = d.rng.randrange(len(shape))

    def reduced(op, value):
        return d.reduced(op, value, d.near([axis], [0], range(len(shape))))

    shifted = x - reduced(d.near("ReduceMax", "ReduceMean"), same(d, x))
    weights = d.near(d.Exp, d.Sigmoid)(same(d, shifted))
    return d.near(d.Sub, d.Add)(shifted, d.Log(reduced("ReduceSum", weights)))


def mean(d, x, axes):
    rank = len(d.shape(x))
    axes = d.near(axes, d.rng.sample(range(rank), d.rng.randint(1, rank)))
    y = d.reduced(d.near("ReduceMean", "ReduceMax"), x, axes)
    if list(axes) == [rank - 1] and rank > 1 and len(set(d.shape(x))) == 1 and d.near(False, True):
        return d.ReduceMean(x, [-1], keepdims=0, shape=d.shape(x)[:-1])
    return y


@pattern("layer-norm", "rms-norm", "affine-into-norm")
def spelled_norm(d, x, shape):
    first = d.pick(len(shape) - 1, d.rng.randrange(len(shape)))
    axes = range(first, len(shape))
    if d.chance(0.5):
        x = d.near(d.Sub, d.Add)(x, mean(d, same(d, x), axes))
    measured = same(d, x)
    square = measured * measured if d.chance(0.5) else measured**2.0
    total = commuted(d, "Add", mean(d, square, axes), scalar(d, 0.5, x))
    spellings = (
        lambda: d.near(d.Div, d.Mul)(x, d.Sqrt(total)),
        lambda: commuted(d, "Mul", x, d.Reciprocal(d.Sqrt(total))),
        lambda: commuted(d, "Mul", x, scalar(d, 1.0, x) / d.Sqrt(total)),
        lambda: commuted(d, "Mul", x, total ** scalar(d, -0.5, x)),
    )
    return affine(d, d.pick(*spellings)(), shape[first:])


@pattern("affine-into-norm")
def whole_norm(d, x, shape):
    axis = d.rng.randrange(len(shape))
    parameters = [parameter(d, d.near(shape[axis:], d.part_of(shape))) for _ in range(d.pick(1, 2))]
    return affine(d, d.LayerNormalization(x, *parameters, axis=axis, epsilon=0.5), shape[axis:])


@pattern("group-norm", "affine-into-norm")
def group_norm(d, x, shape):
    if len(shape) < 3:
        return None
    batch = d.near(shape[0], 1)
    count = math.prod(shape) // batch
    groups = d.pick(*(n for n in range(1, 7) if d.near(shape[1], count) % n == 0))
    grouped = d.reshaped(x, [batch, groups, count // groups])
    gain, bias = (parameter(d, [groups]) for _ in range(2))
    normed = d.InstanceNormalization(grouped, gain, bias, epsilon=0.5, shape=d.shape(grouped))
    back = d.near(shape, [*shape[:2], *shape[:1:-1]], shape[::-1])
    return affine(d, d.reshaped(normed, back), [back[1]] + [1] * (len(back) - 2))


@pattern("batch-norm-into-conv")
def conv_then_norm(d, x, shape):
    if len(shape) < 3:
        return None
    y, depth = steps.convolved(d, x, shape, lambda shape: parameter(d, shape))
    if d.near(False, True):
        y = d.Relu(y)
    channels = d.shape(y)[1:2]
    variance = d.Abs(parameter(d, channels)) + float(depth)
    statistics = (parameter(d, channels) for _ in range(3))
    return d.BatchNormalization(y, *statistics, variance, shape=d.shape(y))


def swapped(d, x):
    rank = len(d.shape(x))
    return d.transposed(x, [*range(rank - 2), rank - 1, rank - 2])


def dequantized(d, shape):
    """Narrow values, perhaps transposed, with a scale for each group along one of the last axes."""
    if d.chance(0.3):
        return d.cast(d.given(np.float16(d.noise(*shape))), d.dtype)
    turned = d.chance(0.3)
    stored = [*shape[:-2], shape[-1], shape[-2]] if turned else shape
    axis = d.near(len(shape) - d.pick(1, 2), 0)
    groups = d.pick(*(n for n in (1, 2, 3, stored[axis]) if stored[axis] % n == 0))
    split = replaced(stored, axis, groups, stored[axis] // groups)
    grid = d.near(replaced(split, axis + 1, 1), d.part_of(split))
    x = d.reshaped(d.cast(d.given(np.int8(4 * d.noise(*stored))), d.dtype), split)
    if d.chance(0.5):
        x = x - d.cast(d.tensor(np.int8(d.noise(*grid))), d.dtype)
    x = d.reshaped(x * d.tensor((d.noise(*grid) / 5).astype(d.dtype)), stored)
    return swapped(d, x) if turned else x


def band(d, queries, keys):
    """A condition on positions, which hides the keys after each query or before it."""
    dtype = d.pick(np.int32, np.int64)
    rows, columns = (
        d.Range(*np.array([0, count * step, step], dtype), shape=[count])
        for count, step in ((queries, d.near(1, 2)), (keys, d.near(1, -1)))
    )
    rows = d.reshaped(rows, [queries, 1])
    if d.chance(0.6):
        offsets = np.full(d.near([], [queries, 1], [keys]), d.pick(-1, 0, 1, keys - queries), dtype)
        rows = d.pick(d.Add, d.Sub)(rows, d.tensor(offsets))
    order = d.pick("Less", "LessOrEqual", "Greater", "GreaterOrEqual")
    test = commuted(d, d.near(order, "Equal"), rows, columns)
    return d.Not(test) if d.chance(0.2) else test


def masked(d, scores):
    shape = d.shape(scores)
    if d.chance(0.2):
        scores = d.Tanh(scores) * d.operand(d.part_of(shape))
    if d.chance(0.5):
        mask = d.near(d.part_of(shape), [2, *shape])
        hidden = np.where(d.noise(*mask) > 1, -np.inf, 0).astype(d.pick(d.dtype, np.float16))
        mask = d.operand(mask) if d.chance(0.5) else d.cast(d.tensor(hidden), d.dtype)
        scores = commuted(d, "Add", scores, mask)
    if d.chance(0.5):
        seen = band(d, *shape[-2:])
        if d.chance(0.3):
            seen = d.pick(d.And, d.Or)(seen, band(d, *shape[-2:]))
        fill = d.tensor(np.full(d.near([], shape[-1:]), d.pick(-np.inf, -np.inf, -9), d.dtype))
        scores = d.Where(seen, *d.rng.sample([scores, fill], 2))
    return scores


@pattern("attention", "conversion-into-attention")
def attention(d, x, shape):
    if len(shape) < 2:
        return None
    keys, width, last = d.size(), d.size(), len(shape) - 1

    def matrices(rows, columns):
        batch = [d.pick(size, size, 1) for size in shape[:-2]] * d.pick(0, 1, 1)
        own = [*batch, rows, columns]
        return dequantized(d, own) if d.chance(0.4) else d.operand(own)

    k, factor = matrices(shape[-1], keys), 0.5 / shape[-1]
    scores = scaled(d, x @ k, factor) if d.chance(0.6) else scaled(d, x, factor) @ scaled(d, k, 0.7)
    weights = d.Softmax(masked(d, scores), axis=d.near(-1, last - 1, 0))
    if d.chance(0.5):
        weights = d.Where(d.IsNaN(weights), scalar(d, d.near(0.0, 1.0), weights), weights)
    if d.chance(0.2):
        weights = weights * d.operand(d.part_of(d.shape(weights)))
    if d.chance(0.2):
        return swapped(d, matrices(width, keys) @ swapped(d, weights))
    return weights @ matrices(keys, width)


@pattern("integer-product-to-float")
def integer_product(d, x, shape):
    depth, rows = d.pick(3, 17, *[1100] * d.is_large), math.prod(shape[:-1])
    if rows * depth > 20000:
        return None
    left = d.given(np.uint8(abs(50 * d.noise(*shape[:-1], depth))))
    right = d.tensor(np.int8(25 * d.noise(depth, shape[-1])))
    zeros = [np.uint8(40), np.int8(-3)][: d.pick(0, 1, 2)]
    sums = d.MatMulInteger(left, right, *zeros, shape=shape)
    if d.near(False, True):
        sums = sums + np.int32(1)
    wide = d.cast(d.cast(sums, d.near(np.float32, np.float64, np.int64)), np.float32)
    return x + d.cast(wide * np.float32(1e-3 * depth**-0.5), d.dtype)


def codes(d, *shape):
    return np.int8(np.clip(25 * d.noise(*shape), -99, 99))


def from_codes(d, stored, axis=None):
    """Scales are powers of two, so that a tie is one for both engines."""
    count = [] if axis is None else [d.shape(stored)[axis]]
    scale = np.float32(d.near(1, -1) * 2 ** np.round(d.noise(*count).clip(-1, 1) - 6))
    zero = d.pick(None, codes(d, *count))
    return d.DequantizeLinear(stored, scale, zero, axis=axis, shape=d.shape(stored))


@pattern("integer-product", "keep-quantized")
def product_of_codes(d, x, shape):
    depth = d.pick(3, 17, 70)
    if math.prod(shape[:-1]) * depth > 20000:
        return None
    left, step = d.given(codes(d, *shape[:-1], depth)), np.float32(2**-5)
    left = d.DequantizeLinear(left, step, np.int8(3), shape=d.shape(left))
    left = d.QuantizeLinear(left, d.near(step, 2 * step), np.int8(d.near(3, 4)))
    right = from_codes(d, d.tensor(codes(d, depth, shape[-1])), d.near(d.pick(None, 1), 0))
    return damped(d, x + d.cast(from_codes(d, left, d.near(None, -1)) @ right, d.dtype), 3)


@pattern("coded-weights", "half-product")
def product_with_narrow_weights(d, x, shape):
    depth = d.near(d.pick(16, 72), 20)
    if math.prod(shape[:-1]) * depth > 20000 or d.dtype == np.float64:
        return None
    stored = d.near(d.constant, d.given)
    if d.chance(0.5):
        w = from_codes(d, stored(codes(d, depth, shape[-1])), d.near(d.pick(None, 1), 0))
    else:
        w = d.cast(stored(np.float16(d.noise(depth, shape[-1]) / 2)), np.float32)
    left = d.given(np.float32(d.noise(*shape[:-1], depth) / depth**0.5))
    return x + d.cast(left @ w, d.dtype)


@pattern("gather-narrow", "pool-bytes")
def selected_codes(d, x, shape):
    """Branches of their own."""
    table = from_codes(d, d.near(d.constant, d.given)(codes(d, 9, 11)), d.pick(None, 0, 1))
    d.expose(d.Gather(table, d.given([8, -2, 0]), shape=[3, 11]))
    channels, kernel = d.size(), d.pick(2, 3)
    image = from_codes(d, d.given(codes(d, 1, channels, 7)), d.near(None, 1))
    d.expose(d.MaxPool(image, kernel_shape=[kernel], pads=[1, 1], shape=[1, channels, 10 - kernel]))
    return d.Neg(x)


@pattern("rotary")
def rotary(d, x, shape):
    """A branch of its own, since it needs an even length."""
    half = d.size()
    y, cut = d.input(3, 2 * half), d.near(half, half - 1)
    first = d.Slice(y, [0], [cut], [1], shape=[3, cut])
    second = d.Slice(same(d, y), [cut], [2 * half], [-1], shape=[3, 2 * half - cut])
    turned = d.Concat(d.near(d.Neg, d.Abs)(second), first, axis=-1, shape=d.shape(y))
    cosines, sines = (d.operand([d.pick(1, 3), d.near(2 * half, 1)]) for _ in range(2))
    d.expose(same(d, y) * cosines + turned * sines)
    return d.Neg(x)


@pattern("group-heads")
def repeated_heads(d, x, shape):
    """A branch of its own."""
    shared, members, queries, keys = d.near(2, 1), d.pick(2, 3), d.pick(1, 3, 8), d.pick(2, 19)
    heads = shared * members

    def repeated():
        if d.near(False, True):
            return d.input(heads, keys, 4)
        wide = [shared, members, keys, 4]
        return d.reshaped(d.Expand(d.input(shared, 1, keys, 4), wide, shape=wide), [heads, keys, 4])

    scores = d.input(heads, queries, 4) @ d.transposed(repeated(), [0, 2, 1])
    d.expose(d.Softmax(scores + d.input(d.pick(1, heads), 1, keys)) @ repeated())
    return d.Neg(x)


@pattern("stripe-convolutions")
def inverted_residual(d, x, shape):
    """A branch of its own, since it has to be large."""
    if d.chance(0.7):
        return None
    wide, side, k, stride = d.pick(190, 197), d.near(38, 9), d.pick(2, 3), d.pick(1, 2)

    def convolved(y, dims, side, **window):
        bias = d.weight(dims[0]) if d.chance(0.5) else None
        y = d.Conv(y, d.weight(*dims), bias, shape=[1, dims[0], side, side], **window)
        return d.near(d.pick(d.Relu, lambda y: y * d.Sigmoid(y), lambda y: y), d.Neg)(y)

    y = convolved(d.input(1, 2, side, side), [wide, 2, 1, 1], side)
    side = (side + 2 - k) // stride + 1
    y = convolved(y, [wide, 1, k, k], side, group=wide, pads=[1] * 4, strides=[stride] * 2)
    d.expose(convolved(y, [2, wide, 1, 1], side))
    return d.Neg(x)


@pattern("gather-to-slice")
def gather_one(d, x, shape):
    axis = d.rng.randrange(len(shape))
    own = d.near(d.pick(*[[]] * (len(shape) > 1), [1], [1, 1]), [2])
    index = d.near(d.constant, d.given)(np.full(own, d.rng.randrange(-shape[axis], shape[axis])))
    return d.Gather(
        x, index, axis=d.pick(axis, axis - len(shape)), shape=replaced(shape, axis, *own)
    )


@pattern("cancel-transposes")
def two_transposes(d, x, shape):
    perm = d.rng.sample(range(len(shape)), len(shape))
    inverse = sorted(range(len(shape)), key=perm.__getitem__)
    return d.transposed(d.transposed(x, perm), d.near(inverse, perm, inverse[::-1]))


def viewed(d, x):
    return d.near(d.pick(steps.transpose, steps.reshape), steps.cut, steps.expand)(d, x, d.shape(x))


@pattern("elementwise-before-view")
def tail_after_views(d, x, shape):
    x = d.pick(steps.matmul, steps.conv, steps.pool)(d, x, shape) or steps.matmul(d, x, shape)
    for _ in range(d.pick(1, 1, 2)):
        x = viewed(d, x)
        step = d.pick(steps.unary, steps.binary, steps.binary, steps.widened, steps.select)
        x = step(d, x, d.shape(x))
    return x


@pattern("cast-across-view")
def cast_and_view(d, x, shape):
    if d.chance(0.5):
        return damped(d, x + dequantized(d, [1, *shape]), 2)
    narrow = d.cast(viewed(d, d.Abs(d.input(*shape)) * 4.0), d.pick(np.float16, np.uint8, np.int32))
    d.expose(narrow)
    return x

"""Single ops, which mix views, layouts and fusion. Each reads a value, or declines with None."""

import math

import numpy as np


def damped(d, y, depth):
    """Keeps values near 1, so that no graph amplifies its rounding errors."""
    return y * depth**-0.5 if depth > 4 or (depth > 0 and d.chance(0.3)) else y


def replaced(shape, axis, *sizes):
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def unary(d, x, _):
    op = d.pick("Relu", "Tanh", "Sigmoid", "Gelu", "Neg", "HardSwish", "Clip", "Softsign", "Atan")
    return getattr(d, op)(x, *([d.pick(-0.5, 0.0), 1.5] if op == "Clip" else []))


def binary(d, x, shape):
    operands = d.rng.sample([x, d.operand(d.part_of(shape))], 2)
    return getattr(d, d.pick("Add", "Add", "Mul", "Sub", "Max"))(*operands)


def select(d, x, shape):
    counts = d.tensor((4 * d.noise(*d.part_of(shape))).astype(np.int64))
    return d.Where(d.Less(counts + 1, 2), *d.rng.sample([x, d.operand(d.part_of(shape))], 2))


def widened(d, x, shape):
    """Adds a narrow operand, which may be transposed."""
    turned = d.chance(0.3)
    narrow = d.noise(*(reversed(shape) if turned else shape)).astype(d.pick(np.int8, np.float16))
    wide = d.cast(d.tensor(narrow), d.dtype) * 0.5
    return x + (d.Transpose(wide, shape=shape) if turned else wide)


def transpose(d, x, shape):
    return d.transposed(x, d.rng.sample(range(len(shape)), len(shape)))


def reshape(d, x, shape):
    axis = d.rng.randrange(len(shape))
    if d.chance(0.5):
        return d.reshaped(x, [*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :]])
    part = d.pick(*(n for n in range(1, 9) if shape[axis] % n == 0))
    return d.reshaped(x, replaced(shape, axis, part, shape[axis] // part))


def cut(d, x, shape):
    axis, step = d.rng.randrange(len(shape)), d.pick(1, 1, 2, -1)
    start = d.rng.randrange(shape[axis] + (shape[axis] == 0 or d.chance(0.1)))
    size = len(range(shape[axis])[start::step])
    return d.Slice(x, [start], [step * 10**6], [axis], [step], shape=replaced(shape, axis, size))


def expand(d, x, shape):
    new = [d.pick(1, 3) if size == 1 else size for size in shape]
    return d.Expand(x, new, shape=new)


def concat(d, x, shape):
    axis, size = d.rng.randrange(len(shape)), d.size()
    other = d.operand(d.pick(shape, replaced(shape, axis, size)))
    joined = replaced(shape, axis, shape[axis] + d.shape(other)[axis])
    return d.Concat(*d.rng.sample([x, other], 2), axis=axis, shape=joined)


def matmul(d, x, shape):
    batch = [d.pick(size, 1) for size in shape[:-2]] * d.pick(0, 1)
    return damped(d, x @ d.operand([*batch, shape[-1], d.size()]), shape[-1])


def einsum(d, x, shape):
    sizes = dict(zip("abcde", shape, strict=False))
    own = "".join(sizes)
    other = "".join(d.rng.sample([*own, "z"], d.rng.randint(1, min(len(own) + 1, 3))))
    sizes["z"] = d.size()
    labels = sorted({*own, *other})
    kept = d.rng.sample(labels, d.rng.randint(max(len(labels) - 2, 1), len(labels)))
    operand = d.operand([sizes[label] for label in other])
    y = d.Einsum(
        x,
        operand,
        equation=f"{own},{other}->{''.join(kept)}",
        shape=[sizes[label] for label in kept],
    )
    return damped(d, y, math.prod(sizes[label] for label in labels if label not in kept))


def pad(d, x, shape):
    axis, before, after = d.rng.randrange(len(shape)), d.pick(0, 1, 2), d.pick(0, 1)
    padded = replaced(shape, axis, before + shape[axis] + after)
    return d.Pad(x, [before, after], None, [axis], mode=d.pick("constant", "edge"), shape=padded)


def gather(d, x, shape):
    axis = d.rng.randrange(len(shape))
    indices = [d.rng.randrange(-shape[axis], shape[axis]) for _ in range(d.pick(2, 3))]
    return d.Gather(x, d.tensor(indices), axis=axis, shape=replaced(shape, axis, len(indices)))


def convolved(d, x, shape, parameter):
    """Also gives how many products each element sums."""
    group = d.pick(1, 1, *(n for n in (2, shape[1]) if shape[1] % n == 0))
    each, rank = 1 if group > 2 else d.size(), len(shape) - 2
    k, stride = d.pick(1, 3) if rank < 3 else 1, d.pick(1, 1, 2)
    if d.chance(0.25):
        op, weights = d.ConvTranspose, parameter([shape[1], each, *[k] * rank])
        lengths = [(size - 1) * stride + 1 for size in shape[2:]]
    else:
        op, weights = d.Conv, parameter([group * each, shape[1] // group, *[k] * rank])
        lengths = [(size - 1) // stride + 1 for size in shape[2:]]
    if d.has_nans:  # What such a weight makes of padding is not specified.
        weights = d.Where(d.IsNaN(weights), d.constant(0.0), weights)
    bias = parameter([group * each]) if d.chance(0.5) else None
    window = {"pads": [k // 2] * 2 * rank, "strides": [stride] * rank}
    y = op(x, weights, bias, group=group, shape=[shape[0], group * each, *lengths], **window)
    return y, shape[1] // group * k**rank


def conv(d, x, shape):
    return damped(d, *convolved(d, x, shape, d.operand)) if len(shape) > 2 else None


def pool(d, x, shape):
    rank, op = len(shape) - 2, d.pick(d.MaxPool, d.AveragePool)
    return op(x, kernel_shape=[3] * rank, pads=[1] * 2 * rank) if rank in (1, 2) else None


def resize(d, x, shape):
    new = [*shape[:-1], d.size()]
    return d.Resize(x, None, None, new, mode=d.pick("linear", "nearest"), shape=new)


def spectrum(d, x, shape):
    """Its frames are a view in which elements overlap."""
    batch, length, step = math.prod(shape[:-1]), d.rng.randint(1, shape[-1]), d.pick(1, 2, 5)
    spectra = [batch, (shape[-1] - length) // step + 1, length // 2 + 1, 2]
    window = d.operand([length]) if d.chance(0.5) else None
    return damped(
        d, d.STFT(d.reshaped(x, [batch, shape[-1], 1]), step, window, length, shape=spectra), length
    )


def reduce(d, x, shape):
    axes = d.rng.sample(range(len(shape)), d.rng.randint(1, len(shape)))
    return d.reduced(d.pick("ReduceMean", "ReduceMax", "ReduceLogSumExp"), x, axes)


def normalise(d, x, shape):
    axis = d.rng.randrange(len(shape))
    if axis == 1 and len(shape) > 2 and d.chance(0.5):
        gain, bias = d.operand([shape[1]]), d.operand([shape[1]])
        return d.InstanceNormalization(x, gain, bias, epsilon=0.5, shape=shape)
    if d.chance(0.5):
        return d.pick(d.Softmax, d.LogSoftmax)(x, axis=axis)
    return d.LayerNormalization(x, d.operand(shape[axis:]), axis=axis, epsilon=0.5)


EVEN_IF_EMPTY = [
    *[unary, binary, transpose, reshape, matmul, concat] * 2,
    binary,
    widened,
    select,
    cut,
    expand,
    einsum,
]
STEPS = [*EVEN_IF_EMPTY, conv, conv, pad, gather, pool, resize, spectrum, reduce, normalise]

"""Seeded graphs that mix views, layouts and fusion, against the reference engine.

OG_RANDOM_GRAPHS sets how many there are.
"""

import math
import os
from random import Random

import numpy as np
import pytest
from onnx import TensorProto

import support
from sketch import Sketch


class Grower:
    """Each step makes a new (value, shape) from an old one, or declines with None."""

    def __init__(self, seed):
        self.rng, self.s = Random(seed), Sketch()
        shape = self.some_shape()
        self.values = [(self.s.input(*shape), shape)]

    def some_size(self):
        return self.rng.choice([1, 1, 2, 3, 4, 6, 7, 16, 18, 35])

    def some_shape(self):
        while True:
            shape = [self.some_size() for _ in range(self.rng.choice([1, 2, 3, 3, 4, 4, 4]))]
            if math.prod(shape) < 20000:
                return shape

    def operand(self, shape):
        """An old value, a new input or a constant, perhaps as a transposed view."""
        alike = [value for value, own in self.values if own == list(shape)]
        if alike and self.rng.random() < 0.7:
            return self.rng.choice(alike)
        make = self.rng.choice([self.s.input, self.s.weight])
        if len(shape) > 1 and self.rng.random() < 0.3:
            return self.s.Transpose(make(*reversed(shape)))
        return make(*shape)

    def broadcast_operand(self, shape):
        if self.rng.random() < 0.5:
            return self.operand(shape)
        kept = shape[self.rng.randint(0, len(shape)) :]
        return self.operand([self.rng.choice([size, 1]) for size in kept])

    def unary(self, x, shape):
        op = self.rng.choice(["Relu", "Tanh", "Sigmoid", "Gelu", "Neg", "HardSwish", "Clip"])
        return getattr(self.s, op)(x, *([-0.5, 1.5] if op == "Clip" else [])), shape

    def binary(self, x, shape):
        operands = self.rng.sample([x, self.broadcast_operand(shape)], 2)
        return getattr(self.s, self.rng.choice(["Add", "Add", "Mul", "Sub", "Max"]))(
            *operands
        ), shape

    def widened(self, x, shape):
        """Adds a narrow operand, which may be transposed."""
        turned = self.rng.random() < 0.3
        values = support.random(*(reversed(shape) if turned else shape), seed=len(self.values))
        make = self.rng.choice([self.s.given, self.s.constant])
        narrow = make(values.astype(self.rng.choice([np.int8, np.float16])))
        wide = self.s.Cast(narrow, to=TensorProto.FLOAT) * 0.5
        return x + (self.s.Transpose(wide) if turned else wide), shape

    def transpose(self, x, shape):
        perm = self.rng.sample(range(len(shape)), len(shape))
        return self.s.Transpose(x, perm=perm), [shape[axis] for axis in perm]

    def reshape(self, x, shape):
        axis = self.rng.randrange(len(shape))
        if len(shape) > 1 and self.rng.random() < 0.5:
            new = [*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :]]
        else:
            part = self.rng.choice([n for n in range(1, 9) if shape[axis] % n == 0])
            new = [*shape[:axis], part, shape[axis] // part, *shape[axis + 1 :]]
        return self.s.Reshape(x, new), new

    def slice(self, x, shape):
        axis, step = self.rng.randrange(len(shape)), self.rng.choice([1, 1, 2, -1])
        start = self.rng.randrange(shape[axis])
        size = len(range(shape[axis])[start::step])
        y = self.s.Slice(x, [start], [step * 10**6], [axis], [step])
        return y, [*shape[:axis], size, *shape[axis + 1 :]]

    def expand(self, x, shape):
        new = [self.rng.choice([1, 3]) if size == 1 else size for size in shape]
        return self.s.Expand(x, new), new

    def concat(self, x, shape):
        axis = self.rng.randrange(len(shape))
        y = self.s.Concat(*self.rng.sample([x, self.operand(shape)], 2), axis=axis)
        return y, [*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]]

    def gather(self, x, shape):
        axis = self.rng.randrange(len(shape))
        indices = [self.rng.randrange(shape[axis]) for _ in range(self.rng.randint(1, 3))]
        return self.s.Gather(x, indices, axis=axis), [
            *shape[:axis],
            len(indices),
            *shape[axis + 1 :],
        ]

    def matmul(self, x, shape):
        columns = self.some_size()
        batch = [self.rng.choice([size, 1]) for size in shape[:-2]] * self.rng.randint(0, 1)
        y = x @ self.operand([*batch, shape[-1], columns])
        return self.damp(y, shape[-1]), [*shape[:-1], columns]

    def attention(self, x, shape):
        if len(shape) < 2:
            return None
        batch, keys, width = shape[:-2], self.some_size(), self.some_size()
        scores = x @ self.operand([*batch, shape[-1], keys]) / float(shape[-1])
        weights = self.s.Softmax(scores + self.broadcast_operand([*shape[:-1], keys]))
        return weights @ self.operand([*batch, keys, width]), [*shape[:-1], width]

    def conv(self, x, shape):
        if len(shape) < 3:
            return None
        group = self.rng.choice([1, 1, shape[1]])
        channels, k = group if group > 1 else self.some_size(), self.rng.choice([1, 3])
        rank = len(shape) - 2
        weights = self.operand([channels, shape[1] // group, *[k] * rank])
        bias = self.rng.choice([None, self.operand([channels])])
        y = self.s.Conv(x, weights, bias, group=group, pads=[k // 2] * 2 * rank)
        return self.damp(y, shape[1] // group * k**rank), [shape[0], channels, *shape[2:]]

    def pool(self, x, shape):
        if len(shape) < 3:
            return None
        rank, op = len(shape) - 2, self.rng.choice([self.s.MaxPool, self.s.AveragePool])
        return op(x, kernel_shape=[3] * rank, pads=[1] * 2 * rank), shape

    def resize(self, x, shape):
        if len(shape) < 3:
            return None
        new = [*shape[:-1], self.some_size()]
        return self.s.Resize(x, None, None, new, mode="linear"), new

    def reduce(self, x, shape):
        axes = self.rng.sample(range(len(shape)), self.rng.randint(1, len(shape)))
        op = self.rng.choice([self.s.ReduceMean, self.s.ReduceMax])
        return op(x, axes), [1 if axis in axes else size for axis, size in enumerate(shape)]

    def normalise(self, x, shape):
        axis = self.rng.randrange(len(shape))
        if axis == 1 and len(shape) > 2 and self.rng.random() < 0.5:
            gain, bias = self.operand([shape[1]]), self.operand([shape[1]])
            return self.s.InstanceNormalization(x, gain, bias, epsilon=0.1), shape
        if self.rng.random() < 0.5:
            return self.s.Softmax(x, axis=axis), shape
        return self.s.LayerNormalization(
            x, self.operand(shape[axis:]), axis=axis, epsilon=0.1
        ), shape

    def damp(self, y, depth):
        """Keeps values near 1, so that no graph amplifies its rounding errors."""
        return y * depth**-0.5 if depth > 20 or self.rng.random() < 0.3 else y

    def grow(self, count):
        steps = [self.unary, self.binary, self.transpose, self.reshape, self.matmul, self.conv] * 2
        steps += [self.binary, self.slice, self.expand, self.concat, self.concat, self.gather]
        steps += [self.attention, self.pool, self.resize, self.reduce, self.normalise]
        steps += [self.widened] * 2
        while len(self.values) < count:
            source = self.values[-1] if self.rng.random() < 0.8 else self.rng.choice(self.values)
            made = self.rng.choice(steps)(*source)
            if made and len(made[1]) <= 5 and math.prod(made[1]) < 50000:
                self.values.append(made)
        last = self.values[-1][0]
        if self.rng.random() < 0.3:
            last = self.s.Cast(last, to=TensorProto.FLOAT16)
        return dict.fromkeys([last, self.rng.choice(self.values[1:])[0]])


@pytest.mark.parametrize("seed", range(int(os.environ.get("OG_RANDOM_GRAPHS", "300"))))
def test_random_graph(seed):
    grower = Grower(seed)
    model, inputs = grower.s.model(*grower.grow(12)), grower.s.inputs
    expected = support.run(model, inputs, engine="reference")
    isa = support.ISAS[seed % len(support.ISAS)]
    results = support.run(model, inputs, isa=isa, threads=3)
    support.assert_same_bits(support.run(model, inputs, isa=isa, threads=1), results)
    for name, array in expected.items():
        # A result may be the small difference of values near 1, and carry their errors.
        assert results[name].shape == array.shape
        tolerance = support.TOLERANCES[array.dtype.name]
        assert abs(results[name] - array).max() <= tolerance * max(abs(array).max(), 1), name

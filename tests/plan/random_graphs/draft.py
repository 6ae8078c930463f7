"""A sketch that knows its values' shapes, and makes seeded choices."""

import math
from contextlib import contextmanager
from random import Random

import numpy as np
from onnx import TensorProto, helper

import support
from sketch import Sketch, Value

NOISE = support.random(1 << 18, dtype=np.float64)

# A rounding to float16 may tip either way, and the ops after it carry that on.
TOLERANCES = support.TOLERANCES | {"float16": 1e-2}


class Draft(Sketch):
    """An op's result has the `shape` that it is given, or else that of its inputs, broadcast."""

    def __init__(self, seed):
        super().__init__()
        self.rng = Random(seed)
        self.is_large = self.chance(0.03)  # enough for several tasks and register tiles
        self.has_nans = self.chance(0.05)
        self.dtype = np.dtype(np.float32)  # of new floats
        self.slips = 0  # the chance of each departure from a pattern
        self.shapes, self.values = {}, []
        self.outputs = {}  # each one's tolerance
        self.tolerance = TOLERANCES["float32"]

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *options):
        return self.rng.choice(options)

    def near(self, right, *wrong):
        """What a pattern needs, or now and then something else."""
        return self.pick(*wrong) if self.chance(self.slips) else right

    def size(self):
        sizes = (1, 3, 7, 16, 18, 35, 67) if self.is_large else (1, 1, 2, 3, 3, 4, 6, 17)
        return self.pick(*sizes)

    def fits(self, shape):
        return len(shape) <= 5 and math.prod(shape) < (30000 if self.is_large else 1000)

    def some_shape(self, *ranks):
        while True:
            shape = [self.size() for _ in range(self.pick(*ranks or (1, 2, 3, 3, 4, 4)))]
            if self.fits([*shape[:-1], 3 * shape[-1]]):
                return shape

    def noise(self, *shape):
        start = self.rng.randrange(NOISE.size)
        return NOISE.take(np.arange(start, start + math.prod(shape)), mode="wrap").reshape(shape)

    def shaped(self, value, shape):
        self.shapes[value.name] = list(shape)
        return value

    def shape(self, value):
        return self.shapes[value.name]

    def given(self, array):
        return self.shaped(super().given(array), np.shape(array))

    def constant(self, array):
        array = np.asarray(array)
        stored = super().constant(array)
        if array.dtype == float:
            self.initializers[stored.name] = array.astype(self.dtype)
        return self.shaped(stored, array.shape)

    def input(self, *shape):
        array = self.noise(*shape).astype(self.dtype)
        if self.has_nans and array.size > 0 and self.chance(0.3):
            array.flat[self.rng.randrange(array.size)] = np.nan
        return self.given(array)

    def weight(self, *shape):
        return self.constant(self.noise(*shape))

    def tensor(self, array):
        return self.pick(self.given, self.constant)(array)

    def operand(self, shape):
        """An old value, a new input or a constant, perhaps as a transposed view."""
        alike = [x for x in self.values if self.shape(x) == list(shape)]
        if alike and self.dtype == np.float32 and self.chance(0.5):
            return self.pick(*alike)
        make = self.pick(self.input, self.weight)
        if len(shape) > 1 and self.chance(0.3):
            return self.Transpose(make(*reversed(shape)), shape=shape)
        return make(*shape)

    def part_of(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return shape
        return [self.pick(size, 1) for size in shape[self.rng.randint(0, len(shape)) :]]

    def cast(self, x, dtype):
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def transposed(self, x, perm):
        return self.Transpose(x, perm=perm, shape=[self.shape(x)[axis] for axis in perm])

    def reshaped(self, x, shape):
        return self.Reshape(x, np.int64(shape), allowzero=1, shape=shape)

    def reduced(self, op, x, axes):
        shape = [1 if axis in axes else size for axis, size in enumerate(self.shape(x))]
        return getattr(self, op)(x, list(axes), shape=shape)

    def MatMul(self, x, y):
        left, right = self.shape(x), self.shape(y)
        shape = [*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], right[-1]]
        return self.__getattr__("MatMul")(x, y, shape=shape)

    def __getattr__(self, op):
        def add(*inputs, shape=None, **attributes):
            inputs = [x if x is None or isinstance(x, Value) else self.constant(x) for x in inputs]
            if shape is None:
                shape = np.broadcast_shapes(*(self.shape(x) for x in inputs if x is not None))
            result = self.shaped(Sketch.__getattr__(self, op)(*inputs, **attributes), shape)
            if self.chance(self.slips / 2):
                self.expose(result)
            return result

        return add

    def expose(self, x):
        """Makes a value an output, or gives it another reader."""
        slips, self.slips = self.slips, 0
        if self.chance(0.5):
            x = self.Cast(x, to=TensorProto.DOUBLE)
        self.outputs[x] = self.tolerance
        self.slips = slips

    @contextmanager
    def computing_in(self, dtype):
        """For a branch on new inputs, which only outputs read."""
        usual = self.dtype, self.tolerance
        self.dtype = np.dtype(dtype)
        self.tolerance = TOLERANCES[self.dtype.name]
        yield
        self.dtype, self.tolerance = usual

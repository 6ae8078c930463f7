"""One case of the differential suite: a node, its inputs, and where its right answer comes from."""

from dataclasses import dataclass

import numpy as np
from onnx.reference import ReferenceEvaluator

import support

# Around the widths of vectors and register tiles.
ODD_SIZES = (1, 7, 17, 33, 67, 131)
FLOATS = (np.float16, np.float32, np.float64)
SIGNED = (np.int8, np.int16, np.int32, np.int64)
UNSIGNED = (np.uint8, np.uint16, np.uint32, np.uint64)
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


@dataclass
class Stored:
    """An input that is an initializer."""

    array: np.ndarray


def given(array):
    """The counterpart of Stored, for loops over both."""
    return array


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def sample(dtype, *shape, seed=0):
    """Values of any type. Integers and bools repeat often, so that ties come up."""
    values = support.random(*shape, dtype=np.float64, seed=seed)
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(values > 0)
    return np.asarray({"f": values, "i": values * 4, "u": abs(values) * 4}[kind]).astype(dtype)


class Case:
    """An input is an array, a Stored one, a list of ints that is stored as int64, or None.

    `expect` gives the outputs: as arrays, or as a function of the inputs. Without it, ONNX Runtime
    does. An op that ONNX lacks is "opgraph." and its kind.
    """

    def __init__(self, op, *inputs, opset=21, outputs=1, expect=None, **attributes):
        self.op, self.opset, self.expect, self.attributes = op, opset, expect, attributes
        self.inputs = [Stored(i64(x)) if isinstance(x, list) else x for x in inputs]
        self.arrays = [x.array if isinstance(x, Stored) else x for x in self.inputs]
        self.names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        self.outputs = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs

    def __str__(self):
        shapes = [f"{x.dtype}{list(x.shape)}" for x in self.arrays[:2] if x is not None]
        plain = int | float | str | list
        settings = [f"{k}={v}" for k, v in self.attributes.items() if isinstance(v, plain)]
        return "-".join([f"{self.op}{self.opset}", *shapes, *settings]).replace(" ", "")

    def _tensors(self, stored):
        return {
            name: np.asarray(array)
            for name, x, array in zip(self.names, self.inputs, self.arrays, strict=True)
            if name and isinstance(x, Stored) == stored
        }

    def feeds(self):
        return self._tensors(stored=False)

    def model(self, declared=None):
        """`declared` stands for the fed inputs' own types and shapes."""
        is_own = self.op.startswith("opgraph.")
        domain, _, op = self.op.partition(".") if is_own else self.op.rpartition(".")
        node = support.node(
            op, self.names, self.outputs, name="subject", domain=domain, **self.attributes
        )
        inputs, outputs = declared or self.feeds(), [name for name in self.outputs if name]
        stored = self._tensors(stored=True)
        model = support.make_model([node], inputs, outputs, stored, opset=self.opset)
        if domain:
            model.opset_import.add(domain=domain, version=1)
        return model

    def expected(self):
        if self.expect is None:
            return support.run_onnxruntime(self.model(), self.feeds())
        with np.errstate(all="ignore"):
            results = self.expect(*self.arrays) if callable(self.expect) else self.expect
        results = results if isinstance(results, list | tuple) else [results]
        return dict(zip(filter(None, self.outputs), results, strict=True))


class Specified(Case):
    """Its right answer comes from the onnx package's evaluator."""

    def expected(self):
        results = ReferenceEvaluator(self.model()).run(None, self.feeds())
        return dict(zip(filter(None, self.outputs), results, strict=True))


def in_double(function):
    """An expectation that computes in float64, and rounds once to the first input's type."""

    def expect(*arrays):
        wide = (None if x is None else np.asarray(x, np.float64) for x in arrays)
        return np.asarray(function(*wide)).astype(arrays[0].dtype)

    return expect

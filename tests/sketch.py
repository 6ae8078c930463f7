"""Writing a model as expressions, and checking what the compiler makes of it.

s = Sketch()
y = s.Relu(s.MatMul(s.input(4, 8), s.weight(8, 3)) + 1.0)
plan = s.check(y)
"""

from dataclasses import dataclass

import numpy as np

import support


@dataclass(frozen=True)
class Value:
    sketch: "Sketch"
    name: str

    def __add__(self, other):
        return self.sketch.Add(self, other)

    def __sub__(self, other):
        return self.sketch.Sub(self, other)

    def __mul__(self, other):
        return self.sketch.Mul(self, other)

    def __truediv__(self, other):
        return self.sketch.Div(self, other)

    def __matmul__(self, other):
        return self.sketch.MatMul(self, other)

    def __pow__(self, other):
        return self.sketch.Pow(self, other)


@dataclass
class Plan:
    outputs: list
    report: dict

    @property
    def rules(self):
        return self.report["rules"]

    @property
    def groups(self):
        return [group["ops"] for group in self.report["groups"]]

    @property
    def calls(self):
        return [call for group in self.report["groups"] for call in group["calls"].split("+")]


class Sketch:
    """Each op is a method. Floats become float32 constants, and ints and their lists int64 ones."""

    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.inputs, self.initializers = [], {}, {}

    def given(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(array)
        return Value(self, name)

    def input(self, *shape):
        return self.given(support.random(*shape, seed=len(self.inputs)))

    def constant(self, array):
        name = f"c{len(self.initializers)}"
        array = np.asarray(array)
        self.initializers[name] = array.astype(np.float32) if array.dtype == float else array
        return Value(self, name)

    def weight(self, *shape):
        return self.constant(support.random(*shape, seed=100 + len(self.initializers)))

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [
                "" if x is None else (x if isinstance(x, Value) else self.constant(x)).name
                for x in inputs
            ]
            results = [Value(self, f"v{len(self.nodes)}_{i}") for i in range(outputs)]
            self.nodes.append(support.node(op, names, [x.name for x in results], **attributes))
            return results[0] if outputs == 1 else results

        return add

    def model(self, *outputs):
        names = [output.name for output in outputs]
        return support.make_model(
            self.nodes, self.inputs, names, self.initializers, opset=self.opset
        )

    def check(self, *outputs, expected=None):
        """Compares each instruction set with `expected`, by default ONNX Runtime's outputs."""
        model, names = self.model(*outputs), [output.name for output in outputs]
        if expected is None:
            expected = support.run_onnxruntime(model, self.inputs)
        else:
            expected = dict(zip(names, expected, strict=True))
        support.assert_close(support.run(model, self.inputs, engine="reference"), expected)
        for isa in support.ISAS:
            results = support.run(model, self.inputs, isa=isa, threads=3)
            support.assert_close(results, expected, label=isa)
            support.assert_same_bits(support.run(model, self.inputs, isa=isa, threads=1), results)
        return Plan([results[name] for name in names], support.info(model, self.inputs))

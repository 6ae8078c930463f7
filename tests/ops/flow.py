"""Writing models with bodies, sequences and optionals, in ONNX's own text format."""

import numpy as np
from onnx import numpy_helper, parser

import support
from ops.case import Case


def parse(text, opset=21, **initializers):
    """`text` is a graph without its name: "(float[2] x) => (y) { y = Neg(x) }"."""
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> test {text}')
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name) for name, array in initializers.items()
    )
    return model


class Program(Case):
    """A case of several nodes, for an op that cannot stand alone. Keywords are its inputs."""

    def __init__(self, op, outputs, nodes, *, opset=21, expect=None, **inputs):
        super().__init__(op, *inputs.values(), opset=opset, outputs=outputs.split(), expect=expect)
        self.names = list(inputs)
        self.nodes = parse(f"() => () {{ {nodes} }}").graph.node

    def model(self, declared=None):
        inputs, stored = declared or self.feeds(), self._tensors(stored=True)
        return support.make_model(self.nodes, inputs, self.outputs, stored, opset=self.opset)

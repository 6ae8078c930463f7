"""Making views, and reading them back."""

import json
import shutil
import subprocess
from dataclasses import dataclass

import onnx

import support
from sketch import Sketch

STAGES = ("imported", "optimized", "fused")

AWKWARD = (
    'say "hi"',
    "back\\slash\\",
    "\\N\\l\\G",
    "two\nlines\r\t",
    "<b>bold</b> &amp; <script>alert(1)</script>",
    '"]; evil -> graph; } //',
    "%s%n {a|b} \x1b[31m",
    "入力 вход 🙂",
)


@dataclass
class Viewer:
    folder: object

    def arguments(self, model, inputs):
        path = self.folder / "model"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        if inputs is None:
            return [path]
        shutil.rmtree(self.folder / "inputs", ignore_errors=True)
        support.save_tensors(self.folder / "inputs", inputs)
        return [path, "--inputs", self.folder / "inputs"]

    def write(self, suffix, model, inputs=None, *options):
        path = self.folder / f"view.{suffix}"
        arguments = self.arguments(model, inputs)
        process = support.command("view", *arguments, "--output", path, *options)
        assert process.returncode == 0, process.stderr
        self.warnings = process.stderr
        return path

    def onnx(self, *arguments):
        return onnx.load(self.write("onnx", *arguments))

    def text(self, *arguments):
        return self.write("txt", *arguments).read_text()

    def dot(self, *arguments):
        """What Graphviz lays out and draws."""
        line = ["dot", "-Tjson", self.write("dot", *arguments)]
        process = subprocess.run(line, capture_output=True, check=True)
        assert process.stderr == b""
        return json.loads(process.stdout)

    def check(self, model, inputs, *options):
        """The ONNX view, which must be valid and give the model's results in ONNX Runtime."""
        view = self.onnx(model, inputs, *options)
        onnx.checker.check_model(view, full_check=True)
        expected = support.run_onnxruntime(model, inputs)
        support.assert_close(support.run_onnxruntime(view, inputs), expected)
        return view


def facts(holder):
    return {entry.key: entry.value for entry in holder.metadata_props}


def title(node):
    return node.op_type.rpartition(".")[2]


def titles(body):
    return [title(node) for node in body.node]


def inside(view, call):
    (function,) = (f for f in view.functions if (f.domain, f.name) == (call.domain, call.op_type))
    return function


def groups(view, body=None):
    """The calls of all fused groups in their order, through any blocks."""
    found = []
    for node in (body or view.graph).node:
        if "kernel" in facts(node):
            found.append(node)
        elif "boxes" in facts(node):
            found += groups(view, inside(view, node))
    return found


def small_cnn():
    s = Sketch()
    x = s.Conv(s.input(1, 3, 16, 16), s.weight(32, 3, 3, 3), pads=[1] * 4, name="stem")
    x = s.Relu(x, name="stem_relu")
    y = s.Conv(x, s.weight(32, 32, 1, 1), s.weight(32), name="mix")
    y = s.GlobalAveragePool(s.Relu(s.Add(y, x, name="skip"), name="mix_relu"), name="pool")
    return s.model(s.Softmax(s.Flatten(y) @ s.weight(32, 10), name="scores")), s.inputs


def layer(s, x, mask, width):
    """A transformer's, roughly."""
    h = s.LayerNormalization(x, s.weight(width))
    q, k, v = (h @ s.weight(width, width) * 0.1 for _ in range(3))
    x = x + s.Softmax(q @ s.Transpose(k) + mask()) @ v
    h = s.Tanh(s.LayerNormalization(x, s.weight(width)) @ s.weight(width, 2 * width) * 0.1)
    return x + h @ s.weight(2 * width, width) * 0.1


def transformer(*layers):
    """Takes a count and a width for each run of layers. The first layer computes the mask."""
    s, masks = Sketch(), []

    def mask():
        if not masks:
            masks.append(s.Neg(s.Abs(s.input(5, 5))))
        return masks[0]

    x, last = s.input(5, 3), 3
    for count, width in layers:
        x, last = s.Sin(x @ s.weight(last, width)), width
        for _ in range(count):
            x = layer(s, x, mask, width)
    return s.model(s.Sigmoid(x)), s.inputs


def awkward_model():
    """A chain in which an input, a weight, a dimension, a node and an output bear each name."""
    nodes, inputs, outputs, weights = [], {}, [], {}
    for name in AWKWARD:
        inputs[f"x{name}"] = ("float32", [name, 300])
        weights[f"w{name}"] = support.random(300, seed=len(nodes))
        nodes.append(support.node("Add", [f"x{name}", f"w{name}"], [f"y{name}"], name=name))
        outputs.append(f"y{name}")
    feeds = {name: support.random(2, 300) for name in inputs}
    return support.make_model(nodes, inputs, outputs, weights), feeds


def quoted(name):
    """As the manual says that names are written in facts, listings and DOT labels."""
    escapes = {'"': '\\"', "\\": "\\\\", "\n": "\\n"}
    spelt = (escapes.get(c, f"\\x{ord(c):02x}" if c < " " else c) for c in name)
    return f'"{"".join(spelt)}"'


def branching():
    def branch(op):
        body = [support.node(op, "h", f"{op}_out", name=f"in_{op}")]
        return support.make_graph(body, {}, {f"{op}_out": ("float32", [2, 3])})

    nodes = [
        support.node("Relu", "x", "h"),
        support.node("If", "c", "y", then_branch=branch("Sin"), else_branch=branch("Cos")),
    ]
    return support.make_model(nodes, {"x": ("float32", [2, 3]), "c": (bool, [])}, "y")

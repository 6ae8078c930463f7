"""How the time to load and compile a model grows when it has ten times the nodes.

Usage: python -m bench.scaling [--build FOLDER] [--nodes N] [--rounds N] [FAMILY]...
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from bench.report import print_markdown

WIDTH = 8


class Draft:
    """A graph whose input `x` has the shape [batch, WIDTH, WIDTH]."""

    def __init__(self, nodes: int) -> None:
        self.graph, self.nodes = GraphProto(name="draft"), nodes
        self.random = np.random.default_rng(0)
        self.x = self.input()

    def has_room(self, share: float = 1) -> bool:
        return len(self.graph.node) < share * self.nodes

    def input(self) -> str:
        name = f"x{len(self.graph.input)}"
        shape: list[str | int] = ["batch", WIDTH, WIDTH]
        self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, array: Any) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def weight(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) / WIDTH)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def chain(self, link: Callable[[str], str]) -> list[str]:
        x = self.x
        while self.has_room():
            x = link(x)
        return [x]

    def many(self, make: Callable[[], str], share: float = 1) -> list[str]:
        values = []
        while self.has_room(share):
            values.append(make())
        return values

    def save(self, outputs: list[str], path: Path) -> None:
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        model = helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", 21)])
        path.write_bytes(model.SerializeToString())


def dense(d: Draft, x: str) -> str:
    return d.op("Relu", d.op("Add", d.op("MatMul", x, d.weight(WIDTH, WIDTH)), d.weight(WIDTH)))


def residual(d: Draft, x: str) -> str:
    y = d.op("Conv", x, d.weight(WIDTH, WIDTH, 3), pads=[1, 1])
    y = d.op("BatchNormalization", y, *(d.constant(np.ones(WIDTH, np.float32)) for _ in range(4)))
    return d.op("Relu", d.op("Add", x, y))


def transformer(d: Draft, x: str) -> str:
    normal = d.op("LayerNormalization", x, d.weight(WIDTH))
    q, k, v = (d.op("MatMul", normal, d.weight(WIDTH, WIDTH)) for _ in range(3))
    scores = d.op("MatMul", q, d.op("Transpose", k, perm=[0, 2, 1]))
    mixed = d.op("MatMul", d.op("Softmax", d.op("Add", scores, d.x)), v)
    return dense(d, d.op("Add", x, d.op("Reshape", mixed, d.op("Shape", x))))


def branch(d: Draft, x: str) -> str:
    def side(kind: str) -> GraphProto:
        name = f"{kind}{len(d.graph.node)}"
        result = helper.make_empty_tensor_value_info(name)
        return helper.make_graph([helper.make_node(kind, [x], [name])], kind, [], [result])

    condition = d.op("Greater", d.op("ReduceMax", x, keepdims=0), d.weight())
    return d.op("If", condition, then_branch=side("Neg"), else_branch=side("Abs"))


def folded(d: Draft) -> list[str]:
    value = d.weight(WIDTH, WIDTH)
    while d.has_room():
        value = d.op("Add", value, d.weight(WIDTH))
    return [d.op("Add", d.x, value)]


def norms(d: Draft) -> list[str]:
    """Each is folded into the weights, so that one node comes to stand for all."""
    x, ones = d.op("Conv", d.x, d.weight(WIDTH, WIDTH, 1)), d.constant(np.ones(WIDTH, np.float32))
    while d.has_room():
        x = d.op("BatchNormalization", x, ones, d.weight(WIDTH), ones, ones)
    return [x]


def skips(d: Draft) -> list[str]:
    """Every other result stays alive for long, which leaves the workspace full of gaps."""
    results = d.many(lambda: d.op("MatMul", d.x, d.weight(WIDTH, WIDTH)), share=0.5)
    x = d.x
    for result in results[::2] + results[1::2]:
        x = d.op("MatMul", x, result)
    return [x]


def tangle(d: Draft) -> list[str]:
    values = [d.x]
    while d.has_room():
        kind = d.random.choice(["Add", "Mul", "MatMul", "Max"])
        values.append(d.op(kind, values[-1], values[d.random.integers(len(values))]))
    return values[-1:]


FAMILIES: dict[str, Callable[[Draft], list[str]]] = {
    "elementwise": lambda d: d.chain(lambda x: d.op("Tanh", d.op("Add", x, d.weight(WIDTH)))),
    "dense": lambda d: d.chain(lambda x: dense(d, x)),
    "residual": lambda d: d.chain(lambda x: residual(d, x)),
    "transformer": lambda d: d.chain(lambda x: transformer(d, x)),
    "transposes": lambda d: d.chain(lambda x: d.op("Transpose", x, perm=d.random.permutation(3))),
    "reshapes": lambda d: d.chain(lambda x: d.op("Flatten", x, axis=len(d.graph.node) % 2)),
    "identities": lambda d: d.chain(lambda x: d.op("Identity", x)),
    "norms": norms,
    "branches": lambda d: d.chain(lambda x: branch(d, x)),
    "constants": folded,
    "outputs": lambda d: d.many(lambda: d.op("Add", d.x, d.weight(WIDTH))),
    "inputs": lambda d: d.chain(lambda x: d.op("Add", x, d.input())),
    "siblings": lambda d: d.many(lambda: dense(d, d.x)),
    "concat": lambda d: [d.op("Concat", *d.many(lambda: dense(d, d.x)), axis=1)],
    "sum": lambda d: [d.op("Sum", *d.many(lambda: d.op("Mul", d.x, d.weight(WIDTH))))],
    "skips": skips,
    "tangle": tangle,
}


def milliseconds(build: Path, model: Path) -> float:
    options = ["--json", "--warmup=0", "--runs=1", "--threads=1"]
    command = [str(build / "opgraph"), "bench", str(model), *options]
    figures = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return float(figures["load_ms"] + figures["compile_ms"])


def best_round(name: str, nodes: int, runs: int, args: argparse.Namespace, model: Path) -> float:
    """One model's rounds follow each other, since a virtual machine is slow to give back the memory
    that has lain unused for seconds."""
    draft = Draft(nodes)
    draft.save(FAMILIES[name](draft), model)
    return min(
        statistics.fmean(milliseconds(args.build, model) for _ in range(runs))
        for _ in range(args.rounds)
    )


def measure(name: str, args: argparse.Namespace, folder: Path) -> list[str]:
    """The small model's rounds have ten runs, so that noise hits both alike."""
    small = best_round(name, args.nodes // 10, 10, args, folder / "small.onnx")
    large = best_round(name, args.nodes, 1, args, folder / "large.onnx")
    return [name, f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--nodes", type=int, default=100000, help="of the larger model")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(name, args, Path(folder)) for name in args.families]
    print_markdown(["Graph", f"ms for {args.nodes // 10:,}", f"for {args.nodes:,}", "Ratio"], rows)


if __name__ == "__main__":
    main()

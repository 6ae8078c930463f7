"""Dividing a traced graph between opgraph and PyTorch.

The graph runs in rounds: first some of PyTorch's ops, in their order, and then one segment.

A view belongs to neither side. A segment takes the views that it reads for itself, and PyTorch
takes any other from the tensor that it is a view of. So nothing is copied for a view, and results
share memory as they do in eager mode.
"""

import collections
import functools
import operator
from collections.abc import Callable, Collection
from typing import Any

import sympy
import torch
from torch import fx

from opgraph.torch import _report
from opgraph.torch._segment import Segment
from opgraph.torch._support import TABLE, find_causes
from opgraph.torch._traced import (
    evaluate,
    expression_of,
    is_empty,
    is_row_major,
    is_view,
    maker_of,
    shape_of,
    symbols_in,
    tensors_of,
    traced,
)

aten = torch.ops.aten

_SIZES = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default)
_CONVOLUTIONS = (aten.convolution.default, aten.convolution_backward.default)


def _find_symbols(inputs: list[fx.Node]) -> dict[Any, tuple[Any, ...]]:
    """How each symbol is read: from an input, or by a function of an input and an axis."""
    sources: dict[Any, tuple[Any, ...]] = {}
    for node in inputs:
        value = traced(node)
        if isinstance(value, torch.SymInt):
            sources[expression_of(value)] = (int, node)
        elif isinstance(value, torch.Tensor) and value.layout == torch.strided:
            for axis in range(value.dim()):
                sources.setdefault(expression_of(value.size(axis)), (aten.sym_size.int, node, axis))
                step = expression_of(value.stride(axis))
                sources.setdefault(step, (aten.sym_stride.int, node, axis))
    return {key: source for key, source in sources.items() if isinstance(key, sympy.Symbol)}


def _formula(expression: Any, symbols: list[Any]) -> Callable[[tuple[int, ...]], Any]:
    @functools.lru_cache
    def size(values: tuple[int, ...]) -> Any:
        return evaluate(expression, dict(zip(symbols, map(sympy.Integer, values), strict=True)))

    return lambda values: size(values)


def _drop_empty_results(graph: fx.Graph) -> None:
    """A batch norm that does not learn has empty statistics, which its gradient takes."""
    for node in graph.find_nodes(op="call_function", target=operator.getitem):
        fake = traced(node)
        if is_empty(fake) and not is_view(node) and not symbols_in(fake):
            node.target, node.args = aten.empty.memory_format, (shape_of(fake),)
            node.kwargs = {"dtype": fake.dtype, "device": fake.device}


def _writes(node: fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return schema is not None and schema.is_mutable


class Division:
    """`weights` are the inputs that are worth packing, and `saved` the outputs that only the
    backward graph reads."""

    def __init__(
        self,
        module: fx.GraphModule,
        kind: str,
        weights: Collection[fx.Node] = (),
        saved: Collection[fx.Node] = (),
    ) -> None:
        _drop_empty_results(module.graph)
        self._module, self._kind, self._weights, self._saved = module, kind, weights, saved
        self._nodes = list(module.graph.nodes)
        self._sources = _find_symbols([x for x in self._nodes if x.op == "placeholder"])
        self._symbols = list(self._sources)
        ops = [x for x in self._nodes if x.op == "call_function" and any(1 for _ in tensors_of(x))]
        causes = find_causes(ops, self._symbols)
        taken = [x for x in ops if maker_of(x).target in TABLE and maker_of(x) not in causes]
        self._views = set(filter(is_view, taken))
        self._ours = set(taken) - self._views
        work = _report.work_in(ops)
        self.report = _report.Report(kind, len(work), sum(map(_report.flops_of, work)))
        self.report.leftovers = [_report.leftover(x, causes[x]) for x in work if x in causes]

        self._graph = fx.Graph()
        self._copies: dict[fx.Node, fx.Node] = {}
        self._for_pytorch: dict[fx.Node, fx.Node] = {}
        self._values: tuple[fx.Node, ...] = ()  # of the symbols

    def _is_formula(self, node: fx.Node) -> bool:
        """A size that is worked out from the symbols, so that its tensor need not be stored."""
        return node.target in _SIZES and symbols_in(traced(node)) <= self._sources.keys()

    def _operands(self, node: fx.Node) -> list[fx.Node]:
        """What must be at hand before the node can run."""
        if node in self._ours or node in self._views:
            return [x for x in node.all_input_nodes if any(not is_empty(t) for t in tensors_of(x))]
        return [] if self._is_formula(node) else node.all_input_nodes

    def _schedule(self) -> dict[fx.Node, int]:
        """PyTorch's ops get even steps, as early as can be. opgraph's get odd ones, as late as can
        be, which parts none from its only reader. Nothing passes an op that writes."""
        steps: dict[fx.Node, int] = {}
        limits: dict[fx.Node, int] = {}
        floor = latest = latest_of_pytorch = 0
        for node in self._nodes:
            step = max([floor, *(steps[x] for x in self._operands(node))])
            if node in self._ours:
                step |= 1
            elif node not in self._views:
                is_last = _writes(node) or node.op == "output"
                step = max(step, latest if is_last else latest_of_pytorch)
                step = latest_of_pytorch = step + step % 2
                floor = step if is_last else floor
            steps[node], latest = step, max(latest, step)
        ceiling = latest
        for node in reversed(self._nodes):
            ceiling = steps[node] if _writes(node) else ceiling
            limit = limits.get(node, ceiling)
            if node in self._ours:
                steps[node] = (min(limit, ceiling) - 1) | 1
            elif node in self._views:
                steps[node] = limit
            for operand in self._operands(node):
                limits[operand] = min(limits.get(operand, latest), steps[node])
        return {x: steps[maker_of(x) if x in self._ours else x] for x in self._nodes}

    def _base(self, node: fx.Node) -> fx.Node:
        while node in self._views:
            node = node.all_input_nodes[0]
        return node

    def _find_channels_last(self, seen_by_pytorch: Collection[fx.Node]) -> set[fx.Node]:
        """The results that follow a convolution, and that nobody expects to be row-major."""
        following: set[fx.Node] = set()
        for node in filter(self._ours.__contains__, self._nodes):
            follows = node.target in _CONVOLUTIONS or not following.isdisjoint(node.all_input_nodes)
            if follows and any(tensor.dim() > 3 for tensor in tensors_of(node)):
                following.add(node)
        return {x for x in following if x not in seen_by_pytorch and is_row_major(traced(x))}

    def _copy_for_pytorch(self, node: fx.Node) -> fx.Node:
        if node not in self._for_pytorch:
            fake = traced(node)
            if node in self._views:
                copy = self._graph.node_copy(node, self._copy_for_pytorch)
            elif node.op == "placeholder" and self._kind == "backward" and is_row_major(fake):
                copy = self._graph.call_method("contiguous", (self._copies[node],))
            else:
                copy = self._copies[node]
            self._for_pytorch[node] = copy
        return self._for_pytorch[node]

    def _copy_for_caller(self, node: fx.Node) -> fx.Node:
        is_only_saved = node in self._saved and node in self._ours
        return self._copies[node] if is_only_saved else self._copy_for_pytorch(node)

    def _add_op(self, node: fx.Node) -> None:
        if self._is_formula(node):
            formula = _formula(expression_of(traced(node)), self._symbols)
            self._copies[node] = self._graph.call_function(formula, (self._values,))
        elif node.op == "output":
            self._graph.output(fx.map_arg(node.args[0], self._copy_for_caller))
        else:
            self._copies[node] = self._graph.node_copy(node, self._copy_for_pytorch)

    def _add_segment(self, members: list[fx.Node], outputs: dict[fx.Node, bool]) -> None:
        inside = set(members)
        inputs: dict[fx.Node, None] = {}
        pending = list(members)
        while pending:
            node = pending.pop()
            siblings = [] if maker_of(node) is node else list(maker_of(node).users)
            for x in self._operands(node) + (siblings if node in self._views else []):
                if x in self._views and x not in inside:
                    inside.add(x)
                    pending.append(x)
                elif x not in inside:
                    inputs[x] = None
        weights = [x for x in inputs if x in self._weights]
        others = [x for x in inputs if x not in self._weights]
        segment = Segment(sorted(inside), weights, others, outputs, self._symbols, self.report)
        arguments = tuple(map(self._copies.get, weights)), *map(self._copies.get, others)
        call = self._graph.call_function(segment.run, (self._values, *arguments))
        for i, node in enumerate(outputs):
            self._copies[node] = self._graph.call_function(operator.getitem, (call, i))
        self.report.segments += 1

    def build(self) -> fx.GraphModule:
        """A module that takes a list of the inputs, and empties it."""
        steps = self._schedule()
        rounds: dict[int, list[fx.Node]] = collections.defaultdict(list)
        stored, seen_by_pytorch = set(), set()
        read = {x for node in self._nodes for x in self._operands(node)}
        for node in self._nodes:
            is_idle = node.op == "call_function" and is_empty(traced(node)) and node not in read
            if node in self._views or is_idle:
                continue
            rounds[-1 if node.op == "placeholder" else steps[node]].append(node)
            for operand in self._operands(node):
                base = self._base(operand)
                stored.update([base] if steps[base] != steps[node] else [])
                is_only_saved = node.op == "output" and operand is base and base in self._saved
                seen_by_pytorch.update([] if node in self._ours or is_only_saved else [base])
        channels_last = self._find_channels_last(seen_by_pytorch)

        for node in rounds.pop(-1, []):
            self._copies[node] = self._graph.placeholder(node.name)
        self._values = tuple(
            self._graph.call_function(read, (self._copies[node], *axis))
            for read, node, *axis in self._sources.values()
        )
        for step, nodes in sorted(rounds.items()):
            if step % 2:
                self._add_segment(nodes, {x: x in channels_last for x in nodes if x in stored})
            else:
                for node in nodes:
                    self._add_op(node)
        self._graph.set_codegen(fx.graph._BoxedCodeGen())
        return fx.GraphModule(self._module, self._graph)

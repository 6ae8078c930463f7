"""Running a part of a traced graph as one call of opgraph."""

import array
import dataclasses
import functools
import threading
import weakref
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import sympy
import torch
from torch import Tensor, fx

from opgraph import _native
from opgraph._errors import Cancelled, Error
from opgraph._graph import Graph
from opgraph._parts import CONSTANT
from opgraph.torch import _threads
from opgraph.torch._builder import Builder
from opgraph.torch._report import Report, amend
from opgraph.torch._traced import (
    Symbols,
    evaluate,
    expression_of,
    is_empty,
    is_row_major,
    maker_of,
    order_of,
    shape_of,
    strides_of,
    traced,
)
from opgraph.torch._weights import Watch, address_of

_KEPT_SHAPES = 32  # sets of them, each with a plan
_CALM_CALLS = 16  # after which weights that kept changing are packed again
_CPU = torch.device("cpu")


def _open(graph: Graph, constants: Collection[int]) -> "_native.Session":
    graph = graph.copy()
    inputs = graph.inputs
    with graph.batch():
        for i in constants:
            inputs[i]._edit(role=CONSTANT)
    return _native.open_session([], graph._handle, None, None, _KEPT_SHAPES, [], False)


class _Packing:
    """A session for one set of weights, which is opened anew when they change.

    Packing takes longer than a call. So weights that change from one call to the next are loose:
    they are read as any input is, until they have stopped changing.
    """

    def __init__(self, graph: Graph, weights: Sequence[Tensor], forget: Any) -> None:
        self._graph, self.watch = graph, Watch(weights)
        self._loose: set[int] = set()
        self._session: _native.Session | None = None
        self._calls = self._calm_calls = 0
        self._references = [weakref.ref(weight, forget) for weight in weights]

    def session(self, weights: Sequence[Tensor]) -> "_native.Session":
        changed = self.watch.changes(weights) if weights else set()
        self._calm_calls = 0 if changed else self._calm_calls + 1
        if not changed <= self._loose:
            self._loose |= changed if self._calls == 1 else set()
            self._session = None
        elif self._loose and self._calm_calls == _CALM_CALLS:
            self._loose, self._session = set(), None
        if self._session is None:
            self._session = _open(self._graph, set(range(len(weights))) - self._loose)
            self._calls = 0
        self._calls += 1
        return self._session


@dataclasses.dataclass(slots=True)
class _Call:
    """What follows from one set of shapes and strides."""

    symbols: Symbols
    outputs: list[tuple[list[int], list[int], torch.dtype]]  # shapes, strides and types
    numbers: list[np.ndarray[Any, Any]]
    addresses: list[int]  # of those
    layouts: bytes
    refusal: str | None
    is_reported: bool = False


def _layout(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    return [len(shape), *shape, *strides]


def _dense_strides(shape: Sequence[int], order: Sequence[int]) -> list[int]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return strides


class Segment:
    """`nodes` read only each other, `weights`, `inputs` and numbers that follow from `symbols`.

    Each of `outputs` gets the strides that it was traced with, or is channels-last if it says so.
    """

    def __init__(
        self,
        nodes: list[fx.Node],
        weights: list[fx.Node],
        inputs: list[fx.Node],
        outputs: Mapping[fx.Node, bool],
        symbols: Sequence[Any],
        report: Report,
    ) -> None:
        self._nodes, self._inputs, self._outputs = nodes, weights + inputs, outputs
        self._symbols, self._report = symbols, report
        self._orders = {
            node: [0, *range(2, traced(node).dim()), 1] if moves else order_of(traced(node))
            for node, moves in outputs.items()
        }
        builder = Builder(_threads.context())
        empty = [x for node in nodes for x in node.all_input_nodes if is_empty(traced(x))]
        for node in self._inputs + empty:
            builder.take(node)
        for node in nodes:
            if maker_of(node) is node:
                builder.translate(node)
        for node, order in self._orders.items():
            builder.give(node, order, node.name)
        self._graph, self._numbers = builder.graph, list(builder.numbers)
        self._weight_layouts = [
            n for x in map(traced, weights) for n in _layout(shape_of(x), strides_of(x))
        ]
        self._dtypes = [traced(node).dtype for node in inputs]
        self._packings: dict[tuple[int, ...], _Packing] = {}
        self._lock = threading.Lock()
        self._prepare = functools.lru_cache(_KEPT_SHAPES)(self._describe)

    def _describe(self, values: tuple[int, ...], *inputs: tuple[Any, ...]) -> _Call:
        symbols = dict(zip(self._symbols, map(sympy.Integer, values), strict=True))
        layouts = list(self._weight_layouts)
        for shape, strides, _ in inputs:
            layouts += _layout(shape, strides)
        numbers = []
        for sizes, dtype, rank in self._numbers:
            numbers.append(np.array([evaluate(size, symbols) for size in sizes], dtype))
            layouts += _layout([len(sizes)][:rank], [1][:rank])
        outputs = []
        for node, order in self._orders.items():
            fake = traced(node)
            shape = [evaluate(length, symbols) for length in shape_of(fake)]
            strides = [evaluate(stride, symbols) for stride in strides_of(fake)]
            strides = _dense_strides(shape, order) if self._outputs[node] else strides
            outputs.append((shape, strides, fake.dtype))
            layouts += _layout([shape[i] for i in order], [strides[i] or 1 for i in order])
        addresses = [each.ctypes.data for each in numbers]
        packed = array.array("q", layouts).tobytes()
        is_as_traced = [dtype for _, _, dtype in inputs] == self._dtypes
        refusal = None if is_as_traced else "an input has another type than it was traced with"
        return _Call(symbols, outputs, numbers, addresses, packed, refusal)

    def _packing(self, weights: Sequence[Tensor]) -> _Packing:
        """Dynamo runs one graph for all modules of a kind, each with its own weights."""
        key = tuple(map(id, weights))
        packing = self._packings.get(key)
        if packing is None:
            forget = functools.partial(self._packings.pop, key)
            packing = self._packings[key] = _Packing(self._graph, weights, forget)
        return packing

    def run(self, values: tuple[int, ...], weights: Sequence[Tensor], *inputs: Tensor) -> Any:
        call = self._prepare(values, *[(x.shape, x.stride(), x.dtype) for x in inputs])
        outputs = [torch.empty_strided(n, s, dtype=t, device=_CPU) for n, s, t in call.outputs]
        refusal = call.refusal
        if refusal is None:
            try:
                with self._lock:
                    packing = self._packing(weights)
                    session = packing.session(weights)
                    addresses = [*packing.watch.addresses, *map(address_of, inputs)]
                addresses += *call.addresses, *map(address_of, outputs)
                _native.run_at(session, call.layouts, addresses)
                return outputs
            except Cancelled:
                raise
            except Error as error:
                refusal = str(error)
        # For a fault of the caller's, such as an index out of range, this raises PyTorch's error.
        results = self._run_in_pytorch(call.symbols, [*weights, *inputs])
        if not call.is_reported:
            call.refusal, call.is_reported = refusal, True
            amend(self._report, self._nodes, refusal)
        return [output.copy_(result) for output, result in zip(outputs, results, strict=True)]

    def _run_in_pytorch(self, symbols: Symbols, inputs: list[Tensor]) -> list[Tensor]:
        known = {
            node: x.contiguous() if is_row_major(traced(node)) else x
            for node, x in zip(self._inputs, inputs, strict=True)
        }

        def find(node: fx.Node) -> Any:
            if node in known:
                return known[node]
            if isinstance(fake := traced(node), Tensor):  # it is empty
                return torch.empty([evaluate(n, symbols) for n in shape_of(fake)], dtype=fake.dtype)
            return evaluate(expression_of(fake), symbols)

        for node in self._nodes:
            op: Any = node.target
            known[node] = op(*fx.map_arg(node.args, find), **fx.map_arg(node.kwargs, find))
        return [known[node] for node in self._outputs]

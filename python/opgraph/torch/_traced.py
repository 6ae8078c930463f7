"""What tracing has recorded of a node. Reading it here adds no guards to the compiled frame."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

import sympy
import torch
from torch import fx

Size = Any  # an int, or a sympy expression in the graph's symbols
Symbols = Mapping[Any, Any]  # each symbol's value in one call

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def traced(node: fx.Node) -> Any:
    """A fake tensor, a symbolic number, a sequence of those, or None."""
    return node.meta.get("val")


def tensors_of(node: fx.Node) -> Iterator[torch.Tensor]:
    value = traced(node)
    values = value if isinstance(value, tuple | list) else [value]
    return (x for x in values if isinstance(x, torch.Tensor))


def expression_of(number: Any) -> Size:
    if not isinstance(number, SYMBOLIC):
        return number
    expression = number.node.expr
    return int(expression) if expression.is_Integer else expression


def shape_of(tensor: torch.Tensor) -> tuple[Size, ...]:
    return tuple(map(expression_of, tensor.shape))


def strides_of(tensor: torch.Tensor) -> tuple[Size, ...]:
    return tuple(map(expression_of, tensor.stride()))


def example_of(number: Any) -> Any:
    """Its value in the call that was traced; 1 if that depended on a tensor's elements."""
    if not isinstance(number, SYMBOLIC):
        return number
    return 1 if number.node.hint is None else number.node.hint


def is_symbolic(size: Size) -> bool:
    return isinstance(size, sympy.Basic)


def symbols_in(value: Any) -> set[Any]:
    sizes = (*value.shape, *value.stride()) if isinstance(value, torch.Tensor) else (value,)
    return {s for size in sizes if isinstance(size, SYMBOLIC) for s in size.node.expr.free_symbols}


def evaluate(size: Size, symbols: Symbols) -> Any:
    if not is_symbolic(size):
        return size
    number = size.xreplace(symbols)
    return int(number) if number.is_Integer else float(number)


def is_empty(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and 0 in shape_of(value)


def order_of(tensor: torch.Tensor) -> list[int]:
    """Its axes as they lie in memory, the outermost first. Those of length 1 keep their places."""
    long = [axis for axis, length in enumerate(shape_of(tensor)) if length != 1]
    by_stride = iter(sorted(long, key=lambda axis: -example_of(tensor.stride(axis))))
    return [next(by_stride) if axis in long else axis for axis in range(tensor.dim())]


def is_row_major(value: Any) -> bool:
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return False
    step = 1
    for length, stride in zip(value.shape[::-1], value.stride()[::-1], strict=True):
        if example_of(length) != 1 and example_of(stride) != step:
            return False
        step *= example_of(length)
    return True


def maker_of(node: fx.Node) -> fx.Node:
    """The op behind a node that only picks one of several results."""
    source = node.args[0] if node.target is operator.getitem else node
    assert isinstance(source, fx.Node)
    return source


def is_view(node: fx.Node) -> bool:
    op = maker_of(node).target
    return op is torch.ops.aten._unsafe_view.default or getattr(op, "is_view", False)

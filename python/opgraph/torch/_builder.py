"""Building an opgraph graph from ATen nodes."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import fx

from opgraph import _native, _types
from opgraph._errors import Unsupported
from opgraph._graph import Graph
from opgraph._parts import CONSTANT, INPUT, Value
from opgraph.torch._traced import Size, expression_of, is_empty, is_symbolic, shape_of, traced

F32, I64 = torch.float32, torch.int64
FLOATS = (F32, torch.bfloat16, torch.float16)
INTEGERS = (I64, torch.int32, torch.int16, torch.int8, torch.uint8)


def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


# opgraph has no tuned kernels for float64, but Dynamo passes Python's floats as such tensors.
_NUMBERS = {
    dtype: _types.number_of(_name_of(dtype))
    for dtype in (*FLOATS, *INTEGERS, torch.bool, torch.float64)
}

Translation = TypeVar("Translation", bound=Callable[..., Any])

TABLE: dict[Any, Callable[..., Any]] = {}


def translates(*names: str) -> Callable[[Translation], Translation]:
    """Enters a function into the table, for ops such as "relu", "add.Tensor" or "prims::iota".

    It gets the builder, and then all the arguments in the op's schema, by position. It returns a
    value, or one for each result, with None for any that it cannot give. A result of another type
    is converted. `require` leaves the op to PyTorch.
    """

    def enter(translation: Translation) -> Translation:
        for name in names:
            library, _, rest = name.rpartition("::")
            op, _, overload = rest.partition(".")
            packet = getattr(getattr(torch.ops, library or "aten"), op)
            TABLE[getattr(packet, overload or "default")] = translation
        return translation

    return enter


def require(condition: object, cause: str) -> None:
    if not condition:
        raise Unsupported(cause)


def fixed(*sizes: Size) -> list[int]:
    require(not any(map(is_symbolic, sizes)), "a size that it depends on is dynamic")
    return list(sizes)


@dataclasses.dataclass(frozen=True, slots=True)
class Tensor:
    """A node's result. One without elements has no value."""

    value: Value | None
    shape: tuple[Size, ...]
    dtype: torch.dtype
    reshaped: "Tensor | None" = None  # what it is a reshape of

    @property
    def rank(self) -> int:
        return len(self.shape)


class Builder:
    def __init__(self, context: int | None) -> None:
        self.graph = Graph._own(_native.create_graph(context))
        self.results: dict[fx.Node, Any] = {}
        # Inputs that hold numbers which only a call knows, by their expressions, type and rank.
        self.numbers: dict[tuple[tuple[Size, ...], str, int], Value] = {}
        self._node: fx.Node | None = None

    # The node that is being translated

    @property
    def _traced(self) -> Any:
        assert self._node is not None
        value = traced(self._node)
        return value[0] if isinstance(value, tuple | list) else value

    @property
    def shape(self) -> tuple[Size, ...]:
        """Of its first result."""
        return shape_of(self._traced)

    @property
    def dtype(self) -> torch.dtype:
        dtype: torch.dtype = self._traced.dtype
        return dtype

    @property
    def working(self) -> torch.dtype:
        """The type to compute it in. As in PyTorch, that is float32 for 16-bit floats."""
        return F32 if self.dtype in FLOATS else self.dtype if self.dtype in INTEGERS else I64

    def wants(self, *indices: int) -> bool:
        """Whether any of these results is read."""
        assert self._node is not None
        return any(reader.args[1] in indices for reader in self._node.users)

    # Ops

    def _value_of(self, operand: Any) -> Any:
        if not isinstance(operand, Tensor):
            return self.sizes(operand) if isinstance(operand, list | tuple) else operand
        require(operand.value is not None, "an operand is empty")
        return operand.value

    def ops(self, kind: str, *operands: Any, **attributes: Any) -> tuple[Any, ...]:
        """A Python float is a float32 constant, and a list is one of sizes."""
        name = self._node.name if self._node is not None else None
        inputs = map(self._value_of, operands)
        return self.graph.node(kind, *inputs, name=name, **attributes).outputs

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Value:
        first: Value = self.ops(kind, *operands, **attributes)[0]
        return first

    def _add_input(self, role: int, dtype: int, shape: Sequence[Size]) -> Value:
        name = str(len(self.results) + len(self.numbers))
        dims = [None if is_symbolic(length) else length for length in shape]
        return self.graph._add_value(role=role, name=name, dtype=dtype, shape=dims)

    def _number(self, role: int, sizes: tuple[Size, ...], dtype: str, rank: int) -> Value:
        if (sizes, dtype, rank) not in self.numbers:
            value = self._add_input(role, _types.number_of(dtype), [len(sizes)][:rank])
            self.numbers[sizes, dtype, rank] = value
        return self.numbers[sizes, dtype, rank]

    def sizes(self, sizes: Sequence[Size], rank: int = 1) -> Value:
        """Integers that decide shapes. Each set of values has a plan of its own."""
        if any(map(is_symbolic, sizes)):
            return self._number(CONSTANT, tuple(sizes), "int64", rank)
        return self.graph.constant(np.array(sizes if rank else sizes[0], np.int64))

    def to(self, x: Any, dtype: torch.dtype) -> Any:
        """A tensor, a value or a number, as a value of this type. None stays None."""
        require(dtype in _NUMBERS, f"opgraph has no {dtype}")
        if x is None:
            return None
        if not isinstance(x, Tensor | Value):
            x = self._scalar(x, dtype)
        value, number = self._value_of(x), _NUMBERS[dtype]
        return value if value._info["dtype"] == number else self.op("Cast", value, to=number)

    def _scalar(self, number: Any, dtype: torch.dtype) -> Value:
        if is_symbolic(number):
            return self._number(INPUT, (number,), "int64" if number.is_integer else "float64", 0)
        require(isinstance(number, int | float), f"{number!r} is not a real number")
        if dtype in INTEGERS:
            limits = torch.iinfo(dtype)
            require(limits.min <= number <= limits.max, f"{number} does not fit {dtype}")
        with np.errstate(over="ignore"):
            return self.graph.constant(
                np.array(number, "float32" if dtype in FLOATS else _name_of(dtype))
            )

    def reshape(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        """Reshapes that follow each other become one, so that the rules see through them."""
        source, shape = x.reshaped or x, tuple(shape)
        if shape == source.shape:
            return source
        return Tensor(self.op("Reshape", source, shape, allowzero=1), shape, x.dtype, source)

    # Nodes

    def take(self, node: fx.Node) -> None:
        """Makes the node's result an input of the graph."""
        fake = traced(node)
        shape = shape_of(fake)
        value = None if is_empty(fake) else self._add_input(INPUT, _NUMBERS[fake.dtype], shape)
        self.results[node] = Tensor(value, shape, fake.dtype)

    def _argument(self, node: fx.Node) -> Any:
        value = traced(node)
        return self.results[node] if isinstance(value, torch.Tensor) else expression_of(value)

    def _arguments(self, node: fx.Node) -> list[Any]:
        op: Any = node.target
        given = [*node.args] + [
            node.kwargs.get(parameter.name, parameter.default_value)
            for parameter in op._schema.arguments[len(node.args) :]
        ]
        return list(fx.map_arg(given, self._argument))

    def _as_traced(self, result: Tensor | Value | None, fake: torch.Tensor) -> Tensor:
        require(result is not None, "one of its results has no translation")
        value, shape = self.to(result, fake.dtype), shape_of(fake)
        inferred = value.shape
        agrees = inferred is None or (
            len(inferred) == len(shape)
            and all(
                a == b
                for a, b in zip(inferred, shape, strict=True)
                if isinstance(a, int) and isinstance(b, int)
            )
        )
        require(agrees, f"opgraph gives it shape {inferred}, not {list(shape)}")
        is_kept = isinstance(result, Tensor) and (result.dtype, result.shape) == (fake.dtype, shape)
        return (
            result if isinstance(result, Tensor) and is_kept else Tensor(value, shape, fake.dtype)
        )

    def translate(self, node: fx.Node) -> None:
        """Adds an op, with those of its results that are read. Raises an Error if it cannot."""
        self._node = node
        result = TABLE[node.target](self, *self._arguments(node))
        if isinstance(traced(node), torch.Tensor):
            self.results[node] = self._as_traced(result, traced(node))
            return
        require(all(x.target is operator.getitem for x in node.users), "its results are a list")
        self.results |= {x: self._as_traced(result[x.args[1]], traced(x)) for x in node.users}

    def give(self, node: fx.Node, order: list[int], name: str) -> None:
        """Makes the node's result an output, which is transposed to this order of its axes."""
        self._node = node
        value = self.results[node].value
        is_moved = order != sorted(order)
        self.graph.output(self.op("Transpose", value, perm=order) if is_moved else value, name)

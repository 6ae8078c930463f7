"""The nodes and values of a graph. Each object is a handle, equal to any other of the same part."""

import operator
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from opgraph import _attributes, _native, _types
from opgraph._arrays import Array

if TYPE_CHECKING:
    from opgraph._graph import Graph

Shape = Sequence[int | str | None]

INPUT, CONSTANT = 1, 2  # as og_role numbers them


def encode_shape(shape: Shape | None) -> list[int | str | None] | None:
    if shape is None:
        return None
    return [x if x is None or isinstance(x, str) else operator.index(x) for x in shape]


class _Part:
    __slots__ = ("_address", "_graph")

    def __init__(self, graph: "Graph", address: int) -> None:
        self._graph = graph
        self._address = address

    @property
    def graph(self) -> "Graph":
        return self._graph

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Part) and self._address == other._address

    def __hash__(self) -> int:
        return hash(self._address)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a part of a graph cannot be copied or pickled: copy the graph")


def _binary(
    kind: str, *, swapped: bool = False
) -> Callable[["Value", "Value | ArrayLike"], "Value"]:
    def apply(self: "Value", other: "Value | ArrayLike") -> "Value":
        operand = other if isinstance(other, Value) else self._like(other)
        return self._graph.op(kind, *((operand, self) if swapped else (self, operand)))

    return apply


def _unary(kind: str) -> Callable[["Value"], "Value"]:
    return lambda self: self._graph.op(kind, self)


class Value(_Part):
    """A tensor. Its operators add ONNX's ops, except for `==`, which compares handles."""

    __slots__ = ()
    __array_ufunc__ = None  # so that an array on the left defers to us

    __add__, __radd__ = _binary("Add"), _binary("Add", swapped=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __pow__, __rpow__ = _binary("Pow"), _binary("Pow", swapped=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", swapped=True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__ = __rand__ = _binary("And")
    __or__ = __ror__ = _binary("Or")
    __xor__ = __rxor__ = _binary("Xor")
    __neg__, __abs__, __invert__ = _unary("Neg"), _unary("Abs"), _unary("Not")

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value has no truth until its graph is run")

    def __repr__(self) -> str:
        return f"<Value {self.name!r} {self.dtype} {self.shape}>"

    def _like(self, operand: ArrayLike) -> Array:
        """An operand in this value's type, unless that would cut off a fraction or the like."""
        given, dtype = np.asarray(operand), self.dtype
        if dtype is None:
            return given
        converted = given.astype(dtype)
        return converted if dtype.kind not in "biu" or np.array_equal(converted, given) else given

    @property
    def _info(self) -> "_native.ValueInfo":
        return _native.value_info(self._address)

    def _edit(self, **changes: Any) -> None:
        _native.edit_value([], self._address, changes)

    @property
    def name(self) -> str:
        return self._info["name"]

    @name.setter
    def name(self, name: str) -> None:
        self._edit(name=name)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None until it is inferred."""
        number = self._info["dtype"]
        return _types.dtype_of(number) if number else None

    @property
    def shape(self) -> Shape | None:
        """Lengths, names and None; or None if the rank is unknown."""
        return self._info["shape"]

    @shape.setter
    def shape(self, shape: Shape | None) -> None:
        self._edit(shape=encode_shape(shape))

    @property
    def data(self) -> Array | None:
        """A read-only copy of a constant or a default. Setting it makes the value a constant."""
        data = _native.value_data(self._address)
        if data is not None:
            data.flags.writeable = False
        return data

    @data.setter
    def data(self, data: ArrayLike) -> None:
        self._edit(data=data)

    @property
    def producer(self) -> "Node | None":
        address = self._info["producer"]
        return Node(self._graph, address) if address else None

    @property
    def consumers(self) -> list["Node"]:
        return [Node(self._graph, x) for x in dict.fromkeys(_native.consumers([], self._address))]

    def replace_uses(self, replacement: "Value") -> None:
        """All that read this value read the replacement instead, except for its own producer."""
        _native.replace_uses(self._address, self._graph._address_of(replacement))

    def remove(self) -> None:
        """Removes an input or a constant that nothing reads."""
        _native.remove_value(self._address)


class Node(_Part):
    """An op. A port that is absent is None."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<Node {self.name!r} {self.kind}>"

    @property
    def _info(self) -> "_native.NodeInfo":
        return _native.node_info(self._address)

    def _values(self, addresses: list[int | None]) -> tuple[Value | None, ...]:
        return tuple(Value(self._graph, x) if x else None for x in addresses)

    @property
    def kind(self) -> str:
        return self._info["kind"]

    @property
    def name(self) -> str:
        return self._info["name"]

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        return self._values(self._info["inputs"])

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        return self._values(self._info["outputs"])

    @property
    def attributes(self) -> Mapping[str, Any]:
        """Copies of those that are set."""
        return MappingProxyType(
            {
                name: self._graph._own(value) if kind == "graph" else value
                for name, kind, value in _native.get_attributes(self._address)
            }
        )

    def set_attributes(self, **attributes: Any) -> None:
        kinds = dict(_native.attribute_kinds(self.kind))
        _native.set_attributes([], self._address, _attributes.encode(attributes, kinds))

    def remove_attribute(self, name: str) -> None:
        _native.remove_attribute(self._address, name)

    def set_input(self, index: int, value: Value | None) -> None:
        address = None if value is None else self._graph._address_of(value)
        _native.set_input(self._address, index, address)

    def remove(self) -> None:
        """Removes the node with its results, which nothing may read."""
        _native.remove_node(self._address)

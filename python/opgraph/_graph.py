"""Building, editing, loading and saving graphs."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from opgraph import _attributes, _native, _types
from opgraph._errors import InvalidArgument
from opgraph._files import FilePath, encode_path, number_of_format, relayed_warnings, viewing
from opgraph._parts import INPUT, Node, Shape, Value, encode_shape

Source = FilePath | bytes | bytearray | memoryview
Format = Literal["og", "json", "onednn", "hipdnn", "onnx"]
Operand = Value | ArrayLike | None

_FORMATS = {"og": 1, "json": 2, "onednn": 3, "hipdnn": 4, "onnx": 5}


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class Graph:
    """A model that can be changed. Every change is checked, and one that fails changes nothing."""

    __slots__ = ("_handle",)

    def __init__(self, name: str = "") -> None:
        self._handle = _native.create_graph()
        self.name = name

    @classmethod
    def _own(cls, handle: "_native.Graph") -> Self:
        graph = cls.__new__(cls)
        graph._handle = handle
        return graph

    @classmethod
    def _load(cls, source: Source, context: int | None) -> Self:
        with relayed_warnings() as messages:
            if isinstance(source, bytes | bytearray | memoryview):
                return cls._own(_native.load(context, bytes(source), False, messages))
            return cls._own(_native.load(context, encode_path(source), True, messages))

    @classmethod
    def load(cls, source: Source) -> Self:
        """From a path or from bytes. The format is told from the content."""
        return cls._load(source, None)

    def _save(self, path: bytes | None, format: str, optimize: bool, prepack: bool) -> bytes:
        with relayed_warnings() as messages:
            number = number_of_format(format, _FORMATS)
            return _native.save(self._handle, path, number, optimize, prepack, messages)

    def save(
        self,
        path: FilePath,
        format: Format | None = None,
        *,
        optimize: bool = False,
        prepack: bool = False,
    ) -> None:
        """The default format is the path's extension. `optimize` is for ONNX, `prepack` for .og."""
        self._save(encode_path(path), format or Path(path).suffix[1:], optimize, prepack)

    def to_bytes(self, format: Format = "og", *, optimize: bool = False) -> bytes:
        return self._save(None, format, optimize, False)

    def view(
        self, path: FilePath | None = None, *, weights: bool = True, flat: bool = False
    ) -> None:
        """Writes a view as .onnx, .json, .dot or .txt; or, without a path, opens Netron on one."""
        with viewing(path, weights, flat) as (target, options):
            _native.view_graph(self._handle, target, options)

    def __str__(self) -> str:
        return _native.graph_text(self._handle).decode(errors="backslashreplace")

    def copy(self) -> Self:
        """An independent graph, which shares the weights."""
        return self._own(_native.clone_graph(self._handle))

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return self.load, (self.to_bytes(),)

    def extract(self, inputs: Iterable[Value], outputs: Iterable[Value]) -> Self:
        """A new graph of the nodes that compute `outputs` from `inputs`."""
        sources, results = ([self._address_of(x) for x in values] for values in (inputs, outputs))
        return self._own(_native.extract([], self._handle, sources, results))

    # Reading

    def _describe(self, name: str, metadata: Mapping[str, str]) -> None:
        pairs = [(_encode(key), _encode(value)) for key, value in metadata.items()]
        _native.set_options([], self._handle, _encode(name), pairs)

    @property
    def name(self) -> str:
        return _native.get_options(self._handle)[0]

    @name.setter
    def name(self, name: str) -> None:
        self._describe(name, self.metadata)

    @property
    def metadata(self) -> Mapping[str, str]:
        """Texts about the model. To change one, assign them all."""
        return MappingProxyType(dict(_native.get_options(self._handle)[1]))

    @metadata.setter
    def metadata(self, metadata: Mapping[str, str]) -> None:
        self._describe(self.name, metadata)

    def _values(self, which: Literal["values", "inputs", "outputs"]) -> tuple[Value, ...]:
        return tuple(Value(self, x) for x in _native.parts([], self._handle, which))

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self._values("inputs")

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._values("outputs")

    @property
    def values(self) -> tuple[Value, ...]:
        return self._values("values")

    @property
    def nodes(self) -> tuple[Node, ...]:
        """In an order in which they can run."""
        return tuple(Node(self, x) for x in _native.parts([], self._handle, "nodes"))

    def value(self, name: str) -> Value:
        """The first that has this name."""
        address = _native.find_value(self._handle, name)
        if address is None:
            raise InvalidArgument(f"the graph has no value {name!r}")
        return Value(self, address)

    # Building

    def _address_of(self, value: Value) -> int:
        if not isinstance(value, Value):
            raise TypeError(f"expected a Value, not {type(value).__name__}")
        if value.graph is not self:
            raise InvalidArgument(f"{value!r} belongs to another graph")
        return value._address

    def _add_value(self, **description: Any) -> Value:
        return Value(self, _native.add_value([], self._handle, description))

    def input(self, name: str, dtype: DTypeLike, shape: Shape | None = None) -> Value:
        """A dimension is a length, a name or None. Without a shape, the rank is open too."""
        number = _types.number_of(dtype)
        return self._add_value(role=INPUT, name=name, dtype=number, shape=encode_shape(shape))

    def constant(self, data: ArrayLike, name: str | None = None) -> Value:
        """Copies the data. Python's floats become float32, and its integers int64."""
        array = np.asarray(data)
        if array.dtype == object and any(isinstance(x, Value) for x in array.flat):
            raise TypeError("a Value is no constant: each input of an op is an argument of its own")
        if array.dtype == np.float64 and type(data) in (float, list, tuple):
            array = array.astype(np.float32)
        return self._add_value(name=name, data=array)

    def node(
        self,
        kind: str,
        /,
        *inputs: Operand,
        name: str | None = None,
        outputs: int = 0,
        captures: Sequence[Value] = (),
        **attributes: Any,
    ) -> Node:
        """Adds an op. An input that is no Value becomes a constant, and None is an absent one.

        `outputs` is their number, where the op leaves that open. `captures` are passed to each of
        its subgraphs as their last inputs.
        """
        encoded = _attributes.encode(attributes, dict(_native.attribute_kinds(kind)))
        with contextlib.ExitStack() as undo:
            addresses: list[int | None] = []
            for operand in (*inputs, *captures):
                if operand is not None and not isinstance(operand, Value):
                    operand = self.constant(operand)
                    undo.callback(operand.remove)
                addresses.append(None if operand is None else self._address_of(operand))
            address = _native.add_node(
                [], self._handle, kind, addresses, encoded, name, outputs, len(captures)
            )
            undo.pop_all()
        return Node(self, address)

    def op(self, kind: str, /, *inputs: Operand, **options: Any) -> Value:
        """Adds an op as `node` does, and returns its first output."""
        return next(x for x in self.node(kind, *inputs, **options).outputs if x is not None)

    def output(self, value: Value, name: str | None = None) -> None:
        """Adds an output, which a session knows by `name`, or else by the value's name."""
        _native.set_output(self._handle, len(self.outputs), self._address_of(value), name)

    # Editing

    def remove_output(self, index: int) -> None:
        _native.set_output(self._handle, range(len(self.outputs))[index], None, None)

    def remove_dead(self) -> None:
        """Removes the nodes and constants that no output needs."""
        _native.remove_dead(self._handle)

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        """Makes several changes one: it infers only at the end, and a failure undoes them all."""
        _native.begin(self._handle)
        try:
            yield
            _native.commit(self._handle)
        finally:
            _native.rollback(self._handle)

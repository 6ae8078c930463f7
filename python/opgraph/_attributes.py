"""Python's values as attributes, in the form that the extension module takes."""

import array
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opgraph import _types


def _integer(value: Any) -> int:
    """An element type stands for its number, as in Cast's `to`."""
    return _types.number_of(value) if isinstance(value, type | np.dtype) else operator.index(value)


def _strings(values: Any) -> list[str]:
    if isinstance(values, str):
        raise TypeError("expected a list of strings")
    return list(values)


def _graph(value: Any) -> object:
    if not hasattr(value, "_handle"):
        raise TypeError(f"expected a Graph, not {type(value).__name__}")
    return value._handle


_ENCODERS: dict[str, Callable[[Any], object]] = {
    "bool": bool,
    "int": _integer,
    "float": float,
    "string": lambda value: value,
    "bools": lambda values: bytes(map(bool, values)),
    "ints": lambda values: array.array("q", values).tobytes(),
    "floats": lambda values: array.array("d", values).tobytes(),
    "strings": _strings,
    "tensor": np.asarray,
    "graph": _graph,
}


def encode(values: Mapping[str, Any], kinds: Mapping[str, str]) -> list[tuple[str, str, Any]]:
    """A name that `kinds` lacks goes by its value's type. It is a knob's, or will be refused."""
    encoded = []
    for name, value in values.items():
        plain = value.item() if isinstance(value, np.generic) else value
        kind = kinds.get(name) or {bool: "bool", int: "int", float: "float"}.get(type(plain))
        try:
            encoded.append(
                (name, kind, _ENCODERS[kind](value)) if kind else (name, "string", str(value))
            )
        except (TypeError, ValueError, OverflowError) as error:
            error.add_note(f"in attribute {name!r}, whose kind is {kind}")
            raise
    return encoded

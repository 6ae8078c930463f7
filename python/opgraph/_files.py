"""Paths and formats, and what surrounds the writing of a view."""

import contextlib
import importlib
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from opgraph import _native
from opgraph._errors import InvalidArgument

FilePath = str | os.PathLike[str]

_VIEW_FORMATS = {"txt": 0, "onnx": 1, "json": 2, "dot": 3}


def encode_path(path: FilePath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgument("the path holds a zero byte")
    return encoded


def number_of_format(name: str, numbers: Mapping[str, int]) -> int:
    if name.lower() not in numbers:
        raise InvalidArgument(f"the format {name!r} is none of {', '.join(numbers)}")
    return numbers[name.lower()]


@contextlib.contextmanager
def relayed_warnings() -> Iterator[list[str]]:
    messages: list[str] = []
    yield messages
    for message in messages:
        warnings.warn(message, stacklevel=5)


@contextlib.contextmanager
def viewing(
    path: FilePath | None, weights: bool, flat: bool, timed_runs: int = 0
) -> Iterator[tuple[bytes, "_native.ViewOptions"]]:
    """Gives where and how to write a view. Without a path, Netron then serves it until Ctrl-C."""
    if path is None:
        netron = importlib.import_module("netron")
        with tempfile.TemporaryDirectory() as folder:  # of which it serves all
            path = os.fspath(Path(folder, "view.onnx"))
            with viewing(path, weights, flat, timed_runs) as order:
                yield order
            netron.start(path, address=("127.0.0.1", 0))
            netron.wait()
        return
    format = number_of_format(Path(path).suffix[1:], _VIEW_FORMATS)
    with relayed_warnings() as messages:
        yield encode_path(path), (format, not weights, flat, timed_runs, messages)

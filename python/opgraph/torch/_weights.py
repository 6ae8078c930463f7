"""Noticing that weights have changed since they were packed.

A tensor's version misses writes through `.data`, and those of an eager batch norm to its
statistics. So each weight's storage is marked as copy-on-write, with no other owner. PyTorch takes
that mark off before any write, and moves nothing.
"""

import contextlib
import ctypes
import weakref
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

# Of memory that others can write behind PyTorch's back, this much is compared.
_COMPARED_WHOLE, _SAMPLES = 4096, 32  # bytes, and words

address_of: Any = Tensor.const_data_ptr  # data_ptr would take the mark off
_is_marked: Any = torch._C._is_cow_tensor


def _samples(weight: Tensor) -> memoryview:
    reach = 1 + sum((n - 1) * step for n, step in zip(weight.shape, weight.stride(), strict=True))
    size = reach * weight.itemsize
    memory = memoryview((ctypes.c_char * size).from_address(address_of(weight))).cast("B")
    if size <= _COMPARED_WHOLE:
        return memory
    words = memory[: size - size % 4].cast("I")
    return words[:: len(words) // _SAMPLES | 1]


def _version(weight: Tensor) -> int:
    return 0 if weight.is_inference() else weight._version


class Watch:
    """Tells which of some tensors have changed since it last looked, without keeping them."""

    # Several watches may share a weight, and one must not hide a write from the others by marking
    # it again. So each marking has a number.
    _markings: ClassVar[weakref.WeakKeyDictionary[Any, int]] = weakref.WeakKeyDictionary()
    _latest: ClassVar[int] = 0

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._look(weights)

    @classmethod
    def _mark(cls, weight: Tensor) -> int | None:
        storage = weight.untyped_storage()
        if not _is_marked(weight):
            with contextlib.suppress(RuntimeError):  # PyTorch did not allocate its memory
                torch._lazy_clone(weight.detach())
                cls._latest += 1
                cls._markings[storage] = cls._latest
        return cls._markings.get(storage)

    def _look(self, weights: Sequence[Tensor]) -> None:
        self._seen = Watch._latest
        self._numbers = list(map(self._mark, weights))
        self._marks = list(map(_is_marked, weights))
        self.addresses: list[int] = list(map(address_of, weights))
        self._exposed = {  # NumPy makes a storage that it shares fixed in size
            i: _samples(weight)
            for i, weight in enumerate(weights)
            if not (self._marks[i] and weight.untyped_storage().resizable())
        }
        self._prints = self._take_prints(weights)

    def _take_prints(self, weights: Sequence[Tensor]) -> dict[int, tuple[int, bytes]]:
        return {i: (_version(weights[i]), memory.tobytes()) for i, memory in self._exposed.items()}

    def _states(self) -> list[tuple[Any, ...]]:
        prints = map(self._prints.get, range(len(self.addresses)))
        return list(zip(self.addresses, self._numbers, prints, strict=True))

    def changes(self, weights: Sequence[Tensor]) -> set[int]:
        if (
            self._seen == Watch._latest
            and self.addresses == list(map(address_of, weights))
            and self._marks == list(map(_is_marked, weights))
            and self._prints == self._take_prints(weights)
        ):
            return set()
        before = self._states()
        self._look(weights)
        return {i for i, state in enumerate(self._states()) if state != before[i]}

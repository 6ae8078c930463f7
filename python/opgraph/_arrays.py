"""The ways with arrays that are too rare to be worth C. The extension module calls these."""

import contextlib
import importlib
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from opgraph._errors import InvalidArgument, Unsupported

Array = NDArray[Any]


class DeviceTensor(NamedTuple):
    """Elements in the memory of a session's device."""

    address: int
    dtype: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()  # in elements; none if it is dense
    owner: object = None


def dtype_named(name: str) -> np.dtype[Any]:
    if not hasattr(np, name) and name != "bool":
        with contextlib.suppress(ImportError):
            importlib.import_module("ml_dtypes")  # which teaches NumPy its names
    try:
        return np.dtype(name)
    except TypeError:
        raise Unsupported(f"an array of {name} needs a recent ml_dtypes package") from None


def as_array(value: Any, dtype: str | None) -> Array:
    """An aligned array in this machine's byte order. Only plain numbers and lists get `dtype`."""
    if type(value) in (bool, int, float, list, tuple):
        return np.asarray(value, dtype and dtype_named(dtype))
    is_only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array = np.from_dlpack(value) if is_only_dlpack else np.asarray(value)
    is_aligned = array.flags.aligned and not any(x % (array.itemsize or 1) for x in array.strides)
    if array.dtype.isnative and is_aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def refuse_type(array: Array) -> NoReturn:
    raise InvalidArgument(f"arrays of {array.dtype} are not supported")


def pack(array: Array, width: int) -> bytes:
    """The low `width` bits of each element, end to end."""
    codes = np.ravel(array).view(np.uint8)[:, None]
    bits = np.unpackbits(codes, axis=1, count=width, bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()

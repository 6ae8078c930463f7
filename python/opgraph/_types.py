"""Element types, as NumPy, ONNX and the C library know them. The last two number them alike."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from opgraph import _native
from opgraph._arrays import dtype_named
from opgraph._errors import InvalidArgument

SEQUENCE, OPTIONAL = 0x100, 0x200

_NAMES = {number: name for number, name, _ in _native.element_types()}
_PACKED = {name for _, name, bits in _native.element_types() if bits < 8}
_NUMBERS = {name: number for number, name in _NAMES.items()}
_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
    "float8_e8m0fnu": "float8e8m0",
}


def number_of(dtype: DTypeLike | int) -> int:
    if isinstance(dtype, int):
        number = dtype
    else:
        is_known = isinstance(dtype, str) and dtype in _NUMBERS
        number = _NUMBERS.get(str(dtype if is_known else np.dtype(dtype)), 0)
    if number not in _NAMES:
        raise InvalidArgument(f"{dtype!r} is not a supported element type")
    return number


def dtype_of(number: int) -> np.dtype[Any]:
    """Of the elements, for a sequence or an optional."""
    return dtype_named(_NAMES[number & ~(SEQUENCE | OPTIONAL)])


def is_packed(dtype: np.dtype[Any]) -> bool:
    """Whether the library keeps several elements in a byte, where an array has one."""
    return dtype.name in _PACKED


def onnx_text_of(number: int) -> str:
    """Such as "tensor(float)" or "optional(seq(tensor(int64)))"."""
    if number & OPTIONAL:
        return f"optional({onnx_text_of(number & ~OPTIONAL)})"
    if number & SEQUENCE:
        return f"seq({onnx_text_of(number & ~SEQUENCE)})"
    name = _NAMES[number]
    return f"tensor({_ONNX_NAMES.get(name, name.replace('_', ''))})"

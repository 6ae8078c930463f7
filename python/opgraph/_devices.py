"""Tensors that are on a GPU. They come by DLPack, or by their addresses."""

import ctypes
from collections.abc import Mapping
from typing import Any, NamedTuple

from opgraph import _types
from opgraph._arrays import DeviceTensor
from opgraph._errors import InvalidArgument

_ON_HOST = (1, 3)  # DLPack's devices: the CPU, and memory that CUDA has pinned
_ON_CUDA = (2, 13)  # a GPU's memory, and managed memory
_LEGACY_STREAM = 1  # which a session's own stream waits for
_KINDS = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 6: "bool"}


class Device(NamedTuple):
    """A session's."""

    engine: str
    number: int
    stream: int


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor, with which a DLManagedTensor starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _located(value: Any, device: Device) -> Any:
    """A DeviceTensor for what is on the device. Anything else is left as it is."""
    kind, number = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (1, 0)
    if kind in _ON_HOST:
        return value
    if kind not in _ON_CUDA or (device.engine, device.number) != ("cuda", number):
        raise InvalidArgument(
            f"a tensor is on DLPack's device ({int(kind)}, {number}), "
            f"but the session is on {device.engine} device {device.number}"
        )
    # The capsule is not marked as used, so it frees the tensor as it goes.
    capsule = value.__dlpack__(stream=device.stream or _LEGACY_STREAM)
    tensor = _open_capsule(capsule, b"dltensor").contents
    if tensor.code not in _KINDS or tensor.lanes != 1:
        raise InvalidArgument(f"DLPack's type {tensor.code}, in {tensor.lanes} lanes, is unknown")
    return DeviceTensor(
        (tensor.data or 0) + tensor.byte_offset,
        _types.number_of(_KINDS[tensor.code].format(tensor.bits)),
        tuple(tensor.shape[: tensor.ndim]),
        tuple(tensor.strides[: tensor.ndim]) if tensor.strides else (),
        capsule,
    )


def locate(tensors: Mapping[str, Any], device: Device) -> dict[str, Any]:
    return {name: _located(value, device) for name, value in tensors.items()}

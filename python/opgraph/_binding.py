"""ONNX Runtime's OrtValue and IOBinding, which here are thin covers over NumPy's arrays."""

import copy
import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike

from opgraph import _types
from opgraph._arrays import Array, DeviceTensor
from opgraph._errors import InvalidArgument, Unsupported
from opgraph._options import RunOptions

if TYPE_CHECKING:
    from opgraph._session import InferenceSession


def _check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise Unsupported(f"opgraph has no device {device_type!r}")


def _dtype(element_type: DTypeLike | int) -> np.dtype[Any]:
    return _types.dtype_of(_types.number_of(element_type))


def _array_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> Array:
    dtype, count = _dtype(element_type), math.prod(shape)
    if _types.is_packed(dtype):
        raise Unsupported(f"{dtype} cannot be bound by address")
    if count == 0:
        return np.empty(shape, dtype)
    if not address:
        raise InvalidArgument("the buffer's address is null")
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memoryview(memory))


class OrtValue:
    """An array, whose memory it shares; or, as an output, a sequence or an empty optional."""

    def __init__(self, content: Array | DeviceTensor | list[Array] | None) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(
        cls, array: Array, /, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        _check_device(device_type)
        return cls(np.asarray(array))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, array: Array, /, onnx_element_type: int) -> Self:
        """Reads the array's bits as another type of the same size."""
        return cls(array.view(_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> Self:
        _check_device(device_type)
        return cls(np.zeros(shape, _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not isinstance(self._content, np.ndarray):
            raise InvalidArgument("the value is not a tensor on the host")
        return self._content

    def update_inplace(self, data: "Array | OrtValue") -> None:
        np.copyto(self.numpy(), np.reshape(np.asarray(data), self.shape()), casting="no")

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return _types.number_of(self.numpy().dtype)

    def data_type(self) -> str:
        return _types.onnx_text_of(self.element_type())

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> object:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


class IOBinding:
    """Inputs and outputs that stay bound from run to run. Outputs come in the order of binding."""

    def __init__(self, session: "InferenceSession") -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, Array | DeviceTensor | None] = {}
        self._results: list[Any] = []
        self._device = session._device

    def _is_on_device(self, device_type: str, device_id: int) -> bool:
        if self._device is not None and (device_type.lower(), device_id) == self._device[:2]:
            return True
        _check_device(device_type)
        return False

    def _tensor_at(
        self, on_device: bool, address: int, element_type: DTypeLike | int, shape: Sequence[int]
    ) -> Array | DeviceTensor:
        if on_device:
            return DeviceTensor(address, _types.number_of(element_type), tuple(shape))
        return _array_at(address, element_type, shape)

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._content

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The memory must stay valid for as long as it is bound."""
        on_device = self._is_on_device(device_type, device_id)
        self._inputs[name] = self._tensor_at(on_device, buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without an address, each run makes a new array, which is on the host."""
        on_device = self._is_on_device(device_type, device_id)
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgument("a buffer needs an element type and a shape")
        else:
            self._buffers[name] = self._tensor_at(on_device, buffer_ptr, element_type, shape)

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """A run is queued behind what its stream holds."""

    def synchronize_outputs(self) -> None:
        """A run returns only once it has finished."""

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        if any(isinstance(result, DeviceTensor) for result in self._results):
            raise Unsupported("an output is in the caller's device memory, and is not copied back")
        return copy.deepcopy(self._results)

    def _run(self, session: "InferenceSession", options: RunOptions | None) -> None:
        if not self._buffers:
            raise InvalidArgument("no output is bound")
        out = {name: array for name, array in self._buffers.items() if array is not None}
        self._results = session.run(self._buffers, self._inputs, options, out=out)

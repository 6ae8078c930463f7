"""Providers and devices, and ONNX Runtime's other functions that concern the whole process."""

import contextlib
import ctypes
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from opgraph import _native
from opgraph._errors import Error, InvalidArgument

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions = Sequence[Mapping[Any, Any]]
Chosen = dict[str, dict[str, str]]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

# The provider's options that have an effect.
_KNOBS = {
    "device_id": "cuda.device",
    "user_compute_stream": "cuda.stream",
    "gpu_mem_limit": "cuda.memory_limit",
    "use_tf32": "cuda.tf32",
}


def get_available_providers() -> list[str]:
    try:
        _native.find_device("cuda", 0)
    except Error:
        return [CPU]
    return [CUDA, CPU]


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_device() -> str:
    return "GPU" if CUDA in get_available_providers() else "CPU"


def cuda_knobs(options: Mapping[str, str]) -> dict[str, bool | int]:
    knobs: dict[str, bool | int] = {}
    for name in options.keys() & _KNOBS:
        text = {"True": "1", "False": "0"}.get(options[name], options[name])
        if not text.isdecimal():
            raise InvalidArgument(f"{CUDA}'s {name} is {text!r}, and not a whole number")
        knobs[_KNOBS[name]] = int(text) != 0 if name == "use_tf32" else min(int(text), 2**63 - 1)
    return knobs


def choose_providers(providers: Providers | None, options: ProviderOptions | None) -> Chosen:
    """One that is unknown draws a warning, as in ONNX Runtime. So does a CUDA device that cannot be
    had if the CPU is listed after it, and else that is an error."""
    if isinstance(providers, str):
        raise InvalidArgument(f"providers must be a list, such as [{providers!r}]")
    if providers is not None and options is not None and len(options) != len(providers):
        raise InvalidArgument("providers and provider_options differ in length")
    listed: Chosen = {}
    for index, provider in enumerate(providers or ()):
        name, own = (provider, {}) if isinstance(provider, str) else provider
        given = {**own, **(options[index] if options else {})}
        if name in (CPU, CUDA):
            listed.setdefault(name, {str(key): str(value) for key, value in given.items()})
        else:
            warnings.warn(f"opgraph has no provider {name!r}, and leaves it out", stacklevel=3)
    if next(iter(listed), CPU) == CPU:
        return {CPU: {}}
    number = cuda_knobs(listed[CUDA]).get("cuda.device", 0)
    try:
        _native.find_device("cuda", min(number, 2**31 - 1))
    except Error as error:
        if CPU not in listed:
            raise type(error)(f"{CUDA} cannot be had: {error}") from None
        warnings.warn(f"{CUDA} cannot be had, so {CPU} is used: {error}", stacklevel=3)
        return {CPU: {}}
    return {CUDA: listed[CUDA], CPU: {}}


def disable_telemetry_events() -> None:
    """opgraph has no telemetry."""


def preload_dlls(*args: object, **kwargs: object) -> None:
    """Loads NVRTC, cuBLASLt and cuDNN from NVIDIA's wheels, for the CUDA engine to find."""
    for name in ("libnvrtc-builtins.so.*", "libnvrtc.so.*", "libcublasLt.so.*", "libcudnn.so.*"):
        for folder in sys.path:
            for path in Path(folder, "nvidia").glob(f"*/lib/{name}"):
                with contextlib.suppress(OSError):
                    ctypes.CDLL(os.fspath(path))


def set_default_logger_severity(level: int, /) -> None:
    """opgraph keeps no log."""


def set_default_logger_verbosity(level: int, /) -> None:
    """opgraph keeps no log."""

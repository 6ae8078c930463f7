"""Providers and devices, and ONNX Runtime's other functions that concern the whole process."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from opgraph._errors import InvalidArgument

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions = Sequence[Mapping[Any, Any]]

CPU = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def choose_providers(providers: Providers | None, options: ProviderOptions | None) -> list[str]:
    """As in ONNX Runtime, one that is missing draws a warning, and the CPU takes what is left."""
    if isinstance(providers, str):
        raise InvalidArgument(f"providers must be a list, such as [{providers!r}]")
    if providers is not None and options is not None and len(options) != len(providers):
        raise InvalidArgument("providers and provider_options differ in length")
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != CPU:
            warnings.warn(f"opgraph has no provider {name!r}, and uses {CPU!r}", stacklevel=3)
    return [CPU]


def disable_telemetry_events() -> None:
    """opgraph has no telemetry."""


def preload_dlls(*args: object, **kwargs: object) -> None:
    """opgraph needs no other libraries."""


def set_default_logger_severity(level: int, /) -> None:
    """opgraph keeps no log."""


def set_default_logger_verbosity(level: int, /) -> None:
    """opgraph keeps no log."""

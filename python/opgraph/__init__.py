"""Runs, builds and edits neural networks. Sessions are used as ONNX Runtime's are."""

from opgraph._binding import IOBinding, OrtValue
from opgraph._errors import (
    Cancelled,
    Error,
    FileError,
    InvalidArgument,
    InvalidFile,
    InvalidGraph,
    Unsupported,
)
from opgraph._graph import Graph
from opgraph._native import VERSION as __version__
from opgraph._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from opgraph._parts import Node, Value
from opgraph._runtime import (
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from opgraph._session import InferenceSession, ModelMetadata, NodeArg

__all__ = [
    "Cancelled",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "FileError",
    "Graph",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidFile",
    "InvalidGraph",
    "ModelMetadata",
    "Node",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "Unsupported",
    "Value",
    "__version__",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

"""The ONNX Backend API. This module alone needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from opgraph import InferenceSession, InvalidArgument, SessionOptions, Unsupported
from opgraph._graph import Source

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = [port.name for port in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [x.name for x in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the order of the inputs, or the only input.

        The result can be indexed by position or by name.
        """
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(given) > len(self._input_names):
                raise InvalidArgument(f"{len(given)} inputs were given for {self._input_names}")
            inputs = dict(zip(self._input_names, given, strict=False))
        return self._outputs(*self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto | Source, device: str = "CPU", **kwargs: Any
    ) -> BackendRep:
        """Keywords that are attributes of SessionOptions set them, and others are ignored."""
        if not cls.supports_device(device):
            raise Unsupported(f"opgraph has no device {device!r}")
        options = SessionOptions()
        for name in kwargs.keys() & dir(options):
            setattr(options, name, kwargs[name])
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(InferenceSession(source, options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Takes a dict, or a list for the inputs that are present. `opset_version` is optional."""
        names = [name for name in node.input if name]
        pairs = inputs.items() if isinstance(inputs, Mapping) else zip(names, inputs, strict=True)
        feed = {name: np.asarray(value) for name, value in pairs}
        ports = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
            )
            for name, x in feed.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        is_standard = node.domain in ("", "ai.onnx")
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version() if is_standard else 1)
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "node", ports, results),
            opset_imports=[onnx.helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device, **kwargs).run(feed)

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the device is. `prepare` says what a model lacks, which a bool could not."""
        return cls.supports_device(device)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

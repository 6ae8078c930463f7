"""InferenceSession, and what it tells of its model."""

import copy
import dataclasses
import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from opgraph import _attributes, _devices, _native, _types
from opgraph._binding import IOBinding, OrtValue
from opgraph._errors import InvalidArgument
from opgraph._files import FilePath, viewing
from opgraph._graph import Graph, Source
from opgraph._options import RunOptions, SessionOptions
from opgraph._parts import CONSTANT, INPUT
from opgraph._runtime import CUDA, Chosen, ProviderOptions, Providers, choose_providers, cuda_knobs

T = TypeVar("T")

_NO_VERSION = 2**63 - 1  # ONNX Runtime's for a model that has none
_ONNX_RUNTIMES_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output. A dimension is a length, a name or None."""

    name: str
    type: str
    shape: list[Any]


@dataclasses.dataclass
class ModelMetadata:
    graph_name: str
    producer_name: str
    domain: str
    version: int
    description: str
    graph_description: str
    custom_metadata_map: dict[str, str]


@functools.cache
def _context(threads: int) -> int | None:
    """Sessions with the same number of threads share them."""
    return _native.create_context(threads) if threads else None


def _check_options(options: SessionOptions, keywords: Iterable[str]) -> None:
    if not isinstance(options, SessionOptions):
        raise TypeError(f"sess_options must be an opgraph.SessionOptions, not {type(options)}")
    if options.max_plans < 0:
        raise InvalidArgument(f"max_plans is {options.max_plans}")
    if options.precision not in ("f32", "bf16"):
        raise InvalidArgument(f"precision is 'f32' or 'bf16', not {options.precision!r}")
    if options.enable_profiling:
        warnings.warn("enable_profiling has no effect: use `opgraph profile`", stacklevel=3)
    for name in keywords:
        if name not in _ONNX_RUNTIMES_KEYWORDS:
            hint = ": set it in SessionOptions" if hasattr(options, name) else ""
            warnings.warn(f"the keyword {name!r} has no effect{hint}", stacklevel=3)


def _by_name(arrays: Mapping[str, Any], argument: str) -> dict[str, Any]:
    try:
        return dict(arrays)
    except (TypeError, ValueError) as error:
        kind = type(arrays).__name__
        raise TypeError(f"{argument} must be a dict from names to arrays, not {kind}") from error


def _private_graph(model: Source | Graph, options: SessionOptions) -> Graph:
    context = _context(options.intra_op_num_threads)
    if not isinstance(model, Graph):
        graph = Graph._load(model, context)
    else:  # a graph belongs to the default context
        graph = model.copy() if context is None else Graph._load(model.to_bytes(), context)
    with graph.batch():
        for value in graph.inputs:
            # The library knows a constant input by its address, which NumPy soon uses again.
            if value._info["role"] == CONSTANT:
                value._edit(role=INPUT)
            shape = value.shape or []
            if options._lengths.keys() & shape and value.data is None:
                value.shape = [
                    options._lengths.get(x, x) if isinstance(x, str) else x for x in shape
                ]
    return graph


class InferenceSession:
    """A model that is ready to run. Any number of threads may use it at once."""

    def __init__(
        self,
        path_or_bytes: Source | Graph,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **ignored: Any,
    ) -> None:
        options = self._options = sess_options or SessionOptions()
        _check_options(options, ignored)
        chosen = choose_providers(providers, provider_options)
        graph = _private_graph(path_or_bytes, options)
        self._graph_name, self._metadata = graph.name, dict(graph.metadata)
        self._open(graph, options, chosen)
        self._output_names = tuple(output.name for output in self.get_outputs())
        if options.optimized_model_filepath:
            graph.save(options.optimized_model_filepath, "onnx", optimize=True)
        self._origin = graph, copy.deepcopy(options)  # the caller may change them for another

    def _open(self, graph: Graph, options: SessionOptions, providers: Chosen) -> None:
        engine, knobs = options.engine, dict(options.knobs)
        if CUDA in providers:
            if engine not in (None, "cuda"):
                raise InvalidArgument(f"the engine is {engine!r}, but the provider is {CUDA}")
            engine, knobs = "cuda", {**cuda_knobs(providers[CUDA]), **knobs}
        self._handle = _native.open_session(
            [],
            graph._handle,
            engine,
            options.disabled if isinstance(options.disabled, str) else ",".join(options.disabled),
            options.max_plans,
            _attributes.encode(knobs, {}),
            options.precision == "bf16",
        )
        self._providers = {CUDA: {}, **providers} if engine == "cuda" else providers
        self._device = None
        if engine in ("cuda", "opencl"):
            number, stream = (int(knobs.get(f"{engine}.{x}", 0)) for x in ("device", "stream"))
            self._device = _devices.Device(engine, number, stream)

    def __getstate__(self) -> tuple[Any, ...]:
        """The whole model is in it, so that it needs no file wherever it is opened again."""
        graph, options = self._origin
        options = copy.copy(options)
        options.optimized_model_filepath = ""
        providers = list(self.get_provider_options().items())
        rest = {key: x for key, x in vars(self).items() if key not in ("_handle", "_origin")}
        return (graph.to_bytes(), options, providers), rest

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        arguments, rest = state
        vars(self).update(rest)
        InferenceSession.__init__(self, *arguments)

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        out: Mapping[str, Any] | None = None,
    ) -> list[Any]:
        """Returns the named outputs or, without names, all.

        Those that `out` has an array for are written to it, and the others are new. A sequence is
        a list of arrays, and an empty optional is None. With CUDA, an input or an `out` may be
        any tensor on the session's device that has `__dlpack__`.
        """
        if isinstance(output_names, str) and output_names:
            output_names = (output_names,)
        names = tuple(output_names) if output_names else self._output_names
        feed = input_feed if type(input_feed) is dict else _by_name(input_feed, "input_feed")
        buffers = None if out is None else _by_name(out, "out")
        if self._device is None:
            return _native.run(self._handle, names, feed, run_options, buffers)
        feed, located = (_devices.locate(x, self._device) for x in (feed, buffers or {}))
        results = _native.run(self._handle, names, feed, run_options, located)
        return [(buffers or {}).get(name, x) for name, x in zip(names, results, strict=True)]

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value._content for name, value in input_dict_ort_values.items()}
        return [OrtValue(result) for result in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], T, str], object],
        user_data: T,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which then calls `callback(outputs, user_data, error or "")`."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def view(
        self,
        path: FilePath | None = None,
        *,
        inputs: Mapping[str, Any],
        weights: bool = True,
        flat: bool = False,
        timed_runs: int = 0,
    ) -> None:
        """As Graph.view, but of the fused groups for these inputs, and their times if it runs."""
        if timed_runs < 0:
            raise InvalidArgument(f"timed_runs is {timed_runs}")
        with viewing(path, weights, flat, timed_runs) as (target, options):
            _native.view_run(self._handle, dict(inputs), target, options)

    def trim(self) -> None:
        """Frees the plans, workspaces and packed weights that no run is using just now."""
        _native.trim(self._handle)

    def _ports(self, *, of_outputs: bool = False, with_default: bool = False) -> list[NodeArg]:
        return [
            NodeArg(name, _types.onnx_text_of(dtype), shape or [])
            for name, dtype, shape, has_default in _native.ports(self._handle, of_outputs)
            if has_default == with_default
        ]

    def get_inputs(self) -> list[NodeArg]:
        return self._ports()

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have defaults."""
        return self._ports(with_default=True)

    def get_outputs(self) -> list[NodeArg]:
        return self._ports(of_outputs=True)

    def get_modelmeta(self) -> ModelMetadata:
        rest = {key: x for key, x in self._metadata.items() if key != "onnx.opset"}
        version = rest.pop("onnx.model_version", "")
        return ModelMetadata(
            graph_name=self._graph_name,
            producer_name=rest.pop("onnx.producer_name", ""),
            domain=rest.pop("onnx.domain", ""),
            version=int(version) if version.removeprefix("-").isdecimal() else _NO_VERSION,
            description=rest.pop("onnx.doc_string", ""),
            graph_description=rest.pop("onnx.graph.doc_string", ""),
            custom_metadata_map=rest,
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return copy.deepcopy(self._providers)

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        chosen = choose_providers(providers, provider_options)
        if chosen != self._providers:
            self._open(*self._origin, chosen)

    def disable_fallback(self) -> None:
        """A run that fails is never tried on another provider."""

    def end_profiling(self) -> str:
        """No profile is ever written, so its path is empty."""
        return ""

"""The way from Dynamo, through AOTAutograd, to compiled graphs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import unset_fake_temporarily

from opgraph._errors import InvalidArgument
from opgraph.torch import _report
from opgraph.torch._custom_ops import keep_resizes_whole
from opgraph.torch._decompositions import decompositions
from opgraph.torch._division import Division
from opgraph.torch._support import TABLE
from opgraph.torch._traced import symbols_in, traced

_SEEN = "opgraph_outputs_seen"  # in a forward graph's meta: how many outputs the caller gets


def _weights(module: fx.GraphModule) -> set[fx.Node]:
    """Parameters, buffers and constants, but for those that the graph itself changes."""
    context = TracingContext.try_get()
    if context is None or (known := context.fw_metadata) is None:
        return set()
    inputs = module.graph.find_nodes(op="placeholder")
    indices = set(known.static_input_indices) - set(known.mutated_inp_runtime_indices)
    nodes = [inputs[i] for i in indices] + module.graph.find_nodes(op="get_attr")
    return {x for x in nodes if isinstance(traced(x), torch.Tensor) and not symbols_in(traced(x))}


def _saved(module: fx.GraphModule) -> set[fx.Node]:
    outputs: Any = module.graph.output_node().args[0]
    seen = module.meta.get(_SEEN, len(outputs))
    return set(outputs[seen:]) - set(outputs[:seen])


def _partition(*args: Any, num_fwd_outputs: int, **kwargs: Any) -> tuple[fx.GraphModule, ...]:
    forward, backward = default_partition(*args, num_fwd_outputs=num_fwd_outputs, **kwargs)
    forward.meta[_SEEN] = num_fwd_outputs
    return forward, backward


def _compile(kind: str, packs: bool, module: fx.GraphModule, _: Any) -> Callable[..., Any]:
    with unset_fake_temporarily():
        division = Division(module, kind, _weights(module) if packs else (), _saved(module))
        forward = division.build().forward
    _report.file(division.report)

    def run(inputs: list[Any]) -> Any:
        return forward(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


class Backend:
    """What `torch.compile` knows as "opgraph". Its one option is `pack_weights`."""

    __name__ = "opgraph"

    def __call__(
        self,
        module: fx.GraphModule,
        inputs: Sequence[Any],
        *,
        options: dict[str, Any] | None = None,
        **ignored: Any,
    ) -> Callable[..., Any]:
        unknown = dict(options or {})
        packs = bool(unknown.pop("pack_weights", True))
        if unknown:
            raise InvalidArgument(f"the only option is 'pack_weights', not {next(iter(unknown))!r}")
        keep_resizes_whole(module)
        return aot_autograd(
            inference_compiler=functools.partial(_compile, "inference", packs),
            fw_compiler=functools.partial(_compile, "forward", False),
            bw_compiler=functools.partial(_compile, "backward", False),
            partition_fn=_partition,
            decompositions=self._decompositions,
        )(module, inputs)

    @functools.cached_property
    def _decompositions(self) -> dict[Any, Callable[..., Any]]:
        return decompositions(TABLE)

    def reset(self) -> None:
        """`torch.compiler.reset` calls it."""
        _report.forget()


backend = Backend()

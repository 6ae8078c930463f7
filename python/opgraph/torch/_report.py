"""What ran in opgraph, what stayed with PyTorch, and why."""

import collections
import dataclasses
import logging
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_map
from torch.utils.flop_counter import flop_registry

from opgraph.torch._traced import example_of, is_empty, is_view, maker_of, traced

_log = logging.getLogger("opgraph.torch")
_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
_ALLOCATIONS = (torch.ops.aten.empty.memory_format, torch.ops.aten.empty_strided.default)


def _example(value: Any) -> Any:
    is_tensor = isinstance(value, torch.Tensor)
    return torch.Size(map(example_of, value.shape)) if is_tensor else example_of(value)


def flops_of(node: fx.Node) -> int:
    """By PyTorch's formulas, which know only products, convolutions and attention."""
    op = getattr(node.target, "overloadpacket", None)
    if op is not _ATTENTION and op not in flop_registry:
        return 0
    args, kwargs, result = tree_map(_example, fx.map_arg((node.args, node.kwargs, node), traced))
    if op is _ATTENTION:
        q, k, v = args[:3]
        return int(2 * math.prod(q[:-1]) * k[-2] * (k[-1] + v[-1]))
    return int(flop_registry[op](*args, **kwargs, out_val=result))


@dataclasses.dataclass(frozen=True)
class Leftover:
    """An op that PyTorch runs."""

    node: str  # its name in the traced graph
    op: str
    cause: str
    flops: int


@dataclasses.dataclass
class Report:
    """On one traced graph. FLOPs are those of the shapes that it was traced with."""

    kind: str  # "inference", "forward" or "backward"
    ops: int
    flops: int
    segments: int = 0  # calls of opgraph
    leftovers: list[Leftover] = dataclasses.field(default_factory=list)

    @property
    def share(self) -> float:
        """Of the FLOPs that run in opgraph; 1 if there are none."""
        return 1 - sum(each.flops for each in self.leftovers) / max(self.flops, 1)

    def __str__(self) -> str:
        head = (
            f"{self.kind}: {self.ops - len(self.leftovers)} of {self.ops} ops and "
            f"{self.share:.1%} of the FLOPs run in opgraph, in {self.segments} "
            + ("call" if self.segments == 1 else "calls")
        )
        counts = collections.Counter((each.op, each.cause) for each in self.leftovers)
        return "\n".join([head, *(f"  {n} {op}: {cause}" for (op, cause), n in counts.items())])


def leftover(node: fx.Node, cause: str) -> Leftover:
    return Leftover(node.name, str(node.target), cause, flops_of(node))


def amend(report: Report, nodes: Iterable[fx.Node], cause: str) -> None:
    """For a segment that opgraph has refused only once it knew the shapes."""
    listed = {each.node for each in report.leftovers}
    report.leftovers += [leftover(x, cause) for x in work_in(nodes) if x.name not in listed]
    _log.warning("a segment of a %s graph runs in PyTorch: %s", report.kind, cause)


def work_in(nodes: Iterable[fx.Node]) -> list[fx.Node]:
    ops = [x for x in nodes if maker_of(x) is x and x.target not in _ALLOCATIONS]
    return [x for x in ops if not is_view(x) and not is_empty(traced(x))]


_reports: list[Report] = []


def file(report: Report) -> None:
    _reports.append(report)
    _log.info("%s", report)


def forget() -> None:
    _reports.clear()


def reports() -> list[Report]:
    """One for each graph that has been compiled since `torch.compiler.reset()`."""
    return list(_reports)

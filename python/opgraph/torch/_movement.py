"""Translations of views, and of the ops that make, join and index tensors."""

import itertools
import math
from typing import Any

import torch

from opgraph._parts import Value
from opgraph.torch._builder import F32, FLOATS, I64, Builder, Tensor, fixed, require, translates
from opgraph.torch._elementwise import convert
from opgraph.torch._traced import Size, is_symbolic

END = 2**63 - 1


def axis_of(x: Tensor, dim: int) -> int:
    require(x.rank > 0, "it takes an axis of a scalar")
    return dim % x.rank


@translates("alias", "clone", "detach", "lift_fresh_copy")
def same(b: Builder, x: Tensor, *_: Any) -> Tensor:
    return x


@translates("view", "_unsafe_view", "unsqueeze", "squeeze", "squeeze.dim", "squeeze.dims")
def reshape(b: Builder, x: Tensor, *_: Any) -> Tensor:
    return b.reshape(x, b.shape)


@translates("permute")
def permute(b: Builder, x: Tensor, dims: list[int]) -> Tensor:
    order = [dim % x.rank for dim in dims]
    if order == sorted(order):
        return x
    return Tensor(b.op("Transpose", x, perm=order), tuple(x.shape[i] for i in order), x.dtype)


@translates("t", "transpose.int")
def transpose(b: Builder, x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return permute(b, x, order)


def broadcast(b: Builder, x: Tensor, shape: tuple[Size, ...]) -> Tensor:
    return x if x.shape == shape else Tensor(b.op("Expand", x, shape), shape, x.dtype)


@translates("expand")
def expand(b: Builder, x: Tensor, *_: Any) -> Tensor:
    return broadcast(b, x, b.shape)


@translates("copy")
def copy(b: Builder, _: Tensor, source: Tensor, non_blocking: bool) -> Tensor:
    require(source.rank <= len(b.shape), "its source has more axes")
    converted = Tensor(b.to(convert(b, source), b.dtype), source.shape, b.dtype)
    return broadcast(b, converted, b.shape)


@translates("slice.Tensor")
def part(b: Builder, x: Tensor, dim: int, start: Size, end: Size, step: Size = 1) -> Any:
    start, end = 0 if start is None else start, END if end is None else end
    if (start, step) == (0, 1) and end in (END, x.shape[dim]):
        return x
    return b.op("Slice", x, [start], [end], [axis_of(x, dim)], [step])


@translates("select.int")
def select(b: Builder, x: Tensor, dim: int, index: Size) -> Value:
    return b.op("Gather", x, b.sizes([index], rank=0), axis=dim)


@translates("split_with_sizes")
def split(b: Builder, x: Tensor, lengths: list[Size], dim: int) -> list[Any]:
    cuts = itertools.accumulate(lengths, initial=0)
    return [part(b, x, dim, start, end) for start, end in itertools.pairwise(cuts)]


@translates("flip")
def flip(b: Builder, x: Tensor, dims: list[int]) -> Any:
    axes, count = [axis_of(x, dim) for dim in dims], len(dims)
    return b.op("Slice", x, [-1] * count, [-END] * count, axes, [-1] * count) if dims else x


@translates("cat")
def join(b: Builder, parts: list[Tensor], dim: int) -> Value:
    values = [b.to(x, b.dtype) for x in parts if x.value is not None]
    return values[0] if len(values) == 1 else b.op("Concat", *values, axis=dim)


@translates("repeat")
def repeat(b: Builder, x: Tensor, counts: list[Size]) -> Value:
    return b.op("Tile", b.reshape(x, (1,) * (len(counts) - x.rank) + x.shape), counts)


@translates("slice_scatter")
def replace_part(
    b: Builder, x: Tensor, source: Tensor, dim: int, start: Size, end: Size, step: Size
) -> Any:
    if source.value is None:
        return x
    require(step == 1, "it has a step")
    first = 0 if start is None else fixed(start)[0]
    if first < 0:
        first = max(first + fixed(x.shape[dim])[0], 0)
    last = first + source.shape[dim]
    before = [part(b, x, dim, 0, first)] if first != 0 else []
    after = [part(b, x, dim, last, END)] if last != x.shape[dim] else []
    return b.op("Concat", *before, b.to(source, b.dtype), *after, axis=dim)


def _pads(x: Tensor, pairs: list[Size]) -> list[Size]:
    """PyTorch's pairs start at the last axis."""
    whole = [*pairs] + [0] * (2 * x.rank - len(pairs))
    return whole[-2::-2] + whole[::-2]


@translates("constant_pad_nd")
def pad(b: Builder, x: Tensor, pairs: list[Size], filling: Any) -> Value:
    return b.op("Pad", x, _pads(x, pairs), b.to(filling, x.dtype))


def _enter_pad(name: str, mode: str) -> None:
    @translates(f"{name}_pad1d", f"{name}_pad2d", f"{name}_pad3d")
    def pad_with_own(b: Builder, x: Tensor, pairs: list[Size]) -> Value:
        require(min(fixed(*pairs)) >= 0, "it crops")
        return b.op("Pad", x, _pads(x, pairs), mode=mode)


_enter_pad("reflection", "reflect")
_enter_pad("replication", "edge")


# Making tensors


@translates("scalar_tensor")
def filled(b: Builder, filling: Any, *_: Any) -> Tensor:
    return broadcast(b, Tensor(b.to(filling, b.dtype), (), b.dtype), b.shape)


@translates("full", "full_like")
def full(b: Builder, _: Any, filling: Any, *options: Any) -> Tensor:
    return filled(b, filling)


@translates("arange.start_step")
def sequence(b: Builder, start: Any, end: Any, step: Any, *_: Any) -> Value:
    is_whole = all(x.is_integer if is_symbolic(x) else isinstance(x, int) for x in (start, step))
    require(is_whole, "it has fractions, which PyTorch rounds in its own way")
    limit = start + b.shape[0] * step
    return b.op("Range", *(b.sizes([x], rank=0) for x in (start, limit, step)))


@translates("prims::iota")
def iota(b: Builder, length: Size, start: Size, step: Size, *_: Any) -> Value:
    return sequence(b, start, None, step)


# Indexing


def from_front(b: Builder, indices: Tensor | Value) -> Value:
    """For the ops that refuse a negative index, where opgraph would count from the end."""
    value = b.to(indices, I64)
    return b.op("Where", value < 0, b.to(END, I64), value)


@translates("embedding")
def embed(b: Builder, table: Tensor, indices: Tensor, *_: Any) -> Value:
    return b.op("Gather", table, from_front(b, indices), axis=0)


@translates("index_select")
def select_several(b: Builder, x: Tensor, dim: int, indices: Tensor) -> Value:
    listed = b.reshape(indices, [math.prod(indices.shape)])
    return b.op("Gather", x, from_front(b, listed), axis=axis_of(x, dim))


@translates("gather")
def gather(b: Builder, x: Tensor, dim: int, indices: Tensor, _: bool) -> Value:
    return b.op("GatherElements", x, from_front(b, indices), axis=axis_of(x, dim))


def _enter_scatter(names: tuple[str, ...], reduction: str) -> None:
    @translates(*names)
    def scatter(b: Builder, x: Tensor, dim: int, indices: Tensor, source: Any) -> Value:
        require(reduction == "none" or x.dtype == F32, "only float32 is summed")
        if isinstance(source, Tensor):
            require(source.shape == indices.shape, "its source is larger than its indices")
        else:
            source = b.op("Expand", b.to(source, x.dtype), indices.shape)
        positions, axis = from_front(b, indices), axis_of(x, dim)
        return b.op("ScatterElements", x, positions, source, axis=axis, reduction=reduction)


_enter_scatter(("scatter.src", "scatter.value"), "none")
_enter_scatter(("scatter_add",), "add")


class _Selection:
    """NumPy's advanced indexing, as tuples that index the first axes of a transposed tensor."""

    def __init__(self, b: Builder, x: Tensor, indices: list[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        require(given, "it has no index")
        require(all(i.dtype in (I64, torch.int32) for i in given.values()), "it takes a mask")
        self.axes, rank = list(given), max(index.rank for index in given.values())
        others = [axis for axis in range(x.rank) if axis not in given]
        self.order = self.axes + others
        shapes = [(1,) * (rank - index.rank) + index.shape for index in given.values()]
        shape = tuple(next((n for n in ns if n != 1), 1) for ns in zip(*shapes, strict=True))
        columns = [b.reshape(broadcast(b, index, shape), (*shape, 1)) for index in given.values()]
        self.tuples = b.op("Concat", *(b.to(column, I64) for column in columns), axis=-1)
        self.shape = shape + tuple(x.shape[axis] for axis in others)
        # Indexed axes that adjoin keep their place in the result. Others go to its front.
        skipped = self.axes[0] if self.axes[-1] - self.axes[0] < len(given) else 0
        axes = list(range(len(self.shape)))
        self.placement = axes[rank : rank + skipped] + axes[:rank] + axes[rank + skipped :]


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@translates("index.Tensor", "_unsafe_index.Tensor")
def index(b: Builder, x: Tensor, indices: list[Tensor | None]) -> Any:
    s = _Selection(b, x, indices)
    if len(s.axes) == 1:
        return b.op("Gather", x, indices[s.axes[0]], axis=s.axes[0])
    gathered = b.op("GatherND", permute(b, x, s.order), s.tuples)
    return permute(b, Tensor(gathered, s.shape, x.dtype), s.placement)


@translates("index_put", "_unsafe_index_put")
def put(b: Builder, x: Tensor, indices: list[Tensor | None], source: Tensor, adds: bool) -> Tensor:
    require(not adds or x.dtype in FLOATS, "only floats are summed")
    s, dtype = _Selection(b, x, indices), F32 if adds else x.dtype
    require(source.rank <= len(s.shape), "its source has more axes")
    spread = broadcast(b, source, tuple(s.shape[axis] for axis in s.placement))
    updates, target = permute(b, spread, _inverse(s.placement)), permute(b, x, s.order)
    operands = b.to(target, dtype), s.tuples, b.to(updates, dtype)
    result = b.op("ScatterND", *operands, reduction="add" if adds else "none")
    return permute(b, Tensor(result, target.shape, dtype), _inverse(s.order))

"""Translations of reductions and softmax."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from opgraph._parts import Value
from opgraph.torch._builder import F32, FLOATS, Builder, Tensor, require, translates
from opgraph.torch._movement import axis_of


def _axes(x: Tensor, dims: int | Sequence[int] | None) -> list[int]:
    listed = [dims] if isinstance(dims, int) else dims or range(max(x.rank, 1))
    return sorted(axis_of(x, dim) for dim in listed)


def _enter(kind: str, *names: str) -> None:
    @translates(*names)
    def reduce(b: Builder, x: Tensor, dims: Any = None, keeps: Any = False, *_: Any) -> Value:
        dims = None if isinstance(dims, torch.dtype) else dims
        return b.op(kind, b.to(b.to(x, b.dtype), b.working), _axes(x, dims), keepdims=keeps)


_enter("ReduceSum", "sum", "sum.dim_IntList")
_enter("ReduceMean", "mean", "mean.dim")
_enter("ReduceMax", "amax", "max")
_enter("ReduceMin", "amin", "min")


@translates("any", "any.dim", "any.dims")
def has_any(b: Builder, x: Tensor, dims: Any = None, keeps: bool = False) -> Value:
    require(dims != [], "it has no axes")
    return b.op("ReduceMax", b.to(b.to(x, torch.bool), F32), _axes(x, dims), keepdims=keeps)


def _enter_extreme(name: str) -> None:
    @translates(f"{name}.dim")
    def extreme(b: Builder, x: Tensor, dim: int, keeps: bool) -> tuple[Value, None]:
        kind = f"Reduce{name.title()}"
        return b.op(kind, b.to(x, b.working), _axes(x, dim), keepdims=keeps), None


_enter_extreme("max")
_enter_extreme("min")


def moments(b: Builder, x: Value, axes: list[int]) -> tuple[Value, Value]:
    """The mean and the biased variance, which keep x's rank."""
    mean = b.op("ReduceMean", x, axes)
    centred = x - mean
    return mean, b.op("ReduceMean", centred * centred, axes)


@translates("var_mean.correction")
def variance_and_mean(b: Builder, x: Tensor, dims: Any, correction: Any, _: bool) -> list[Value]:
    axes, correction = _axes(x, dims), 1 if correction is None else correction
    mean, variance = moments(b, b.to(x, F32), axes)
    if correction != 0:
        count = b.to(math.prod(x.shape[axis] for axis in axes), F32)
        variance *= count / b.op("Max", count - b.to(correction, F32), 0.0)
    return [b.op("Reshape", value, b.shape) for value in (variance, mean)]


@translates("var.correction")
def variance(b: Builder, x: Tensor, dims: Any, correction: Any, keeps: bool) -> Value:
    return variance_and_mean(b, x, dims, correction, keeps)[0]


@translates("cumsum")
def running_sum(b: Builder, x: Tensor, dim: int, _: Any) -> Value:
    require(b.dtype not in FLOATS, "PyTorch sums floats in double precision")
    return b.op("CumSum", b.to(x, b.dtype), b.sizes([axis_of(x, dim)], rank=0))


@translates("_softmax")
def softmax(b: Builder, x: Tensor, dim: int, _: bool) -> Value:
    return b.op("Softmax", b.to(x, F32), axis=axis_of(x, dim))


@translates("_log_softmax")
def log_softmax(b: Builder, x: Tensor, dim: int, _: bool) -> Value:
    return b.op("LogSoftmax", b.to(x, F32), axis=axis_of(x, dim))


@translates("_safe_softmax")
def softmax_or_zeros(b: Builder, x: Tensor, dim: int, _: Any) -> Value:
    value = b.to(b.to(x, b.dtype), F32)
    return b.op("onednn.SoftMax", value, axis=axis_of(x, dim), mode="inf_as_zero", outputs=1)

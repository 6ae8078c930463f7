"""Finding the nodes that must stay with PyTorch."""

from collections.abc import Collection
from typing import Any

import torch
from torch import fx

from opgraph import _native
from opgraph._errors import Error
from opgraph.torch import _elementwise, _gradients, _layers, _movement, _reductions  # noqa: F401
from opgraph.torch._builder import FLOATS, INTEGERS, TABLE, Builder, require
from opgraph.torch._traced import (
    SYMBOLIC,
    is_empty,
    maker_of,
    symbols_in,
    tensors_of,
    traced,
)

__all__ = ["TABLE", "find_causes"]


def _check_tensor(tensor: torch.Tensor, symbols: Collection[Any], is_operand: bool) -> None:
    require(tensor.device.type == "cpu", f"a tensor is on the device '{tensor.device}'")
    require(tensor.layout == torch.strided and not tensor.is_nested, "a tensor is sparse or nested")
    is_number = is_operand and tensor.dtype == torch.float64 and tensor.dim() == 0
    is_tuned = tensor.dtype in (*FLOATS, *INTEGERS, torch.bool)
    require(is_tuned or is_number, f"{tensor.dtype} has no tuned kernels")
    require(not tensor.is_neg(), "a tensor is a negative view")
    require(symbols_in(tensor) <= {*symbols}, "a shape depends on a tensor's elements")


def _check(node: fx.Node, symbols: Collection[Any]) -> None:
    require(node.target in TABLE, "it has no translation")
    require(traced(node) is not None, "its result is not known")
    require(not is_empty(traced(node)), "its result is empty")
    for tensor in tensors_of(node):
        _check_tensor(tensor, symbols, is_operand=False)
    for value in map(traced, node.all_input_nodes):
        if isinstance(value, torch.Tensor):
            _check_tensor(value, symbols, is_operand=True)
        else:
            require(isinstance(value, (int, float, *SYMBOLIC)), "an operand is not a tensor")
            require(symbols_in(value) <= {*symbols}, "a number depends on a tensor's elements")


def find_causes(ops: list[fx.Node], symbols: Collection[Any]) -> dict[fx.Node, str]:
    """Translates all that it can, and asks the partition API which of that is supported."""
    builder, causes = Builder(None), {}
    for node in ops:
        if maker_of(node) is not node:
            continue
        try:
            _check(node, symbols)
            for operand in node.all_input_nodes:
                if operand not in builder.results and isinstance(traced(operand), torch.Tensor):
                    builder.take(operand)
            builder.translate(node)
        except Error as error:
            causes[node] = str(error)
    by_name = {node.name: node for node in ops}
    for name, cause in _native.refusals(builder.graph._handle):
        causes.setdefault(by_name[name], cause)
    return causes

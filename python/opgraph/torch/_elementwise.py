"""Translations of elementwise ops."""

import math
from typing import Any

import torch

from opgraph._parts import Value
from opgraph.torch._builder import F32, FLOATS, I64, INTEGERS, Builder, Tensor, require, translates
from opgraph.torch._traced import is_symbolic

# In these, all operands are converted to the working type.
_PLAIN = {
    "Abs": ("abs",),
    "Atan": ("atan",),
    "Cos": ("cos",),
    "Div": ("div.Tensor", "div.Scalar"),
    "Erf": ("erf",),
    "Exp": ("exp",),
    "HardSwish": ("hardswish",),
    "Log": ("log",),
    "Max": ("maximum", "clamp_min", "clamp_min.Tensor"),
    "Min": ("minimum", "clamp_max", "clamp_max.Tensor"),
    "Mul": ("mul.Tensor", "mul.Scalar"),
    "Neg": ("neg",),
    "Reciprocal": ("reciprocal",),
    "Relu": ("relu",),
    "Sigmoid": ("sigmoid",),
    "Sin": ("sin",),
    "Sqrt": ("sqrt",),
    "Swish": ("silu",),
    "Tanh": ("tanh",),
    "Ceil": ("ceil",),
    "Floor": ("floor",),
    "Round": ("round",),
}
_COMPARISONS = {
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}


def _enter_plain(kind: str, names: tuple[str, ...]) -> None:
    translates(*names)(lambda b, *operands: b.op(kind, *(b.to(x, b.working) for x in operands)))


def _stand_in(x: Any) -> Any:
    """What counts for PyTorch's type promotion."""
    if isinstance(x, Tensor):
        return torch.empty([1] * min(x.rank, 1), dtype=x.dtype, device="meta")
    return (0 if x.is_integer else 0.0) if is_symbolic(x) else x


def _compare(b: Builder, kind: str, x: Tensor, y: Any) -> Value:
    common = torch.result_type(_stand_in(x), _stand_in(y))
    wide = F32 if common in FLOATS else I64 if common == torch.bool else common
    return b.op(kind, *(b.to(b.to(operand, common), wide) for operand in (x, y)))


def _enter_comparison(name: str, kind: str) -> None:
    translates(f"{name}.Tensor", f"{name}.Scalar")(lambda b, x, y: _compare(b, kind, x, y))


def _enter_logic(kind: str, name: str, bitwise: str) -> None:
    @translates(name, bitwise)
    def logic(b: Builder, *operands: Tensor) -> Value:
        require(b.dtype == torch.bool, "bitwise ops on integers have no tuned kernel")
        return b.op(kind, *(b.to(x, torch.bool) for x in operands))


for _kind, _names in _PLAIN.items():
    _enter_plain(_kind, _names)
for _name, _kind in _COMPARISONS.items():
    _enter_comparison(_name, _kind)
for _kind in ("And", "Or", "Xor"):
    _enter_logic(_kind, f"logical_{_kind.lower()}", f"bitwise_{_kind.lower()}.Tensor")
_enter_logic("Not", "logical_not", "bitwise_not")


def scaled(b: Builder, x: Any, factor: Any) -> Value:
    value: Value = b.to(x, b.working)
    return value if factor == 1 else b.op("Mul", value, b.to(factor, b.working))


@translates("add.Tensor", "add.Scalar")
def add(b: Builder, x: Any, y: Any, alpha: Any) -> Value:
    return b.op("Add", b.to(x, b.working), scaled(b, y, alpha))


@translates("sub.Tensor", "sub.Scalar")
def subtract(b: Builder, x: Any, y: Any, alpha: Any) -> Value:
    return b.op("Sub", b.to(x, b.working), scaled(b, y, alpha))


@translates("ne.Tensor", "ne.Scalar")
def differs(b: Builder, x: Tensor, y: Any) -> Value:
    return b.op("Not", _compare(b, "Equal", x, y))


@translates("sign")
def sign(b: Builder, x: Tensor) -> Value:
    """That of NaN is 0."""
    value = b.to(x, F32)
    return b.op("Sub", b.to(value > 0, F32), b.to(value < 0, F32))


@translates("isnan")
def is_nan(b: Builder, x: Tensor) -> Value:
    return b.op("IsNaN", b.to(x, F32))


@translates("isinf")
def is_infinite(b: Builder, x: Tensor) -> Value:
    require(x.dtype != torch.float64, "float64 has no tuned kernels")
    return b.op("Equal", b.op("Abs", b.to(x, F32)), math.inf)


def _divisor(b: Builder, y: Any) -> Value:
    """PyTorch raises an error for an integer's division by zero, which so must be ruled out."""
    require(b.dtype in INTEGERS, "only integers are divided with rounding")
    require(isinstance(y, int) and y > 0, "the divisor is not a positive constant")
    divisor: Value = b.to(y, b.dtype)
    return divisor


@translates("remainder.Scalar")
def remainder(b: Builder, x: Tensor, y: Any) -> Value:
    return b.op("Mod", b.to(x, b.dtype), _divisor(b, y))


@translates("div.Tensor_mode", "div.Scalar_mode")
def divide_and_round(b: Builder, x: Tensor, y: Any, mode: str | None) -> Value:
    if mode is None:
        return b.op("Div", b.to(x, F32), b.to(y, F32))
    dividend, divisor = b.to(x, b.dtype), _divisor(b, y)
    quotient = b.op("Div", dividend, divisor)
    if mode == "trunc":
        return quotient
    return b.op("Sub", quotient, b.to(b.op("Mul", quotient, divisor) > dividend, b.dtype))


@translates("rsqrt")
def inverse_root(b: Builder, x: Tensor | Value) -> Value:
    return b.op("Reciprocal", b.op("Sqrt", b.to(x, F32)))


@translates("pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar")
def power(b: Builder, x: Any, y: Any) -> Value:
    require(b.dtype in FLOATS, "powers of integers have no tuned kernel")
    if isinstance(y, float) and abs(y) == 0.5:
        return b.op("Sqrt", b.to(x, F32)) if y > 0 else inverse_root(b, x)
    return b.op("Pow", b.to(x, F32), b.to(y, F32))


@translates("clamp", "hardtanh")
def clamp(b: Builder, x: Tensor, low: Any, high: Any) -> Value:
    is_plain = isinstance(low, int | float) and isinstance(high, int | float) and low <= high
    if is_plain:
        return b.op("Clip", *(b.to(operand, b.working) for operand in (x, low, high)))
    return clamp_to_any(b, x, low, high)


@translates("clamp.Tensor")
def clamp_to_any(b: Builder, x: Tensor, low: Any, high: Any) -> Value:
    value: Value = b.to(x, b.working)
    value = value if low is None else b.op("Max", value, b.to(low, b.working))
    return value if high is None else b.op("Min", value, b.to(high, b.working))


@translates("gelu")
def gelu(b: Builder, x: Tensor, approximate: str) -> Value:
    return b.op("Gelu", b.to(x, F32), approximate=approximate)


@translates("hardsigmoid")
def hard_sigmoid(b: Builder, x: Tensor) -> Value:
    return b.op("HardSigmoid", b.to(x, F32), alpha=1 / 6, beta=0.5)


@translates("leaky_relu")
def leaky_relu(b: Builder, x: Tensor, slope: Any) -> Value:
    value = b.to(x, F32)
    return b.op("Where", value > 0, value, scaled(b, value, slope))


@translates("elu")
def elu(b: Builder, x: Tensor, alpha: Any, scale: Any, input_scale: Any) -> Value:
    require(input_scale == 1 and not is_symbolic(alpha), "its input is scaled")
    return scaled(b, b.op("Elu", b.to(x, F32), alpha=alpha), scale)


@translates("where.self")
def where(b: Builder, condition: Tensor, x: Any, y: Any) -> Value:
    return b.op("Where", b.to(condition, torch.bool), b.to(x, b.dtype), b.to(y, b.dtype))


@translates("masked_fill.Scalar")
def masked_fill(b: Builder, x: Tensor, mask: Tensor, filling: Any) -> Value:
    return where(b, mask, filling, x)


@translates("_to_copy", "prims::convert_element_type")
def convert(b: Builder, x: Tensor, *_: Any) -> Any:
    if x.dtype == b.dtype:
        return x
    wraps = x.dtype.is_floating_point and b.dtype in INTEGERS and b.dtype.itemsize < 4
    return b.to(x, I64) if wraps else x

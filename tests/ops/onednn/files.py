"""Uses of oneDNN's ops, written as the JSON files that oneDNN dumps."""

import json
from dataclasses import dataclass, field
from itertools import count

import ml_dtypes
import numpy as np

from formats.onednn.documents import UNKNOWN, op
from support import assert_close, run

TYPES = {
    "f32": np.float32,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f8_e4m3": ml_dtypes.float8_e4m3fn,
    "f8_e5m2": ml_dtypes.float8_e5m2,
    "s64": np.int64,
    "s32": np.int32,
    "s8": np.int8,
    "u8": np.uint8,
    "s4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "boolean": np.bool_,
}
TYPE_NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}
# The types in which those that NumPy lacks travel.
CARRIERS = {"bf16": "f32", "f8_e4m3": "f32", "f8_e5m2": "f32", "s4": "s8", "u4": "u8"}


@dataclass
class Use:
    """One op. Its outputs' shapes are left to inference, unless `shapes` declares them."""

    kind: str
    inputs: list
    attrs: dict = field(default_factory=dict)
    types: tuple = ("f32",)
    shapes: tuple = ()

    def __str__(self):
        inputs = " ".join(f"{TYPE_NAMES[x.dtype]}{list(x.shape)}" for x in self.inputs)
        return f"{self.kind}({inputs}) -> {self.types} {self.attrs}"


def use(kind, *inputs, out=None, shapes=(), **attrs):
    """`out` names the outputs' types, with spaces between; by default one like the first input."""
    inputs = [np.asarray(x) for x in inputs]
    types = [TYPE_NAMES[inputs[0].dtype]] if out is None else out.split()
    return Use(kind, inputs, attrs, tuple(types), shapes)


def tensor(uid, dtype, shape=None):
    known = shape is not None
    return {
        "id": uid,
        "dtype": dtype,
        "shape": list(shape) if known else UNKNOWN,
        "stride": [int(np.prod(shape[i + 1 :])) for i in range(len(shape))] if known else UNKNOWN,
        "layout_type": "strided",
        "property_type": "undef",
    }


def document(ops):
    header = {"version": "3.13.0", "engine_kind": "cpu", "fpmath_mode": "strict"}
    return json.dumps({**header, "graph": ops}).encode()


def carried(array):
    name = TYPE_NAMES[array.dtype]
    return array.astype(TYPES[CARRIERS.get(name, name)], order="C")


def side_by_side(uses):
    """A file in which no op reads another, its inputs, and the names of each op's outputs."""
    uids, ops, feeds, names = count(), [], {}, []
    for each in uses:
        inputs = [tensor(next(uids), TYPE_NAMES[x.dtype], x.shape) for x in each.inputs]
        shapes = each.shapes or [None] * len(each.types)
        outputs = [tensor(next(uids), *pair) for pair in zip(each.types, shapes, strict=True)]
        ops.append(op(len(ops), each.kind, inputs, outputs, **each.attrs))
        feeds |= {str(t["id"]): carried(x) for t, x in zip(inputs, each.inputs, strict=True)}
        names.append([str(t["id"]) for t in outputs])
    return document(ops), feeds, names


def assert_result(actual, expected, name, label):
    """`expected` is exact, and `actual` must be its rounding to the type of that name."""
    expected = np.asarray(expected).astype(TYPES[name])
    if name in CARRIERS:
        assert actual.dtype == TYPES[CARRIERS[name]], label
    if name.startswith("f8"):
        np.testing.assert_array_equal(actual, carried(expected), err_msg=label, strict=True)
    else:
        tolerance = {"f32": 1e-5, "f16": 2**-10, "bf16": 2**-7}.get(name)
        assert_close(actual.astype(expected.dtype), expected, tolerance, label)


def check(uses, expectations, **options):
    model, feeds, names = side_by_side(uses)
    results = run(model, feeds, **options)
    for each, outputs, arrays in zip(uses, names, expectations, strict=True):
        for name, dtype, expected in zip(outputs, each.types, arrays, strict=False):
            assert_result(results.pop(name), expected, dtype, f"{each}, tensor {name}")
    assert not results, "some outputs had nothing to be compared with"

"""Casts through the types of 2 to 8 bits, against ml_dtypes and the onnx package."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import assert_same_bits, convert, make_model, node, run

F8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
PACKED_FLOATS = ["float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"]
PACKED_INTEGERS = ["int4", "uint4", "int2", "uint2"]
STORAGE = [*F8, "float8_e8m0fnu", *PACKED_FLOATS, *PACKED_INTEGERS]


def there_and_back(x, dtype, **attributes):
    """The Transposes make the planner copy the narrow tensor."""
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [
        node("Cast", "x", "narrow", to=to, **attributes),
        node("Transpose", "narrow", "turned"),
        node("Cast", "turned", "wide", to=TensorProto.FLOAT),
        node("Transpose", "wide", "y"),
    ]
    inputs = {"x": np.tile(x, (3, 1))}
    return run(make_model(nodes, inputs, "y", opset=24), inputs)["y"][1]


def awkward_values(dtype):
    """Every value of the type, each tie between two, and their neighbours in float32."""
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8)
    exact = codes.view(dtype).astype(np.float64)
    exact = np.unique(exact[np.isfinite(exact)])
    beyond = exact[-1] + (exact[-1] - exact[-2]) / 2
    x = np.concatenate([exact, (exact[1:] + exact[:-1]) / 2, [beyond, -beyond, 1e9, -0.0]])
    x = x.astype(np.float32)
    return np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf), x + np.inf])


def assert_same(actual, expected):
    actual, expected = (np.where(np.isnan(x), np.nan, x.astype("f")) for x in (actual, expected))
    assert_same_bits({"y": actual}, {"y": expected})


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", F8)
def test_8_bit_floats_round_to_nearest_even(name, saturate):
    x = np.append(awkward_values(name), np.float32(np.nan))
    limit = float(ml_dtypes.finfo(name).max) if saturate else np.inf
    assert_same(there_and_back(x, name, saturate=saturate), x.clip(-limit, limit).astype(name))


@pytest.mark.parametrize("name", PACKED_FLOATS)
def test_packed_floats_always_saturate(name):
    x = awkward_values(name)[:-1]
    assert_same(there_and_back(x, name), x.astype(name))


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_powers_of_two_follow_the_rounding_mode(mode):
    x = np.outer(2.0 ** np.arange(-126, 127), [1, 1.01, 1.49, 1.5, 1.99]).astype("f").ravel()
    expected = numpy_helper.to_float8e8m0(x, round_mode=mode)
    assert_same(there_and_back(x, "float8_e8m0fnu", round_mode=mode), expected)


def test_powers_of_two_out_of_range():
    x = np.array([0, 1e-44, 3e38, np.inf, np.nan], "f")
    saturated = np.array([2.0**-127, 2.0**-127, 2.0**127, 2.0**127, np.nan])
    assert_same(there_and_back(x, "float8_e8m0fnu"), saturated)
    assert np.isnan(there_and_back(x, "float8_e8m0fnu", saturate=0)).all()


@pytest.mark.parametrize("name", PACKED_INTEGERS)
def test_packed_integers_round_and_give_zero_out_of_range(name):
    x = np.arange(-20, 20.25, 0.25, dtype="f")
    whole, limits = np.rint(x).astype(int), ml_dtypes.iinfo(name)
    assert_same(there_and_back(x, name), whole * ((whole >= limits.min) & (whole <= limits.max)))


def every_value(name):
    """In an order that is not the codes', and a count that fills no whole bytes."""
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(name).bits
    values = (np.arange(2**bits + 3) * 5 % 2**bits).astype(np.uint8).view(name)
    return values[np.isfinite(values.astype("f"))]


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("name", STORAGE)
def test_stored_elements_load_and_survive_our_formats(name, raw, tmp_path):
    x = every_value(name)
    to = helper.np_dtype_to_tensor_dtype(x.dtype)
    model = make_model([node("Cast", "x", "y", to=TensorProto.FLOAT)], {}, "y", opset=28)
    stored = helper.make_tensor("x", to, x.shape, x, raw=raw)
    model.graph.initializer.append(stored)
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    for file in (path, convert(path, tmp_path / "a.og"), convert(path, tmp_path / "a.json")):
        assert_same(run(file, {})["y"], numpy_helper.to_array(stored))


@pytest.mark.parametrize("engine", ["reference", "cpu"])
@pytest.mark.parametrize("name", STORAGE)
def test_elements_are_moved(name, engine):
    x = np.resize(every_value(name), (3, 5, 7))
    nodes = [
        node("Unsqueeze", "x axes", "a"),
        node("Flatten", "a", "b", axis=3),
        node("Transpose", "b", "c"),
        node("Pad", "c pads", "d", mode="reflect"),
        node("Pad", "d pads filler", "y"),
        node("Shape", "x", "shape"),
        node("ConstantOfShape", "shape", "z", value=numpy_helper.from_array(x[0, 0, 1:2])),
    ]
    stored = {"axes": [0], "pads": [1, 2, 0, 1], "filler": x[0, 0, 1]}
    wide = x.astype("f")
    results = run(make_model(nodes, {"x": x}, "y z", stored, opset=25), {"x": x}, engine=engine)
    margins = [(1, 0), (2, 1)]
    reflected = np.pad(wide.reshape(15, 7).T, margins, "reflect")
    assert_same(results["y"], np.pad(reflected, margins, constant_values=wide[0, 0, 1]))
    assert_same(results["z"], np.full(x.shape, wide[0, 0, 1]))

"""Casts through the 8-bit and 4-bit types, against ml_dtypes and the onnx package."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import assert_same_bits, make_model, node, run

F8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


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


def test_4_bit_floats_always_saturate():
    x = awkward_values("float4_e2m1fn")[:-1]
    assert_same(there_and_back(x, "float4_e2m1fn"), x.astype("float4_e2m1fn"))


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


@pytest.mark.parametrize("name", ["int4", "uint4"])
def test_4_bit_integers_round_and_keep_their_low_bits(name):
    x = np.arange(-20, 20.25, 0.25, dtype="f")
    assert_same(there_and_back(x, name), np.rint(x).astype(np.int8).astype(name))

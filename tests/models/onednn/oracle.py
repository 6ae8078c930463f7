"""Running oneDNN itself, which `make oracle` builds, and comparing with its results."""

import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np

from support import ROOT, load_tensors

ORACLE = Path(os.environ.get("OG_ORACLE", ROOT / ".oracle")) / "onednn_oracle"

# Of the L2 norm of a whole output.
TOLERANCES = {"f32": 2e-5, "f16": 2e-3, "bf16": 1e-2}
F8 = {"f8_e4m3": ml_dtypes.float8_e4m3fn, "f8_e5m2": ml_dtypes.float8_e5m2}


def run_oracle(model, inputs, outputs, *options, isa="AVX512_CORE_BF16"):
    """The tensors go through folders. With AMX, oneDNN would use a file's leave to narrow f32."""
    process = subprocess.run(
        [ORACLE, model, "--inputs", inputs, "--outputs", outputs, *options],
        env={**os.environ, "ONEDNN_MAX_CPU_ISA": isa, "OMP_WAIT_POLICY": "passive"},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return load_tensors(outputs)


def steps(values, dtype):
    """Numbers the values of an 8-bit type in their order."""
    if dtype not in F8:
        return values.astype(np.int16)
    codes = values.astype(F8[dtype]).view(np.uint8).astype(np.int16)
    return np.where(np.isnan(values), 1000, np.where(codes < 128, codes, 128 - codes))


def relative_error(actual, expected):
    finite = np.isfinite(expected)
    if not finite.all():
        np.testing.assert_array_equal(actual[~finite], expected[~finite])
        actual, expected = actual[finite], expected[finite]
    error = np.linalg.norm(np.subtract(actual, expected, dtype=np.float64).ravel())
    return error and error / np.linalg.norm(expected.astype(np.float64).ravel())


def assert_matches(actual, expected, dtype, label):
    assert actual.shape == expected.shape, label
    if dtype in TOLERANCES:
        error = relative_error(actual, expected)
        assert error <= TOLERANCES[dtype], f"{label}: the {dtype} error is {error:.2g}"
    elif dtype in ("s8", "u8", *F8):
        distance = np.abs(steps(actual, dtype) - steps(expected, dtype))
        share = np.count_nonzero(distance) / distance.size
        assert distance.max() <= 1, f"{label}: off by {distance.max()} steps, in {share:.2%}"
        assert share < 0.05, f"{label}: {share:.2%} are off by a step"
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)

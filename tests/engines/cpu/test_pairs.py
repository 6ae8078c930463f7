"""Paired inner products, under each instruction set, against NumPy in double precision."""

import numpy as np
import pytest

import opgraph
import support
from sketch import Sketch
from support import random


@pytest.fixture(autouse=True, params=support.ISAS)
def isa(request, monkeypatch):
    monkeypatch.setenv("OG_MAX_ISA", request.param)


def run(s, y, threads=1, disabled=()):
    options = opgraph.SessionOptions(
        intra_op_num_threads=threads, knobs={"cpu.force_pairs": True}, disabled=disabled
    )
    session = opgraph.InferenceSession(s.model(y).SerializeToString(), options)
    return session.run(None, s.inputs)[0]


def product(a, b, **options):
    s = Sketch()
    return run(s, s.MatMul(s.given(np.float32(a)), s.constant(np.float32(b))), **options)


def assert_rows_are_accurate(actual, expected):
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    actual, expected = (np.where(is_finite, x, 0) for x in (actual, expected))
    assert np.all(abs(actual - expected).max(-1) <= 1e-4 * abs(expected).max(-1))


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 128, 96), (7, 131, 97), (101, 258, 164), (13, 9001, 100)]
)
def test_sizes_with_a_tail(rows, depth, columns):
    a, b = abs(random(rows, depth)), random(depth, columns)
    bias, residual = random(columns), random(rows, columns)
    s = Sketch()
    y = s.Relu(s.MatMul(s.given(a), s.constant(b)) + s.constant(bias) + s.given(residual))
    paired = run(s, y)
    assert_rows_are_accurate(paired, np.maximum(a.astype(float) @ b + bias + residual, 0))
    assert not np.array_equal(paired, run(s, y, disabled=["pairs"]))
    for threads in (3, 17):
        np.testing.assert_array_equal(run(s, y, threads), paired)


@pytest.mark.parametrize("least", [-np.inf, 1.5])
def test_deep_sums_round_little_more_than_short_ones(least):
    """Also after a Relu that leaves few elements. One long sum would be off by the depth's root."""

    def error(depth):
        a, b = random(24, depth), random(depth, 96, seed=1)
        a[a < least * a.std()] = 0
        expected = a.astype(float) @ b
        paired = np.s_[:, :4]  # on every instruction set
        return np.linalg.norm((product(a, b) - expected)[paired]) / np.linalg.norm(expected[paired])

    assert error(4096) < 2.2 * error(256)


def test_a_convolution_with_groups_and_taps():
    s = Sketch()
    y = s.Conv(
        s.input(2, 38, 9, 11), s.weight(200, 19, 3, 3), group=2, pads=[1] * 4, strides=[2, 2]
    )
    (expected,) = support.run_onnxruntime(s.model(y), s.inputs).values()
    paired = run(s, y)
    assert_rows_are_accurate(np.moveaxis(paired, 1, -1), np.moveaxis(expected, 1, -1))
    assert not np.array_equal(paired, run(s, y, disabled=["pairs"]))


def outliers(a, b):
    a[:, 4:6] *= np.logspace(0, 30, len(a))[:, None]
    b[9, ::7] *= 1e4


def outliers_that_the_weights_undo(a, b):
    a[:, 4] *= np.logspace(0, 9, len(a))
    b[4] *= 1e-9


def scaled_rows(a, b):
    a *= np.logspace(-30, 30, len(a))[:, None]


def one_sign(a, b):
    a += 100
    b += 100


def a_mean_that_cancels(a, b):
    a += np.linspace(1, 30, len(a))[:, None]
    b -= b.mean(0)


def zeros(a, b):
    a[3:11] = b[:, 20:70] = 0


def infinities_and_nans(a, b):
    a[1, 2], a[8, 7], a[9, :2], b[5, 3], b[6, 140] = np.inf, np.nan, -np.inf, np.inf, np.nan


@pytest.mark.parametrize("depth", [200, 3000])
@pytest.mark.parametrize(
    "spoil",
    [
        outliers,
        outliers_that_the_weights_undo,
        scaled_rows,
        one_sign,
        a_mean_that_cancels,
        zeros,
        infinities_and_nans,
    ],
)
def test_each_row_is_accurate(spoil, depth):
    a, b = random(40, depth), random(depth, 150)
    spoil(a, b)
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj->ij", a, b, dtype=float)
    assert_rows_are_accurate(product(a, b), expected)


def test_each_column_is_accurate_whatever_its_scale():
    a, b = random(40, 200), random(200, 150) * np.float32(np.logspace(-9, 9, 150))
    assert_rows_are_accurate(product(a, b).T, (a.astype(float) @ b).T)


def test_a_filter_bank_keeps_the_digits_of_its_faint_bands():
    spectrum = np.float32(abs(random(9, 201)) * np.logspace(3, -9, 201))
    bank = np.float32(np.maximum(3 - abs(np.arange(201)[:, None] - np.arange(128) * 1.5), 0))
    np.testing.assert_allclose(product(spectrum, bank), spectrum.astype(float) @ bank, rtol=1e-5)


def test_uniform_weights_give_every_column_the_same_bits():
    y = product(random(9, 300), np.full((300, 200), 0.02, np.float32))
    np.testing.assert_array_equal(y, y[:, :1].repeat(200, 1))


def test_a_row_does_not_depend_on_the_others():
    a, b = random(20, 300), random(300, 100)
    a[4, 0] = np.nan
    np.testing.assert_array_equal(product(a, b)[5:6], product(a[5:6], b))

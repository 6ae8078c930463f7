"""The kernels for bytes, 16-bit floats and 4-bit codes, on each instruction set."""

import ml_dtypes
import numpy as np
import pytest

import opgraph
import support
from engines.cpu import narrow_cases
from engines.cpu.narrow_cases import BF16, F16, F32, I4, I8, U4, U8, integers, scales
from sketch import Sketch

PROCESSORS = [("avx512", "true"), *((isa, "false") for isa in support.ISAS)]


@pytest.mark.parametrize("build", narrow_cases.CASES)
def test_results_are_exact(build):
    narrow_cases.check(build, PROCESSORS, (1, 3))


def kernels_of(model, inputs, **options):
    return [group["calls"] for group in support.info(model, inputs, **options)["groups"]]


def check_graph(graph, folder, x, expected, kernel):
    path = folder / "model.og"
    graph.save(path)
    assert kernels_of(path, {"x": x}) == [kernel]
    for isa in support.ISAS:
        (y,) = support.run(path, {"x": x}, isa=isa).values()
        support.assert_close(y, expected, 0, isa)


@pytest.mark.parametrize(("dtype", "transposed"), [(U4, False), (I4, True), (I8, False)])
def test_onednn_weights_in_groups_stay_codes(dtype, transposed, tmp_path):
    x, codes = integers(F32, 5, 64, limit=9), integers(dtype, 64, 21)
    factors, zeros = scales(2, 21), integers(I8, 2, 21, limit=7)
    graph = opgraph.Graph()
    parts = [part.T.copy() if transposed else part for part in (codes, factors, zeros)]
    group = [1, 32] if transposed else [32, 1]
    w = graph.op("onednn.DynamicDequantize", *parts, qtype="per_group", group_shape=group)
    given = graph.input("x", F32, x.shape)
    graph.output(graph.op("onednn.MatMul", given, w, transpose_b=transposed))
    expected = x @ ((F32(codes) - zeros.repeat(32, 0)) * factors.repeat(32, 0))
    check_graph(graph, tmp_path, x, expected, f"int{ml_dtypes.iinfo(dtype).bits}-weights-gemm")


@pytest.mark.parametrize(("dtype", "bits"), [(I4, 4), (I8, 8), (ml_dtypes.float4_e2m1fn, 8)])
def test_hipdnn_block_scaled_weights_stay_codes(dtype, bits, tmp_path):
    x, factors = integers(F32, 1, 5, 64, limit=9), scales(1, 2, 21)
    codes = (integers(F32, 1, 64, 21, limit=12) / 2).astype(dtype)
    graph = opgraph.Graph()
    stored = factors.astype(ml_dtypes.float8_e8m0fnu)
    w = graph.op("hipdnn.BlockScaleDequantize", codes, stored, block_size=[32, 1])
    graph.output(graph.op("hipdnn.Matmul", graph.input("x", F32, x.shape), w))
    expected = x @ (F32(codes) * factors.repeat(32, 1))
    check_graph(graph, tmp_path, x, expected, f"int{bits}-weights-gemm")


@pytest.mark.parametrize("dtype", [F16, BF16, I8, U4])
def test_packed_weights_are_as_narrow_as_stored_ones(dtype, tmp_path):
    s = Sketch()
    x, codes = integers(F32, 3, 512, limit=9), integers(dtype, 512, 512, limit=7)
    if dtype in (F16, BF16):
        w = s.Cast(codes, to=1)
    else:
        w = s.DequantizeLinear(codes, np.ones((4, 512), F32), axis=0, block_size=128)
    plain = tmp_path / "model.onnx"
    plain.write_bytes(s.model(s.given(x) @ w).SerializeToString())
    packed = support.convert(plain, tmp_path / "packed.og", "--prepack")
    assert 0.9 < packed.stat().st_size / plain.stat().st_size - 1 < 1.1
    (y,) = support.run(packed, s.inputs).values()
    support.assert_close(y, x @ F32(codes), 0)


def test_bytes_pass_between_two_convolutions_that_meet_in_a_sum():
    s = Sketch()
    x = s.DequantizeLinear(s.given(integers(U8, 1, 16, 4, 4)), 0.5)
    weights = [s.DequantizeLinear(integers(I8, 16, 16, 1, 1, seed=i), 0.25) for i in range(2)]
    sums = [s.Conv(x, w) for w in weights]
    steps = [s.QuantizeLinear(y, 128.0) for y in sums]
    first, second = (s.DequantizeLinear(y, 128.0) for y in steps)
    groups = s.check(s.QuantizeLinear(first + second, 256.0)).groups
    assert [ops.endswith("Clip+Cast") for ops in groups if "Conv" in ops] == [True, True], groups


@pytest.mark.parametrize(("dtype", "zero"), [(U8, 7), (I8, -3), (I8, 0)])
def test_a_lone_pointwise_convolution_works_on_the_callers_planes(dtype, zero):
    s = Sketch()
    x = s.DequantizeLinear(s.given(integers(dtype, 3, 13, 9, 11)), 0.5, dtype(zero))
    w = s.DequantizeLinear(integers(I8, 19, 13, 1, 1), scales(19), axis=0)
    y = s.Relu(s.Conv(x, w, s.weight(19)) + s.input(3, 19, 9, 11))
    assert s.check(y).calls == ["int8-gemm"]


def test_dynamically_quantised_convolutions_stay_on_bytes():
    s = Sketch()
    y = s.input(1, 16, 5, 5)
    for group in (1, 16):
        q, scale, zero = s.DynamicQuantizeLinear(y, outputs=3)
        w = integers(I8, 16, 16 // group, 3, 3, limit=63)
        y = s.Cast(s.ConvInteger(q, w, zero, group=group, pads=[1] * 4), to=1) * scale
    calls = "+".join(kernels_of(s.model(y), s.inputs)).split("+")
    assert [call for call in calls if "conv" in call] == ["int8-conv", "int8-depthwise-conv"]


@pytest.mark.parametrize("length", [64, 4096])
def test_fourier_transforms_stay_in_float32(length):
    s = Sketch()
    model = s.model(s.DFT(s.input(9, length, 1)))
    expected = np.fft.fft(s.inputs["x0"], axis=1)
    (y,) = support.run(model, s.inputs, precision="bf16").values()
    support.assert_close(y, F32(np.concatenate([expected.real, expected.imag], -1)))


@pytest.mark.parametrize("form", ["bf16", "float16", "int8", "uint4"])
def test_sums_that_round_have_the_same_bits_at_any_thread_count(form):
    s = Sketch()
    if form in ("int8", "uint4"):
        w = s.DequantizeLinear(
            integers(np.dtype(form), 640, 300), s.weight(20, 300), axis=0, block_size=32
        )
    else:
        w = (
            s.weight(640, 300)
            if form == "bf16"
            else s.Cast(support.random(640, 300, dtype=form), to=1)
        )
    model = s.model(s.input(1, 640) @ w, s.input(7, 640) @ w, s.input(97, 640) @ w)
    for isa in support.ISAS:
        one, many = (
            support.run(model, s.inputs, isa=isa, threads=n, precision="bf16") for n in (1, 7)
        )
        support.assert_same_bits(many, one, isa)

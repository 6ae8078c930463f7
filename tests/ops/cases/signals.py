import numpy as np
from onnx import TensorProto

from ops.case import Case, Stored, f32, i64, in_double, sample
from support import random


def joined(x):
    return x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def parted(z):
    return np.stack([z.real, z.imag], -1)


def dft(x, length=None, axis=-2, inverse=0, onesided=0):
    def transform(x):
        along = axis % x.ndim
        if inverse and onesided:
            return np.fft.irfft(joined(x), length, along)[..., None]
        function = np.fft.ifft if inverse else np.fft.rfft if onesided else np.fft.fft
        return parted(function(joined(x), length, along))

    given = None if length is None else i64(length)
    return Case(
        "DFT",
        x,
        given,
        Stored(i64(axis)),
        inverse=inverse,
        onesided=onesided,
        expect=in_double(transform)(x),
    )


def transforms():
    # One product; two steps; three; a prime; a prime times a small factor.
    for length in (1, 20, 1000, 1 << 15, 521, 3 * 263):
        yield dft(random(2, length, 2))
    yield dft(random(3, 1024, 1), onesided=1)
    yield dft(random(2, 523, 1), inverse=1)
    yield dft(sample(np.float64, 720, 2), inverse=1)
    yield dft(sample(np.float16, 5, 3, 4, 1), 8, axis=0, onesided=1)
    yield dft(random(2, 9, 3, 2), 4, axis=1)
    yield dft(random(0, 4, 2))
    for length in (None, 7, 12):
        yield dft(random(2, 5, 2), length, inverse=1, onesided=1)
    yield Case("DFT", random(2, 6, 3, 1), opset=17)


def short_time_transforms():
    def stft(step, length, function):
        def transform(x, _, window=1, *__):
            frames = np.lib.stride_tricks.sliding_window_view(joined(x), length, 1)[:, ::step]
            return parted(function(frames * (1 if window is None else window)))

        return in_double(transform)

    x = random(2, 1500, 1)
    yield Case("STFT", x, Stored(i64(160)), Stored(random(400)), expect=stft(160, 400, np.fft.rfft))
    yield Case("STFT", x[:1], i64(5), None, i64(20), expect=stft(5, 20, np.fft.rfft))
    yield Case("STFT", x, i64(2**62), None, i64(1024), expect=stft(1500, 1024, np.fft.rfft))
    yield Case(
        "STFT",
        random(1, 50, 2),
        i64(7),
        random(6),
        i64(6),
        onesided=0,
        expect=stft(7, 6, np.fft.fft),
    )
    yield Case("STFT", x[:, :64, 0].copy(), i64(8), random(16))


def tapers():
    for op in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        yield Case(op, i64(17))
    yield Case("HannWindow", Stored(i64(1)), periodic=0, expect=f32([1]))
    yield Case(
        "BlackmanWindow",
        np.int32(100),
        periodic=0,
        output_datatype=TensorProto.DOUBLE,
        expect=np.blackman(100),
    )
    yield Case("HammingWindow", i64(9), opset=29, periodic=0, expect=f32(np.hamming(9)))
    yield Case("MelWeightMatrix", i64(80), i64(400), i64(16000), f32(20), f32(7600))

"""Fused groups that are large enough for the vector loads, the big tiles and the libraries.

The op cases are mostly small, so they get each kernel's most general form.
"""

from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np
from onnx import TensorProto

import support
from sketch import Sketch

F32, F16, BF16 = np.float32, np.float16, ml_dtypes.bfloat16


class Typed(Sketch):
    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype

    def input(self, *shape):
        return self.given(support.random(*shape, seed=len(self.inputs)).astype(self.dtype))

    def weight(self, *shape, scale=0.1):
        values = support.random(*shape, seed=100 + len(self.initializers)) * scale
        return self.constant(values.astype(self.dtype))

    def number(self, value):
        return self.constant(np.asarray(value, self.dtype))


@dataclass
class Group:
    """`kernel` is the generated one that it must use, and `library` what takes its place."""

    build: object
    dtype: type
    kernel: str
    library: str | None

    def __str__(self):
        return f"{self.build.__name__}-{np.dtype(self.dtype)}"

    def sketch(self):
        s = Typed(self.dtype)
        return s.model(self.build(s)).SerializeToString(), s.inputs


GROUPS = []


def group(kernel, *dtypes, library=None):
    def register(build):
        GROUPS.extend(Group(build, dtype, kernel, library) for dtype in dtypes or [F32])
        return build

    return register


@group("elementwise", F32, F16, BF16)
def chain_with_broadcasts_and_views(s):
    x = s.Slice(s.input(8, 70, 72), [3, 4], [67, 68], [1, 2])
    y = s.Tanh(x * s.weight(64) + s.input(8, 64, 1))
    return s.Where(s.Greater(y, s.Transpose(s.input(64, 64))), y, s.Relu(x))


@group("elementwise")
def misaligned_and_reversed(s):
    x = s.input(300, 129)
    return s.Slice(x, [1], [129], [1]) - s.Slice(x, [127], [-200], [1], [-1])


@group("elementwise")
def bytes_and_bools(s):
    x = s.Cast(s.input(256, 128) * 30.0, to=TensorProto.INT8)
    return s.Where(s.given(support.random(256, 128) > 0), x, s.Neg(x))


@group("transpose", F32, F16)
def transposition(s):
    return s.Transpose(s.Relu(s.input(3, 37, 19, 21)), perm=[0, 2, 3, 1])


@group("gather")
def embedding(s):
    indices = np.random.default_rng(0).integers(-50, 50, (4, 130))
    return s.Gather(s.weight(50, 64), s.given(indices)) + s.weight(130, 64)


@group("reduce", F32, F16)
def mean_of_long_rows(s):
    return s.Sqrt(s.Abs(s.ReduceMean(s.input(5, 8200), [1], keepdims=0)))


@group("reduce")
def search_down_columns(s):
    return s.ArgMax(s.Floor(s.input(3, 300, 41)), axis=1, select_last_index=1)


@group("softmax", F32, BF16)
def softmax_with_a_tail(s):
    return s.Softmax(s.input(70, 516)) * s.input(70, 1)


@group("norm", F32, F16)
def layer_norm_with_a_tail(s):
    y = s.LayerNormalization(s.input(90, 384), s.weight(384, scale=1), s.weight(384))
    return s.Relu(y)


@group("norm")
def group_norm_in_channels_last(s):
    x = s.Transpose(s.input(2, 24, 24, 32), perm=[0, 3, 1, 2])
    return s.Sigmoid(s.GroupNormalization(x, s.weight(32), s.weight(32), num_groups=4))


@group("pool")
def pool_in_channels_last(s):
    x = s.Transpose(s.input(2, 33, 31, 32), perm=[0, 3, 1, 2])
    y = s.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    return s.Transpose(y, perm=[0, 2, 3, 1])


@group("resize")
def resize_in_channels_last(s):
    x = s.Transpose(s.input(1, 20, 17, 32), perm=[0, 3, 1, 2])
    y = s.Resize(x, None, np.float32([1, 1, 2, 2]), mode="linear")
    return s.Transpose(y, perm=[0, 2, 3, 1])


@group("depthwise", F32, F16)
def depthwise(s):
    y = s.Conv(s.input(1, 48, 28, 28), s.weight(48, 1, 3, 3), s.weight(48), group=48, pads=[1] * 4)
    return s.Transpose(s.Clip(y, s.number(0), s.number(0.5)), perm=[0, 2, 3, 1])


@group("matmul", F32, F16, library="cublaslt")
def product_with_an_epilogue(s):
    return s.Relu(s.input(2, 67, 96) @ s.weight(96, 132) + s.weight(132) + s.input(2, 67, 132))


@group("matmul", BF16, library="cublaslt")
def gemm_of_transposes(s):
    y = s.Gemm(s.input(96, 100), s.weight(120, 96), s.weight(120), transA=1, transB=1, alpha=0.5)
    return s.Gelu(y, approximate="tanh")


@group("matmul", F32, F16, library="cublaslt")
def batched_product_with_a_tail(s):
    keys = s.Transpose(s.input(6, 50, 65), perm=[0, 2, 1])
    return s.Gelu(s.input(6, 61, 65) @ keys * s.number(0.125))


@group("matmul", library="cublaslt")
def product_in_middling_tiles(s):
    return s.input(2050, 12) @ s.weight(12, 250)


@group("matmul", library="cublaslt")
def product_in_tall_tiles(s):
    return s.input(4100, 8) @ s.weight(8, 256)


def channels_last(s, *shape):
    return s.Transpose(s.input(*shape), perm=[0, 3, 1, 2])


@group("conv", F32, F16, library="cudnn")
def conv_with_an_epilogue(s):
    y = s.Conv(s.input(2, 16, 15, 14), s.weight(32, 16, 3, 3), s.weight(32), pads=[1] * 4)
    return s.Transpose(s.Relu(y + channels_last(s, 2, 15, 14, 32)), perm=[0, 2, 3, 1])


@group("conv", library="cudnn")
def grouped_conv_with_a_tail(s):
    options = {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [2, 1, 2, 1]}
    return s.Sigmoid(
        s.Conv(s.input(2, 24, 30, 21), s.weight(40, 12, 3, 2), s.weight(40), **options)
    )


@group("conv", library="cudnn")
def conv_over_one_axis(s):
    return s.Conv(s.input(1, 20, 700), s.weight(36, 20, 3), strides=[1])


@group("conv")
def conv_with_uneven_padding(s):
    return s.Conv(s.input(2, 6, 30, 21), s.weight(40, 6, 3, 2), pads=[1, 0, 2, 1])


@group("conv")
def transposed_conv(s):
    return s.ConvTranspose(s.input(1, 32, 12, 12), s.weight(32, 16, 3, 3), strides=[2, 2])


def attend(s, batch, queries, keys, depth, finish_scores):
    q, k, v = (s.input(batch, length, 2, depth) for length in (queries, keys, keys))
    heads = partial(s.Transpose, perm=[0, 2, 1, 3])
    scores = heads(q) @ s.Transpose(k, perm=[0, 2, 3, 1]) * s.number(0.125)
    return heads(s.Softmax(finish_scores(scores)) @ heads(v))


@group("attention", F16, BF16, library="cudnn")
@group("attention", F32)
def masked_attention(s):
    return attend(s, 2, 72, 136, 32, lambda scores: scores + s.input(2, 1, 1, 136))


@group("attention")
def causal_attention_with_wide_heads(s):
    seen = np.tri(150, dtype=bool)
    return attend(s, 1, 150, 150, 70, lambda scores: s.Where(seen, scores, -np.inf))


@group("attention")
def capped_attention_in_tall_tiles(s):
    return attend(s, 32, 70, 40, 8, lambda scores: s.Tanh(scores) * 5.0)


@group("attention")
def attention_with_empty_rows(s):
    mask = np.zeros((5, 90), np.float32)
    mask[0], mask[1, :80], mask[2, 3:], mask[3, 70] = -np.inf, -np.inf, -np.inf, np.nan
    weights = s.Softmax(s.input(5, 8) @ s.input(8, 90) + s.given(mask))
    return s.Where(s.IsNaN(weights), 0.0, weights) @ s.input(90, 8)

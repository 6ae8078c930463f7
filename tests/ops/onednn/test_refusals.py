"""Bad attributes, shapes and types are refused, by the op's name and the cause."""

import re

import pytest

from formats.onednn.documents import op
from ops.onednn.files import document, side_by_side, tensor, use
from ops.onednn.forward import integers, typed, window
from support import random, refusal

X, W, M, V = random(1, 5, 5, 4), random(3, 3, 4, 6), random(2, 3), random(3)
Q = integers("u8", 2, 4, 3)
CONV, POOL = window(2, dilations=[1, 1]), window(2, kernel=[3, 3])
DY = random(1, 3, 4, 6)
SEED = typed("s64", 1)
CHANNEL, GROUP = {"qtype": "per_channel"}, {"qtype": "per_group", "out": "f32"}

REFUSALS = [
    (use("Clamp", M, min=0.0), "max"),
    (use("GELU", M, mode="tanh"), "mode"),
    (use("ReLU", Q), "input 0 cannot be uint8"),
    (use("ReLUBackward", M, V), r"input 1 has shape \[3\], but needs \[2,3\]"),
    (use("Add", M, V, auto_broadcast="none"), "differ, with auto_broadcast none"),
    (use("Add", M, random(2)), "broadcast"),
    (use("Add", M, typed("s32", [1])), "input 1 is int32, but input 0 is float32"),
    (use("Select", M > 0, V, V, out="f32"), "the condition has shape"),
    (use("BiasAdd", X, random(4), data_format="NCX"), r"the bias .* needs \[5\]"),
    (use("PReLU", X, random(4), data_format="NCX"), "a slope of shape"),
    (use("MatMul", M, M, transpose_a=True, transpose_b=True), "after transposing: .*inner lengths"),
    (use("MatMul", M, M.T, V), "the bias has shape"),
    (use("Convolution", X, W, groups=0, **CONV), "groups cannot be 0"),
    (use("Convolution", X, W, groups=2, **CONV), "with channels first: weights of shape"),
    (use("Convolution", X, W[0], **CONV), "need the rank of"),
    (use("Convolution", M, M, **CONV), "no spatial axes"),
    (use("Convolution", X, W, V, **CONV), "the bias has shape"),
    (use("Convolution", X, W, **CONV | {"strides": [1]}), "strides has 1 entries, but needs 2"),
    (use("Convolution", X, W, **CONV | {"strides": [1, 0]}), r"strides\[1\] cannot be 0"),
    (use("Convolution", X, W, **CONV | {"dilations": [2**31 - 1, 1]}), "does not fit"),
    (use("Convolution", X, W, weights_format="IOX", **CONV), "weights_format"),
    (use("ConvTranspose", X, W.mT, **CONV | {"pads_end": [20, 0]}), "does not fit"),
    (use("ConvTranspose", X, W.mT, output_padding=[-1, 0], **CONV), "output_padding"),
    (use("ConvolutionBackwardData", DY, W, dst_shape=[1, 9, 5, 4], **CONV), "the gradient has"),
    (use("ConvolutionBackwardData", DY, W, dst_shape=[1, -5, 5, 4], **CONV), "length -5"),
    (use("ConvolutionBackwardData", DY, W, dst_shape=[2**62] * 4, **CONV), "elements"),
    (use("ConvolutionBackwardWeights", X, DY, **CONV), "needs weights_shape"),
    (use("ConvolutionBackwardWeights", X, DY, typed("s32", [1, 1, 4, 6]), **CONV), "the gradient"),
    (use("MaxPool", X, **POOL | {"kernel": [9, 3]}), "a kernel of 9 .* does not fit"),
    (use("MaxPoolBackward", X, X, **POOL), "the gradient has shape"),
    (use("AvgPool", X, exclude_pad=True, **POOL | {"pads_end": [-1, 0]}), r"pads_end\[0\]"),
    (use("AvgPoolBackward", X, exclude_pad=True, **POOL), "needs src_shape"),
    (use("Interpolate", X, mode="linear"), "either sizes or scales"),
    (use("Interpolate", X, mode="linear", sizes=[2, 2], scales=[1.0, 1.0]), "either sizes or"),
    (use("Interpolate", X, mode="linear", sizes=[2]), "sizes has 1 entries, but needs 2"),
    (use("Interpolate", X, mode="linear", sizes=[2, -1]), "cannot get length -1"),
    (use("Interpolate", X, mode="linear", scales=[0.0, 1.0]), "a scale cannot be 0"),
    (use("InterpolateBackward", X, X, mode="linear", sizes=[2, 2]), "the gradient has shape"),
    (use("BatchNormInference", M, V, V, V, random(2), epsilon=0.1), "input 4 has shape"),
    (use("LayerNorm", M, V, V), "keep_stats needs 3"),
    (use("LayerNorm", M, V, random(2), keep_stats=False), "beta has shape"),
    (use("LayerNormBackward", M, M, V, V, use_affine=False), "the mean has shape"),
    (use("LayerNormBackward", M, M, V[:2], V[:2], V), "use_affine needs 3"),
    (use("RMSNorm", M, begin_norm_axis=2), "axis 2"),
    (use("GroupNorm", X, groups=3, keep_stats=False), "do not split into 3 groups"),
    (use("SoftMax", V), "axis 1"),
    (use("ReduceSum", M, axes=[1, -1]), "listed twice"),
    (use("ReduceSum", M, typed("s32", [0]), axes=[1]), "both an input and an attribute"),
    (use("Quantize", M, out="s32", scales=[1.0]), "the result cannot be int32"),
    (use("Quantize", M, out="u8", scales=[1.0, 2.0]), "scales has 2 entries, but needs 1"),
    (use("Quantize", M, out="u8", scales=[1.0], zps=[1, 2]), "zps has 2 entries"),
    (use("Quantize", M, out="f8_e4m3", scales=[1.0], zps=[1]), "takes no zps"),
    (use("Dequantize", Q, out="f32", scales=[1.0] * 8, **CHANNEL), "8 entries, but needs 4"),
    (use("Dequantize", Q, out="f32", scales=[1.0], axis=3, **CHANNEL), "axis 3"),
    (use("DynamicQuantize", M, V, out="u8"), "must be a single element"),
    (use("DynamicDequantize", Q, random(4), Q[0, 0], out="f32", **CHANNEL), "zps has shape"),
    (use("DynamicDequantize", Q, M, group_shape=[1, 4], **GROUP), "group_shape has 2 entries"),
    (use("DynamicDequantize", Q, M, group_shape=[1, 0, 1], **GROUP), "groups of 0 do not fill"),
    (use("DynamicDequantize", Q, M, group_shape=[1, 4, 1], **GROUP), r"needs \[2,1,3\]"),
    (use("TypeCast", M), "not from float32 to float32"),
    (use("TypeCast", typed("f16", M), out="bf16"), "not from float16 to bfloat16"),
    (use("Concat", M, V, axis=0), "cannot be joined"),
    (use("Concat", *[V] * 65, axis=0), "at most 64"),
    (use("StaticReshape", M, shape=[0, 3], special_zero=False), "cannot reshape"),
    (use("StaticTranspose", M, order=[0, 0]), "order: .*twice"),
    (use("GenIndex", M, axis=-3, out="s32"), "axis -3"),
    (use("Dropout", M, SEED, SEED, V), "the probability has shape"),
    (use("Dropout", M, SEED, SEED, typed("f32", 1.5)), "the probability is 1.5"),
]


@pytest.mark.parametrize(("bad", "cause"), REFUSALS, ids=[bad.kind for bad, _ in REFUSALS])
def test_refusal(bad, cause):
    model, feeds, _ = side_by_side([bad])
    assert re.search(f"'{bad.kind}_0'.*{cause}", message := refusal(model, feeds)), message


@pytest.mark.parametrize("output_count", [0, 7])
def test_a_wildcard_takes_any_ports_but_cannot_run(output_count):
    types = ["f32", "s4", "boolean", "f8_e5m2", "s64", "bf16", "u8"]
    inputs = [tensor(uid, name, (2,)) for uid, name in enumerate(types)]
    outputs = [tensor(10 + uid, name, (3,)) for uid, name in enumerate(types[:output_count])]
    ops = [op(0, "Wildcard", inputs, outputs), op(1, "ReLU", inputs[:1], [tensor(20, "f32")])]
    assert re.search("'Wildcard_0'.*only its framework can run", refusal(document(ops)))

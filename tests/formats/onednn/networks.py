"""ONNX models that between them use every translation to oneDNN's ops."""

import numpy as np
from onnx import TensorProto

from support import make_model, node, random


def ints(**lists):
    return {name: np.array(values, np.int64) for name, values in lists.items()}


def floats(**numbers):
    return {name: np.array(value, np.float32) for name, value in numbers.items()}


def build(nodes, inputs, outputs, weights=None, opset=21):
    return make_model(nodes, inputs, outputs, weights, opset=opset), inputs


def convolutional():
    nodes = [
        node("Conv", "x w1 b", "c1", pads=[1, 0, 1, 2], strides=[1, 2]),
        node("BatchNormalization", "c1 g b m v", "n1"),
        node("Relu", "n1", "r1"),
        node("Conv", "r1 w2", "c2", group=8, auto_pad="SAME_LOWER"),
        node("Clip", "c2 zero six", "r2"),
        node("Add", "r1 r2", "sum"),
        node("MaxPool", "sum", "p1", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        node("AveragePool", "sum", "p2", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        node("GlobalAveragePool", "p1", "p3"),
        node("GlobalMaxPool", "p2", "p4"),
        node("Concat", "p3 p4", "both", axis=1),
        node("Flatten", "both", "flat"),
        node("Gemm", "flat w3 b3", "logits", transB=1),
        node("Softmax", "logits", "y"),
    ]
    weights = {"w1": random(8, 3, 3, 3) / 4, "w2": random(8, 1, 2, 2), "w3": random(5, 16) / 8}
    weights |= {name: random(8, seed=i) for i, name in enumerate("gbm")}
    weights |= {"v": abs(random(8)) + 1, "b3": random(5)} | floats(zero=0, six=6)
    return build(nodes, {"x": random(2, 3, 12, 13)}, "y logits", weights)


def decoder():
    spread = {"strides": [2, 2], "pads": [1, 0, 0, 0], "output_padding": [1, 1], "group": 2}
    blocky = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    nodes = [
        node("ConvTranspose", "x w g", "up", **spread),
        node("GroupNormalization", "up g b", "n1", num_groups=3),
        node("PRelu", "n1 slope", "a1"),
        node("Resize", ["a1", "", "twice"], "near", **blocky),
        node("InstanceNormalization", "near g b", "n2"),
        node("Pad", "n2 pads", "padded"),
        node("Resize", ["padded", "", "", "sizes"], "smooth", mode="linear"),
        node("AveragePool", "smooth", "y", kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
    ]
    weights = {"w": random(4, 3, 3, 3), "g": random(6), "b": random(6, seed=1)}
    weights |= {"slope": random(6, 1, 1)} | floats(twice=[1, 1, 2, 2])
    weights |= ints(pads=[0, 0, 1, 0, 0, 0, 0, 2], sizes=[1, 6, 25, 31])
    return build(nodes, {"x": random(1, 4, 4, 5)}, "y", weights)


def transformer():
    nodes = [
        node("LayerNormalization", "x g b", "n1"),
        node("MatMul", "n1 wqkv", "qkv"),
        node("Shape", "x", "lead", end=2),
        node("Concat", "lead heads", "shape", axis=0),
        node("Reshape", "qkv shape", "all"),
        node("Transpose", "all", "turned", perm=[0, 2, 1, 3]),
        node("Split", "turned", "q k v", axis=1, num_outputs=3),
        node("Transpose", "k", "kt", perm=[0, 1, 3, 2]),
        node("MatMul", "q kt", "scores"),
        node("Where", "seen scores never", "masked"),
        node("Softmax", "masked", "p"),
        node("IsNaN", "p", "lost"),
        node("Where", "lost zero p", "guarded"),
        node("MatMul", "guarded v", "mixed"),
        node("Transpose", "mixed", "back", perm=[0, 2, 1, 3]),
        node("Shape", "x", "whole"),
        node("Reshape", "back whole", "h"),
        node("Div", "h root2", "e1"),
        node("Erf", "e1", "e2"),
        node("Add", "e2 one", "e3"),
        node("Mul", "h e3", "e4"),
        node("Mul", "e4 half", "gelu"),
        node("RMSNormalization", "gelu g", "n2"),
        node("LayerNormalization", "n2 g", "n3", axis=1),
        node("Gather", "n3 first", "y", axis=1),
    ]
    weights = {"g": random(8), "b": random(8, seed=1), "wqkv": random(8, 24) / 4}
    weights |= {"seen": np.tri(5, dtype=bool)} | ints(heads=[6, 4], first=1)
    weights |= floats(never=-np.inf, zero=0, one=1, half=0.5, root2=2**0.5)
    return build(nodes, {"x": random(2, 5, 8)}, "y", weights, opset=23)


def elementwise():
    unary = "Abs Elu Exp Gelu HardSigmoid HardSwish LeakyRelu LogSoftmax Neg Reciprocal Sigmoid"
    nodes = [node(op, "x", op) for op in f"{unary} Softplus Tanh".split()]
    nodes += [node(op, "Exp", op) for op in ("Log", "Sqrt")]
    nodes += [node(f"Reduce{op}", "x axes", op) for op in ("Max", "Min", "Mean", "Prod", "L2")]
    nodes += [
        node("ReduceSum", "x axes", "Sum", keepdims=0),
        node("Gelu", "x", "rough", approximate="tanh"),
        node("Swish", "x", "swish", alpha=1.5),
        node("Pow", "x two", "square"),
        node("Max", "x row two", "largest"),
        node("Min", "x row", "smallest"),
        node("Sub", "row x", "difference"),
        node("Clip", "x zero", "floored"),
        node("Clip", "x zero limit", "limited"),
        node("Expand", "row shape", "expanded"),
        node("Slice", "x starts ends both steps", "sliced"),
        node("Identity", "x", "same"),
        node("Identity", "two", "constant"),
    ]
    weights = ints(axes=[1], shape=[2, 3, 7], starts=[1, 2], ends=[3, 7], both=[1, 2], steps=[1, 3])
    inputs = {"x": random(2, 3, 7), "row": random(7)} | floats(limit=0.5)
    outputs = [each.output[0] for each in nodes]
    return build(nodes, inputs, outputs, weights | floats(two=[2], zero=0), opset=24)


def pixel_shuffle():
    nodes = [
        node("Reshape", "x parts", "split"),
        node("Transpose", "split", "woven", perm=[0, 1, 4, 2, 5, 3]),
        node("Reshape", "woven image", "y"),
    ]
    shapes = ints(parts=[1, 2, 2, 2, 3, 5], image=[1, 2, 6, 10])
    return build(nodes, {"x": random(1, 8, 3, 5)}, "y", shapes)


def logic():
    tests = ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]
    nodes = [node(op, "a b", op) for op in tests]
    nodes += [node("Not", "Less", "Not"), node("IsNaN", "a", "IsNaN")]
    nodes += [node("And", "Not LessOrEqual", "And"), node("Or", "Less Equal", "Or")]
    nodes += [node("Cast", each.output, f"{each.op_type}1", to=TensorProto.FLOAT) for each in nodes]
    nodes += [node("Where", "Not b one", "chosen"), node("Cast", "u", "wide", to=TensorProto.FLOAT)]
    inputs = floats(a=[[0], [1], [-np.inf], [2]], b=[0, 1, -np.inf])
    inputs["u"] = np.array([0, 7, 255], np.uint8)
    outputs = [each.output[0] for each in nodes if each.op_type in ("Cast", "Where")]
    return build(nodes, inputs, outputs, floats(one=1))


NETWORKS = [convolutional, decoder, transformer, elementwise, pixel_shuffle, logic]

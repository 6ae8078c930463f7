"""Writes the models and the arrays that the C tests of the API open, into the working directory."""

from pathlib import Path

import numpy as np
import onnx
from decoders import GROWING, decoder

GRAPHS = {
    "affine": """
        (float[batch, 3] x, float[2] bias = {0.5, -1}) => (float[batch, 2] y, float[batch, 3] twice)
        <float[3, 2] weights = {1, -2, 3, 0.5, -1, 2}> {
            product = MatMul(x, weights)
            biased = Add(product, bias)
            y = Relu(biased)
            twice = Add(x, x)
        }""",
    "square": """
        (float[n, n] x) => (float[n, n] squared, float[n, n] flipped) {
            squared = MatMul(x, x)
            flipped = Transpose(x)
        }""",
    "passthrough": """
        (float[2] x) => (float[2] x, float[2] same, float[2] fixed) <float[2] fixed = {7, 8}> {
            same = Identity(x)
        }""",
    "lookup": """
        (int64[1] index) => (float[1] y) <float[3] table = {10, 20, 30}> {
            y = Gather(table, index)
        }""",
    "reshape": """
        (float[] x, int64[2] shape) => (float[?, ?] y) {
            positive = Relu(x)
            folded = Reshape(positive, shape)
            y = Transpose(folded)
        }""",
    "doubles": """
        (double[2, 2] x) => (double[2, 2] y) {
            [product] y = MatMul(x, x)
        }""",
    # Compiling it computes a large constant.
    "folded": """
        (float[1, 80] x) => (float[1, 80] y) <int64[2] shape = {80, 80}> {
            halves = ConstantOfShape <value = float[1] {0.5}> (shape)
            weights = MatMul(halves, halves)
            y = MatMul(x, weights)
        }""",
    # An open input with a default, a nested branch that captures from two levels out, a branch
    # without ops, and one whose shapes do not fit.
    "branches": """
        (bool outer, bool inner, float[n] x, float[2] z) => (float[length] y) {
            three = Constant <value = float[3] {1, 2, 3}> ()
            y = If(outer) <
                then_branch = sound () => (float[] a) {
                    a = If(inner) <
                        then_branch = sum () => (float[] b) { b = Add(x, z) },
                        else_branch = fixed () => (float[2] c) <float[2] c = {7, 8}> {}>
                },
                else_branch = broken () => (float[] e) {
                    d = Add(z, three)
                    e = Relu(d)
                }>
        }""",
    # Passes through most of the compiler: folding, rewrites, layouts, packing and fusion.
    "network": """
        (float[batch, 3, 6, 6] x) => (float[batch, 9, 8] y)
        <int64[3] tokens_shape = {0, 8, 9}, float scale = {0.35}> {
            convolved = Conv <pads = [1, 1, 1, 1]> (x, filters)
            normal = BatchNormalization(convolved, gain, shift, shift, gain)
            active = Relu(normal)
            pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (active)
            keys = Reshape(pooled, tokens_shape)
            tokens = Transpose <perm = [0, 2, 1]> (keys)
            queries = MatMul(tokens, projection)
            scores = MatMul(queries, keys)
            scaled = Mul(scores, scale)
            shares = Softmax(scaled)
            attended = MatMul(shares, tokens)
            residual = Add(attended, tokens)
            y = LayerNormalization(residual, gain, shift)
        }""",
}
NETWORK_WEIGHTS = {"filters": (8, 3, 3, 3), "gain": (8,), "shift": (8,), "projection": (8, 8)}


def parse(name):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> {name} {GRAPHS[name]}'
    )


models = {name: parse(name) for name in GRAPHS}
rng = np.random.default_rng(0)
models["network"].graph.initializer.extend(
    onnx.numpy_helper.from_array(rng.uniform(0.1, 1, shape).astype(np.float32), name)
    for name, shape in NETWORK_WEIGHTS.items()
)
models["branches"].graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "x"))
models |= {f"decoder_{name}": decoder(name) for name in (*GROWING, "mean")}
for name, model in models.items():
    onnx.save(model, f"{name}.onnx")

Path("external.bin").unlink(missing_ok=True)  # onnx would append to it.
onnx.save(
    models["network"],
    "external.onnx",
    save_as_external_data=True,
    location="external.bin",
    size_threshold=0,
)

# A hundred steps of least squares by gradient descent, each on a batch of its own.
xs = rng.normal(size=(100, 16, 24)).astype(np.float32)
targets = (xs @ rng.normal(size=(24, 20)) + rng.normal(size=(100, 16, 20))).astype(np.float32)
weights = [rng.normal(size=(24, 20)).astype(np.float32).astype(np.float64)]
for x, target in zip(xs, targets, strict=True):
    weights.append(weights[-1] - 0.01 * x.T @ (x @ weights[-1] - target))
weights = np.array(weights)
descent = {
    "x": xs,
    "target": targets,
    "weights": weights,
    "error_before": xs @ weights[:-1] - targets,
    "error_after": xs @ weights[1:] - targets,
    "both": (weights[:-1] + 2 * weights[1:]).transpose(0, 2, 1),
}
for name, array in descent.items():
    np.save(f"descent_{name}.npy", np.ascontiguousarray(array, np.float32))

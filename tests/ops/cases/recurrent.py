import itertools

import numpy as np

from ops.case import Case, Stored, given
from support import random

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OUTPUTS = {"RNN": 2, "GRU": 2, "LSTM": 3}
VARIANTS = [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]


def operands(op, steps, batch, hidden, direction="forward", lengths=None):
    """All of the op's inputs, with weights that keep the gates from saturating."""
    ways, rows, width = 1 + (direction == "bidirectional"), GATES[op] * hidden, 5
    return [
        random(steps, batch, width),
        random(ways, rows, width, seed=1) / width**0.5,
        random(ways, rows, hidden, seed=2) / hidden**0.5,
        random(ways, 2 * rows, seed=3) / 2,
        None if lengths is None else np.array(lengths, np.int32),
        random(ways, batch, hidden, seed=4),
        random(ways, batch, hidden, seed=5),
        random(ways, 3 * hidden, seed=6),
    ][: 8 if op == "LSTM" else 6]


def layer(op, inputs, kind=Stored, **settings):
    x, w, r, *rest = inputs
    settings = {"outputs": OUTPUTS[op], "hidden_size": r.shape[2], **settings}
    return Case(op, x, kind(w), kind(r), *rest, **settings)


def onnxruntime_on(op, inputs, then=list, **attributes):
    """An expectation. Listing the cases must not need ONNX Runtime."""
    return lambda *_: then(list(layer(op, inputs, **attributes).expected().values()))


def with_batch_first(results):
    states, *last = results
    return [states.transpose(2, 0, 1, 3), *(x.swapaxes(0, 1) for x in last)]


def shapes_and_directions():
    for i, (op, variant) in enumerate(VARIANTS):
        ragged = operands(op, 4, 8, 19, "bidirectional", lengths=[4, 1, 0, 3, 4, 2, 4, 4])
        yield layer(op, ragged, (given, Stored)[i % 2], direction="bidirectional", **variant)
        # Wide enough for threads to divide each step.
        yield layer(op, operands(op, 3, 7, 211), direction="reverse", clip=0.8, **variant)
        yield layer(op, operands(op, 9, 1, 70)[:3], opset=7, **variant)
    yield layer("LSTM", operands("LSTM", 2, 50, 300))
    yield layer("LSTM", operands("LSTM", 3, 2, 4), input_forget=1, outputs=["", "", "y2"])


def activations():
    both = {"direction": "bidirectional"}
    yield layer("RNN", operands("RNN", 3, 2, 7, **both), activations=["Relu", "Softsign"], **both)
    yield layer("RNN", operands("RNN", 3, 2, 7), activations=["Tanh", "Tanh"])
    names = ["HardSigmoid", "Elu", "Softsign", "Sigmoid", "ScaledTanh", "LeakyRelu"]
    scales = {"activation_alpha": [0.3, 0.7, 1.5, 0.1], "activation_beta": [0.4, 0.6]}
    yield layer("LSTM", operands("LSTM", 3, 2, 7, **both), activations=names, **scales, **both)
    names = ["Affine", "Softplus", "Sigmoid", "ThresholdedRelu"]
    scales = {"activation_alpha": [0.2, 0.3], "activation_beta": [0.5]}
    yield layer("GRU", operands("GRU", 3, 2, 7, **both), activations=names, **scales, **both)

    inputs, names = operands("GRU", 3, 2, 7), ["HardSigmoid", "LeakyRelu"]
    defaults = {"activation_alpha": [0.2, 0.01], "activation_beta": [0.5]}
    expect = onnxruntime_on("GRU", inputs, activations=names, **defaults)
    yield layer("GRU", inputs, activations=names, expect=expect)


def what_onnxruntime_lacks():
    """It gives the same layer's results in float32, in a newer opset, with the steps outermost."""
    both = {"direction": "bidirectional"}
    for op in GATES:
        inputs = operands(op, 4, 3, 6, lengths=[2, 4, 1], **both)
        swapped = [x.swapaxes(0, 1).copy() if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
        expect = onnxruntime_on(op, inputs, with_batch_first, **both)
        yield layer(op, swapped, layout=1, expect=expect, **both)
        expect = onnxruntime_on(op, inputs, **both)
        yield layer(op, inputs, opset=1, output_sequence=1, expect=expect, **both)

    halves = [x if x is None else x.astype(np.float16) for x in operands("LSTM", 4, 3, 6)]
    widened = [x if x is None else x.astype(np.float32) for x in halves]
    expect = onnxruntime_on("LSTM", widened, lambda ys: [y.astype(np.float16) for y in ys])
    yield layer("LSTM", halves, expect=expect)


def doubles():
    def unrolled(x, w, r):
        def step(state, row):
            return np.tanh(row @ w[0].T + state @ r[0].T)

        states = list(itertools.accumulate(x, step, initial=np.zeros((2, 7))))[1:]
        return [np.array(states)[:, None], states[-1][None]]

    inputs = [random(*shape, dtype=np.float64) for shape in [(3, 2, 5), (1, 7, 5), (1, 7, 7)]]
    yield layer("RNN", inputs, expect=unrolled)


def empty_sequences():
    for steps, batch in [(0, 2), (2, 0)]:
        expect = [np.zeros(shape, np.float32) for shape in [(steps, 1, batch, 3), (1, batch, 3)]]
        yield layer("GRU", operands("GRU", steps, batch, 3), expect=expect)

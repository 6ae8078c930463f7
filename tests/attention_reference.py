"""hipDNN's attention nodes in NumPy, one head at a time and in float64.

Both functions take the node's inputs by port name and its attributes by name, and give all its
outputs by port name. An attribute that is None is unset.
"""

from dataclasses import dataclass

import numpy as np


def alibi_slopes(heads):
    whole = 2 ** int(np.log2(heads))
    first = [2 ** (-8 * n / whole) for n in range(1, whole + 1)]
    return first + [2 ** (-4 * n / whole) for n in range(1, 2 * (heads - whole), 2)]


@dataclass
class Node:
    inputs: dict
    attributes: dict

    def option(self, name, default=None):
        value = self.attributes.get(name)
        return default if value is None else value

    def scalar(self, port, default=1.0):
        return float(np.ravel(self.inputs[port])[0]) if port in self.inputs else default

    @property
    def scale(self):
        default = self.inputs["q"].shape[3] ** -0.5
        return self.scalar("scale", self.option("attn_scale_value", default))

    def lengths(self, b):
        if "seq_len_q" not in self.inputs:
            return self.inputs["q"].shape[2], self.inputs["k"].shape[2]
        return (int(np.ravel(self.inputs[f"seq_len_{x}"])[b]) for x in ("q", "kv"))

    def shared_head(self, port, h):
        return h // (self.inputs["q"].shape[1] // self.inputs[port].shape[1])

    def matrix(self, port, b, h):
        """The rows that count of a head's q, k, v, o or do."""
        x, head = self.inputs[port], self.shared_head(port, h)
        queries, keys = self.lengths(b)
        if (table := self.inputs.get(f"page_table_{port}")) is not None:
            size = x.shape[2]
            rows = [x[table[b, 0, j // size, 0], head, j % size] for j in range(keys)]
            rows = np.reshape(rows, (keys, x.shape[3]))
        else:
            rows = x[b, head, : keys if port in "kv" else queries]
        return rows.astype(np.float64) * self.scalar(f"descale_{port}")

    def plane(self, port, b, h, default):
        """What a tensor that broadcasts to the scores has for the live ones of a head."""
        x = np.array(self.inputs.get(port, default), ndmin=4)
        queries, keys = self.lengths(b)
        return x[b % x.shape[0], h % x.shape[1], :queries, :keys].astype(np.float64)

    def is_seen(self, b, h):
        queries, keys = self.lengths(b)
        i, j = np.indices((queries, keys))
        at_end = self.option("causal_mask_bottom_right")
        is_causal = at_end or self.option("causal_mask")
        at_end = at_end or self.option("diagonal_alignment") == "BOTTOM_RIGHT"
        diagonal = i + (keys - queries if at_end else 0)
        left, right = self.option("left_bound", -1), self.option("right_bound", -1)
        seen = np.ones((queries, keys), bool)
        if right >= 0 or is_causal:
            seen &= j <= diagonal + max(right, 0)
        if left >= 0:
            inclusive = self.option("left_bound_inclusive")
            seen &= j >= diagonal - left if inclusive else j > diagonal - left
        if (blocks := self.inputs.get("block_mask")) is not None:
            blocks = blocks[b % blocks.shape[0], h % blocks.shape[1]]
            seen &= np.unpackbits(blocks, axis=1, bitorder="little")[i // 128, j // 128] != 0
        return seen

    def scores(self, b, h):
        scores = self.matrix("q", b, h) @ self.matrix("k", b, h).T * self.scale
        scores = scores + self.plane("attn_mask", b, h, 0)
        if self.option("alibi_mask"):
            i, j = np.indices(scores.shape)
            scores = scores + (j - i) * alibi_slopes(self.inputs["q"].shape[1])[h]
        return np.where(self.is_seen(b, h), scores, -np.inf)

    def dropout(self, b, h):
        if "dropout_mask" not in self.inputs:
            return 1
        default = 1 / (1 - self.option("dropout_probability", 0))
        return self.plane("dropout_mask", b, h, 1) * self.scalar("dropout_scale", default)


def forward(inputs, attributes, round_weights=lambda weights: weights):
    """`round_weights` stands for the conversion of the scaled weights to an 8-bit type."""
    node, rows = Node(inputs, attributes), inputs["q"].shape[:3]
    o = np.zeros((*rows, inputs["v"].shape[3]))
    largest, sums, amax_s = np.full((*rows, 1), -np.inf), np.zeros((*rows, 1)), 0
    for b, h in np.ndindex(rows[:2]):
        scores = node.scores(b, h)
        live = b, h, slice(len(scores))
        sink = inputs["sink_token"][0, h, 0, 0] if "sink_token" in inputs else -np.inf
        largest[live] = scores.max(axis=1, keepdims=True, initial=sink)
        shift = np.where(np.isinf(largest[live]), 0, largest[live])
        weights = np.exp(scores - shift)
        sums[live] = weights.sum(axis=1, keepdims=True) + np.exp(sink - shift)
        weights /= np.where(sums[live] == 0, 1, sums[live])
        amax_s = weights.max(initial=amax_s)
        weights = round_weights(weights * node.dropout(b, h) * node.scalar("scale_s"))
        o[live] = weights * node.scalar("descale_s") @ node.matrix("v", b, h)
    with np.errstate(divide="ignore"):
        stats = largest + np.log(sums)
    return {
        "o": o * node.scalar("scale_o"),
        "stats": stats,
        "max": largest,
        "sum_exp": sums,
        "amax_s": np.full((1, 1, 1, 1), amax_s),
        "amax_o": np.full((1, 1, 1, 1), np.abs(o).max()),
    }


def backward(inputs, attributes):
    node, rows = Node(inputs, attributes), inputs["q"].shape[:3]
    dq, dk, dv = (np.zeros(inputs[port].shape) for port in "qkv")
    d_scores = np.zeros((*rows, inputs["k"].shape[2]))
    for b, h in np.ndindex(rows[:2]):
        q, k, v, o, do = (node.matrix(port, b, h) for port in ("q", "k", "v", "o", "do"))
        scores, stats = node.scores(b, h), inputs["stats"][b, h].reshape(-1, 1)[: len(q)]
        weights = np.exp(scores - np.where(np.isneginf(stats), 0, stats))
        kept = node.dropout(b, h)
        ds = weights * (do @ v.T * kept - (do * o).sum(axis=1, keepdims=True))
        d_scores[b, h, : len(q), : len(k)] = ds
        dq[b, h, : len(q)] = node.scale * ds @ k
        dk[b, node.shared_head("k", h), : len(k)] += node.scale * ds.T @ q
        dv[b, node.shared_head("v", h), : len(k)] += (weights * kept).T @ do
    outputs = {"dq": dq, "dk": dk, "dv": dv}
    if "attn_mask" in inputs:
        shape = np.array(inputs["attn_mask"], ndmin=4).shape
        axes = tuple(axis for axis in range(4) if shape[axis] == 1)
        outputs["dbias"] = d_scores.sum(axis=axes).reshape(inputs["attn_mask"].shape)
    return outputs

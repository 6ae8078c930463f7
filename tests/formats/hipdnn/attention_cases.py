"""A case for each feature of hipDNN's attention, on sizes that cross the kernel's stretches."""

import numpy as np

import attention_reference
from formats.hipdnn.documents import Case
from support import random

BATCH, HEADS, QUERIES, KEYS, DEPTH, WIDTH = 2, 6, 29, 270, 8, 5


def operands(k_heads=HEADS, v_heads=None, queries=QUERIES, keys=KEYS):
    return {
        "q": random(BATCH, HEADS, queries, DEPTH),
        "k": random(BATCH, k_heads, keys, DEPTH, seed=1),
        "v": random(BATCH, v_heads or k_heads, keys, WIDTH, seed=2),
    }


def padded(queries=(QUERIES, 7), keys=(100, 261), shape=(BATCH, 1, 1, 1), **sizes):
    """All that lies past a length is NaN."""
    inputs = operands(**sizes)
    for b in range(BATCH):
        inputs["q"][b, :, queries[b] :] = np.nan
        inputs["k"][b, :, keys[b] :] = inputs["v"][b, :, keys[b] :] = np.nan
    lengths = {"seq_len_q": queries, "seq_len_kv": keys}
    return inputs | {port: np.int32(x).reshape(shape) for port, x in lengths.items()}


def paged(ports):
    """Pages of 32 keys in shuffled places. The entries past a length name no page."""
    inputs, pages = padded(k_heads=2, keys=(70, 130), queries=(QUERIES, 3)), 9
    for port in ports:
        order = np.random.default_rng(ord(port)).permutation(BATCH * pages)
        x = np.pad(inputs[port], [(0, 0), (0, 0), (0, pages * 32 - KEYS), (0, 0)])
        x = x.reshape(BATCH, 2, pages, 32, -1).swapaxes(1, 2).reshape(BATCH * pages, 2, 32, -1)
        table = np.int32(order).reshape(BATCH, 1, pages, 1)
        table[0, 0, 3:], table[1, 0, 5:] = -5, 999
        inputs |= {port: x[np.argsort(order)], f"page_table_{port}": table}
    return inputs


def one(value):
    return np.full((1, 1, 1, 1), value, np.float32)


def mask_with_dead_rows():
    mask = random(BATCH, 1, QUERIES, KEYS, seed=3)
    mask[0, 0, 4], mask[1, 0, 5, :260] = -np.inf, -np.inf
    return mask


def kept(*shape):
    return np.float32(random(*shape, QUERIES, KEYS, seed=4) > -0.5)


AT_END = {"diagonal_alignment": "BOTTOM_RIGHT"}

# By name: the inputs and the attributes.
BOTH_WAYS = {
    "plain": (operands(), {}),
    "scale attribute": (operands(), {"attn_scale_value": 0.7}),
    "scale of zero": (operands(), {"attn_scale_value": 0.0}),
    "scale tensor": (operands() | {"scale": one(0.2)}, {}),
    "mask over keys": (operands() | {"attn_mask": random(KEYS)}, {}),
    "mask by head": (operands(2) | {"attn_mask": random(HEADS, QUERIES, KEYS)}, {}),
    "dead rows": (operands() | {"attn_mask": mask_with_dead_rows()}, {}),
    "one shared head": (operands(1), {}),
    "groups that differ": (operands(3, 2), {}),
    "causal": (operands(queries=300), {"causal_mask": True}),
    "causal at the end": (operands(3), {"causal_mask_bottom_right": True}),
    "more queries than keys": (operands(keys=11), {"causal_mask_bottom_right": True}),
    "window": (operands(), {"left_bound": 9, "right_bound": 2, **AT_END}),
    "earlier left bound": (operands(), {"left_bound": 0, "left_bound_inclusive": True}),
    "causal window": (operands(), {"causal_mask": True, "left_bound": 4, "right_bound": -1}),
    "alibi": (operands(2), {"alibi_mask": True, "causal_mask": True}),
    "lengths": (padded(), {"padding_mask": True}),
    "lengths as vectors": (padded(shape=BATCH, k_heads=3, keys=(0, KEYS)), {}),
    "lengths and a window": (padded(), {"left_bound": 20, "right_bound": 0, **AT_END}),
    "dropout": (operands(2) | {"dropout_mask": kept(1, HEADS), "dropout_scale": one(1.5)}, {}),
    "dropout by share": (padded() | {"dropout_mask": kept(BATCH, 1)}, {"dropout_probability": 0.3}),
}

SINKS = {"sink_token": 3 * random(1, HEADS, 1, 1)}
BLOCKS = np.uint8([[0b10100101, 0b1], [0b00000010, 0b0]]).reshape(1, 1, 2, 2)
FACTORS = {"descale_q": 0.5, "descale_k": 1.5, "descale_v": 3, "scale_s": 64, "scale_o": 2}
SCALING = {port: one(x) for port, x in (FACTORS | {"descale_s": 1 / 64}).items()}

FORWARD_ONLY = {
    "sink": (operands(2) | SINKS, {"causal_mask": True}),
    "sink and lengths": (padded(keys=(0, 9)) | SINKS, {}),
    "block mask": (operands(2, queries=130, keys=1030) | {"block_mask": BLOCKS}, {}),
    "paged keys": (paged("k"), {}),
    "paged values": (paged("v"), {"causal_mask_bottom_right": True}),
    "paged": (paged("kv"), {"max_seq_len_kv": 200}),
    "scaled": (operands(3) | SCALING, {}),
}


def options_for(case):
    """The command's options, for the one attribute that no file can hold."""
    return {"left-bound": case.attributes.get("left_bound_inclusive") and "inclusive"}


def single(arrays, ports):
    return {port: np.float32(arrays[port]) for port in ports}


def forward_case(name, ports=("o", "stats")):
    inputs, attributes = (BOTH_WAYS | FORWARD_ONLY)[name]
    outputs = single(attention_reference.forward(inputs, attributes), ports)
    return Case(name, "Sdpa", inputs, outputs, attributes)


def backward_case(name):
    inputs, attributes = BOTH_WAYS[name]
    inputs = inputs | forward_case(name).outputs
    inputs["do"] = np.where(np.isnan(inputs["q"][..., :1]), np.nan, random(*inputs["o"].shape))
    outputs = attention_reference.backward(inputs, attributes)
    return Case(name, "SdpaBackward", inputs, single(outputs, outputs), attributes)

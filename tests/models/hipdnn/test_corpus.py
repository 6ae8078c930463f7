"""AMD's own graphs against NumPy and PyTorch, and again after export."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch

import attention_reference
from formats.hipdnn import formulas
from formats.hipdnn.documents import export
from models.hipdnn.gradients import BACKWARD
from support import ROOT, assert_same_bits, info, random, refusal, run

CORPUS = Path(os.environ.get("OG_CORPORA", ROOT.parent / "shared" / "corpora")) / "hipdnn"
FILES = sorted([*CORPUS.glob("*.json"), *CORPUS.glob("derived/*.json")])

# The most that the L2 norm of the error may be, as a share of the result's.
TOLERANCES = {"float": 2e-5, "half": 2e-3, "bfloat16": 1e-2}


def members(node):
    """All that a node says, wherever it does."""
    found = {key: x for key, x in node.items() if not isinstance(x, dict)}
    for inner in node.values():
        found |= inner if isinstance(inner, dict) else {}
    return {key: x for key, x in found.items() if x is not None and x != []}


def ports_of(node):
    suffix = "_tensor_uid"
    return {key.removesuffix(suffix): x for key, x in members(node).items() if key.endswith(suffix)}


def attributes_of(node):
    own = ("_tensor_uid", "type", "name")
    return {key: x for key, x in members(node).items() if not key.endswith(own)}


def batch_axes(x):
    return (0, *range(2, x.ndim))


def trailing_axes(scale):
    return tuple(range(-scale.squeeze().ndim, 0))


def batch_norm(given, *_):
    x, momentum = given["x"], given["momentum"]
    axes = batch_axes(x)
    y, mean, inverse = formulas.norm(x, given["scale"], given["bias"], given["epsilon"], axes)
    batch = {"mean": mean, "variance": x.var(axes, ddof=1, keepdims=True)}
    return {"y": y, "mean": mean, "inv_variance": inverse} | {
        f"next_running_{name}": (1 - momentum) * given[f"prev_running_{name}"] + momentum * new
        for name, new in batch.items()
    }


def layer_norm(given, *_, centres=True):
    axes = trailing_axes(given["scale"])
    y, mean, inverse = formulas.norm(**given, axes=axes, centres=centres)
    return {"y": y, "mean": mean, "inv_variance": inverse, "inv_rms": inverse}


def pointwise(given, attributes, _):
    mode = attributes.pop("operation")
    function = {"add": np.add, "relu_fwd": formulas.relu}[mode]
    return {"out_0": function(*given.values(), **attributes)}


def reduction(given, attributes, shapes):
    axes = tuple(axis for axis, length in enumerate(shapes["out"]) if length == 1)
    reduce = formulas.REDUCTIONS[attributes["mode"].lower()]
    return {"out": reduce(given["in"], axis=axes, keepdims=True)}


REFERENCES = BACKWARD | {
    "ConvolutionFwd": lambda given, how, _: {"y": formulas.convolution(**given, **how)},
    "Batchnorm": batch_norm,
    "BatchnormInference": lambda x, *_: {
        "y": (x["x"] - x["mean"]) * x["inv_variance"] * x["scale"] + x["bias"]
    },
    "Layernorm": layer_norm,
    "RMSNorm": lambda given, *_: layer_norm(given, centres=False),
    "Matmul": lambda given, *_: {"c": formulas.matmul(**given)},
    "Pointwise": pointwise,
    "Reduction": reduction,
    "ResampleFwd": lambda given, how, _: {"y": formulas.resample(**given, **how)[0]},
    "Sdpa": lambda given, how, _: attention_reference.forward(given, how),
    "SdpaBackward": lambda given, how, _: attention_reference.backward(given, how),
}


def kind_of(node):
    return node["type"].removesuffix("Attributes")


def rounded(x, tensor):
    """In the tensor's shape, and as its file would hold it."""
    x = np.reshape(x, tensor["dims"])
    if tensor["data_type"] == "bfloat16":
        return torch.tensor(x).bfloat16().float().numpy()
    return x.astype({"float": "f4", "half": "f2", "int32": "i4"}[tensor["data_type"]])


def saved_by_forward(node, given):
    """What must agree with the node's other inputs."""
    kind, saved = kind_of(node), {}
    if "seq_len_q" in given:
        for port, x in [("seq_len_q", given["q"]), ("seq_len_kv", given["k"])]:
            saved[port] = np.linspace(1, x.shape[2], len(x)).astype(int)
    if kind == "SdpaBackward":
        forward = attention_reference.forward(given, attributes_of(node))
        saved |= {port: forward[port] for port in ["o", "stats"]}
    elif kind.endswith("normBackward"):
        x = given["x"].astype(float)
        axes = batch_axes(x) if kind == "BatchnormBackward" else trailing_axes(given["scale"])
        _, saved["mean"], saved["inv_variance"] = formulas.norm(x, 1, 0, 1e-2, axes)
    return saved


def evaluate(graph):
    """Seeded inputs, and the results in float64, by uid."""
    tensors = {tensor["uid"]: tensor for tensor in graph["tensors"]}
    produced = {
        uid
        for node in graph["nodes"]
        for uid in node.get("outputs", {}).values()
        if uid is not None
    }
    baked = {
        uid: tensor["value"]
        for uid, tensor in tensors.items()
        if "value" in tensor and not tensor.get("is_runtime_pass_by_value")
    }
    inputs = {
        uid: rounded(random(*tensor["dims"], seed=uid), tensor)
        for uid, tensor in tensors.items()
        if uid not in produced | set(baked)
    }
    results = {}
    for node in graph["nodes"]:
        ports = ports_of(node)
        given = {port: inputs[uid] for port, uid in ports.items() if uid in inputs}
        for port, x in saved_by_forward(node, given).items():
            inputs[ports[port]] = rounded(x, tensors[ports[port]])
        known = {uid: x.astype(float) for uid, x in inputs.items()} | baked | results
        given = {port: known[uid] for port, uid in ports.items() if uid in known}
        shapes = {port: tensors[uid]["dims"] for port, uid in ports.items() if uid not in known}
        found = REFERENCES[kind_of(node)](given, attributes_of(node), shapes)
        results |= {ports[port]: found[port] for port in shapes}
    return inputs, {uid: x for uid, x in results.items() if not tensors[uid]["virtual"]}


def test_the_corpus_is_whole():
    assert len(FILES) == 25


def said_by(node):
    """The spelling of a choice may change its case."""
    return {key: x.lower() if isinstance(x, str) else x for key, x in members(node).items()}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_graph_matches_and_survives_export(path, tmp_path):
    graph = json.loads(path.read_text())
    tensors = {tensor["uid"]: tensor for tensor in graph["tensors"]}
    inputs, expected = evaluate(graph)
    inputs = {str(uid): x for uid, x in inputs.items()}
    actual = run(path, inputs)
    assert sorted(actual) == sorted(map(str, expected))
    for uid, x in expected.items():
        assert list(actual[str(uid)].shape) == tensors[uid]["dims"]
        error = np.linalg.norm(actual[str(uid)].ravel() - x.ravel()) / np.linalg.norm(x)
        assert error <= TOLERANCES[tensors[uid]["data_type"]]
    assert not any(g["flops"] and g["engine"] == "reference" for g in info(path)["groups"])

    copy = export(path, tmp_path)
    assert_same_bits(run(copy, inputs), actual)
    written = json.loads(copy.read_text())
    for given, kept in zip(graph["nodes"], written["nodes"], strict=True):
        added = said_by(kept).keys() - said_by(given).keys()
        assert said_by(given).items() <= said_by(kept).items()
        assert added <= {"attn_scale_value", "compute_data_type"}
    assert len(written["tensors"]) == len(tensors)
    for kept in written["tensors"]:
        given = {"is_runtime_pass_by_value": False} | tensors[kept["uid"]]
        given.pop("alignment", None)
        assert kept == given


@pytest.mark.parametrize("path", sorted(CORPUS.glob("templates/*.json")), ids=lambda x: x.stem)
def test_a_sweep_is_refused_as_one(path):
    assert "sweep" in refusal(path).removeprefix(f"opgraph: {path}")

"""hipDNN's backward attention against PyTorch's autograd, and the plans for both corpora."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from attention_reference import Node, alibi_slopes
from formats.hipdnn.attention_cases import BOTH_WAYS, backward_case, options_for
from formats.hipdnn.documents import encode
from support import ROOT, assert_close, info, run

CORPORA = Path(os.environ.get("OG_CORPORA", ROOT.parent / "shared" / "corpora"))


def loss_of_head(node, leaves, b, h):
    """Of the rows that see a key."""
    (queries, keys), heads = node.lengths(b), leaves["q"].shape[1]
    q = leaves["q"][b, h, :queries]
    k, v = (leaves[x].repeat_interleave(heads // leaves[x].shape[1], 1)[b, h, :keys] for x in "kv")
    bias = leaves.get("attn_mask", torch.zeros(1, dtype=q.dtype))
    bias = bias.expand(*leaves["q"].shape[:3], leaves["k"].shape[2])[b, h, :queries, :keys]
    if node.option("alibi_mask"):
        distances = torch.arange(keys) - torch.arange(queries)[:, None]
        bias = bias + distances.double() * alibi_slopes(heads)[h]
    bias = bias.masked_fill(~torch.tensor(node.is_seen(b, h)), -math.inf)
    live = bias.isfinite().any(1)
    weights = torch.softmax(q[live] @ k.T * node.scale + bias[live], 1)
    kept = torch.tensor(node.dropout(b, h)).expand(queries, keys)[live]
    return (weights * kept @ v * torch.tensor(node.matrix("do", b, h))[live]).sum()


@pytest.mark.parametrize("name", BOTH_WAYS)
def test_backward_matches_autograd(name):
    case = backward_case(name)
    ports = {"q": "dq", "k": "dk", "v": "dv", "attn_mask": "dbias"}
    leaves = {
        port: torch.tensor(x, dtype=torch.float64, requires_grad=True)
        for port, x in case.inputs.items()
        if port in ports
    }
    node = Node(case.inputs, case.attributes)
    sum(loss_of_head(node, leaves, *at) for at in np.ndindex(leaves["q"].shape[:2])).backward()
    expected = {ports[port]: leaf.grad.float().numpy() for port, leaf in leaves.items()}
    results = run(encode(case.graph()), case.arrays(case.inputs), **options_for(case))
    assert_close(results, case.arrays(expected), 1e-5)


def files_with(folder, word):
    paths = sorted((CORPORA / folder).rglob("*.json"))
    return [path for path in paths if f'"{word}"' in path.read_text()]


def name_of(path):
    return path.stem


FUSIONS = "onednn-graph/complex_fusion"
FORWARD = files_with(FUSIONS, "SoftMax") + files_with("hipdnn", "SdpaAttributes")
BACKWARD = files_with(FUSIONS, "Exp") + files_with("hipdnn", "SdpaBackwardAttributes")


def test_the_attention_files_are_found():
    assert (len(FORWARD), len(BACKWARD)) == (37, 10)


@pytest.mark.parametrize("path", FORWARD, ids=name_of)
def test_forward_attention_is_one_call_with_no_tensor_in_the_workspace(path):
    report = info(path, threads=1)
    calls = [group["calls"] for group in report["groups"]]
    if '"Dropout"' in path.read_text():  # training: its random mask is drawn beforehand
        assert calls[-1] == "attention"
        return
    assert calls in (["attention"], ["int8-attention"])
    # All of the workspace is the threads' own scratch, for the heads that they have in hand.
    assert info(path, threads=2)["workspace_bytes"] >= 2 * report["workspace_bytes"] - 256


@pytest.mark.parametrize("path", BACKWARD, ids=name_of)
def test_backward_attention_is_all_on_tuned_kernels(path):
    assert {group["engine"] for group in info(path)["groups"]} == {"cpu"}

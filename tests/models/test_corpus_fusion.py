"""In the vendors' graphs, each convolution or matrix product is tuned, and fused with its epilogue.

The files are only compiled.
"""

import json
import os
from pathlib import Path

import pytest

from support import info

CORPORA = Path(os.environ["OG_CORPORA"])


def op_kinds(path):
    document = json.loads(path.read_text(encoding="utf-8-sig"))
    return [op.get("kind") or op["type"] for op in document.get("graph") or document["nodes"]]


def count_products(kinds):
    return sum(kind.startswith(("Conv", "MatMul", "Matmul")) for kind in kinds)


def is_attention(path):
    kinds = op_kinds(path)
    return "mha" in path.parts or any(kind.startswith("Sdpa") for kind in kinds)


FILES = [
    path
    for path in sorted(
        [
            *CORPORA.glob("onednn-graph/**/*.json"),
            *CORPORA.glob("hipdnn/*.json"),
            *CORPORA.glob("hipdnn/derived/conv3d_bias.1*.json"),
        ]
    )
    if count_products(op_kinds(path)) or is_attention(path)
]

# Groups besides those of the products.
OTHER_GROUPS = {
    "binary-matmul-binary-f32": "ten float32 multiplications come before the product",
}


def test_the_corpora_are_there():
    assert len(FILES) > 100


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_products(path):
    groups = info(path, disable="stripe-convolutions")["groups"]  # which joins several
    products = [group for group in groups if group["flops"]]
    assert products
    assert {group["engine"] for group in products} == {"cpu"}
    if is_attention(path):
        return
    assert len(products) == count_products(op_kinds(path))
    assert len(groups) == len(products) + (path.stem in OTHER_GROUPS), groups
    for group in products:
        calls = group["calls"].split("+")
        assert set(calls[calls.index(group["kernel"]) + 1 :]) <= {"copy"}, "the epilogue runs apart"


def test_a_group_lists_the_ops_that_rules_did_away_with():
    path = CORPORA / "onednn-graph/complex_fusion/mha/sdpa-plain-implicit-causal-mask-fp32-bs1.json"
    (group,) = info(path)["groups"]
    assert sorted(group["sources"]) == sorted(
        op["id"] for op in json.loads(path.read_text())["graph"]
    )
    assert group["refusal"] == "its result is an output"

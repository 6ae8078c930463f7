"""Files that are cut short, corrupted, or no models at all."""

import numpy as np
import pytest
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto

import support
from formats.onnx.encoding import delimited, tag, varint, with_graph_fields
from support import make_graph, node, random

FEEDS = {"x": random(1, 2, 4, 4)}
WEIGHTS = random(2, 2, 3, 3)
BRANCHES = {
    "then_branch": make_graph([node("Reshape", "b shape", "r")], {}, "r"),
    "else_branch": make_graph([node("Softmax", "b", "r", axis=1)], {}, "r"),
}
WHOLE = support.make_model(
    [
        node("Conv", "x kernel", "a", name="filter", pads=[1] * 4, strides=[1, 2]),
        node("MaxPool", "a", "b", kernel_shape=[2, 2]),
        node("If", "c", "y", **BRANCHES),
    ],
    FEEDS,
    "y",
    {"kernel": WEIGHTS, "shape": np.int64([2, -1]), "c": np.True_},
).SerializeToString()


def test_the_undamaged_model_runs():
    support.assert_close(support.run(WHOLE, FEEDS), support.run_onnxruntime(WHOLE, FEEDS))


def test_a_file_that_is_cut_anywhere_is_called_truncated():
    for size in range(2, len(WHOLE)):
        assert "truncated" in support.refusal(WHOLE[:size], FEEDS), size


@pytest.mark.parametrize(
    ("landmark", "place"),
    [(WEIGHTS.tobytes(), "initializer 'kernel'"), (b"strides", "node 'filter'")],
    ids=["initializer", "node"],
)
def test_a_truncation_is_placed(landmark, place):
    size = WHOLE.index(landmark) + 3
    message = support.refusal(WHOLE[:size])
    assert place in message
    assert f"after {size} bytes" in message


def test_no_corrupted_byte_crashes():
    flips = np.random.default_rng(0).integers(1, 256, len(WHOLE))
    for position, flip in enumerate(flips):
        damaged = bytearray(WHOLE)
        damaged[position] ^= flip
        process, _ = support.attempt(bytes(damaged), FEEDS)
        assert not support.crashed(process), (position, process.stderr)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.example/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"PK\3\4" + bytes(40), "zip archive"),
        (bytes(64), "not an ONNX model"),
        (WHOLE + b"\x0b", f"damaged at byte {len(WHOLE)}"),
        (WHOLE + tag(ModelProto, "graph", 0) + b"\1", "wrong encoding"),
        (WHOLE + tag(ModelProto, "graph", 2) + varint(2**64 - 1), "truncated"),
        (
            WHOLE + delimited(ModelProto, "graph", tag(GraphProto, "node", 2) + b"\5"),
            "past the end",
        ),
        (WHOLE.replace(b"filter", b"fil\0er"), "zero byte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_is_refused(contents, cause):
    assert cause in support.refusal(contents)


def test_fields_from_the_future_are_skipped():
    unknown = [
        varint(999 << 3 | encoding) + value
        for encoding, value in ((0, varint(-1)), (1, bytes(8)), (2, b"\2ab"), (5, bytes(4)))
    ]
    support.assert_same_bits(
        support.run(WHOLE + b"".join(unknown), FEEDS), support.run(WHOLE, FEEDS)
    )


def nested_ifs(depth):
    """A model whose output is its input, passed down through that many branches."""
    leaf = make_graph([], {}, "x")
    graph = leaf.SerializeToString()
    for _ in range(depth):
        then = AttributeProto(name="then_branch", type=AttributeProto.GRAPH).SerializeToString()
        then += delimited(AttributeProto, "g", graph)
        choice = node("If", "c", "y", else_branch=leaf).SerializeToString()
        graph = delimited(GraphProto, "node", choice + delimited(NodeProto, "attribute", then))
        graph += make_graph([], {}, "y").SerializeToString()
    return with_graph_fields(graph, [], FEEDS, [], {"c": np.True_})


def test_nesting_is_bounded():
    support.assert_close(support.run(nested_ifs(30), FEEDS), {"y": FEEDS["x"]})
    message = support.refusal(nested_ifs(3000), FEEDS)
    assert "nested too deeply" in message and "(the limit nesting)" in message

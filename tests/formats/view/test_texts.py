"""The text listing, and DOT as Graphviz draws it."""

import numpy as np
import pytest

import support
from formats.view.viewing import (
    AWKWARD,
    STAGES,
    awkward_model,
    branching,
    quoted,
    small_cnn,
    transformer,
)


def test_the_listing_has_a_line_for_each_op(view):
    nodes = [
        support.node("Conv", ["x", "w"], "c", pads=[1, 1], name="conv"),
        support.node("Clip", ["c", "", "top"], "h"),
        support.node("Split", "h", "y z", axis=1, num_outputs=2),
    ]
    weights = {"w": support.random(4, 3, 3), "top": np.float32(0.5)}
    model = support.make_model(nodes, {"x": ("f", ["batch", 3, 8])}, "y z", weights)
    assert view.text(model, None, "--stage=imported").splitlines() == [
        "input x: float32[batch,3,8]",
        "constant w: float32[4,3,3]",
        "constant top: float32[] = 0.5",
        "c: float32[batch,4,8] = Conv(x, w) pads=[1,1]  # conv",
        "h: float32[batch,4,8] = Clip(c, (), top)",
        "y: float32[batch,2,8], z: float32[batch,2,8] = Split(h) axis=1 num_outputs=2",
        "output y",
        "output z",
    ]


def test_the_listing_indents_groups_and_subgraphs(view):
    lines = view.text(*small_cnn()).splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("Group 0: Conv+Relu  # "))
    assert lines[start + 2] == "  v1_0: float32[1,32,16,16] = Relu(v0_0)  # stem_relu"
    text = view.text(branching(), None, "--stage=imported")
    assert "  then_branch:\n    input h: float32[2,3]\n    Sin_out: float32[2,3] = Sin(h)" in text


def drawn(item):
    return [stroke["text"] for stroke in item.get("_ldraw_", []) if stroke["op"] == "T"]


def clusters(picture):
    return [item for item in picture["objects"] if item["name"].startswith("cluster")]


def test_dot_has_a_cluster_for_each_group(view):
    picture = view.dot(*small_cnn())
    titles = [drawn(item)[0] for item in picture["objects"]]
    plan = support.info(*small_cnn())
    assert [drawn(cluster)[0] for cluster in clusters(picture)] == [
        f"Group {i}: {group['ops']}" for i, group in enumerate(plan["groups"])
    ]
    mix = clusters(picture)[1]
    assert [titles[node] for node in mix["nodes"]] == ["Conv", "Add", "Relu"]
    assert "engine: cpu" in drawn(mix)
    into_add = [edge for edge in picture["edges"] if titles[edge["head"]] == "Add"]
    assert sorted(titles[edge["tail"]] for edge in into_add) == ["Conv", "Relu"]
    assert drawn(into_add[0]) == ["float32[1,32,16,16]"]


def test_dot_nests_groups_in_blocks(view):
    picture = view.dot(*transformer((5, 8)))
    blocks = [item for item in clusters(picture) if drawn(item)[0].startswith("Block")]
    assert len(blocks) == 5
    assert all(block["subgraphs"] for block in blocks)


def test_dot_draws_both_branches(view):
    picture = view.dot(branching(), None, "--stage=imported")
    held = {
        drawn(cluster)[0]: sorted(drawn(picture["objects"][node])[0] for node in cluster["nodes"])
        for cluster in clusters(picture)
    }
    assert held == {"then_branch": ["Sin", "Sin_out", "h"], "else_branch": ["Cos", "Cos_out", "h"]}


@pytest.mark.parametrize("stage", STAGES)
def test_awkward_names_stay_text(view, stage):
    model, inputs = awkward_model()
    picture = view.dot(model, inputs, "--stage", stage)
    assert len(picture["objects"]) - len(clusters(picture)) == 3 * len(AWKWARD)
    assert len(picture["edges"]) == 2 * len(AWKWARD)
    lines = {line for item in picture["objects"] for line in drawn(item)}
    text = view.text(model, inputs, "--stage", stage)
    assert all(character >= " " or character == "\n" for character in text)
    for name in AWKWARD:
        assert {quoted(name), quoted(f"x{name}"), quoted(f"y{name}")} <= lines
        assert f"= Add({quoted(f'x{name}')}, {quoted(f'w{name}')})  # {quoted(name)}\n" in text


def test_a_long_name_is_cut_between_characters_and_stray_bytes_are_spelt_out(view):
    nodes = [
        support.node("Relu", "x", "h", name="é" * 20000),
        support.node("Neg", "h", "y", name="@@"),
    ]
    model = support.make_model(nodes, {"x": ("f", [2])}, "y").SerializeToString()
    picture = view.dot(model.replace(b"@@", b"\xff\xc3"))
    lines = {line for item in picture["objects"] for line in drawn(item)}
    assert {'"' + "é" * 49 + "...", '"\\xff\\xc3"'} <= lines

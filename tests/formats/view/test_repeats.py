"""Folding repeated blocks. No node here has a name."""

import pytest

import support
from formats.view.viewing import STAGES, facts, groups, inside, title, titles, transformer
from sketch import Sketch


def blocks(view):
    return [node for node in view.graph.node if "boxes" in facts(node)]


@pytest.mark.parametrize("stage", STAGES)
def test_each_layer_is_one_box_though_the_first_holds_more(view, stage):
    shown = view.check(*transformer((6, 8)), "--stage", stage)
    assert [block.op_type for block in blocks(shown)] == [f"Block A{i}" for i in range(1, 7)]
    assert len(shown.graph.node) <= 10
    for block in blocks(shown)[1:]:
        assert len(block.output) == 1
        assert "LayerNormalization" in titles(inside(shown, block))[0]


def test_layers_of_another_width_are_another_series(view):
    model, inputs = transformer((3, 8), (4, 12))
    shown = view.check(model, inputs)
    assert " ".join(block.op_type[6:] for block in blocks(shown)) == "A1 A2 A3 B1 B2 B3 B4"
    plan = support.info(model, inputs)
    assert [title(call) for call in groups(shown)] == [group["ops"] for group in plan["groups"]]
    for block in blocks(shown):
        held = groups(shown, inside(shown, block))
        assert int(facts(block)["flops"]) == sum(int(facts(x).get("flops", 0)) for x in held)


def test_flat_folds_nothing(view):
    assert blocks(view.check(*transformer((6, 8)), "--flat")) == []


def test_a_small_graph_is_left_as_it_is(view):
    assert blocks(view.check(*transformer((2, 8)))) == []


@pytest.mark.parametrize(
    "ops",
    [["Sin"] * 60, ["Sin", "Cos"] * 30, [("Sin", "Cos")[i.bit_count() % 2] for i in range(8)] * 8],
    ids=["one", "two", "eight"],
)
def test_a_block_is_the_shortest_period_if_that_has_three_boxes(view, ops):
    s = Sketch()
    x = s.input(4)
    for op in ops:
        x = getattr(s, op)(x)
    shown = view.check(s.model(x), s.inputs, "--stage=imported")
    assert [facts(block)["boxes"] for block in blocks(shown)] == ["8"] * 8 * (len(ops) == 64)

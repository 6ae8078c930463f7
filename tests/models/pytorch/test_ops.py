"""Each translation against eager mode: results, their strides, and gradients."""

import pytest
import torch

from models.pytorch.comparing import (
    assert_all_ran_in_opgraph,
    assert_same,
    compiled,
    with_gradients,
)
from models.pytorch.op_cases import CASES
from opgraph.torch._support import TABLE


def inputs_of(name, learns):
    return [
        x if isinstance(x, torch.Tensor) else torch.randn(x, requires_grad=learns)
        for x in CASES[name][1]
    ]


def check(name, **options):
    function, _, learns, stays = CASES[name]
    inputs = inputs_of(name, learns)
    actual = with_gradients(compiled(function, **options), inputs)
    assert_same(actual, with_gradients(function, inputs))
    return stays


@pytest.fixture(scope="module")
def reached():
    """For each case that has run, the rows of the table that it used."""
    return {}


@pytest.mark.parametrize("name", CASES)
def test_with_fixed_shapes(name, reached, monkeypatch):
    def noting(op, translation):
        return lambda *arguments: (reached[name].add(op), translation(*arguments))[1]

    reached[name] = set()
    for op, translation in TABLE.items():
        monkeypatch.setitem(TABLE, op, noting(op, translation))
    assert_all_ran_in_opgraph(but=check(name))


def test_the_cases_reach_the_whole_table(reached, monkeypatch):
    for name in CASES.keys() - reached.keys():
        test_with_fixed_shapes(name, reached, monkeypatch)
    assert {str(op) for op in TABLE.keys() - set().union(*reached.values())} == set()


@pytest.mark.parametrize("name", CASES)
def test_with_symbolic_shapes(name):
    check(name, dynamic=True)

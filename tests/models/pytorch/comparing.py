"""Holding the compiled form of a function against eager mode."""

import torch
from torch.utils._pytree import tree_leaves

import opgraph.torch

TOLERANCES = {torch.bfloat16: 2e-2, torch.float16: 3e-3}


def compiled(function, **options):
    return torch.compile(function, backend="opgraph", **{"fullgraph": True, **options})


def assert_same(actual, expected, tolerance=None):
    """In shape and type, and to a share of each tensor's largest finite magnitude."""
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    for i, (a, e) in enumerate(zip(actual, expected, strict=True)):
        allowed = 0
        if isinstance(e, torch.Tensor) and e.is_floating_point() and e.numel() > 0:
            largest = float(e.detach().nan_to_num(0, 0, 0).abs().max())
            allowed = (tolerance or TOLERANCES.get(e.dtype, 1e-4)) * largest
        torch.testing.assert_close(
            a, e, rtol=0, atol=allowed, equal_nan=True, msg=lambda text, i=i: f"result {i}: {text}"
        )


def with_gradients(function, inputs, parameters=()):
    """The results, and the gradients of a seeded weighting of them."""
    torch.manual_seed(1)
    results = tree_leaves(function(*inputs))
    sources = [x for x in (*inputs, *parameters) if x.requires_grad]
    targets = [y for y in results if y.requires_grad]
    weights = [torch.randn(y.shape).to(y.dtype) for y in targets]
    return results, sources and torch.autograd.grad(targets, sources, weights)


def leftovers():
    return {each.op: each.cause for report in opgraph.torch.reports() for each in report.leftovers}


def assert_all_ran_in_opgraph(but=()):
    assert any(report.segments for report in opgraph.torch.reports())
    assert leftovers().keys() <= set(but), leftovers()

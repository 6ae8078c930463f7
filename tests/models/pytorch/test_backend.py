"""What a user of torch.compile relies on, apart from the ops."""

import copy
import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import opgraph.torch
from manual import execute, snippet
from models.pytorch.comparing import (
    assert_all_ran_in_opgraph,
    assert_same,
    compiled,
    leftovers,
    with_gradients,
)
from opgraph import _native
from support import PYTHON_BUILD


def small_cnn():
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 5))


def small_transformer():
    return nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation="gelu", batch_first=True)


def spy_on(monkeypatch, name):
    """Returns the list of the arguments that a native function gets from now on."""
    calls, function = [], getattr(_native, name)
    monkeypatch.setattr(_native, name, lambda *all: (calls.append(all), function(*all))[1])
    return calls


def test_it_is_found_by_name_needs_no_compiler_and_starts_no_threads():
    program = """if True:
        import os, torch
        torch.set_num_threads(2)
        x = torch.randn(512, 512)
        torch.compile(lambda x: (x @ x).relu(), backend="aot_eager")(x)
        threads = len(os.listdir("/proc/self/task"))
        y = torch.compile(lambda x: (x @ x).relu(), backend="opgraph")(x)
        assert len(os.listdir("/proc/self/task")) == threads
        assert torch.allclose(y, (x @ x).relu(), atol=1e-2)
        assert (torch.full((1 << 20,), 1e-40) * 2).count_nonzero() == 1 << 20  # none is flushed
        import opgraph.torch
        print(*opgraph.torch.reports())
    """
    environment = os.environ | {"PYTHONPATH": str(PYTHON_BUILD), "PATH": "", "CXX": "/none"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed == "inference: 2 of 2 ops and 100.0% of the FLOPs run in opgraph, in 1 call\n"


LAYOUTS = {
    "transposed": lambda x: x.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0),
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "sliced": lambda x: x.repeat(1, 2, 2, 3)[:, 1:4, ::2, 1::3],
    "expanded": lambda x: x[:1, :, :1].expand_as(x),
    "overlapping": lambda x: x.as_strided(x.shape, (5, 3, 2, 1), 7),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tensors_cross_as_they_lie(layout, monkeypatch):
    def function(x):
        return x.sin() + 1, F.conv2d(x, w).flatten(1), x @ x.mT

    calls = spy_on(monkeypatch, "run_at")
    x, w = LAYOUTS[layout](torch.randn(2, 3, 6, 8)), torch.randn(4, 3, 2, 2)
    actual, expected = compiled(function)(x), function(x)
    assert_same(actual, expected)
    assert [y.stride() for y in actual] == [y.stride() for y in expected]
    assert_all_ran_in_opgraph()
    [(_, _, addresses)] = calls
    assert {x.data_ptr(), *(y.data_ptr() for y in actual)} <= set(addresses)


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (small_cnn, [(2, 3, 8, 9), (5, 3, 13, 6), (3, 3, 20, 20)]),
        (small_transformer, [(2, 5, 16), (3, 9, 16), (7, 2, 16)]),
    ],
)
def test_one_graph_serves_all_shapes(make, shapes):
    model = make()
    twin = copy.deepcopy(model)
    ours = compiled(twin)
    for shape in shapes:
        x = torch.randn(shape)
        torch._dynamo.mark_dynamic(x, [0, 2, 3] if x.dim() == 4 else [0, 1])
        expected = with_gradients(model, [x], model.parameters())
        actual = with_gradients(ours, [x], twin.parameters())
        assert_same(actual[0], expected[0])
        assert_same(*(torch.cat([g.flatten() for g in each[1]]) for each in (actual, expected)))
        assert_same(list(twin.buffers()), list(model.buffers()))
    assert [report.kind for report in opgraph.torch.reports()] == ["forward", "backward"]
    assert_all_ran_in_opgraph()


def test_numbers_that_change_and_tensors_that_are_empty():
    def function(x, n, factor):
        return torch.cat([x[n:] * factor, x[:n] + n]).sum(0) / x.shape[0]

    ours = compiled(function)
    for rows, n, factor in [(5, 2, 0.5), (6, 3, 1.5), (7, 4, -2.0), (4, 4, 3.0), (0, 0, 1.0)]:
        x = torch.randn(rows, 3)
        assert_same(ours(x, n, factor), function(x, n, factor))


def test_shapes_that_depend_on_elements():
    def function(x):
        return (x[x.sum(1) > 0].exp() @ x.T).sum(0).tanh() * 2

    ours = compiled(function)
    for x in torch.randn(6, 3), torch.randn(6, 3), -torch.ones(6, 3):
        assert_same(ours(x), function(x))


def test_writes_reach_the_callers_tensors():
    def function(x, y, cache, at):
        before = x * 2
        x[1:].mul_(y[0]).relu_()
        y.t().add_(1)
        cache.index_copy_(0, at, x[:1] + before[:1])
        return before, x + y, cache.sum(0)

    inputs = torch.randn(3, 4), torch.randn(3, 4), torch.zeros(5, 4), torch.tensor([3])
    twins = copy.deepcopy(inputs)
    ours = compiled(function)
    for _ in range(2):
        assert_same((ours(*twins), twins), (function(*inputs), inputs))
    assert_all_ran_in_opgraph()


def test_inputs_that_share_memory():
    def function(x, y):
        x.add_(1)
        return x * y

    base = torch.randn(10)
    twin = base.clone()
    assert_same(
        (compiled(function)(twin[:6], twin[4:]), twin), (function(base[:6], base[4:]), base)
    )


def test_results_share_memory_as_in_eager_mode():
    def function(x):
        y = x.exp()
        return x, x[1], x.clone(), x + 0, y, y.t(), y.clone(), x.exp(), torch.ones(2)

    def sharing(results):
        storages = [y.untyped_storage().data_ptr() for y in (x, *results)]
        return [storages.index(each) for each in storages]

    x, ours = torch.randn(3, 4), compiled(function)
    first = ours(x)
    assert sharing(first) == sharing(function(x))
    for y in first[2:]:
        y.zero_()
    assert_same(ours(x), function(x))


@pytest.mark.parametrize(
    ("make", "shape"), [(small_cnn, (4, 3, 12, 12)), (small_transformer, (2, 5, 16))]
)
def test_bfloat16_autocast(make, shape):
    """Both round, but not at the same places. So each is held against float32."""
    model, x = make(), torch.randn(shape)

    def flat(function):
        results, gradients = with_gradients(function, [x], model.parameters())
        return results[0], torch.cat([g.flatten() for g in gradients])

    exact = flat(model)
    with torch.autocast("cpu", torch.bfloat16):
        actual, eager = flat(compiled(model)), flat(model)
        with torch.no_grad():
            assert_same(compiled(model)(x), model(x), 2e-2)
    for a, e, truth in zip(actual, eager, exact, strict=True):
        assert a.dtype == e.dtype
        assert 0 < (a - truth).norm() < 2 * (e - truth).norm()
    assert_all_ran_in_opgraph()


@pytest.mark.parametrize(("activation", "norms_first"), [("relu", False), ("gelu", True)])
@torch.no_grad()
def test_the_fast_paths_of_pytorchs_own_transformer_layers(activation, norms_first):
    options = {"activation": activation, "norm_first": norms_first, "batch_first": True}
    layer = nn.TransformerEncoderLayer(16, 2, 32, **options).eval()
    for parameter in layer.parameters():
        parameter.normal_(0, 0.5)

    def function(x, causal, padding):
        masks = (None, None), (causal, None), (None, padding), (causal, padding)
        return [layer(x, *pair) for pair in masks], layer.self_attn(x, x, x)

    positions = torch.arange(5)
    inputs = (
        torch.randn(2, 5, 16),
        positions > positions[:, None],
        positions > torch.tensor([[2], [3]]),
    )
    assert_same(compiled(function)(*inputs), function(*inputs))
    assert_all_ran_in_opgraph()


def descend(model, x):
    with torch.enable_grad():
        model(x).square().sum().backward()
    torch.optim.SGD(model.parameters(), 0.1, fused=True).step()


CHANGES = {
    "in_place": lambda model, x: model[0].weight.mul_(2),
    "through_data": lambda model, x: model[-1].weight.data[1, 2].add_(5),
    "new_data": lambda model, x: setattr(model[0].weight, "data", -model[0].weight),
    "new_parameter": lambda model, x: setattr(model[0], "weight", nn.Parameter(-model[0].weight)),
    "through_numpy": lambda model, x: model[0].weight.detach().numpy().fill(0.5),
    "state_dict": lambda model, x: model.load_state_dict(small_cnn().state_dict()),
    "statistics": lambda model, x: (model.train()(x), model.eval()),
    "optimiser": descend,
}


@torch.no_grad()
def test_weights_are_packed_once_and_again_when_they_change(monkeypatch):
    model, x = small_cnn().eval(), torch.randn(2, 3, 8, 8)
    ours, opened = compiled(model), spy_on(monkeypatch, "open_session")
    for count, (name, change) in enumerate(CHANGES.items(), 1):
        before = [ours(x) for _ in range(3)][-1]
        assert len(opened) == count, name
        change(model, x)
        assert_same(ours(x), copy.deepcopy(model)(x))
        assert not torch.allclose(ours(x), before), name


@torch.no_grad()
def test_weights_that_keep_changing_are_not_packed_each_time(monkeypatch):
    model, x = nn.Linear(8, 8), torch.randn(2, 8)
    ours, opened = compiled(model), spy_on(monkeypatch, "open_session")
    for _ in range(10):
        model.weight.add_(1)
        assert_same(ours(x), x @ model.weight.T + model.bias)
    assert len(opened) == 2
    for _ in range(20):
        assert_same(ours(x), x @ model.weight.T + model.bias)
    assert len(opened) == 3


@torch.no_grad()
def test_without_packing_any_write_is_seen():
    model, x = nn.Linear(300, 300), torch.randn(2, 300)
    shared = model.weight.detach().numpy()
    ours = compiled(model, options={"pack_weights": False})
    ours(x)
    shared[7, 11] += 5
    assert_same(ours(x), model(x))
    with pytest.raises(Exception, match="the only option is 'pack_weights', not 'other'"):
        compiled(lambda x: x + 1, options={"other": 1})(x)


def test_models_of_one_kind_keep_their_own_weights_and_are_freed():
    x = torch.randn(2, 3, 8, 8)
    with torch.inference_mode():
        models = [small_cnn().eval() for _ in range(3)]
        call = compiled(lambda model, x: model(x))
        for model in models * 2:
            assert_same(call(model, x), model(x))
    weight = weakref.ref(model[0].weight)
    del model, models
    gc.collect()
    assert weight() is None


def test_several_threads_may_call():
    torch.set_num_threads(2)
    model = small_cnn().eval().requires_grad_(False)
    ours, inputs = compiled(model), torch.randn(12, 2, 3, 32, 32).unbind()
    ours(inputs[0])
    with ThreadPoolExecutor(4) as threads:
        assert_same(list(threads.map(ours, inputs)), list(map(model, inputs)))


def test_the_manuals_first_example():
    model, x = nn.Sequential(nn.Linear(4, 6), nn.Dropout(), nn.ReLU()), torch.randn(3, 4)
    assert_same(execute("docs/pytorch.md python", model=model, x=x)["y"], model(x))
    assert_all_ran_in_opgraph()


def test_the_report_says_what_stayed_and_why(capsys):
    def function(x, w):
        y = (x @ w).sort().values
        return (y @ w).relu(), x.double() @ w.double()

    inputs = torch.randn(4, 8), torch.randn(8, 8)
    assert_same(compiled(function)(*inputs), function(*inputs))
    [report] = opgraph.torch.reports()
    assert (report.flops, report.share) == (3 * 2 * 4 * 8 * 8, pytest.approx(2 / 3))
    execute("docs/pytorch.md#what-stayed-with-pytorch python")
    assert capsys.readouterr().out == snippet("docs/pytorch.md#what-stayed-with-pytorch text")


@pytest.mark.parametrize("index", [-1, 5])
def test_a_bad_index_raises_pytorchs_error_and_harms_nothing(index):
    table = nn.Embedding(5, 3).requires_grad_(False)
    ours = compiled(table)
    with pytest.raises(IndexError, match="out of range"):
        ours(torch.tensor([0, index]))
    assert_same(ours(torch.tensor([0, 4])), table.weight[[0, 4]])
    assert leftovers() == {}


def test_a_graph_break_and_checkpointing():
    first, second = nn.Linear(4, 6), nn.Linear(6, 2)

    def function(x):
        y = torch.utils.checkpoint.checkpoint(lambda x: first(x).tanh(), x, use_reentrant=False)
        torch._dynamo.graph_break()
        return second(y)

    inputs, parameters = [torch.randn(3, 4)], [*first.parameters(), *second.parameters()]
    actual = with_gradients(compiled(function, fullgraph=False), inputs, parameters)
    assert_same(actual, with_gradients(function, inputs, parameters))
    assert len(opgraph.torch.reports()) == 4
    assert_all_ran_in_opgraph()

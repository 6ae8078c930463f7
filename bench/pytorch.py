"""Compares torch.compile's backend "opgraph" with eager mode and Inductor.

Suites: zoo (first calls and inference), training and digits.
It fails if a result differs from eager's.
"""

import argparse
import copy
import functools
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
import torch._inductor.config
import torchvision
import transformers
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

import opgraph.torch
from bench import zoo
from bench.measure import TOLERANCE
from bench.report import print_markdown, summary

BATCH = 8
LEAST_SHARE = 0.95

# Two processes, in a network of their own that has only loopback.
TORCHRUN = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
TORCHRUN += ["sh", "env", "GLOO_SOCKET_IFNAME=lo", sys.executable, "-m", "torch.distributed.run"]
TORCHRUN += ["--nproc-per-node", "2", "--master-addr", "127.0.0.1"]

failures: list[str] = []


def check(is_right: bool, failure: str) -> None:
    if not is_right:
        failures.append(failure)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that no model finds what another has left in the compilers' caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments).result()


def compiled(model: nn.Module, backend: str) -> Any:
    """Of a copy. With `fullgraph`, the reports cover the whole model."""
    return torch.compile(copy.deepcopy(model), backend=backend, fullgraph=True)


def share_of_flops() -> float:
    reports = opgraph.torch.reports()
    return sum(each.share * each.flops for each in reports) / sum(each.flops for each in reports)


def largest_error(actual: Any, expected: Any) -> float:
    """As a share of each tensor's largest magnitude."""
    pairs = zip(tree_leaves(actual), tree_leaves(expected), strict=True)
    return float(torch.stack([(a - e).abs().max() / e.abs().max() for a, e in pairs]).max())


def time_by_turns(
    calls: Mapping[str, Callable[[], Any]], options: argparse.Namespace
) -> dict[str, list[float]]:
    """In ms. The first call of each turn only warms the caches."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(options.rounds):
        for name, call in calls.items():
            call()
            end = time.perf_counter() + options.seconds
            while (start := time.perf_counter()) < end:
                call()
                times[name].append((time.perf_counter() - start) * 1000)
    return times


def lead(times: Mapping[str, list[float]], pick: Callable[[Iterable[float]], float]) -> float:
    peers = [pick(each) for name, each in times.items() if name != "opgraph"]
    return min(peers) / pick(times["opgraph"])


def timing_cells(times: Mapping[str, list[float]]) -> list[str]:
    cells = [f"{min(each):.4g} ({statistics.median(each):.4g})" for each in times.values()]
    return [*cells, f"{lead(times, min):.2f} ({lead(times, statistics.median):.2f})"]


def clocks() -> Tensor:
    """The time, and the CPU time of this process and its children."""
    now = os.times()
    return torch.tensor([now.elapsed, sum(now[:4])], dtype=torch.float64)


@torch.no_grad()
def infer(name: str, options: argparse.Namespace) -> tuple[Any, ...]:
    """opgraph goes first, and so pays for what Dynamo does once in a process."""
    torch.set_num_threads(options.threads)
    torch._inductor.config.freezing = True
    case = zoo.build(name)
    models = {"opgraph": compiled(case.model, "opgraph"), "eager": case.model}
    models["inductor"] = compiled(case.model, "inductor")
    calls = {key: functools.partial(m, *case.inputs.values()) for key, m in models.items()}
    results, first_calls = {}, {}
    with tempfile.TemporaryDirectory() as empty:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty
        for key, call in calls.items():
            start = clocks()
            results[key] = call()
            first_calls[key] = (clocks() - start).tolist()
        times = time_by_turns(calls, options)
    error = largest_error(results["opgraph"], results["eager"])
    return times, first_calls, error, share_of_flops()


def inference(options: argparse.Namespace) -> None:
    rows, starts, timings = [], [], {}
    for name in options.models or zoo.MODELS:
        timings[name], first_calls, error, share = in_new_process(infer, name, options)
        check(error <= TOLERANCE, f"{name} differs from eager mode by {error:.1e}")
        check(share >= LEAST_SHARE, f"only {share:.1%} of {name}'s FLOPs run in opgraph")
        rows.append([name, *timing_cells(timings[name]), f"{error:.0e}", f"{share:.0%}"])
        pairs = zip(first_calls["opgraph"], first_calls["inductor"], strict=True)
        starts.append([name, *(f"{a:.1f} / {b:.1f} ({a / b:.2f})" for a, b in pairs)])
        print(*rows[-1], *starts[-1][1:], file=sys.stderr)
    print_markdown(["model", "opgraph", "eager", "Inductor", "ratio", "error", "FLOPs"], rows)
    for title, pick in (("minima", min), ("medians", statistics.median)):
        print(f"By the {title}:", summary({name: lead(t, pick) for name, t in timings.items()}))
    print_markdown(["first call", "ours / Inductor's, s", "the same in CPU time"], starts)


def resnet18() -> tuple[nn.Module, Tensor, Tensor]:
    images = torch.randn(BATCH, 3, 224, 224)
    return torchvision.models.resnet18(), images, torch.randint(1000, [BATCH])


def minilm() -> tuple[nn.Module, Tensor, Tensor]:
    config = transformers.BertConfig(num_hidden_layers=6, hidden_size=384, intermediate_size=1536)
    model = zoo.FirstOutput(transformers.BertForSequenceClassification(config), ["input_ids"])
    return model, torch.randint(config.vocab_size, (BATCH, 128)), torch.randint(2, [BATCH])


def gradients(model: Any, x: Tensor, labels: Tensor) -> list[Tensor]:
    torch.manual_seed(0)
    loss = nn.functional.cross_entropy(model(x), labels)
    return list(torch.autograd.grad(loss, list(model.parameters())))


def distance(actual: list[Tensor], expected: list[Tensor]) -> float:
    """Of all gradients as one vector, over its length."""
    a, e = (torch.cat([x.flatten().double() for x in each]) for each in (actual, expected))
    return float((a - e).norm() / e.norm())


def step(model: Any, optimiser: torch.optim.Optimizer, x: Tensor, labels: Tensor) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(nn.functional.cross_entropy(model(x), labels))
    optimiser.step()


def train(make: Callable[[], Any], options: argparse.Namespace) -> tuple[Any, ...]:
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    model, x, labels = make()
    models = {"opgraph": compiled(model, "opgraph"), "eager": model}
    ours, eager = (gradients(each, x, labels) for each in models.values())
    wide = x.double() if x.is_floating_point() else x
    exact = gradients(copy.deepcopy(model).double(), wide, labels)
    errors = distance(ours, eager), distance(ours, exact), distance(eager, exact)
    optimisers = (torch.optim.SGD(m.parameters(), 1e-3, momentum=0.9) for m in models.values())
    steps = {
        name: functools.partial(step, each, next(optimisers), x, labels)
        for name, each in models.items()
    }
    return time_by_turns(steps, options), errors


def training(options: argparse.Namespace) -> None:
    """A ReLU whose input is all but 0 may fall either way, in eager mode too. So the gradients are
    also held against float64's."""
    rows = []
    for make in (resnet18, minilm):
        times, errors = in_new_process(train, make, options)
        is_right = errors[0] <= TOLERANCE or errors[1] <= 2 * errors[2]
        check(is_right, f"{make.__name__}'s gradients differ from eager mode's")
        rows.append([make.__name__, *timing_cells(times), *(f"{error:.0e}" for error in errors)])
    errors_head = "from eager", "from float64", "eager from float64"
    print_markdown(["model", "opgraph", "eager", "ratio", *errors_head], rows)


def digits(options: argparse.Namespace) -> None:
    rows = []
    for processes, launcher in (("1", [sys.executable]), ("2", TORCHRUN)):
        command = [*launcher, "-m", "examples.digits.train_compiled"]
        ours, eager = (
            int(subprocess.check_output(command + flags).split()[0]) for flags in ([], ["--eager"])
        )
        check(ours >= eager - 2, f"on {processes} processes, {ours} digits are right, not {eager}")
        rows.append([processes, str(ours), str(eager)])
    print_markdown(["processes", "right with opgraph", "in eager mode"], rows)


SUITES = {"zoo": inference, "training": training, "digits": digits}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="of the zoo; by default all")
    parser.add_argument("--suites", default=" ".join(SUITES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each turn")
    options = parser.parse_args()
    if not {*options.suites.split()} <= SUITES.keys() or not {*options.models} <= zoo.MODELS.keys():
        parser.error(f"the suites are {', '.join(SUITES)}; the models {', '.join(zoo.MODELS)}")
    for suite in options.suites.split():
        SUITES[suite](options)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()

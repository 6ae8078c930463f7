"""Compares opgraph with ONNX Runtime, OpenVINO and the roofline, on the zoo and a large GEMM."""

import argparse
import dataclasses
import statistics
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from bench.measure import RUNTIMES, Method, Result, measure
from bench.peer import OUR_PACKAGE, PEERS
from bench.roofline import Limits, last_level_cache_bytes, streamed_weight_bytes

GEMM_SIZE = 2048
LEAST_ROUNDS = 3

# The peers' time for this model is mostly Python's, so the summary leaves it out.
OVERHEAD_MODEL = "mlp"


def write_gemm(folder: Path) -> None:
    """A single MatMul with a constant right-hand side, laid out as the zoo's models are."""
    a, b = np.random.default_rng(0).standard_normal((2, GEMM_SIZE, GEMM_SIZE), dtype=np.float32)
    matrix = f"float[{GEMM_SIZE}, {GEMM_SIZE}]"
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f"gemm ({matrix} a) => ({matrix} c) {{ c = MatMul(a, b) }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(b, "b"))
    onnx.save(model, folder / "model.onnx")
    (folder / "inputs").mkdir()
    np.save(folder / "inputs" / "a.npy", a)


def table_row(name: str, result: Result, weight_bytes: int, limits: Limits) -> list[str]:
    compute_ms, memory_ms = limits.compute_ms(result.flops), limits.memory_ms(weight_bytes)
    floor_ms = max(compute_ms, memory_ms)
    return [
        name,
        *(f"{result.min_ms(each):.4g} ({result.median_ms(each):.4g})" for each in RUNTIMES),
        *(f"{result.ratio(peer):.2f}" for peer in PEERS),
        f"{floor_ms:.3g}{' (DRAM)' if memory_ms > compute_ms else ''}",
        f"{floor_ms / result.min_ms('opgraph'):.0%}",
    ]


def print_markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in (head, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print()


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print("Times are in ms: the minimum (the median). A ratio is the peer's minimum over ours.\n")
    head = ["model", *RUNTIMES, *(f"{peer} ratio" for peer in PEERS), "roofline", "share"]
    print_markdown(head, rows)


def print_summary(results: dict[str, Result]) -> None:
    for peer in PEERS:
        ratios = {
            name: each.ratio(peer) for name, each in results.items() if name != OVERHEAD_MODEL
        }
        if ratios:
            worst = min(ratios, key=ratios.__getitem__)
            print(
                f"Against {peer} {version(peer)}, over {len(ratios)} of the models: geometric mean "
                f"{statistics.geometric_mean(ratios.values()):.2f}, worst {ratios[worst]:.2f} "
                f"({worst})"
            )


def print_gemm(result: Result, limits: Limits) -> None:
    print(f"float32 GEMM, {GEMM_SIZE} cubed:")
    for runtime in RUNTIMES:
        ms = result.min_ms(runtime)
        share = limits.compute_ms(result.flops) / ms
        print(f"  {runtime:12}{result.flops / ms / 1e6:6.1f} GFLOP/s, {share:.1%} of the FMA peak")


def print_python_call(result: Result) -> None:
    ours, theirs = (1e3 * result.median_ms(each) for each in (OUR_PACKAGE, "onnxruntime"))
    print(
        f"A call on {OVERHEAD_MODEL} from Python, by the median: {ours:.2f} µs, which is "
        f"{ours / theirs:.0%} of ONNX Runtime's {theirs:.2f} µs"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: all that are in the zoo")
    parser.add_argument("--build", type=Path, default="build", help="holds opgraph and limits")
    parser.add_argument("--zoo", type=Path, default=".zoo", help="where zoo.py exported to")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=LEAST_ROUNDS)
    parser.add_argument("--seconds", type=float, default=1, help="per runtime, model and round")
    args = parser.parse_args()
    if args.rounds < LEAST_ROUNDS:
        parser.error(f"a fair comparison takes at least {LEAST_ROUNDS} rounds")
    exported = sorted(model.parent.name for model in args.zoo.glob("*/model.onnx"))
    if not exported or not set(args.models) <= set(exported):
        parser.error(f"the zoo at {args.zoo} holds: {' '.join(exported) or 'nothing'}")
    args.models = args.models or exported
    return args


def main() -> None:
    args = parse_arguments()
    method = Method(args.build.resolve() / "opgraph", args.threads, args.rounds, args.seconds)
    limits = Limits(last_level_cache_bytes())

    def measure_with_limits(name: str, folder: Path) -> Result:
        """A shared machine's speed drifts, so its limits are measured throughout."""
        print(f"measuring {name}", file=sys.stderr)
        limits.measure(args.build.resolve() / "limits", args.threads)
        peers = (*PEERS, OUR_PACKAGE) if name == OVERHEAD_MODEL else method.peers
        return measure(folder, dataclasses.replace(method, peers=peers))

    results = {name: measure_with_limits(name, args.zoo / name) for name in args.models}
    with tempfile.TemporaryDirectory() as scratch:
        write_gemm(Path(scratch))
        gemm = measure_with_limits("gemm", Path(scratch))

    print(
        f"Threads: {args.threads}. FMA peak ({limits.isa}): {limits.flops_per_second / 1e9:.0f} "
        f"GFLOP/s. DRAM: {limits.bytes_per_second / 1e9:.1f} GB/s. "
        f"Last-level cache: {limits.cache_bytes / 2**20:.0f} MiB."
    )
    weights = {
        name: streamed_weight_bytes(onnx.load(args.zoo / name / "model.onnx").graph)
        for name in results
    }
    print_table([table_row(name, results[name], weights[name], limits) for name in results])
    print_summary(results)
    if OVERHEAD_MODEL in results:
        print_python_call(results[OVERHEAD_MODEL])
    print_gemm(gemm, limits)

    mismatches = [
        f"{name}: {mismatch}"
        for name, result in {**results, "gemm": gemm}.items()
        for mismatch in sorted(result.mismatches)
    ]
    if mismatches:
        sys.exit("\n".join(mismatches))
    print("All outputs agree within the float32 tolerance.")


if __name__ == "__main__":
    main()

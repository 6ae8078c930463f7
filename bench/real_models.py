"""Checks trained models against ONNX Runtime, in results and time. Fetches those that it lacks."""

import argparse
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

from bench.measure import LEAST_ROUNDS, Method, Result, measure
from bench.report import print_markdown
from bench.trained import WRITERS, fetch
from bench.zoo import write_atomically

ORACLE = "onnxruntime"
SLOWEST = 1.2  # times the oracle's time


def table_row(name: str, result: Result) -> list[str]:
    return [
        name,
        f"{result.min_ms('opgraph'):.4g}",
        f"{result.min_ms(ORACLE):.4g}",
        f"{1 / result.ratio(ORACLE):.2f}",
        f"{result.error:.0e}",
    ]


def shortcomings(result: Result) -> list[str]:
    is_slow = result.min_ms("opgraph") > SLOWEST * result.min_ms(ORACLE)
    return sorted(result.mismatches) + [f"takes over {SLOWEST} times {ORACLE}'s time"] * is_slow


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("models", nargs="*", help=f"default: {' '.join(WRITERS)}")
    parser.add_argument("--build", type=Path, default="build", help="holds opgraph")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=LEAST_ROUNDS)
    parser.add_argument("--seconds", type=float, default=0.5, help="per runtime, model and round")
    args = parser.parse_args()
    if unknown := set(args.models) - set(WRITERS):
        parser.error(f"unknown models: {' '.join(sorted(unknown))}")
    return args


def main() -> None:
    args = parse_arguments()
    opgraph = args.build.resolve() / "opgraph"
    method = Method(opgraph, args.threads, args.rounds, args.seconds, peers=(ORACLE,))
    rows, complaints = [], []
    for name in args.models or WRITERS:
        if not (args.folder / name).exists():
            write_atomically(args.folder / name, partial(fetch, name))
        print(f"measuring {name}", file=sys.stderr)
        try:
            result = measure(args.folder / name, method)
        except subprocess.CalledProcessError:  # It has given its cause on stderr.
            complaints.append(f"{name}: does not run")
            continue
        rows.append(table_row(name, result))
        complaints += [f"{name}: {each}" for each in shortcomings(result)]
    print(f"Threads: {args.threads}. {ORACLE} {version(ORACLE)}.\n")
    print_markdown(["model", "opgraph, ms", f"{ORACLE}, ms", "share of its time", "error"], rows)
    if complaints:
        sys.exit("\n".join(complaints))


if __name__ == "__main__":
    main()

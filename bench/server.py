"""How soon a run ends once it is cancelled, what an idle process costs, and whether memory grows.

Usage: python -m bench.server [--build FOLDER] [--zoo FOLDER] [MODEL]...
"""

import argparse
import contextlib
import importlib
import resource
import sys
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.peer import Tensors
from bench.report import print_markdown

MOMENTS = 8
LONGEST_WAIT = 1.0  # seconds, before a run is cancelled


def seconds_to_stop(opgraph: Any, session: Any, feed: Tensors, delay: float) -> float:
    options, ends = opgraph.RunOptions(), []

    def run() -> None:
        with contextlib.suppress(opgraph.Cancelled):
            session.run(None, feed, options)
        ends.append(time.perf_counter())

    thread = threading.Thread(target=run)
    thread.start()
    time.sleep(delay)
    start = time.perf_counter()
    options.terminate = True
    thread.join()
    return max(0, ends[0] - start)


def cancelling(opgraph: Any, folder: Path) -> list[str]:
    """The worst of several moments: in a first run, a warm one, and the reference engine's."""
    feed = {path.stem: np.load(path) for path in (folder / "inputs").glob("*.npy")}

    def worst(session: Any, span: float, is_cold: bool) -> str:
        times = []
        for moment in range(MOMENTS):
            if is_cold:
                session.trim()
            times.append(seconds_to_stop(opgraph, session, feed, span * (moment + 0.5) / MOMENTS))
        return f"{1e3 * max(times):.0f}"

    def timed_run(session: Any) -> float:
        start = time.perf_counter()
        session.run(None, feed)
        return time.perf_counter() - start

    session = opgraph.InferenceSession(folder / "model.onnx")
    first, warm = timed_run(session), timed_run(session)
    warm_cell = worst(session, warm, is_cold=False)
    plain = opgraph.InferenceSession(
        folder / "model.onnx", opgraph.SessionOptions(engine="reference")
    )
    cells = warm_cell, worst(session, first, is_cold=True), worst(plain, LONGEST_WAIT, False)
    return [folder.name, *cells]


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def long_life(opgraph: Any) -> None:
    session = opgraph.InferenceSession(Path(__file__).parents[1] / "examples/digits/model.onnx")
    for count, batch in enumerate(np.random.default_rng(0).integers(1, 200, 10000), 1):
        session.run(None, {"images": np.zeros((batch, 1, 8, 8), np.float32)})
        if count in (1000, 10000):
            print(f"After {count} runs of 199 shapes: {resident_megabytes():.1f} MB resident")
    start = time.process_time()
    time.sleep(2)
    print(f"The next two idle seconds: {1e3 * (time.process_time() - start):.2f} ms of CPU\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--zoo", type=Path, default=Path(".zoo"))
    parser.add_argument("models", nargs="*")
    args = parser.parse_args()
    sys.path.insert(0, str(args.build / "python"))
    opgraph = importlib.import_module("opgraph")
    long_life(opgraph)
    folders = [args.zoo / name for name in args.models]
    folders = folders or sorted(path.parent for path in args.zoo.glob("*/model.onnx"))
    rows = [cancelling(opgraph, folder) for folder in folders]
    print_markdown(["ms to stop", "warm", "first run", "reference engine"], rows)


if __name__ == "__main__":
    main()

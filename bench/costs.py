"""What a model costs beside a warm run: starting, memory, new shapes and denormal numbers."""

import dataclasses
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.measure import Method, run_once
from bench.peer import load_session, time_calls
from bench.report import print_markdown

SHARERS = 8


def first_run(package: str, model: Path, inputs: Path, method: Method) -> dict[str, float]:
    command = [sys.executable, "-m", "bench.first_run", package, model, inputs, method.threads]
    environment = os.environ | {"PYTHONPATH": str(method.opgraph.with_name("python"))}
    found: dict[str, float] = json.loads(
        subprocess.check_output(list(map(str, command)), env=environment)
    )
    return found


def shared_bytes(model: Path, inputs: Path, method: Method) -> list[int]:
    """What the processes hold together once they run: of files, and in all. A page counts once."""
    command = [method.opgraph, "bench", model, "--inputs", inputs, "--threads=1", "--seconds=600"]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen(list(map(str, command)))) for _ in range(SHARERS)
        ]
        for process in processes:
            stack.callback(process.kill)
        time.sleep(4)
        totals = "".join(Path(f"/proc/{each.pid}/smaps_rollup").read_text() for each in processes)
    found = (re.findall(rf"^{name}: *(\d+) kB", totals, re.M) for name in ("Pss_File", "Pss"))
    return [1024 * sum(map(int, each)) for each in found]


def start_row(folder: Path, method: Method) -> list[str]:
    model, inputs = folder / "model.onnx", folder / "inputs"
    with tempfile.TemporaryDirectory() as scratch:
        packed = Path(scratch, "model.og")
        subprocess.run([method.opgraph, "convert", model, packed, "--prepack"], check=True)
        ways = [("onnxruntime", model), ("opgraph", model), ("opgraph", packed)]
        rounds = [[first_run(*way, inputs, method) for way in ways] for _ in range(method.rounds)]
        shared = shared_bytes(packed, inputs, method)
    theirs, ours, prepacked = (min(x["ms"] for x in way) for way in zip(*rounds, strict=True))
    their_peak, our_peak, _ = (max(x["peak_mb"] for x in way) for way in zip(*rounds, strict=True))
    return [
        folder.name,
        f"{theirs:.0f}",
        *(f"{ms:.0f} ({ms / theirs:.2f})" for ms in (ours, prepacked)),
        f"{their_peak:.0f}",
        f"{our_peak:.0f} ({our_peak / their_peak:.2f})",
        "{:.2f} ({:.2f})".format(*(each / model.stat().st_size for each in shared)),
    ]


def print_starts(folders: list[Path], method: Method) -> None:
    print("Times to the first result in ms, and memory in MB (as shares of ONNX Runtime's).\n")
    head = ["model", "ONNX Runtime", "from ONNX", "prepacked", "its peak", "our peak"]
    head.append(f"{SHARERS} processes over the weights: mapped (all)")
    print_markdown(head, [start_row(folder, method) for folder in folders])


def print_new_lengths(folder: Path, method: Method) -> None:
    """For a model whose inputs all have the open length as their last axis."""
    sys.path.insert(0, str(method.opgraph.with_name("python")))
    whole = {path.stem: np.load(path) for path in (folder / "inputs").glob("*.npy")}
    inputs = dict(whole)
    _, call = load_session("opgraph", folder / "model.onnx", inputs, method.threads)
    call()
    extras = []
    for length in range(17, 128, 3):
        inputs |= {name: np.ascontiguousarray(x[..., :length]) for name, x in whole.items()}
        first, *warm = time_calls(call, 4, 0)
        extras.append(first - statistics.median(warm))
    extra = statistics.median(extras)
    print(f"{folder.name} at a new length takes {extra:.2f} ms more, by the median.\n")


def print_denormals(folders: list[Path], method: Method) -> None:
    """For models whose inputs are floats."""
    method = dataclasses.replace(method, seconds=method.seconds / 2)
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            faint = Path(scratch)
            (faint / "inputs").mkdir()
            (faint / "model.onnx").symlink_to((folder / "model.onnx").resolve())
            for path in (folder / "inputs").glob("*.npy"):
                np.save(faint / "inputs" / path.name, np.load(path) * np.float32(1e-39))
            rounds = [
                [run_once("opgraph", x, faint / "out", method)["min_ms"] for x in (folder, faint)]
                for _ in range(2 * method.rounds)
            ]
        usual, denormal = map(min, zip(*rounds, strict=True))
        print(f"{folder.name} on denormal inputs takes {denormal / usual:.2f} times as long.")
    print()

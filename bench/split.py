"""A model, not a measurement, of how evenly work would divide among many threads.

Each fused group takes its time on one thread, in equal tasks, of which the busiest thread gets the
count rounded up. Barriers, caches and the speed of memory are left out.
"""

import json
import math
import subprocess
from pathlib import Path
from typing import Any

from bench.report import print_markdown

THREAD_COUNTS = (16, 64)


def efficiency(times: list[float], tasks: list[int], threads: int) -> float:
    longest = (ms * math.ceil(n / threads) / n for ms, n in zip(times, tasks, strict=True))
    return sum(times) / (threads * sum(longest))


def groups_of(opgraph: Path, command: str, folder: Path, threads: int) -> Any:
    arguments = [folder / "model.onnx", "--inputs", folder / "inputs", f"--threads={threads}"]
    printed = subprocess.check_output(list(map(str, [opgraph, command, *arguments, "--json"])))
    return json.loads(printed)["groups"]


def print_split(opgraph: Path, folders: list[Path]) -> None:
    rows = []
    for folder in folders:
        times = [group["ms"] for group in groups_of(opgraph, "profile", folder, 1)]
        rows.append([folder.name])
        for threads in THREAD_COUNTS:
            tasks = [group["tasks"] for group in groups_of(opgraph, "info", folder, threads)]
            rows[-1].append(f"{efficiency(times, tasks, threads):.0%}")
    print("Modelled, not measured: the share of the time in which threads would have work.\n")
    print_markdown(["model", *(f"{count} threads" for count in THREAD_COUNTS)], rows)

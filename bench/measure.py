"""Runs a model in each runtime by turns, and checks that their outputs agree."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.peer import PEERS

RUNTIMES = ("opgraph", *PEERS)
TOLERANCE = 1e-4  # of an output's largest magnitude
LEAST_ROUNDS = 3
WARMUP = 3
RUNS = 5


@dataclass(frozen=True)
class Method:
    opgraph: Path
    threads: int
    rounds: int
    seconds: float
    peers: tuple[str, ...] = tuple(PEERS)
    environment: dict[str, str] = field(default_factory=dict)
    precision: str = "f32"


@dataclass
class Result:
    """Each runtime's `rounds` are the objects that it printed."""

    rounds: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    mismatches: set[str] = field(default_factory=set)
    error: float = 0  # the largest of opgraph's

    @property
    def flops(self) -> float:
        return self.rounds["opgraph"][0]["flops"]

    def min_ms(self, runtime: str) -> float:
        return min(each["min_ms"] for each in self.rounds[runtime])

    def median_ms(self, runtime: str) -> float:
        return statistics.median(each["median_ms"] for each in self.rounds[runtime])

    def ratio(self, peer: str) -> float:
        """Above 1, opgraph is the faster."""
        return self.min_ms(peer) / self.min_ms("opgraph")

    def lead(self, peers: Iterable[str] = PEERS) -> float:
        """The ratio to the fastest of them."""
        return min(map(self.ratio, peers))


def run_once(runtime: str, folder: Path, outputs: Path, method: Method) -> dict[str, float]:
    """Uses a process of its own, since a runtime's idle threads spin."""
    if runtime == "opgraph":
        command = [method.opgraph, "bench", "--json"]
    else:
        command = [sys.executable, Path(__file__).with_name("peer.py"), runtime]
    options = {
        "inputs": folder / "inputs",
        "outputs": outputs,
        "threads": method.threads,
        "warmup": WARMUP,
        "runs": RUNS,
        "seconds": method.seconds,
        "precision": method.precision,
    }
    command += [folder / "model.onnx", *(f"--{name}={value}" for name, value in options.items())]
    environment = (
        os.environ | method.environment | {"PYTHONPATH": str(method.opgraph.with_name("python"))}
    )
    printed = subprocess.check_output(list(map(str, command)), env=environment)
    timings: dict[str, float] = json.loads(printed)
    return timings


def output_errors(actual_folder: Path, expected_folder: Path) -> dict[str, float]:
    """As shares of the largest magnitudes. Infinite for a NaN, or another shape or type."""

    def error(file: Path) -> float:
        actual, expected = np.load(actual_folder / file.name), np.load(file)
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return np.inf
        expected = expected.astype(np.float64)
        distance = np.abs(actual - expected).max()
        return float(np.nan_to_num(distance and distance / np.abs(expected).max(), nan=np.inf))

    return {file.stem: error(file) for file in expected_folder.iterdir()}


def differing_outputs(
    actual_folder: Path, expected_folder: Path, tolerance: float = TOLERANCE
) -> list[str]:
    errors = output_errors(actual_folder, expected_folder)
    return [name for name, error in errors.items() if error > tolerance]


def measure(folder: Path, method: Method, outputs: Path | None = None) -> Result:
    """`folder` holds model.onnx and inputs/. The first peer's outputs count as right. Each
    runtime's are left in a folder of its name in `outputs`."""
    result, runtimes = Result(), ("opgraph", *method.peers)
    oracle = method.peers[0]
    for _ in range(method.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            kept = outputs or Path(scratch)
            for runtime in runtimes:
                timings = run_once(runtime, folder, kept / runtime, method)
                result.rounds.setdefault(runtime, []).append(timings)
            result.mismatches.update(
                f"{runtime}'s '{name}' differs from {oracle}'s"
                for runtime in runtimes
                for name in differing_outputs(kept / runtime, kept / oracle)
            )
            errors = output_errors(kept / "opgraph", kept / oracle)
            result.error = max(result.error, *errors.values())
    return result

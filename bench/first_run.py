"""Prints the time from opening a model to its first result, and the process's peak memory."""

import importlib
import json
import re
import sys
import time
from pathlib import Path

import numpy as np

from bench.peer import load_session


def main(package: str, model: str, folder: str, threads: str) -> None:
    inputs = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    importlib.import_module(package)
    start = time.perf_counter()
    _, call = load_session(package, Path(model), inputs, int(threads))
    call()
    ms = 1e3 * (time.perf_counter() - start)
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    print(json.dumps({"ms": ms, "peak_mb": int(peak) * 1024 / 1e6}))


if __name__ == "__main__":
    main(*sys.argv[1:])

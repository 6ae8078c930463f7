"""Times one model from Python, as `opgraph bench --json` times it from C."""

import argparse
import functools
import importlib
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

# The names of a model's outputs, and a call that computes them in that order.
Loaded = tuple[list[str], Callable[[], Any]]


# Each runtime is imported only where it is used, so that the other's threads never start.
def load_session(
    package: str, model: Path, inputs: Tensors, threads: int, precision: str = "f32"
) -> Loaded:
    if precision != "f32":
        raise ValueError(f"{package} is only timed in float32")
    runtime = importlib.import_module(package)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return names, lambda: session.run(names, inputs)


def load_openvino(model: Path, inputs: Tensors, threads: int, precision: str) -> Loaded:
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": precision,  # The default is bf16 where the CPU has it.
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    request, names = compiled.create_infer_request(), [x.any_name for x in compiled.outputs]
    return names, lambda: request.infer(inputs, share_inputs=True, share_outputs=True).values()


Loader = Callable[[Path, Tensors, int, str], Loaded]

PEERS: dict[str, Loader] = {
    "onnxruntime": functools.partial(load_session, "onnxruntime"),
    "openvino": load_openvino,
}
OUR_PACKAGE = "opgraph-python"
LOADERS = PEERS | {OUR_PACKAGE: functools.partial(load_session, "opgraph")}


def time_calls(call: Callable[[], object], runs: int, seconds: float) -> list[float]:
    """Milliseconds per call, for at least `runs` calls and `seconds` seconds."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < runs or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=LOADERS)
    parser.add_argument("model", type=Path)
    for folder in ("--inputs", "--outputs"):
        parser.add_argument(folder, type=Path, required=True)
    for count in ("--threads", "--warmup", "--runs"):
        parser.add_argument(count, type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--precision", default="f32")
    args = parser.parse_args()

    inputs = {path.stem: np.load(path) for path in args.inputs.glob("*.npy")}
    names, call = LOADERS[args.peer](args.model, inputs, args.threads, args.precision)
    time_calls(call, args.warmup, 0)
    times = time_calls(call, args.runs, args.seconds)
    args.outputs.mkdir(parents=True, exist_ok=True)
    for name, array in zip(names, call(), strict=True):
        np.save(args.outputs / f"{quote(name, safe='')}.npy", array)
    print(json.dumps({"min_ms": min(times), "median_ms": statistics.median(times)}))


if __name__ == "__main__":
    main()

"""MiniLM's throughput in one and in two one-CPU actors of Ray Data, and in plain processes.

Usage: python -m bench.ray_throughput [--build FOLDER] [--rounds N]
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from bench import ray_cluster

ROWS, TOKENS = 16, 128
BATCHES = 16  # for each worker
Span = tuple[int, float, float]  # a batch's process, start and end


def model_path() -> str:
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def make_batches(count: int) -> list[Any]:
    return list(np.random.default_rng(0).integers(2000, 30000, (count, ROWS, TOKENS)))


class Worker:
    def __init__(self, path: str) -> None:
        from opgraph import SessionOptions
        from opgraph.ray import Predictor

        self.predictor = Predictor(path, SessionOptions(intra_op_num_threads=1))

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        start, ids = time.monotonic(), batch["data"]
        tokens = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        embeddings = self.predictor(tokens)["last_hidden_state"].mean(axis=1)
        span = os.getpid(), start, time.monotonic()
        return {"embedding": embeddings, "span": np.tile(span, (len(ids), 1))}


def rows_per_second(spans: list[Span], workers: int) -> float:
    """From when each worker has done its first batch, to when one has done its last.

    A batch that lies partly in that time counts in part. Gaps between batches count against it.
    """
    ends = [[end for pid, _, end in spans if pid == each] for each in {span[0] for span in spans}]
    if len(ends) != workers:
        raise RuntimeError(f"{len(ends)} of {workers} workers got batches")
    first, last = max(map(min, ends)), min(map(max, ends))
    shares = (max(0, min(end, last) - max(start, first)) / (end - start) for _, start, end in spans)
    return ROWS * sum(shares) / (last - first)


def in_actors(count: int) -> list[Span]:
    import ray

    results = ray.data.from_numpy(make_batches(count * BATCHES)).map_batches(
        Worker,
        fn_constructor_args=(model_path(),),
        compute=ray.data.ActorPoolStrategy(size=count),
        num_cpus=1,
    )
    return [tuple(batch["span"][0]) for batch in results.iter_batches(batch_size=ROWS)]


def work_alone(path: str) -> list[Span]:
    worker = Worker(path)
    return [tuple(worker({"data": ids})["span"][0]) for ids in make_batches(BATCHES)]


def in_processes(count: int) -> list[Span]:
    with multiprocessing.get_context("spawn").Pool(count) as pool:
        return [span for spans in pool.map(work_alone, [model_path()] * count) for span in spans]


def report(name: str, pairs: list[list[float]]) -> None:
    one, two = (statistics.median(each) for each in zip(*pairs, strict=True))
    ratios = ", ".join(f"{two / one:.2f}" for one, two in pairs)
    print(f"{name}: one {one:.1f} rows/s, two {two:.1f} rows/s; {two / one:.2f} times ({ratios})")


def measure_actors(rounds: int) -> None:
    import ray

    ray.init("auto")
    in_actors(2)  # Ray's own helpers start during the first dataset
    report("actors", [[rows_per_second(in_actors(n), n) for n in (1, 2)] for _ in range(rounds)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    package = str(args.build.resolve() / "python")
    sys.path.insert(0, package)
    rounds = range(args.rounds)
    report("processes", [[rows_per_second(in_processes(n), n) for n in (1, 2)] for _ in rounds])
    with ray_cluster.start([2], {"PYTHONPATH": f"{package}:{Path.cwd()}"}) as cluster:
        program = f"import bench.ray_throughput as it; it.measure_actors({args.rounds})"
        subprocess.run(cluster.command(sys.executable, "-c", program), check=True)


if __name__ == "__main__":
    main()

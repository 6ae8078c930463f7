"""Compares opgraph with oneDNN, on the float32 test graphs for which that has tuned code."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.measure import Method, differing_outputs
from bench.report import print_markdown, summary

GRAPHS = [
    "complex_fusion/mha/MHA-bert_large-inf-fp32-bs1.json",
    "complex_fusion/mha/sdpa-plain-implicit-causal-mask-fp32-bs1.json",
    "complex_fusion/mha/GQA-f32-v2.json",
    "complex_fusion/mlp/gated-mlp-f32.json",
    "pattern/f32/matmul_bias_post_ops_clip_fusion.json",
    "pattern/f32/conv_bias_add_fusion.json",
]


def seed_inputs(graph: Path, opgraph: Path, folder: Path) -> None:
    """Scalars are 1, which suits a scale and does no harm as a mask's value."""
    described = json.loads(subprocess.check_output([opgraph, "info", graph, "--json"]))
    folder.mkdir()
    for seed, port in enumerate(described["inputs"]):
        values = np.random.default_rng(seed).standard_normal(port["shape"]) / 4
        values = np.ones_like(values) if values.size == 1 else values
        np.save(folder / f"{port['name']}.npy", values.astype(port["dtype"]))


def best_times(graph: Path, oracle: Path, method: Method) -> tuple[float, float]:
    """Ours and oneDNN's, which must agree."""
    environment = os.environ | {"OMP_NUM_THREADS": str(method.threads)}
    with tempfile.TemporaryDirectory() as scratch:
        inputs, our_outputs, their_outputs = (Path(scratch, x) for x in ("in", "ours", "theirs"))
        seed_inputs(graph, method.opgraph, inputs)
        ours = [method.opgraph, "bench", graph, "--json", f"--threads={method.threads}"]
        commands = [
            [*ours, "--runs=5", "--seconds=1", "--outputs", our_outputs],
            [oracle, graph, "--bench", "--outputs", their_outputs],
        ]
        rounds = [
            json.loads(subprocess.check_output([*map(str, x), "--inputs", inputs], env=environment))
            for x in commands * method.rounds
        ]
        if differing := differing_outputs(our_outputs, their_outputs):
            raise ValueError(f"{graph.name}: outputs {differing} differ from oneDNN's")
    return min(x["min_ms"] for x in rounds[::2]), min(x["run_ms_min"] for x in rounds[1::2])


def print_onednn(corpus: Path, oracle: Path, method: Method) -> None:
    times = {Path(name).stem: best_times(corpus / name, oracle, method) for name in GRAPHS}
    rows = [[name, f"{a:.4g}", f"{b:.4g}", f"{b / a:.2f}"] for name, (a, b) in times.items()]
    print_markdown(["graph", "opgraph", "oneDNN", "ratio"], rows)
    print(f"Against oneDNN: {summary({name: b / a for name, (a, b) in times.items()})}\n")

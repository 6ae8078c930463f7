"""Compares opgraph with oneDNN, on test graphs for which that has tuned code."""

import json
import os
import runpy
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.measure import TOLERANCE, Method, differing_outputs
from bench.report import print_markdown, summary

FLOAT_GRAPHS = [
    "complex_fusion/mha/MHA-bert_large-inf-fp32-bs1.json",
    "complex_fusion/mha/sdpa-plain-implicit-causal-mask-fp32-bs1.json",
    "complex_fusion/mha/GQA-f32-v2.json",
    "complex_fusion/mlp/gated-mlp-f32.json",
    "pattern/f32/matmul_bias_post_ops_clip_fusion.json",
    "pattern/f32/conv_bias_add_fusion.json",
]
NARROW_GRAPHS = [
    "complex_fusion/mha/torchbench-sdpa-fwd-w-mask-bf16-f32.json",
    "complex_fusion/mha/sdpa-plain-wo-scale-int8-bs1.json",
    "complex_fusion/mha/codegemma-bf16-f32.json",
    "pattern/bf16/bf16_matmul_post_ops_sum_fusion.json",
    "pattern/int8/int8_conv_bias_relu_fusion.json",
    "pattern/int8/int8_bf16_conv_add_fusion.json",
]
NARROW_TOLERANCE = 2e-2  # a few steps of a byte or of a bfloat16
SEEDING = runpy.run_path(str(Path(__file__).parents[1] / "tests/models/onednn/seeding.py"))


def seed_inputs(graph: Path, folder: Path) -> None:
    """Those of the tests, which suit the graph's scales and masks."""
    folder.mkdir()
    for name, values in SEEDING["make_inputs"](json.loads(graph.read_bytes())).items():
        np.save(folder / f"{name}.npy", values)


def best_times(graph: Path, tolerance: float, oracle: Path, method: Method) -> tuple[float, float]:
    """Ours and oneDNN's, which must agree."""
    environment = os.environ | {"OMP_NUM_THREADS": str(method.threads)}
    with tempfile.TemporaryDirectory() as scratch:
        inputs, our_outputs, their_outputs = (Path(scratch, x) for x in ("in", "ours", "theirs"))
        seed_inputs(graph, inputs)
        ours = [method.opgraph, "bench", graph, "--json", f"--threads={method.threads}"]
        commands = [
            [*ours, "--runs=5", "--seconds=1", "--outputs", our_outputs],
            [oracle, graph, "--bench", "--outputs", their_outputs],
        ]
        rounds = [
            json.loads(subprocess.check_output([*map(str, x), "--inputs", inputs], env=environment))
            for x in commands * method.rounds
        ]
        if differing := differing_outputs(our_outputs, their_outputs, tolerance):
            raise ValueError(f"{graph.name}: outputs {differing} differ from oneDNN's")
    return min(x["min_ms"] for x in rounds[::2]), min(x["run_ms_min"] for x in rounds[1::2])


def print_onednn(corpus: Path, oracle: Path, method: Method) -> None:
    tolerances = dict.fromkeys(FLOAT_GRAPHS, TOLERANCE) | dict.fromkeys(
        NARROW_GRAPHS, NARROW_TOLERANCE
    )
    times = {
        Path(name).stem: best_times(corpus / name, tolerance, oracle, method)
        for name, tolerance in tolerances.items()
    }
    rows = [[name, f"{a:.4g}", f"{b:.4g}", f"{b / a:.2f}"] for name, (a, b) in times.items()]
    print_markdown(["graph", "opgraph", "oneDNN", "ratio"], rows)
    ratios = [(name, b / a) for name, (a, b) in times.items()]
    print(f"In float32: {summary(dict(ratios[: len(FLOAT_GRAPHS)]))}")
    print(f"In all: {summary(dict(ratios))}\n")

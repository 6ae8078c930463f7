"""The zoo in bfloat16, and some of it as ONNX Runtime's tool quantises it."""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

from bench import zoo
from bench.measure import Method, Result, measure, output_errors, run_once
from bench.report import print_markdown, summary

# As that tool's manual advises: static for convolutions, dynamic for transformers.
STATIC = ("resnet50", "mobilenet_v2")
DYNAMIC = ("minilm", "bert_base")


class Samples:
    def __init__(self, folder: Path) -> None:
        self.feeds = iter([{path.stem: np.load(path) for path in folder.glob("*.npy")}])

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def write_int8(source: Path, folder: Path) -> None:
    shutil.copytree(source / "inputs", folder / "inputs")
    files = source / "model.onnx", folder / "model.onnx"
    if source.name in DYNAMIC:
        quantization.quantize_dynamic(*files, per_channel=True)
        return
    unsigned = quantization.QuantType.QUInt8
    samples = Samples(source / "inputs")
    quantization.quantize_static(*files, samples, per_channel=True, activation_type=unsigned)


def measure_against_floats(
    folder: Path, source: Path, method: Method
) -> tuple[Result, dict[str, float]]:
    """Also gives each runtime's largest error against ONNX Runtime on `source` in float32."""
    print(f"measuring {folder.name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch, "exact")
        run_once("onnxruntime", source, exact, replace(method, precision="f32", seconds=0))
        result = measure(folder, method, Path(scratch))
        errors = {x: max(output_errors(Path(scratch, x), exact).values()) for x in result.rounds}
    return result, errors


def print_narrow(pairs: Iterable[tuple[Path, Path]], method: Method) -> None:
    runtimes = ("opgraph", *method.peers)
    found = {
        source.name: measure_against_floats(folder, source, method) for folder, source in pairs
    }
    leads = {name: result.lead(method.peers) for name, (result, _) in found.items()}
    rows = [
        [
            name,
            *(f"{result.min_ms(x):.4g} ({result.median_ms(x):.4g})" for x in runtimes),
            f"{leads[name]:.2f}",
            " / ".join(f"{errors[x]:.2%}" for x in runtimes),
        ]
        for name, (result, errors) in found.items()
    ]
    print_markdown(["model", *runtimes, "ratio", "errors"], rows)
    print(summary(leads), end="\n\n")


def print_bf16(folders: Iterable[Path], method: Method) -> None:
    print_narrow(((x, x) for x in folders), replace(method, peers=("openvino",), precision="bf16"))


def print_int8(root: Path, method: Method) -> None:
    pairs = [(root / "further" / f"{name}_int8", root / name) for name in (*STATIC, *DYNAMIC)]
    for folder, source in pairs:
        if not folder.exists():
            zoo.write_atomically(folder, partial(write_int8, source))
    print_narrow(pairs, method)

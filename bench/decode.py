"""Decoding token by token, beside the speed of memory, ONNX Runtime and llama.cpp."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from bench import further, gguf, zoo
from bench.decode_peer import TOKENS
from bench.measure import Method
from bench.report import print_markdown
from bench.roofline import Limits, streamed_weight_bytes


def dynamic_llama() -> zoo.Case:
    case = zoo.llama_decode(past=4)
    axes = {name: {2: "past"} for name in case.inputs if name.startswith("past")}
    return replace(case, dynamo=False, dynamic_axes=axes | {"attention_mask": {1: "total"}})


def write_int4(source: Path, folder: Path) -> None:
    folder.mkdir()
    quantizer = MatMulNBitsQuantizer(
        onnx.load(source), block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    onnx.save(quantizer.model.model, folder / "model.onnx")
    gguf.write_llama(zoo.llama_config(), folder / "model.gguf")


def run_once(
    package: str, model: Path, precision: str, logits: Path, method: Method
) -> dict[str, float]:
    command = [sys.executable, Path(__file__).with_name("decode_peer.py"), package, model, logits]
    options = [f"--threads={method.threads}", f"--precision={precision}"]
    environment = os.environ | {"PYTHONPATH": str(method.opgraph.with_name("python"))}
    found: dict[str, float] = json.loads(
        subprocess.check_output([*map(str, command), *options], env=environment)
    )
    return found


def llama_cpp_ms(program: Path, model: Path, method: Method) -> float:
    options = f"-p 0 -n {TOKENS} -r 1 -t {method.threads} -o json".split()
    (found,) = json.loads(
        subprocess.check_output([program, "-m", model, *options], stderr=subprocess.DEVNULL)
    )
    return float(found["avg_ns"]) / TOKENS / 1e6


def print_decoding(root: Path, llama_bench: Path, limits: Limits, method: Method) -> None:
    (floats,) = further.exported({"llama_dynamic": dynamic_llama}, root)
    nibbles = root / "llama_dynamic_int4"
    if not nibbles.exists():
        zoo.write_atomically(nibbles, partial(write_int4, floats / "model.onnx"))
    ways = {"float32": (floats, "f32"), "bf16": (floats, "bf16"), "int4": (nibbles, "f32")}
    ours: dict[str, list[float]] = {name: [] for name in ways}
    theirs: dict[Path, list[float]] = {floats: [], nibbles: []}
    llama_cpp, errors = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(method.rounds):
            limits.measure(method.opgraph.with_name("limits"), method.threads)
            for folder, times in theirs.items():
                logits = Path(scratch, f"{folder.name}.npy")
                times.append(
                    run_once("onnxruntime", folder / "model.onnx", "f32", logits, method)["mean_ms"]
                )
            for name, (folder, precision) in ways.items():
                logits = Path(scratch, "ours.npy")
                found = run_once("opgraph", folder / "model.onnx", precision, logits, method)
                ours[name].append(found["mean_ms"])
                expected = np.load(Path(scratch, f"{folder.name}.npy"))
                errors[name] = np.abs(np.load(logits) - expected).max() / np.abs(expected).max()
            llama_cpp.append(llama_cpp_ms(llama_bench, nibbles / "model.gguf", method))
    rows = []
    for name, (folder, precision) in ways.items():
        weights = streamed_weight_bytes(onnx.load(folder / "model.onnx").graph)
        size = weights / (2 if precision == "bf16" else 1) + found["mean_cache_bytes"]
        ms, peer = min(ours[name]), min(theirs[folder])
        share = 1e3 * size / limits.bytes_per_second / ms
        rows.append(
            [
                name,
                f"{ms:.2f}",
                f"{size / 1e6:.0f}",
                f"{share:.0%}",
                f"{peer:.2f}",
                f"{peer / ms:.2f}",
                f"{errors[name]:.1e}",
            ]
        )
    print(f"DRAM: {limits.bytes_per_second / 1e9:.1f} GB/s.\n")
    print_markdown(
        [
            "weights",
            "ms a token",
            "MB a token",
            "share of DRAM",
            "onnxruntime",
            "ratio",
            "difference",
        ],
        rows,
    )
    ratio = min(llama_cpp) / min(ours["int4"])
    print(f"llama.cpp in Q4_0: {min(llama_cpp):.2f} ms a token, a ratio of {ratio:.2f}\n")

"""The real MiniLM after `opgraph quantize`, against what ONNX Runtime's quantiser makes of it."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx import version_converter
from onnxruntime import quantization
from tokenizers import Tokenizer

from support import command, run, run_onnxruntime, save_tensors

NAME = "Xenova/all-MiniLM-L6-v2"
SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
CALIBRATION, HELD_OUT = SENTENCES[:32], SENTENCES[32:]


def tokenize(sentences):
    tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
    tokenizer.enable_padding()
    batch = tokenizer.encode_batch(sentences)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(x, field) for x in batch]) for name, field in fields.items()}


@pytest.fixture(scope="module")
def minilm():
    return Path(hf_hub_download(NAME, "onnx/model.onnx"))


@pytest.fixture(scope="module")
def samples():
    return [tokenize([sentence]) for sentence in CALIBRATION]


@pytest.fixture(scope="module")
def mean_cosine(minilm):
    """Of a model's embeddings of the held-out sentences, to those of the float32 model."""
    inputs = tokenize(HELD_OUT)

    def embed(model, runtime):
        states = runtime(model, inputs)["last_hidden_state"].astype(np.float64)
        sums = (states * inputs["attention_mask"][..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    expected = embed(minilm, run_onnxruntime)
    return lambda model, runtime: (embed(model, runtime) * expected).sum(axis=1).mean()


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.remaining = iter(samples)

    def get_next(self):
        return next(self.remaining, None)


def quantize_by_peer(mode, model, out, samples, options):
    if mode == "dynamic":
        quantization.quantize_dynamic(model, out, **options)
    else:
        quantization.quantize_static(model, out, Reader(samples), **options)


PEER_OPTIONS = {
    "dynamic": {
        "defaults": {},
        "per channel, only MatMul's inputs": {
            "per_channel": True,
            "op_types_to_quantize": ["MatMul"],
        },
    },
    "static": {
        "defaults": {},
        "per channel, only MatMul's inputs": {
            "per_channel": True,
            "activation_type": quantization.QuantType.QUInt8,
            "op_types_to_quantize": ["MatMul"],
            "extra_options": {
                "MatMulConstBOnly": True,
                "OpTypesToExcludeOutputQuantization": ["MatMul"],
            },
        },
    },
}


@pytest.mark.parametrize("mode", PEER_OPTIONS)
def test_minilm_is_as_accurate_as_onnx_runtimes(
    minilm, samples, mean_cosine, mode, tmp_path, capsys
):
    """Like the peer's, the dynamic model sees no samples."""
    for index, sample in enumerate(samples):
        save_tensors(tmp_path / "samples" / str(index), sample)
    ours, theirs, source = tmp_path / "ours.onnx", tmp_path / "theirs.onnx", tmp_path / "13.onnx"
    calibration = ["--inputs", tmp_path / "samples"] if mode == "static" else []
    process = command("quantize", minilm, ours, "--mode", mode, *calibration)
    assert process.returncode == 0, process.stderr
    onnx.checker.check_model(ours, full_check=True)
    assert ours.stat().st_size < 0.28 * minilm.stat().st_size
    own = {
        "opgraph": mean_cosine(ours, run),
        "opgraph, run by ONNX Runtime": mean_cosine(ours, run_onnxruntime),
    }

    # Scales for each channel need opset 13.
    onnx.save(version_converter.convert_version(onnx.load(minilm), 13), source)
    peer = {}
    for label, options in PEER_OPTIONS[mode].items():
        quantize_by_peer(mode, source, theirs, samples, options)
        peer[f"ONNX Runtime, {label}"] = mean_cosine(theirs, run_onnxruntime)
    with capsys.disabled():
        print(f"\nMiniLM in {mode} int8: mean cosine on {len(HELD_OUT)} held-out sentences")
        for label, cosine in (own | peer).items():
            print(f"  {cosine:.5f}  {label}")
    assert min(own.values()) >= max(peer.values())

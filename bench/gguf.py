"""A Llama in llama.cpp's file format, with random weights in Q4_0 and no vocabulary."""

import struct
from pathlib import Path

import numpy as np
import transformers

UINT32, FLOAT32, STRING = 4, 6, 8  # the types of metadata
F32, Q4_0 = 0, 2  # those of tensors
ALIGNMENT = BLOCK = 32


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def _entry(key: str, value: str | int | float) -> bytes:
    if isinstance(value, str):
        return _text(key) + struct.pack("<I", STRING) + _text(value)
    if isinstance(value, int):
        return _text(key) + struct.pack("<II", UINT32, value)
    return _text(key) + struct.pack("<If", FLOAT32, value)


def _elements(shape: tuple[int, ...], rng: np.random.Generator) -> bytes:
    if len(shape) == 1:
        return np.ones(shape, np.float32).tobytes()
    blocks = np.empty(shape[0] * shape[1] // BLOCK, [("scale", "<f2"), ("codes", "u1", BLOCK // 2)])
    blocks["scale"] = shape[0] ** -0.5 / 5
    blocks["codes"] = rng.integers(256, size=blocks["codes"].shape, dtype=np.uint8)
    return blocks.tobytes()


def write_llama(config: transformers.LlamaConfig, path: Path) -> None:
    width, hidden = config.hidden_size, config.intermediate_size
    heads = config.num_attention_heads
    shared_heads = config.num_key_value_heads or heads
    shared = width // heads * shared_heads
    metadata: dict[str, str | int | float] = {
        "general.architecture": "llama",
        "tokenizer.ggml.model": "none",
        "llama.vocab_size": config.vocab_size,
        "llama.context_length": config.max_position_embeddings,
        "llama.block_count": config.num_hidden_layers,
        "llama.embedding_length": width,
        "llama.feed_forward_length": hidden,
        "llama.attention.head_count": heads,
        "llama.attention.head_count_kv": shared_heads,
        "llama.attention.layer_norm_rms_epsilon": config.rms_norm_eps,
    }
    layer = {  # The summed axis comes first.
        "attn_norm": (width,),
        "attn_q": (width, width),
        "attn_k": (width, shared),
        "attn_v": (width, shared),
        "attn_output": (width, width),
        "ffn_norm": (width,),
        "ffn_gate": (width, hidden),
        "ffn_up": (width, hidden),
        "ffn_down": (hidden, width),
    }
    shapes = {"token_embd": (width, config.vocab_size), "output_norm": (width,)} | {
        f"blk.{i}.{name}": shape
        for i in range(config.num_hidden_layers)
        for name, shape in layer.items()
    }
    head = bytearray(b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(metadata)))
    head += b"".join(_entry(*item) for item in metadata.items())
    body, rng = bytearray(), np.random.default_rng(0)
    for name, shape in shapes.items():
        kind = F32 if len(shape) == 1 else Q4_0
        head += _text(f"{name}.weight")
        head += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, len(body))
        body += _elements(shape, rng)
        body += bytes(-len(body) % ALIGNMENT)
    path.write_bytes(head + bytes(-len(head) % ALIGNMENT) + body)

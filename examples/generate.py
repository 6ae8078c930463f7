"""Generates text with SmolLM2-135M, whose key and value caches grow in place.

Usage: generate.py MODEL.onnx PROMPT [--precision bf16] [--tokens N]

If MODEL.onnx is not there, the model is downloaded and exported to it, which needs
requirements/models.txt. What `opgraph quantize` makes of that file runs as well.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import opgraph

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Step(torch.nn.Module):
    """The model with plain tensors for its caches. Only the last token's logits are needed."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache: Any = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(ids, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export(path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    config = model.config
    slots = range(2 * config.num_hidden_layers)
    past = [torch.zeros(1, config.num_key_value_heads, 5, config.head_dim) for _ in slots]
    torch.onnx.export(
        Step(model).eval(),
        (torch.zeros(1, 3, dtype=torch.long), *past),
        path,
        input_names=["ids", *(f"past.{i}" for i in slots)],
        output_names=["logits", *(f"present.{i}" for i in slots)],
        dynamic_axes={"ids": {1: "new"}} | {f"past.{i}": {2: "length"} for i in slots},
        dynamo=False,
    )


def generate(session: opgraph.InferenceSession, prompt: Sequence[int], most: int) -> Iterator[int]:
    """The likeliest token, again and again."""
    _, *pasts = session.get_inputs()
    _, heads, _, depth = np.array(pasts[0].shape, object)
    room = np.empty((len(pasts), 1, heads, len(prompt) + most, depth), np.float32)
    ids, length = list(prompt), 0
    for _ in range(most):
        total = length + len(ids)
        feed = {f"past.{i}": cache for i, cache in enumerate(room[..., :length, :])}
        # Each output starts where its input does, so a run writes only the new tokens.
        out = {f"present.{i}": cache for i, cache in enumerate(room[..., :total, :])}
        (logits,) = session.run(["logits"], feed | {"ids": np.array([ids])}, out=out)
        ids, length = [int(logits.argmax())], total
        yield ids[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    args = parser.parse_args()
    if not args.model.exists():
        export(args.model)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    chat = [{"role": "user", "content": args.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    options = opgraph.SessionOptions()
    options.precision = args.precision
    printer: Any = transformers.TextStreamer(tokenizer)
    times = []
    for token in generate(opgraph.InferenceSession(args.model, options), prompt, args.tokens):
        times.append(time.perf_counter())
        if token == tokenizer.eos_token_id:
            break
        printer.put(torch.tensor([token]))
    printer.end()
    if len(times) > 1:
        print(f"{(len(times) - 1) / (times[-1] - times[0]):.0f} tokens a second", file=sys.stderr)


if __name__ == "__main__":
    main()

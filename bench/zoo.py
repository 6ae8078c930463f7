"""Export the benchmark models to ONNX, with seeded random weights.

Usage: zoo.py OUT_DIR [NAME...]     (no NAME: every model)

Writes OUT_DIR/<name>/model.onnx and OUT_DIR/<name>/inputs/<input name>.npy, unless OUT_DIR/<name>
is already there. Needs requirements/models.txt. Downloads nothing.
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import torchvision
import transformers
from torch import Tensor, nn


@dataclass
class Case:
    """A model, its example inputs in call order, and how to export it."""

    model: nn.Module
    inputs: dict[str, Tensor]
    dynamo: bool  # Users have files from both of torch's exporters, so the zoo has both.
    outputs: Sequence[str] = ("output",)
    dynamic_axes: dict[str, dict[int, str]] = field(default_factory=dict)


class FirstOutput(nn.Module):
    """Gives a transformers model positional inputs and a single tensor output."""

    def __init__(self, model: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.model, self.names = model, tuple(names)

    def forward(self, *args: Tensor) -> Tensor:
        first: Tensor = self.model(**dict(zip(self.names, args, strict=True)))[0]
        return first


class DecodeStep(nn.Module):
    """One step of a causal language model, with the KV cache as plain tensors."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, pos: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache: Any = transformers.DynamicCache()
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        out = self.model(ids, attention_mask=mask, position_ids=pos, past_key_values=cache)
        return out.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))


class UNet(nn.Module):
    """Four levels; upsamples by ConvTranspose, nearest Resize and bilinear Resize."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(self.block, (3, 32, 64, 128), (32, 64, 128, 256)))
        self.up = nn.ModuleList(map(self.block, (256, 192, 96), (128, 64, 32)))
        self.grow = nn.ModuleList(
            [
                nn.ConvTranspose2d(256, 128, 2, stride=2),
                nn.Upsample(scale_factor=2, mode="nearest"),
                nn.Upsample(scale_factor=2, mode="bilinear"),
            ]
        )
        self.head = nn.Conv2d(32, 4, 1)

    @staticmethod
    def block(c_in: int, c_out: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(c_in, c_out, 3, padding=1),
            nn.GroupNorm(8, c_out),
            nn.SiLU(),
            nn.Conv2d(c_out, c_out, 3, padding=1),
            nn.GroupNorm(8, c_out),
            nn.SiLU(),
        )

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for down in self.down:
            skips.append(down(F.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for grow, up in zip(self.grow, self.up, strict=True):
            x = up(torch.cat([grow(x), skips.pop()], dim=1))
        logits: Tensor = self.head(x)
        return logits


def classifier(name: str, dynamo: bool) -> Case:
    model = torchvision.models.get_model(name, weights=None)
    return Case(model, {"input": torch.randn(1, 3, 224, 224)}, dynamo)


def bert(layers: int, width: int, dynamo: bool, dynamic: bool) -> Case:
    config = transformers.BertConfig(
        num_hidden_layers=layers, hidden_size=width, intermediate_size=4 * width
    )
    position = torch.arange(128)[None]
    inputs = {
        "input_ids": torch.randint(config.vocab_size, (1, 128)),
        "attention_mask": (position < 120).long(),
        "token_type_ids": (position >= 64).long(),
    }
    model = FirstOutput(transformers.BertModel(config, add_pooling_layer=False), list(inputs))
    axes = {name: {0: "batch", 1: "sequence"} for name in (*inputs, "output") if dynamic}
    return Case(model, inputs, dynamo, dynamic_axes=axes)


def gpt2() -> Case:
    config = transformers.GPT2Config(use_cache=False)
    inputs = {"input_ids": torch.randint(config.vocab_size, (1, 128))}
    model = FirstOutput(transformers.GPT2LMHeadModel(config), list(inputs))
    return Case(model, inputs, dynamo=True, outputs=["logits"])


def llama_config() -> transformers.LlamaConfig:
    return transformers.LlamaConfig(  # The shape of SmolLM2-135M.
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        rms_norm_eps=1e-5,
        tie_word_embeddings=True,
    )


def llama_decode(past: int = 256) -> Case:
    config = llama_config()
    slots = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]
    inputs = {
        "input_ids": torch.randint(config.vocab_size, (1, 1)),
        "attention_mask": torch.ones(1, past + 1, dtype=torch.long),
        "position_ids": torch.tensor([[past]]),
        **{f"past_key_values.{slot}": torch.randn(1, 3, past, 64) for slot in slots},
    }
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    model = DecodeStep(transformers.LlamaForCausalLM(config))
    return Case(model, inputs, dynamo=True, outputs=outputs)


def whisper_encoder() -> Case:
    config = transformers.WhisperConfig(
        d_model=384, encoder_layers=4, encoder_attention_heads=6, encoder_ffn_dim=1536
    )
    inputs = {"input_features": torch.randn(1, 80, 3000)}
    model = FirstOutput(transformers.WhisperModel(config).encoder, list(inputs))
    return Case(model, inputs, dynamo=False)


def mlp() -> Case:
    model = nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10), nn.Softmax(1)
    )
    return Case(model, {"input": torch.randn(1, 32)}, dynamo=False)


MODELS: dict[str, Callable[[], Case]] = {
    # The dynamo exporter (torch 2.10, onnxscript 0.5.6) writes a resnet50 that differs from torch.
    "resnet50": lambda: classifier("resnet50", dynamo=False),
    "mobilenet_v2": lambda: classifier("mobilenet_v2", dynamo=False),
    "efficientnet_b0": lambda: classifier("efficientnet_b0", dynamo=True),
    "convnext_tiny": lambda: classifier("convnext_tiny", dynamo=False),
    "vit_b_16": lambda: classifier("vit_b_16", dynamo=True),
    "minilm": lambda: bert(layers=6, width=384, dynamo=False, dynamic=True),
    "bert_base": lambda: bert(layers=12, width=768, dynamo=True, dynamic=False),
    "gpt2_prefill": gpt2,
    "llama_decode": llama_decode,
    "whisper_encoder": whisper_encoder,
    "unet": lambda: Case(UNet(), {"input": torch.randn(1, 3, 128, 128)}, dynamo=True),
    "mlp": mlp,
}


@torch.no_grad()
def randomise(case: Case) -> None:
    """Redraw every parameter, so none is zero or repeated, keeping activations near unit scale."""
    for name, p in case.model.named_parameters():
        if p.dim() > 1:
            p.normal_(0, ((2 if p.dim() == 4 else 1) / p[0].numel()) ** 0.5)
        elif "bias" in name:
            p.normal_(0, 0.1)
        else:
            p.uniform_(0.5, 1.0)
    case.model.eval()

    def fit(norm: nn.BatchNorm2d, args: tuple[Tensor]) -> None:
        # Statistics near the real ones. One variance per layer, jittered per channel:
        # exact per-channel fits make a random network amplify rounding errors.
        assert norm.running_mean is not None and norm.running_var is not None
        variance = args[0].square().mean()
        norm.running_mean.normal_(0, 0.1).mul_(variance.sqrt())
        norm.running_var.uniform_(0.5, 1.5).mul_(variance)

    norms = [m for m in case.model.modules() if isinstance(m, nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(fit) for norm in norms]
    case.model(*case.inputs.values())
    for hook in hooks:
        hook.remove()


def build(name: str) -> Case:
    """Return the named model, ready to run: the same weights and inputs on every call."""
    torch.manual_seed(0)
    case = MODELS[name]()
    randomise(case)
    return case


def export(case: Case, folder: Path) -> None:
    """Write model.onnx and inputs/, using the other exporter if the preferred one fails."""
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    for name, tensor in case.inputs.items():
        np.save(folder / "inputs" / f"{name}.npy", tensor.numpy())

    # Tracing with a batch of 1 can bake that 1 into a graph that claims a dynamic batch.
    has_open_batch = any(0 in axes for axes in case.dynamic_axes.values())
    example = tuple(torch.cat([t, t]) if has_open_batch else t for t in case.inputs.values())

    def write(dynamo: bool) -> None:
        options: dict[str, Any] = {"opset_version": 20 if dynamo else 17, "dynamo": dynamo}
        if case.dynamic_axes and dynamo:  # Nested once, to match FirstOutput.forward(*args).
            options["dynamic_shapes"] = (tuple(case.dynamic_axes[name] for name in case.inputs),)
        elif case.dynamic_axes:
            options["dynamic_axes"] = case.dynamic_axes
        torch.onnx.export(
            case.model,
            example,
            str(folder / "model.onnx"),
            input_names=list(case.inputs),
            output_names=list(case.outputs),
            external_data=False,
            verbose=False,
            **options,
        )

    try:
        write(case.dynamo)
    except Exception as error:  # The exporters raise many unrelated types.
        print(f"{folder.name}: trying the other exporter after {error!r:.300}", file=sys.stderr)
        write(not case.dynamo)


def write_atomically(folder: Path, write: Callable[[Path], None]) -> None:
    """A model's folder appears only once it is complete, so an interrupted export is redone."""
    print(f"writing {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as draft:
        write(Path(draft, folder.name))
        Path(draft, folder.name).rename(folder)


def main(args: list[str]) -> None:
    if not args or args[0].startswith("-") or not set(args[1:]) <= set(MODELS):
        sys.exit(f"{__doc__}\nModels: {' '.join(MODELS)}")
    for name in args[1:] or MODELS:
        if not Path(args[0], name).exists():
            write_atomically(Path(args[0], name), partial(export, build(name)))


if __name__ == "__main__":
    main(sys.argv[1:])

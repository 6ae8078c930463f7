"""Time ResNet-50 or a BERT-base on a CUDA GPU, beside PyTorch eager and torch.compile.

It needs only PyTorch and onnx, so the models are written out here, with random weights. All three
get inputs that are on the device, wait for each result, and leave TF32 off. PyTorch has
channels-last, cuDNN's autotuner, and CUDA graphs in torch.compile.
"""

import argparse
import importlib
import io
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="linear")
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *(conv_norm(inputs, width, 1), nn.ReLU()),
            *(conv_norm(width, width, 3, stride), nn.ReLU()),
            conv_norm(width, 4 * width, 1),
        )
        self.skip = (
            nn.Identity() if inputs == 4 * width else conv_norm(inputs, 4 * width, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.branch(x) + self.skip(x))


def resnet50(batch: int) -> tuple[nn.Module, list[Tensor]]:
    layers, inputs = [conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(count):
            layers.append(Bottleneck(inputs, width, 2 if block == 0 and width > 64 else 1))
            inputs = 4 * width
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000)]
    return nn.Sequential(*layers), [torch.randn(batch, 3, 224, 224)]


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.output = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        batch, length, _ = x.shape
        q, k, v = (p(x).view(batch, length, -1, 64).transpose(1, 2) for p in self.projections)
        attended = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
        x = self.norms[0](x + self.output(attended))
        result: Tensor = self.norms[1](x + self.mlp(x))
        return result


class Bert(nn.Module):
    def __init__(self, width: int = 768, depth: int = 12, length: int = 128) -> None:
        super().__init__()
        self.words, self.norm = nn.Embedding(30522, width), nn.LayerNorm(width)
        self.positions = nn.Parameter(torch.randn(length, width))
        self.layers = nn.ModuleList(Layer(width) for _ in range(depth))

    def forward(self, ids: Tensor, attended: Tensor) -> Tensor:
        x: Tensor = self.norm(self.words(ids) + self.positions)
        mask = (1 - attended[:, None, None].to(x.dtype)) * -1e4
        for layer in self.layers:
            x = layer(x, mask)
        return x


def bert_base(batch: int) -> tuple[nn.Module, list[Tensor]]:
    attended = (torch.arange(128) < 120).long().repeat(batch, 1)
    return Bert(), [torch.randint(30522, (batch, 128)), attended]


MODELS = {"resnet50": resnet50, "bert_base": bert_base}


def export(model: nn.Module, inputs: list[Tensor]) -> bytes:
    file: Any = io.BytesIO()
    names = [f"x{i}" for i in range(len(inputs))]
    with warnings.catch_warnings(action="ignore"):  # the newer exporter needs more packages
        torch.onnx.export(
            model,
            tuple(inputs),
            file,
            input_names=names,
            output_names=["y"],
            opset_version=20,
            dynamo=False,
        )
    return bytes(file.getvalue())


def median_ms(calls: list[Callable[[], object]], device: str, seconds: float) -> list[float]:
    """They take turns, so that the clocks' drift falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for turn in range(6):  # the first warms up
        for call, own in zip(calls, times, strict=True):
            end, count = time.perf_counter() + seconds / 6, 0
            while (start := time.perf_counter()) < end or (device == "cuda" and count < 4):
                call()
                if device == "cuda":
                    torch.cuda.synchronize()
                own += [time.perf_counter() - start] * (turn > 0)
                count += 1
    return [1e3 * statistics.median(own) for own in times]


@torch.no_grad()
def compare(arguments: argparse.Namespace, batch: int, dtype: torch.dtype) -> None:
    opgraph, device = importlib.import_module("opgraph"), arguments.device
    torch.manual_seed(0)
    model, inputs = MODELS[arguments.model](batch)
    model = model.eval().to(device, dtype)
    inputs = [x.to(device, dtype if x.is_floating_point() else x.dtype) for x in inputs]
    session = opgraph.InferenceSession(export(model, inputs), opgraph.SessionOptions(engine=device))
    expected = model(*inputs).contiguous()
    result = torch.empty_like(expected)
    feed = {f"x{i}": x for i, x in enumerate(inputs)}
    out = {"y": result if device == "cuda" else result.numpy()}

    model.to(memory_format=torch.channels_last)
    inputs = [
        x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x for x in inputs
    ]
    torch.compiler.reset()
    compiled = torch.compile(model, mode="reduce-overhead", disable=device != "cuda")
    calls = [
        lambda: session.run(None, feed, out=out),
        lambda: model(*inputs),
        lambda: compiled(*inputs),
    ]
    ours, eager, best = median_ms(calls, device, arguments.seconds)

    error = float((result.float() - expected.float()).abs().max() / expected.abs().max())
    print(
        f"| {batch} | {str(dtype).removeprefix('torch.')} | {ours:.3f} | {eager:.3f} | {best:.3f} "
        f"| {eager / ours:.2f} | {best / ours:.2f} | {error:.1e} |",
        flush=True,
    )
    if not error < (1e-4 if dtype == torch.float32 else 2e-2):  # PyTorch rounds each layer too
        sys.exit("the results differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--build", default="build")
    parser.add_argument("--seconds", type=float, default=3, help="for each contender and row")
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu only tries out this script"
    )
    arguments = parser.parse_args()
    sys.path.insert(0, f"{arguments.build}/python")
    has_gpu = arguments.device == "cuda"
    if has_gpu and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    if has_gpu:
        importlib.import_module("opgraph").preload_dlls()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    place = torch.cuda.get_device_name() if has_gpu else "the CPU, with nothing compiled"
    print(f"{arguments.model} on {place}, with PyTorch {torch.__version__}; medians in ms\n")
    print("| Batch | Type | opgraph | eager | compile | eager / ours | compile / ours | Error |")
    print("|---|---|---|---|---|---|---|---|")
    for dtype in (torch.float32, torch.float16)[: 1 + has_gpu]:
        for batch in (1, 32)[: 1 + has_gpu]:
            compare(arguments, batch, dtype)


if __name__ == "__main__":
    main()

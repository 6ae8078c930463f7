"""Each pattern is recognised as either of PyTorch's exporters spells it, in old and new opsets."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support import assert_close, info, run


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.gain, self.bias = (nn.Parameter(torch.randn(24)) for _ in range(2))

    def forward(self, x):
        return self.function(x, self.gain, self.bias)


def layer_norm_by_hand(x, gain, bias):
    mean = x.mean(-1, keepdim=True)
    return gain * ((x - mean) / torch.sqrt((x - mean).pow(2).mean(-1, keepdim=True) + 1e-6)) + bias


def rms_norm_by_hand(x, gain, _):
    wide = x.to(torch.float32)
    return gain * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def attention(**options):
    return lambda x, gain, bias: F.scaled_dot_product_attention(x, x * gain, x + bias, **options)


PATTERNS = {
    "layer norm": (lambda x, gain, bias: F.layer_norm(x, [24], gain, bias), "LayerNormalization"),
    "layer norm by hand": (layer_norm_by_hand, "LayerNormalization"),
    "rms norm by hand": (rms_norm_by_hand, "RMSNormalization"),
    "gelu": (lambda x, *_: F.gelu(x), "Gelu"),
    "gelu by tanh": (lambda x, *_: F.gelu(x, approximate="tanh"), "Gelu"),
    "silu": (lambda x, *_: F.silu(x), "Swish"),
    "group norm": (
        lambda x, gain, bias: F.group_norm(x, 2, gain[:4], bias[:4]),
        "GroupNormalization",
    ),
    "attention": (attention(), "FusedAttention"),
    "causal attention": (attention(is_causal=True), "FusedAttention"),
    "masked attention": (attention(attn_mask=torch.arange(9)[None] < 6), "FusedAttention"),
}


@pytest.mark.parametrize(("dynamo", "opset"), [(False, 14), (False, 20), (True, 18), (True, 21)])
@pytest.mark.parametrize("name", PATTERNS)
def test_pattern(name, dynamo, opset, tmp_path):
    torch.manual_seed(0)
    function, op = PATTERNS[name]
    module, x, path = Function(function).eval(), torch.randn(2, 4, 9, 24), tmp_path / "model.onnx"
    torch.onnx.export(
        module,
        (x,),
        path,
        input_names=["x"],
        output_names=["y"],
        dynamo=dynamo,
        opset_version=opset,
    )
    inputs = {"x": x.numpy()}
    assert_close(run(path, inputs), {"y": module(x).detach().numpy()})
    groups = [group["ops"] for group in info(path, inputs)["groups"]]
    assert [kind for ops in groups for kind in ops.split("+") if kind not in ("Mul", "Add")] == [op]
    assert len(groups) == 1 or "attention" in name or name == "group norm"

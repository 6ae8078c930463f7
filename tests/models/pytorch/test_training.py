"""Whole models learn as they do in eager mode."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchvision
import transformers
from torch import nn

from bench.pytorch import TORCHRUN
from examples.digits import train_compiled
from models.pytorch.comparing import (
    assert_all_ran_in_opgraph,
    assert_same,
    compiled,
    with_gradients,
)
from support import PYTHON_BUILD, ROOT


def smooth_resnet():
    """A ReLU's input that is all but 0 could fall either way, and move the gradients by 1e-3."""
    model = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1], 10)
    for part in list(model.modules()):
        if hasattr(part, "relu"):
            part.relu = nn.SiLU()
    return model, torch.randn(4, 3, 64, 64)


class Bert(transformers.BertModel):
    def forward(self, ids):
        return super().forward(ids, attention_mask=ids > 5)[0]


def bert():
    sizes = {"hidden_size": 48, "intermediate_size": 96, "vocab_size": 50}
    config = transformers.BertConfig(num_hidden_layers=1, initializer_range=0.2, **sizes)
    model = Bert(config, add_pooling_layer=False)
    model.encoder.layer[0].attention.self.key.bias.requires_grad = False  # its gradient is 0
    return model, torch.randint(50, (3, 20))


@pytest.mark.parametrize("make", [smooth_resnet, bert])
def test_each_gradient_and_statistic(make):
    model, x = make()
    twin = copy.deepcopy(model)
    actual = with_gradients(compiled(twin), [x], twin.parameters())
    assert_same(actual, with_gradients(model, [x], model.parameters()))
    assert_same(list(twin.buffers()), list(model.buffers()))
    assert_all_ran_in_opgraph(but=["aten.bernoulli.p"])


def test_the_digit_model_on_one_process(monkeypatch, capsys):
    def right(*flags):
        monkeypatch.setattr(sys, "argv", ["train_compiled", "--epochs", "6", *flags])
        train_compiled.main()
        return int(capsys.readouterr().out.split()[0])

    ours, eager = right(), right("--eager")
    assert eager >= 350
    assert abs(ours - eager) <= 2
    assert_all_ran_in_opgraph(but=["aten.bernoulli.p"])


def test_the_digit_model_on_two_processes():
    paths = os.pathsep.join(map(str, (PYTHON_BUILD, ROOT, ROOT / "tests")))
    command = [*TORCHRUN, Path(__file__).with_name("data_parallel.py")]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths})
    ours, eager = map(int, printed.split())
    assert eager >= 350
    assert abs(ours - eager) <= 2

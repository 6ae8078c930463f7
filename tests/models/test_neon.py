"""The differential cases on the NEON kernels, under qemu. `make neon` builds the command."""

import os
from pathlib import Path

import pytest

import support
from engines.cpu import narrow_cases
from ops.cases import CASES
from sketch import Sketch

EMULATED = ["qemu-aarch64", Path(os.environ.get("OG_NEON", support.ROOT / "build-neon"), "opgraph")]


def check(model, feeds, monkeypatch, **options):
    reference = support.run(model, feeds, engine="reference")
    monkeypatch.setattr(support, "COMMAND", EMULATED)
    support.assert_close(support.run(model, feeds, threads=1, **options), reference)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_case(case, monkeypatch):
    check(case.model().SerializeToString(), case.feeds(), monkeypatch)


def test_winograd_pairs_and_narrow_groups(monkeypatch):
    s = Sketch()
    x = s.Conv(s.input(1, 32, 16, 16), s.weight(32, 32, 3, 3), pads=[1] * 4)
    x = s.Conv(x, s.weight(32, 2, 3, 3), group=16, pads=[1] * 4)
    model = s.model(s.Gelu(s.MatMul(s.Reshape(x, [32, 256]), s.weight(256, 100))))
    check(model, s.inputs, monkeypatch, knob="cpu.force_pairs=true")
    assert support.info(model, s.inputs)["isa"] == "neon"


@pytest.mark.parametrize("build", narrow_cases.CASES)
def test_narrow_products_are_exact(build, monkeypatch):
    monkeypatch.setattr(support, "COMMAND", EMULATED)
    narrow_cases.check(build, [("neon", "true"), ("neon", "false")], (1,))

"""`opgraph view` and a stand-in for the netron command. tests/models/netron has the real one."""

import os
import signal
import subprocess

import onnx
import pytest

from support import OPGRAPH, command, make_model, node


@pytest.fixture
def model(tmp_path, monkeypatch):
    for folder, variable in (("bin", "PATH"), ("temporary", "TMPDIR")):
        (tmp_path / folder).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / folder))
    path = tmp_path / "model.onnx"
    onnx.save(make_model([node("Relu", "x", "y")], {"x": ("f", [2])}, "y"), path)
    yield path
    assert list((tmp_path / "temporary").iterdir()) == []


def install_netron(model, script):
    program = model.with_name("bin") / "netron"
    program.write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
    program.chmod(0o755)


def test_it_says_how_to_install_netron(model):
    process = command("view", model)
    assert process.returncode == 1
    assert "pip install netron" in process.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_netron_serves_the_view_on_loopback_until_the_command_is_stopped(model, stop):
    install_netron(model, 'echo "$@"; exec sleep 300')
    with subprocess.Popen([OPGRAPH, "view", model], stdout=subprocess.PIPE, text=True) as process:
        try:
            *options, path = process.stdout.readline().split()
            assert options == ["--host", "127.0.0.1", "--browse", "--"]
            assert [node.op_type for node in onnx.load(path).graph.node] == ["Group 0.Relu"]
        finally:
            process.send_signal(stop)
        assert process.stdout.read() == ""
    assert process.returncode == 0


def test_a_failure_of_netron_is_the_commands(model):
    install_netron(model, "exit 3")
    process = command("view", model)
    assert (process.returncode, "netron failed" in process.stderr) == (1, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--output view.svg", ".dot"), ("--profile --stage imported", "--stage fused")],
)
def test_wrong_usage_exits_2(model, options, cause):
    process = command("view", model, *options.split())
    assert (process.returncode, cause in process.stderr) == (2, True)


def test_the_model_is_not_replaced_by_its_view(model):
    before = model.read_bytes()
    process = command("view", model, "--output", f"{model.parent}/./{model.name}")
    assert (process.returncode, "the model itself" in process.stderr) == (2, True)
    assert model.read_bytes() == before

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import OPGRAPH, ROOT, run_onnxruntime, sanitizer_flags, save_tensors

DIGITS = ROOT / "examples" / "digits"


@pytest.fixture(autouse=True)
def _checkout(tmp_path, monkeypatch):
    """A reader's folder, which is also their home: a built checkout, with the demo's model."""
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "include"):
        Path(name).symlink_to(ROOT / name)
    Path("build").symlink_to(OPGRAPH.parent)
    shutil.copy(DIGITS / "model.onnx", tmp_path)


@pytest.fixture
def images():
    """They are in in/ too."""
    feed = {"images": np.load(DIGITS / "inputs" / "images.npy")[:2]}
    save_tensors(Path("in"), feed)
    return feed


@pytest.fixture
def scores(images):
    return run_onnxruntime(DIGITS / "model.onnx", images)


@pytest.fixture
def shell(tmp_path):
    """Runs lines of bash, and returns the finished process. Netron only keeps what it is shown."""
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "opgraph").symlink_to(OPGRAPH)
    # A plugin cannot bring a sanitizer's runtime to the command, which has its own.
    flags = f'$([ "$1" = -shared ] || echo {" ".join(sanitizer_flags())})'
    for name, script in {
        "netron": 'cp "${!#}" shown.onnx',
        "cc": f'exec {shutil.which("cc")} -Wall -Werror {flags} "$@"',
    }.items():
        (programs / name).write_text(f"#!/bin/bash\n{script}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(tmp_path)}

    def run(script, status=0):
        line = "bash", "-ec", script
        process = subprocess.run(line, env=environment, capture_output=True, text=True)
        assert process.returncode == status, process.stdout + process.stderr
        return process

    return run

"""Installs the package into new environments, and runs the README's example there.

Each build compiles the whole library. So the archive is installed by way of the wheel that pip
makes of it, and the build from git is unoptimised, and also stands for a machine without json-c.
"""

import os
import re
import subprocess
import sys
import zipfile

import pytest

from manual import snippet
from support import ROOT

EXAMPLE = snippet("README.md python")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def call(*command, cwd):
    process = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def install_and_try(folder, *requirement):
    """Returns the installed command. The example leaves model.onnx in `folder`."""
    call(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    python = folder / "venv" / "bin" / "python"
    pip = sys.executable, "-m", "pip", "--python", python
    call(*pip, "install", "--no-compile", *requirement, cwd=folder)
    assert re.findall(r"(.*)==", call(*pip, "list", "--format=freeze", cwd=folder)) == [
        "numpy",
        "opgraph",
    ]
    printed = call(python, "-c", EXAMPLE, cwd=folder)
    assert f"print(y)  # {printed}" in EXAMPLE
    return python.with_name("opgraph")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--sdist", "--outdir", folder, ROOT, cwd=folder)
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", *folder.glob("*.tar.gz"), cwd=folder)
    [path] = folder.glob("opgraph-*-cp311-abi3-linux_*.whl")
    return path


def test_the_wheel_from_the_source_archive(wheel, tmp_path):
    command = install_and_try(tmp_path, wheel)
    call(command, "convert", "model.onnx", "model.json", cwd=tmp_path)
    program = "import opgraph; print(opgraph.InferenceSession('model.json').get_outputs()[0].name)"
    assert call(command.with_name("python"), "-c", program, cwd=tmp_path) == "y\n"
    assert "opencl.device" in call(command, "engines", "--gpu", cwd=tmp_path)
    program = "import opgraph; opgraph._native.find_device('opencl', 0)"
    call(command.with_name("python"), "-c", program, cwd=tmp_path)


def test_the_wheel_has_types_and_needs_only_the_c_library(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        assert {"opgraph/py.typed", "opgraph/_native.pyi"} <= set(archive.namelist())
        module = archive.extract("opgraph/_native.abi3.so", tmp_path)
    needed = re.findall(r"NEEDED.*\[(\w+)", call("readelf", "--dynamic", module, cwd=tmp_path))
    assert set(needed) - {"ld", "libm", "libdl", "libpthread"} == {"libc"}


def test_a_git_url_without_json_c(tmp_path):
    git = "git", "-c", "user.name=test", "-c", "user.email=test", "--git-dir", tmp_path / "copy.git"
    call(*git, "init", "--bare", cwd=tmp_path)
    call(*git, "--work-tree", ROOT, "add", "--all", cwd=ROOT)
    call(*git, "--work-tree", ROOT, "commit", "--message=The working tree", cwd=ROOT)
    settings = "-Ccmake.build-type=None", "-Ccmake.define.JSON_C_INCLUDE_DIR="
    command = install_and_try(tmp_path, f"git+file://{tmp_path}/copy.git", *settings)
    refused = subprocess.run(
        [command, "convert", "model.onnx", "model.json"], cwd=tmp_path, capture_output=True
    )
    assert refused.returncode == 1
    assert b"json-c" in refused.stderr

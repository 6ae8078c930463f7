import os
import subprocess
import sys
from pathlib import Path

import pytest

import support
from models.gpu import nvrtc

STAND_IN = support.OPGRAPH.parent / "tests" / "libcuda_stand_in.so"


@pytest.fixture(scope="module", autouse=True)
def caches(tmp_path_factory):
    """Nearly all the time goes into PoCL's compiler, so it is told to do as little as it can."""
    folder = tmp_path_factory.getbasetemp() / "gpu caches"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        patch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
        patch.setenv("POCL_WORK_GROUP_METHOD", "loops")
        patch.setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")
        yield folder


@pytest.fixture
def with_stand_in(tmp_path):
    """Runs Python, or with `command` the command, over stand_in/. Gives what that has noted."""

    def run(*arguments, command=False, real_nvrtc=False, libraries=True, status=0, **variables):
        folder, log = tmp_path / f"lib{real_nvrtc}{libraries}", tmp_path / "log"
        if not folder.exists():
            folder.mkdir()
            (folder / "libcuda.so.1").symlink_to(STAND_IN)
            (folder / "libnvrtc.so.13").symlink_to(
                nvrtc.find("libnvrtc.so.*") if real_nvrtc else STAND_IN
            )
            if real_nvrtc:
                builtins = nvrtc.find("libnvrtc-builtins.so.*")
                (folder / builtins.name).symlink_to(builtins)
            for name in ("libcublasLt.so.13", "libcudnn.so.9"):  # or else one that lacks them
                (folder / name).symlink_to(
                    STAND_IN if libraries else STAND_IN.parents[1] / "opgraph-gpu.so"
                )
        log.write_text("")
        environment = {
            **os.environ,
            "LD_LIBRARY_PATH": str(folder),
            "CUDA_HOME": str(tmp_path),
            "PYTHONPATH": f"{support.PYTHON_BUILD}:{Path(support.__file__).parent}",
            "STAND_IN_LOG": str(log),
            **{f"STAND_IN_{name.upper()}": value for name, value in variables.items()},
        }
        program = support.OPGRAPH if command else sys.executable
        process = subprocess.run(
            [program, *map(str, arguments)], env=environment, capture_output=True, text=True
        )
        assert process.returncode == status, process.stdout + process.stderr
        process.notes = log.read_text().splitlines()
        return process

    return run

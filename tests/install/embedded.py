"""One build stands for three: as part of another CMake project, by clang, and under TSan.

It builds the whole library again, so only `make test-embedded` runs it.
"""

import os
import subprocess
import sys

from support import ROOT

TESTS = ROOT / "tests"


def call(*command, cwd, **environment):
    process = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert process.returncode == 0, (process.stdout + process.stderr)[-20000:]
    return process.stdout + process.stderr


def test_clang_builds_it_as_a_subdirectory_without_warnings_or_races(tmp_path):
    settings = {
        "OPGRAPH_SOURCE": ROOT,
        "PROGRAM": TESTS / "api" / "test_threads.c",
        "OG_WERROR": "ON",
        "CMAKE_BUILD_TYPE": "None",  # optimising would take most of the time
        "CMAKE_C_COMPILER": "clang",
        "CMAKE_C_FLAGS": f"-fsanitize=thread -I{TESTS}",
        "CMAKE_C_STANDARD_LIBRARIES": "-lcmocka -lm",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    call("cmake", "-GNinja", *definitions, TESTS / "install" / "consumer", cwd=tmp_path)
    call("ninja", "with_opgraph", "with_static", cwd=tmp_path)

    call(sys.executable, TESTS / "api" / "write_models.py", cwd=tmp_path)
    # TSan needs the address space laid out in the way that it knows.
    assert "PASSED" in call("setarch", "--addr-no-randomize", "./with_opgraph", cwd=tmp_path)

"""Installs the build, and uses it as a project outside the tree would."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support import OPGRAPH, ROOT, sanitizer_flags

CONSUMER = Path(__file__).with_name("consumer")
PROGRAM = ROOT / "examples" / "build_and_run.c"  # it checks its own result
SANITIZERS = sanitizer_flags()


def call(*command, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved afterwards, as a package is, so nothing in it may know where it was put."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", OPGRAPH.parent, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "prefix")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libopgraph.a")).parent


def needs_shared_library(program):
    return "[libopgraph.so.0]" in call("readelf", "--dynamic", program)


def test_the_libraries_are_versioned(prefix, libraries):
    version = call(prefix / "bin" / "opgraph", "--version").split()[1]
    for name in ("libopgraph.so", "libopgraph.so.0"):
        assert (libraries / name).resolve().name == f"libopgraph.so.{version}"
    found = call("pkg-config", "--modversion", "opgraph", PKG_CONFIG_PATH=libraries / "pkgconfig")
    assert found.strip() == version


def test_the_command_finds_the_gpu_plugin(prefix):
    command = prefix / "bin" / "opgraph", "info", ROOT / "examples" / "digits" / "model.onnx"
    process = subprocess.run([*command, "--knob=cuda.tf32=maybe"], capture_output=True, text=True)
    assert "knob 'cuda.tf32' takes true or false" in process.stderr


def test_the_library_needs_only_libc_libm_and_json_c(libraries):
    needed = re.findall(r"NEEDED.*\[(\w+)", call("readelf", "-d", libraries / "libopgraph.so"))
    parts_of_libc = {"ld", "libdl", "libpthread"}
    runtimes = {"libasan", "libubsan"} if SANITIZERS else set()
    assert set(needed) - parts_of_libc - runtimes == {"libc", "libm", "libjson"}


@pytest.mark.parametrize("is_static", [False, True])
def test_a_program_builds_through_pkg_config(libraries, tmp_path, is_static):
    query = "pkg-config", "--cflags", "--libs", "opgraph", *["--static"] * is_static
    flags = call(*query, PKG_CONFIG_PATH=libraries / "pkgconfig")
    flags = flags.replace("-lopgraph", "-l:libopgraph.a") if is_static else flags
    call("cc", *SANITIZERS, PROGRAM, "-o", tmp_path / "program", *shlex.split(flags))
    assert needs_shared_library(tmp_path / "program") != is_static
    call(tmp_path / "program", LD_LIBRARY_PATH=libraries)


def test_a_program_builds_through_find_package(prefix, tmp_path):
    settings = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DPROGRAM={PROGRAM}"
    call("cmake", "-S", CONSUMER, "-B", tmp_path, "-GNinja", *settings, CFLAGS=" ".join(SANITIZERS))
    call("cmake", "--build", tmp_path)
    for name in ("with_opgraph", "with_static"):
        assert needs_shared_library(tmp_path / name) == (name == "with_opgraph")
        call(tmp_path / name)


def test_as_a_subdirectory_it_adds_no_examples_and_installs_nothing(tmp_path):
    """embedded.py goes on to build it."""
    settings = f"-DOPGRAPH_SOURCE={ROOT}", f"-DPROGRAM={PROGRAM}"
    call("cmake", "-S", CONSUMER, "-B", tmp_path, "-GNinja", *settings)
    targets = call("ninja", "-C", tmp_path, "-t", "targets", "all")
    assert "libopgraph.a:" in targets
    assert "example_" not in targets
    call("cmake", "--install", tmp_path, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()


def test_the_man_page_has_every_command_and_option(prefix):
    page = prefix / "share" / "man" / "man1" / "opgraph.1"
    command = ["groff", "-man", "-ww", "-Tascii", "-rLL=300n", "-P-cbou", page]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown.stderr == ""
    text = " ".join(shown.stdout.split())
    names = re.findall(r"^  (\w+) ", call(OPGRAPH, "--help"), re.M)
    assert "quantize" in names
    for name in names:
        words = call(OPGRAPH, name, "--help").split()
        assert " ".join(word for word in words if word not in ("Usage:", "Options:")) in text


# Each calls the completion function as its shell would for the words that are the arguments.
COMPLETERS = {
    "bash": """source "$0/share/bash-completion/completions/opgraph"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _opgraph "$1" "${!#}"; echo "${COMPREPLY[@]}" """,
    "zsh": """fpath=($0/share/zsh/site-functions); autoload _opgraph
        _describe() { print -- ${(M)${${(P)2}%%:*}:#$PREFIX*} }; _files() { }
        words=("$@") CURRENT=$# PREFIX=$argv[-1]; _opgraph""",
}


@pytest.mark.parametrize("shell", COMPLETERS)
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ru", ["run", "rules"]),
        ("convert model.onnx --pre", ["--prepack"]),
        ("run --out", ["--outputs"]),
        ("run mod", []),
        ("nonsense --", []),
    ],
)
def test_completions(prefix, shell, typed, offered):
    words = prefix / "bin" / "opgraph", *typed.split()
    assert call(shell, "-c", COMPLETERS[shell], prefix, *words).split() == offered

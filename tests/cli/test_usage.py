"""Help, the version, wrong usage and exit statuses."""

import os
import re
import subprocess

import pytest

from support import OPGRAPH, ROOT, command

ALWAYS = {"--shape", "--attention-scale", "--left-bound", "--plugin", "--help"}
ENGINES = {"--engine", "--prefer-engine", "--require-engine", "--knob"}
COMMON = ALWAYS | ENGINES | {"--inputs", "--threads", "--disable", "--trace-rules", "--precision"}
TIMING = {"--warmup", "--runs", "--seconds", "--json"}
OPTIONS = {
    "run": COMMON | {"--outputs", "--fetch"},
    "bench": COMMON | TIMING | {"--outputs"},
    "info": COMMON | {"--groups", "--json"},
    "view": COMMON | {"--output", "--stage", "--no-weights", "--flat", "--profile"},
    "profile": COMMON | TIMING | {"--trace"},
    "verify": COMMON | {"--tolerance", "--reproducer"},
    "convert": ALWAYS | {"--to", "--optimize", "--prepack"},
    "quantize": COMMON | {"--mode", "--group-size", "--exclude"},
    "engines": ALWAYS | {"--gpu"},
    "rules": COMMON,
}


def test_version():
    header = (ROOT / "include" / "opgraph" / "status.h").read_text()
    version = re.search(r'OG_VERSION "(.*)"', header)[1]
    process = command("--version")
    assert (process.returncode, process.stdout) == (0, f"opgraph {version}\n")


@pytest.mark.parametrize("flag", ["--help", "-h"])
def test_the_overview_lists_the_commands(flag):
    process = command(flag)
    assert (process.returncode, process.stderr) == (0, "")
    assert re.findall(r"^  (\w+) ", process.stdout, re.M) == list(OPTIONS)


@pytest.mark.parametrize("flag", ["--help", "-h"])
@pytest.mark.parametrize("name", OPTIONS)
def test_help_and_the_manual_list_each_option(name, flag):
    process = command(name, flag)
    assert (process.returncode, process.stderr) == (0, "")
    listed = set(re.findall(r"^  (--[\w-]+)", process.stdout, re.M))
    assert listed == OPTIONS[name]
    assert listed <= set(re.findall(r"--[\w-]+", (ROOT / "docs" / "command.md").read_text()))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage: opgraph"),
        ("walk m", "unknown command 'walk'"),
        ("--verbose", "unknown option '--verbose'"),
        ("run", "no model was given; see 'opgraph run --help'"),
        ("run a b", "expected one model, but got 'a' and 'b'"),
        ("run a -- b", "expected one model"),
        ("run m --colour", "unknown option '--colour'"),
        ("run m -xy", "unknown option '-xy'"),
        ("run m --left-bound 1", "--left-bound takes exclusive or inclusive, not '1'"),
        ("info m --attention-scale=x", "--attention-scale takes rsqrt or one, not 'x'"),
        ("view m --stage last", "--stage takes imported, optimized or fused, not 'last'"),
        ("verify m --tolerance 0", "--tolerance takes a number above 0"),
        ("run m --json", "unknown option '--json'"),
        ("info m --outputs o", "unknown option '--outputs'"),
        ("info m --json=yes", "--json takes no value"),
        ("run m --inputs", "--inputs needs a value"),
        ("run m --outputs=", "--outputs needs a value"),
        ("run m --precision f8", "--precision takes f32 or bf16, not 'f8'"),
        ("bench m --runs 0", "--runs takes a whole number from 1"),
        ("bench m --warmup -1", "--warmup takes a whole number from 0"),
        ("convert m", "no file to write was given"),
        ("convert m a.og b", "but also got 'b'"),
        ("convert m folder.og/out", "names no format, so --to is needed"),
        ("convert m out.bin", "names no format"),
        (
            "convert m out --to xml",
            "--to takes onnx, onnx-json, og, json, onednn or hipdnn, not 'xml'",
        ),
        ("convert m a.og --threads 2", "unknown option '--threads'"),
        ("quantize m", "no file to write was given"),
        ("quantize m q.og", "quantize writes ONNX"),
        ("quantize m q --mode int8", "--mode takes static, dynamic or int4, not 'int8'"),
        ("quantize m q --mode static", "--mode static needs --inputs"),
        ("quantize m q --group-size 64", "--group-size is only for --mode int4"),
        ("run m --to og", "unknown option '--to'"),
        *((f"run m --threads {n}", f"not '{n}'") for n in ("0", "-2", "two", "2.5", 2**31, 2**70)),
        *((f"bench m --seconds {s}", f"not '{s}'") for s in ("0", "-1", "nan", "inf", "1s")),
        *(
            (f"run m --shape {shape}", f"NAME=1x3x224x224, not '{shape}'")
            for shape in ("x", "x=1,3", "x=1x", "x=x1", "x=-1", f"x={2**70}", "x=1" + "x1" * 32)
        ),
    ],
)
def test_wrong_usage_exits_2(line, cause):
    process = command(*line.split())
    assert (process.returncode, process.stdout) == (2, "")
    assert cause in process.stderr


@pytest.mark.parametrize("name", ["run", "bench", "info"])
@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--engine=steam", "steam"),
        ("--disable=gelu,wino", "'wino'"),
        ("--shape=z=1x3", "no input 'z'; its inputs are: x"),
    ],
)
def test_refusals_exit_1(dense, name, option, cause):
    process = command(name, dense, option)
    assert (process.returncode, process.stdout) == (1, "")
    assert cause in process.stderr


def test_options_may_come_first_and_a_model_may_start_with_a_dash(dense, monkeypatch):
    monkeypatch.chdir(dense.parent)
    dense.rename("--odd")
    assert command("run", "--precision", "f32", "--", "--odd").returncode == 0


def full_disk():
    return os.open("/dev/full", os.O_WRONLY)


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


@pytest.mark.parametrize("sink", [full_disk, closed_pipe])
@pytest.mark.parametrize("line", ["--version", "run", "info --json", "bench --runs 1"])
def test_a_failed_write_exits_1(dense, line, sink):
    with os.fdopen(sink(), "wb") as stdout:
        process = subprocess.run(
            [OPGRAPH, *line.split(), dense], stdout=stdout, stderr=subprocess.PIPE, text=True
        )
    assert process.returncode == 1
    assert "cannot write to standard output" in process.stderr

"""`opgraph info` and `opgraph bench`."""

import json
import re
import subprocess

import pytest

from support import (
    OPGRAPH,
    assert_same_bits,
    command,
    info,
    load_tensors,
    node,
    random,
    run,
)


def printed(*arguments, **options):
    process = command(*arguments, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_info_as_json(dense):
    report = info(dense, {"x": random(5, 3)}, threads=3, isa="portable")
    expected = {
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["batch", 3]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": ["batch", 4]}],
        "nodes": 2,
        "ops": {"MatMul": 1, "Relu": 1},
        "parameters": 12,
        "parameter_bytes": 48,
        "flops": 2 * 5 * 3 * 4,
        "stages": 1,
        "partitions": 1,
        "isa": "portable",
        "threads": 3,
    }
    assert {key: report[key] for key in expected} == expected
    assert report.keys() - expected.keys() == {"rules", "groups", "workspace_bytes"}
    [group] = report["groups"]
    assert group.pop("kernel") == group.pop("calls") == "gemm"
    assert group == {
        "ops": "MatMul+Relu",
        "sources": [0, 1],
        "tasks": 1,
        "refusal": "its result is an output",
        "name": "layer",
        "engine": "cpu",
        "dtype": "float32",
        "shape": [5, 4],
        "flops": 120,
    }


def test_the_engine_can_be_chosen(dense):
    groups = info(dense, engine="reference")["groups"]
    assert [(g["ops"], g["engine"]) for g in groups] == [
        ("MatMul", "reference"),
        ("Relu", "reference"),
    ]


def test_info_as_text_sums_like_groups_or_lists_them(save):
    nodes = [node("MatMul", "x v", "h", name="first"), node("MatMul", "h w", "y", name="second")]
    model = save(nodes, {"x": random(50, 10)}, "y", {"v": random(10, 20), "w": random(20, 30)})
    summary, listing = printed("info", model), printed("info", model, "--groups")
    for line in [
        r"Inputs\n  x: float32 \[50,10\]",
        r"Outputs\n  y: float32 \[50,30\]",
        r"Ops: 2\n +2  MatMul",
        r"Parameters: 800 \(3.2 kB\)",
        r" +2  cpu .* 80 kFLOP  MatMul",
        r"FLOPs: 80000 \(80 kFLOP\)",
        r"Workspace: [1-9][\d.]* kB",
    ]:
        assert re.search(f"^{line}$", summary, re.M), line
    assert "20 kFLOP  MatMul -> float32 [50,20]  first\n" in listing
    assert "60 kFLOP  MatMul -> float32 [50,30]  second\n" in listing


def test_info_lists_the_rules_that_fired(save):
    nodes = [node("Conv", "x w", "c"), node("BatchNormalization", "c s s s s", "y")]
    model = save(
        nodes, {"x": random(1, 2, 4, 4)}, "y", {"w": random(3, 2, 1, 1), "s": random(3) ** 2}
    )
    rules = info(model)["rules"]
    assert rules
    for name, count in rules.items():
        assert f" {count}  {name}\n" in printed("info", model)


@pytest.mark.parametrize(("shape", "cause"), [(["n"], "Reshape"), (None, "no declared shape")])
def test_info_describes_a_model_for_which_its_guess_is_wrong(save, shape, cause):
    model = save([node("Reshape", "x to", "y")], {"x": ("f4", shape)}, "y", {"to": [2, 3]})
    text, report = printed("info", model), info(model)
    assert "Ops: 1" in text and cause in text.partition("No plan without --shape")[2]
    assert report["ops"] == {"Reshape": 1} and cause in report["plan_error"]
    assert report["inputs"][0]["shape"] == shape
    assert "Fused groups" in printed("info", model, "--shape", "x=6")
    assert command("info", model, "--shape", "x=5").returncode == 1


# Quotes, an escape sequence, a C1 control, good UTF-8, and then a stray byte, an overlong form,
# a surrogate, a code point that is too high, and a sequence that is cut short.
ODD_NAME = (
    b'"\\%s\x1b[2J\n\xc2\x9b\xc3\xa9\xf0\x9f\x98\x80 \xff\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xe2'
)
ODD_NAME_SHOWN = r'"\%s\x1b[2J\x0a\xc2\x9bé😀 \xff\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xe2'


@pytest.fixture
def odd_model(save):
    """Its input, output, node and dimension have odd names, which onnx itself would not write."""
    mark = "@" * len(ODD_NAME)
    nodes = [node("Relu", [f"x{mark}"], [mark], name=mark)]
    path = save(nodes, {f"x{mark}": ("f4", [mark])}, [mark])
    path.write_bytes(path.read_bytes().replace(mark.encode(), ODD_NAME))
    return path


def test_odd_names_stay_text_in_json(odd_model):
    report = json.loads(subprocess.check_output([OPGRAPH, "info", odd_model, "--json"]).decode())
    name = ODD_NAME.decode(errors="replace")
    assert report["inputs"] == [{"name": f"x{name}", "dtype": "float32", "shape": [name]}]
    assert report["groups"][0]["name"] == name


@pytest.mark.parametrize("line", ["run", "info --groups", "run --shape z=1", "run --inputs /"])
def test_odd_names_stay_text_on_the_terminal(odd_model, line):
    process = command(*line.split(), odd_model)
    text = process.stdout + process.stderr
    assert ODD_NAME_SHOWN in text
    assert text.replace("\n", "").isprintable() and "\ufffd" not in text


def test_bench_as_json(dense):
    options = ["--shape=x=5x3", "--runs=7", "--warmup=0", "--threads=3", "--json"]
    report = json.loads(printed("bench", dense, *options, isa="portable"))
    times = {key: report.pop(key) for key in ("load_ms", "compile_ms", "median_ms", "min_ms")}
    assert min(times.values()) > 0 and times["min_ms"] <= times["median_ms"]
    assert report == {
        "runs": 7,
        "threads": 3,
        "isa": "portable",
        "partitions": 1,
        "groups": 1,
        "flops": 120,
    }


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [("", 10, 10**9), ("--seconds=1e-9", 1, 9), ("--seconds=1e-9 --runs=25", 25, 25)],
)
def test_bench_as_text_runs_until_each_limit_is_reached(dense, options, least, most):
    lines = dict(
        line.split()[:2] for line in printed("bench", dense, *options.split()).splitlines()
    )
    assert " ".join(lines) == "load compile median min runs threads isa partitions groups"
    assert least <= int(lines["runs"]) <= most


def test_bench_can_save_what_it_computed(dense, tmp_path):
    printed("bench", dense, "--runs=2", "--outputs", tmp_path / "out")
    assert_same_bits(load_tensors(tmp_path / "out"), run(dense))

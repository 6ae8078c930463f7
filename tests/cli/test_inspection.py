"""`profile`, `rules`, `--trace-rules` and `--fetch`."""

import json
from itertools import pairwise

import numpy as np
import onnx
import pytest

from support import assert_close, command, make_model, node, random, refusal, run

NAME = 'a "b"\\\n<é>'
X = {"x": random(8, 32)}
WEIGHTS = {"w": random(32, 64), "v": random(64, 16), "rows": np.array([1, 0])}
MODEL = make_model(
    [
        node("MatMul", "x w", "m", name=NAME),
        node("Sigmoid", "m", "s", name="gate"),
        node("Mul", "m s", "a", name="product"),
        node("MatMul", "a v", "p"),
        node("Softmax", "p", "q"),
        node("Gather", "q rows", "y"),
    ],
    X,
    "y",
    WEIGHTS,
)


@pytest.fixture
def model(tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_a_profile_has_each_group_and_kind(model):
    profile = json.loads(command("profile", model, "--json", "--runs", 7).stdout)
    groups, kinds = profile["groups"], {kind["op"]: kind for kind in profile["kinds"]}
    assert profile["runs"] == 7
    assert [group["ops"] for group in groups] == ["MatMul+Swish", "MatMul", "Softmax", "Gather"]
    first = groups[0]
    assert (first["name"], first["flops"]) == (NAME, 2 * 8 * 32 * 64)
    assert first["bytes"] == 4 * (8 * 32 + 32 * 64 + 8 * 64)
    assert groups[3]["bytes"] == 2 * 4 * 2 * 16 + 2 * 8
    assert first["gflops"] == pytest.approx(first["flops"] / first["ms"] / 1e6, rel=0.01)
    assert first["gbps"] == pytest.approx(first["bytes"] / first["ms"] / 1e6, rel=0.01)
    assert kinds["MatMul"]["groups"] == 2
    assert kinds["MatMul"]["ms"] == pytest.approx(first["ms"] + groups[1]["ms"], abs=1e-5)
    for rows in (groups, kinds.values()):
        assert sum(row["share"] for row in rows) == pytest.approx(1, abs=1e-4)
        assert sum(row["ms"] for row in rows) == pytest.approx(profile["total_ms"], abs=1e-5)


def test_the_table_keeps_a_name_on_its_line(model):
    lines = command("profile", model, "--runs", 2).stdout.splitlines()
    assert len(lines) == (1 + 4) + 1 + (1 + 3 + 1)
    assert sum(line.endswith('[8,64]  a "b"\\\\x0a<é>') for line in lines) == 1
    assert "100.0%" in lines[-1]


def test_a_trace_has_the_groups_end_to_end(model, tmp_path):
    assert command("profile", model, "--runs", 2, "--trace", tmp_path / "t.json").returncode == 0
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [each["name"] for each in slices] == ["MatMul+Swish", "MatMul", "Softmax", "Gather"]
    assert slices[0]["args"]["node"] == NAME
    for one, following in pairwise(slices):
        assert round(1000 * (one["ts"] + one["dur"])) == round(1000 * following["ts"])

    (tmp_path / "taken").mkdir()
    failed = command("profile", model, "--runs", 2, "--trace", tmp_path / "taken")
    assert (failed.returncode, "taken: cannot write" in failed.stderr) == (1, True)
    assert not list(tmp_path.glob("*.tmp"))


def test_rules_are_listed_counted_and_can_each_be_named(model):
    names = command("rules").stdout.split()
    counts = dict(line.split()[::-1] for line in command("rules", model).stdout.splitlines())
    assert list(counts) == names
    assert {name for name, count in counts.items() if count != "0"} == {"silu"}
    every = ",".join(names)
    quiet = command("run", model, "--disable", every, "--trace-rules", every)
    assert (quiet.returncode, quiet.stderr) == (0, "")


def test_a_traced_rule_tells_where_it_fires(model):
    for names in ("all", "gelu,silu"):
        said = command("run", model, "--trace-rules", names).stderr
        assert said == "opgraph: silu: node 'product' (Mul) becomes Swish\n"
    assert command("run", model, "--trace-rules", "gelu").stderr == ""
    assert "no rule 'sil' to trace" in refusal(MODEL, X, **{"trace-rules": "gelu,sil"})


def test_any_tensor_can_be_fetched(model):
    m = X["x"] @ WEIGHTS["w"]
    for name, expected in {"m": m, "s": 1 / (1 + np.exp(-m)), "w": WEIGHTS["w"], **X}.items():
        outputs = run(MODEL, X, fetch=name)
        assert_close(outputs.pop(name), expected)
        assert_close(outputs, run(MODEL, X))
    printed = command("run", model, "--fetch", "m", "--fetch", "y", "--fetch", "m").stdout
    assert [line.split(":")[0] for line in printed.splitlines() if ":" in line] == ["y", "m"]
    assert "no tensor 'gate'" in refusal(MODEL, X, fetch="gate")

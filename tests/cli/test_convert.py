"""opgraph convert, and the other commands on what it writes."""

import os
import subprocess

import numpy as np
import onnx
import pytest

from support import (
    OPGRAPH,
    assert_close,
    assert_same_bits,
    command,
    convert,
    info,
    make_graph,
    make_model,
    node,
    random,
    run,
    run_onnxruntime,
)


def assert_survives(path, *feeds):
    """Through both formats, a model keeps its bytes and its results."""
    binary = convert(path, path.with_suffix(".og"))
    text = convert(binary, path.with_suffix(".json"))
    assert convert(text, path.with_name("again.og")).read_bytes() == binary.read_bytes()
    for inputs in feeds:
        expected = run(path, inputs)
        for converted in (binary, text):
            assert_same_bits(run(converted, inputs), expected)
    return text


@pytest.mark.parametrize(
    ("name", "options", "start"),
    [
        ("out.og", [], b"\x89OGF"),
        ("out.JSON", [], b"{"),
        ("out.json", ["--to", "og"], b"\x89OGF"),
        ("out", ["--to=json"], b"{"),
    ],
)
def test_the_format_follows_the_option_or_else_the_extension(dense, weights, name, options, start):
    out = dense.with_name(name)
    process = command("convert", dense, out, *options)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
    assert out.read_bytes().startswith(start)
    x = random(2, 3)
    assert_close(run(out, {"x": x}), {"y": np.maximum(x @ weights, 0)})
    assert info(out) == info(dense)
    assert command("bench", out, "--runs", 1).returncode == 0


@pytest.mark.parametrize("name", ["folder.og", "folder.json"])
def test_a_failure_names_the_file_and_leaves_nothing(save, name):
    model = save([node("Neg", "w", "y")], {}, "y", {"w": random(300)})
    (out := model.with_name(name)).mkdir()
    process = command("convert", model, out)
    assert process.returncode == 1 and f"{out}: cannot write: Is a directory" in process.stderr
    assert {*model.parent.iterdir()} == {model, out}


@pytest.mark.parametrize("form", ["og", "json", "onednn"])
@pytest.mark.parametrize("name", ["pipe", "link", "stdout"])
def test_a_stream_is_not_replaced_by_a_file(save, tmp_path, name, form):
    model = save([node("Add", "x w", "y")], {"x": random(300)}, "y", {"w": random(300)})
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    with (tmp_path / "printed").open("w") as printed:
        before = {path: path.lstat().st_mode for path in tmp_path.iterdir()}
        line = OPGRAPH, "convert", model, tmp_path / name, "--to", form
        process = subprocess.run(line, stdout=printed, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1 and "a device or a stream, not a file" in process.stderr
    assert {path: path.lstat().st_mode for path in tmp_path.iterdir()} == before


def test_a_private_file_stays_private(dense):
    dense.chmod(0o600)
    assert command("convert", dense, dense).returncode == 0
    assert dense.stat().st_mode & 0o777 == 0o600


def test_nested_branches_with_captures_and_weights(save):
    def branch(nodes, **initializers):
        return make_graph(nodes, {}, nodes[-1].output, initializers)

    inner = node(
        *("If", "second", "picked"),
        then_branch=branch([node("Mul", "x w", "a")], w=random(300, seed=1)),
        else_branch=branch([node("Sub", "x shared", "b")]),
    )
    outer = node(
        *("If", "first", "y"),
        then_branch=branch([inner]),
        else_branch=branch([node("Neg", "x", "c")]),
    )
    feeds = [
        {"x": random(300), "first": np.array(first), "second": np.array(second)}
        for first, second in [(True, True), (True, False), (False, True)]
    ]
    model = save([outer], feeds[0], {"y": random(300)}, {"shared": random(300, seed=2)})
    text = assert_survives(model, *feeds)
    assert_close(run(text, feeds[0]), run_onnxruntime(model, feeds[0]))


def with_dead_branch(save, broken):
    sound = make_graph([node("Neg", "x", "a")], {}, "a")
    choice = node("If", "c", "y", then_branch=sound, else_branch=make_graph([broken], {}, "b"))
    return save([choice], {"x": random(2, 3), "c": np.array(True)}, "y")


def test_a_branch_whose_shapes_do_not_fit(save):
    model = with_dead_branch(save, node("MatMul", "x x", "b"))
    assert_survives(model, {"x": random(2, 3), "c": np.array(True)})


def test_a_branch_that_could_not_be_loaded_again_is_refused(save):
    model = with_dead_branch(save, node("Gelu", "x", "b", name="odd", approximate="wild"))
    process = command("convert", model, model.with_suffix(".og"))
    assert process.returncode == 1 and "node 'odd' (Gelu)" in process.stderr


def test_defaults_whose_shapes_the_inputs_leave_open(save):
    inputs = {"a": ("f4", ["n"]), "b": ("f4", None)}
    model = save([node("Add", "a b", "y")], inputs, "y", {"a": random(300), "b": random(2, 1)})
    assert_survives(model, {}, {"a": random(5)})


def test_external_data_is_taken_along(tmp_path):
    x, w = random(2, 30), random(30, 40)
    model = make_model([node("MatMul", "x w", "y")], {"x": x}, "y", {"w": w})
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="data")
    text = assert_survives(tmp_path / "m.onnx", {"x": x})
    (tmp_path / "data").unlink()
    assert_close(run(text, {"x": x}), {"y": x @ w})


def test_names_that_are_not_utf8(save):
    model = save([node("Neg", "x", "OUTPUT")], {"x": ("f4", ["LENGTH"])}, "OUTPUT")
    model.write_bytes(
        model.read_bytes().replace(b"OUTPUT", b'\xff"\\\n\xc0\x80').replace(b"LENGTH", b"l\xe4ngen")
    )
    assert command("info", assert_survives(model)).stdout == command("info", model).stdout

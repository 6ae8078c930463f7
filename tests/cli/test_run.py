"""`opgraph run`: where inputs come from, and where outputs go."""

import ml_dtypes
import numpy as np
import pytest

from support import (
    assert_close,
    assert_same_bits,
    command,
    load_tensors,
    make_model,
    node,
    random,
    refusal,
    run,
    save_tensors,
)


def echo(inputs, initializers=None):
    """The parts of a model that gives each input back, with "_out" after its name."""
    nodes = [node("Identity", [name], [f"{name}_out"]) for name in inputs]
    return nodes, inputs, [f"{name}_out" for name in inputs], initializers


@pytest.fixture
def outputs_of(tmp_path):
    """Returns the outputs of a run that must succeed, and its notes."""

    def run_model(*arguments):
        process = command("run", *arguments, "--outputs", tmp_path / "out")
        assert (process.returncode, process.stdout) == (0, ""), process.stderr
        return load_tensors(tmp_path / "out"), process.stderr

    return run_model


@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_inputs_and_outputs_in_folders(dense, weights, engine):
    x = random(5, 3)
    assert_close(run(dense, {"x": x}, engine=engine), {"y": np.maximum(x @ weights, 0)})


def test_paths_may_be_non_ascii_and_the_output_folder_is_created(dense, weights, tmp_path):
    model = tmp_path / "模型 é.data"
    model.symlink_to(dense)
    save_tensors(tmp_path / "входы", {"x": np.eye(3, dtype=np.float32)})
    outputs = tmp_path / "😀" / "a b" / "%s"
    process = command("run", model, "--inputs", tmp_path / "входы", "--outputs", f"{outputs}/")
    assert (process.returncode, process.stderr) == (0, "")
    assert [file.name for file in outputs.iterdir()] == ["y.npy"]
    assert_close(np.load(outputs / "y.npy"), np.maximum(weights, 0))


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("Az09._-", "Az09._-"),
        ("../up:0", "..%2Fup%3A0"),
        ("/a b%20", "%2Fa%20b%2520"),
        ("é~\n", "%C3%A9%7E%0A"),
        ("..", ".."),
    ],
)
def test_names_are_escaped_in_file_names(save, outputs_of, tmp_path, name, stem):
    np.save(tmp_path / f"{stem}.npy", random(2))
    outputs_of(save(*echo({name: random(2)})), "--inputs", tmp_path)
    assert_close(np.load(tmp_path / "out" / f"{stem}_out.npy"), random(2))


@pytest.mark.parametrize("length", [300, 5000])
def test_a_name_too_long_for_a_file_is_refused(length):
    assert "x" * 100 in refusal(make_model(*echo({"x" * length: random(2)})))


def test_outputs_may_join_the_inputs(dense, tmp_path):
    save_tensors(tmp_path, {"x": random(1, 3)})
    line = ["run", dense, "--inputs", tmp_path, "--outputs", tmp_path]
    first, second = command(*line), command(*line)
    assert (first.returncode, first.stderr) == (0, "")
    assert second.returncode == 0
    assert second.stderr == f"opgraph: note: these files in {tmp_path} match no input: y.npy\n"


@pytest.mark.parametrize(
    ("inputs", "phrases"),
    [
        ({}, ["x.npy is missing", "input 'x'", "float32 [batch,3]"]),
        ({"X": random(1, 3)}, ["x.npy is missing", "match no input: X.npy"]),
        ({"x": random(1, 3, dtype="f8")}, ["x.npy", "'x'", "float32", "float64"]),
        ({"x": random(2, 4)}, ["x.npy", "'x'", ",3]", "[2,4]"]),
        ({"x": random(3)}, ["x.npy", "'x'", ",3]", "[3]"]),
    ],
)
def test_a_wrong_input_is_told_from_the_expected_one(dense, inputs, phrases):
    message = refusal(dense, inputs)
    assert [phrase for phrase in phrases if phrase not in message] == []


@pytest.mark.parametrize(
    ("option", "path", "cause"),
    [
        ("--inputs", "absent", "cannot read the folder of inputs: No such file"),
        ("--inputs", "model.onnx", "cannot read the folder of inputs: Not a directory"),
        ("--inputs", "model.onnx", "Not a directory; --inputs takes the folder that holds"),
        ("--outputs", "model.onnx/out", "cannot create the folder of outputs: Not a directory"),
        ("--outputs", "model.onnx", "cannot write: Not a directory"),
    ],
)
def test_unusable_folders(dense, tmp_path, option, path, cause):
    process = command("run", dense, option, tmp_path / path)
    assert process.returncode == 1
    assert str(tmp_path / path) in process.stderr
    assert cause in process.stderr


def test_a_shape_must_agree_with_the_file(dense, outputs_of, tmp_path):
    save_tensors(tmp_path, {"x": random(2, 3)})
    outputs_of(dense, "--inputs", tmp_path, "--shape", "x=2x3")
    process = command("run", dense, "--inputs", tmp_path, "--shape", "x=5x3")
    assert process.returncode == 1
    assert "asks for float32 [5,3], but the file holds float32 [2,3]" in process.stderr


def test_a_default_is_used_unless_the_input_is_given(save, outputs_of):
    model = save(*echo({"x": random(3)}, {"x": random(3)}))
    assert_close(run(model), {"x_out": random(3)})
    assert_close(run(model, {}), {"x_out": random(3)})
    assert_close(run(model, {"x": -random(3)}), {"x_out": -random(3)})
    seeded, _ = outputs_of(model, "--shape", "x=3")
    assert (seeded["x_out"] != random(3)).all()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ml_dtypes.bfloat16])
def test_seeded_floats_are_near_unit_scale_and_repeat(dtype):
    model = make_model(*echo({"a": (dtype, [2000]), "b": (dtype, [2000])}))
    outputs = run(model)
    assert_same_bits(run(model), outputs)
    a, b = (outputs[name].astype(np.float64) for name in ("a_out", "b_out"))
    assert abs(a.mean()) < 0.1 and 0.5 < a.std() < 1.5 and np.abs(a).max() < 2
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.1


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8"])
def test_seeded_integers_are_0_or_1(dtype):
    assert set(run(make_model(*echo({"x": (dtype, [100])})))["x_out"]) == {0, 1}


@pytest.mark.parametrize(
    ("shapes", "expected", "guessed"),
    [
        ([], [(1, 1), (1, 2, 1)], "a=b, c"),
        (["a=b=4x5"], [(4, 5), (5, 2, 1)], "c"),
        (["c=9x2x9", "c=3x2x0", "a=b=2x3"], [(2, 3), (3, 2, 0)], None),
    ],
)
def test_unknown_dimensions_come_from_shape_or_are_1(save, outputs_of, shapes, expected, guessed):
    model = save(*echo({"a=b": ("f4", ["batch", "length"]), "c": ("f4", ["length", 2, None])}))
    outputs, notes = outputs_of(model, *(f"--shape={shape}" for shape in shapes))
    assert [outputs[name].shape for name in ("a=b_out", "c_out")] == expected
    assert f"unknown dimensions of {guessed};" in notes if guessed else notes == ""


def test_an_unknown_rank_needs_a_shape(save, outputs_of):
    model = save(*echo({"x": ("f4", None)}))
    assert "'x' has no declared shape: give --shape" in refusal(model)
    assert outputs_of(model, "--shape", "x=")[0]["x_out"].shape == ()


@pytest.mark.parametrize(
    ("shape", "cause"), [("2x4", "[2,4]"), (f"{2**62}x3", "out of memory"), ("1x" * 20 + "1", "12")]
)
def test_an_impossible_shape_is_refused(dense, shape, cause):
    process = command("run", dense, "--shape", f"x={shape}")
    assert process.returncode == 1
    assert "'x'" in process.stderr and cause in process.stderr


@pytest.mark.parametrize(
    ("array", "summary"),
    [
        (np.array(-2.5, "f8"), "float64 []\n  -2.5\n"),
        (np.zeros((0, 2), "f4"), "float32 [0,2]\n"),
        (np.array([2**-24, -np.inf, 0.5], "f2"), "float16 [3]\n  5.96046e-08 -inf 0.5\n"),
        (np.array([-128, 127], "i1"), "int8 [2]\n  -128 127\n"),
        (np.array([2**32 - 1], "u4"), "uint32 [1]\n  4294967295\n"),
        (np.array([-(2**40), -1]), "int64 [2]\n  -1099511627776 -1\n"),
        (np.array([True, False]), "bool [2]\n  1 0\n"),
        (
            np.array([*range(9), np.nan], "f4"),
            "float32 [10]\n  0 1 2 3 4 5 6 7 ...\n  min 0, max 8, mean 4, besides 1 NaN\n",
        ),
    ],
)
def test_without_a_folder_outputs_are_summarised(save, tmp_path, array, summary):
    save_tensors(tmp_path, {"x": array})
    process = command("run", save(*echo({"x": array})), "--inputs", tmp_path)
    assert (process.returncode, process.stdout) == (0, f"x_out: {summary}")

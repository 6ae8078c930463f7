"""The file that holds a JSON's weights."""

import json
import os
import shutil

import numpy as np
import pytest
from onnx import numpy_helper

from support import assert_close, command, convert, make_model, node, random, refusal, run


def side_file(path):
    return path.parent / json.loads(path.read_bytes())["weights"]["file"]


def point_at(path, location):
    path.write_text(path.read_text().replace(side_file(path).name, str(location)))


def save_constant(path, values):
    """A model whose weights are an attribute."""
    nodes = [node("Constant", "", "y", value=numpy_helper.from_array(values))]
    source = path.with_name("source.onnx")
    source.write_bytes(make_model(nodes, {}, "y").SerializeToString())
    return convert(source, path, "--to", "json")


@pytest.mark.parametrize(("size", "has_side_file"), [(1024, False), (1025, True)])
def test_only_tensors_over_a_kilobyte_need_one(tmp_path, size, has_side_file):
    values = np.arange(size).astype(np.uint8)
    path = save_constant(tmp_path / "model.json", values)
    assert len([*tmp_path.glob("*.weights")]) == has_side_file
    assert_close(run(path), {"y": values})


@pytest.mark.parametrize(
    "name", ["model.json", 'a "b" модель', "n" * 255, os.fsdecode(b"caf\xe9")], ids=len
)
def test_saving_again_leaves_just_the_new_one(tmp_path, name):
    for seed, size, count in [(0, 300, 1), (1, 300, 1), (1, 300, 1), (2, 3, 0)]:
        path = save_constant(tmp_path / name, random(size, seed=seed))
        assert len([*tmp_path.iterdir()]) == 2 + count
        assert_close(run(path), {"y": random(size, seed=seed)})


def test_a_copy_shares_it_and_does_not_remove_it(layer):
    copy = shutil.copy(layer.json, layer.json.with_name("copy.json"))
    assert_close(run(copy, layer.inputs), layer.outputs)
    save_constant(copy, random(300))
    assert_close(run(layer.json, layer.inputs), layer.outputs)


def test_a_renamed_json_keeps_it(layer):
    renamed = layer.json.rename(layer.json.with_name("old.json"))
    save_constant(layer.json, random(300))
    assert_close(run(renamed, layer.inputs), layer.outputs)


@pytest.mark.parametrize("name", ["shared.weights", "model.json.mine.weights", "data/w"])
def test_one_that_the_user_named_is_read_and_never_removed(layer, name):
    own = layer.json.parent / name
    own.parent.mkdir(exist_ok=True)
    side_file(layer.json).rename(own)
    point_at(layer.json, name)
    convert(layer.json, layer.json)
    assert own.exists() and side_file(layer.json) != own
    assert_close(run(layer.json, layer.inputs), layer.outputs)


@pytest.mark.parametrize("way", ["up", "absolute", "link"])
def test_it_must_lie_under_the_folder_of_the_json(layer, tmp_path, way):
    outside = side_file(layer.json)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "link").symlink_to(outside)
    moved = layer.json.rename(tmp_path / "inner" / "model.json")
    point_at(moved, {"up": f"../{outside.name}", "absolute": outside, "link": "link"}[way])
    assert "the model's folder" in refusal(moved)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "is truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1] + b"!"), "is damaged"),
    ],
)
def test_damage_is_refused_until_saving_mends_it(layer, damage, cause):
    damage(side_file(layer.json))
    message = refusal(layer.json)
    assert cause in message and side_file(layer.json).name in message
    assert command("convert", layer.json, layer.og).returncode == 1
    assert_close(run(convert(layer.og, layer.json), layer.inputs), layer.outputs)


def test_an_attribute_is_checked_too(tmp_path):
    path = save_constant(tmp_path / "model.json", random(300))
    side_file(path).write_bytes(random(300, seed=1).tobytes())
    message = refusal(path)
    assert "nodes[0]: attrs: value: data: " in message and "is damaged" in message

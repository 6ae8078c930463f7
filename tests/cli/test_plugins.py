"""The example plugin, built outside the tree from the public headers alone."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from support import ROOT, assert_close, command, info, make_model, node, random, refusal, run

SOURCE = (ROOT / "examples" / "plugin" / "table.c").read_text()
X = {"x": random(3, 50)}
MODEL = make_model([node("Abs", "x", "a"), node("Sin", "a", "s"), node("Exp", "s", "y")], X, "y")


def build(folder, source):
    shutil.copytree(ROOT / "include", folder / "include")
    (folder / "table.c").write_text(source)
    line = "gcc -std=c11 -shared -fPIC -Wl,--no-undefined -I include table.c -o table.so -lm"
    subprocess.run(line.split(), cwd=folder, check=True)
    return folder / "table.so"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plugin"), SOURCE)


def engines_of(**options):
    return [group["engine"] for group in info(MODEL, X, **options)["groups"]]


def test_it_shares_a_graph_with_the_cpu_engine(plugin):
    assert engines_of(plugin=plugin) == ["cpu", "table", "cpu"]
    assert engines_of(plugin=plugin, engine="cpu") == ["cpu"]
    assert engines_of(**{"prefer-engine": "table"}) == ["cpu"]
    assert_close(run(MODEL, X, plugin=plugin)["y"], np.exp(np.sin(np.abs(X["x"]))))
    assert "(Abs): engine 'table' is required" in refusal(
        MODEL, X, plugin=plugin, **{"require-engine": "table"}
    )


def test_its_knob_reaches_it(plugin):
    quarters = np.round(np.abs(X["x"]) / (np.pi / 2)) * (np.pi / 2)
    result = run(MODEL, X, plugin=plugin, knob="table.entries=4")["y"]
    assert_close(result, np.exp(np.sin(quarters)).astype(np.float32))


@pytest.mark.parametrize(
    ("knob", "words"),
    [
        ("table.entries=3", "3 is outside 4 to 1048576"),
        ("table.entries=many", "takes a whole number"),
        ("cpu.winograd=1", "takes true or false"),
        ("entries=8", "there is no knob 'entries'"),
    ],
)
def test_a_bad_knob_is_refused(plugin, knob, words):
    assert words in refusal(MODEL, X, plugin=plugin, knob=knob)


def test_engines_are_listed_and_ranked(plugin, tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL.SerializeToString())
    listing = command("engines", tmp_path / "m.onnx", "--plugin", plugin).stdout
    assert "table.entries=65536 (int, 4 to 1048576): how many" in listing
    assert "best first: table cpu reference" in listing
    alone = command("engines").stdout
    assert "cpu.winograd=true (bool)" in alone
    assert "table" not in alone


def test_it_claims_a_custom_node_of_hipdnn(plugin, tmp_path):
    tensor = {"name": "", "data_type": "float", "dims": [4], "strides": [1], "virtual": False}
    custom = {"type": "CustomOpAttributes", "name": "c", "custom_op_id": "example.Triple"}
    graph = {
        "name": "",
        **dict.fromkeys(["compute_data_type", "intermediate_data_type", "io_data_type"], "float"),
        "tensors": [{"uid": uid, **tensor} for uid in (1, 2)],
        "nodes": [{**custom, "input_tensor_uids": [1], "output_tensor_uids": [2], "data": []}],
    }
    (tmp_path / "g.json").write_text(json.dumps(graph))
    x = random(4)
    assert_close(run(tmp_path / "g.json", {"1": x}, plugin=plugin)["2"], 3 * x)
    assert "no custom op 'example.Triple'" in refusal(tmp_path / "g.json", {"1": x})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("OG_PLUGIN_VERSION", "99", "version 99 of the interface, not 1"),
        ("*opgraph_plugin(", "*misnamed(", "lacks the function opgraph_plugin"),
        ("return &plugin;", "return NULL;", "declines"),
        ('"table"', '"cpu"', "the name is taken"),
    ],
)
def test_a_wrong_plugin_is_refused(tmp_path, old, new, words):
    assert words in refusal(MODEL, X, plugin=build(tmp_path, SOURCE.replace(old, new)))


def test_only_the_given_path_is_tried(tmp_path):
    assert "libm.so.6: cannot open" in refusal(MODEL, X, plugin="libm.so.6")
    (tmp_path / "text.so").write_text("no library")
    assert "cannot load" in refusal(MODEL, X, plugin=tmp_path / "text.so")

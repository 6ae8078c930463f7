"""Views in the real Netron. Screenshots go to $OG_SCREENSHOTS, if that is set."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from formats.view.viewing import AWKWARD, Viewer, awkward_model, quoted, small_cnn
from models.netron import browser
from support import OPGRAPH, ROOT, command

ZOO = Path(os.environ.get("OG_ZOO", ROOT / ".zoo"))


@pytest.fixture(scope="module")
def netron(tmp_path_factory):
    with browser.start(tmp_path_factory.mktemp("netron")) as call:
        yield call


@pytest.fixture
def view(tmp_path):
    return Viewer(tmp_path)


@pytest.fixture
def photograph(netron, tmp_path):
    folder = Path(os.environ.get("OG_SCREENSHOTS", tmp_path))
    return lambda name: netron("photograph", folder.resolve() / f"{name}.png")


@pytest.mark.parametrize("suffix", ["onnx", "json"])
def test_a_group_shows_its_facts_and_opens(netron, view, photograph, suffix):
    page = netron("open", view.write(suffix, *small_cnn(), "--profile"))
    assert page.failure is None
    assert page.boxes == [
        "Conv+Relu",
        "Conv+Add+Relu",
        "ReduceMean",
        "Flatten",
        "MatMul",
        "Softmax",
    ]
    assert page.edges == 7
    assert "1×32×16×16" in page.shapes  # noqa: RUF001

    sidebar = dict(netron("inspect", 1).sidebar)
    assert sidebar["engine"] == "cpu"
    assert sidebar["sources"] == "mix (id 2), skip (id 3), mix_relu (id 4)"
    assert float(sidebar["time_us"]) > 0
    photograph(f"groups-{suffix}")

    page = netron("enter", 0)
    assert (page.boxes, page.edges) == (["Conv", "Relu"], 3)
    assert "1, 1, 1, 1" in dict(netron("inspect", 0).sidebar)["pads"]
    photograph(f"inside-{suffix}")


@pytest.mark.parametrize("suffix", ["onnx", "json"])
def test_a_damaged_view_fails(netron, view, suffix):
    path = view.write(suffix, *small_cnn())
    path.write_bytes(path.read_bytes()[:-100])
    page = netron("open", path)
    assert page.failure
    assert page.boxes == []


def test_awkward_names_stay_text(netron, view, photograph):
    model, inputs = awkward_model()
    page = netron("open", view.write("json", model, inputs))
    assert page.boxes == ["Add"] * len(AWKWARD)
    for i, name in enumerate(AWKWARD):
        shown = netron("inspect", i)
        assert dict(shown.sidebar)["sources"] == f"{quoted(name)} (id {i})"
        assert shown.scripts == page.scripts
    photograph("names")


def test_a_decoder_shows_a_box_for_each_layer(netron, tmp_path, photograph):
    folder, path = ZOO / "llama_decode", tmp_path / "view.onnx"
    options = ["--inputs", folder / "inputs", "--no-weights", "--output", path]
    assert command("view", folder / "model.onnx", *options).returncode == 0
    page = netron("open", path)
    boxes = page.boxes
    assert page.weights < 10
    assert len(boxes) < 100
    assert [box for box in boxes if "Block" in box] == [f"Block A{i}" for i in range(1, 31)]
    photograph("layers")
    layer = netron("enter", boxes.index("Block A2")).boxes
    assert dict(netron("inspect", layer.index("RMSNormalization")).sidebar)["engine"] == "cpu"
    photograph("layer")
    page = netron("enter", layer.index("MatMul+Add"))
    assert (page.boxes, page.weights) == (["MatMul", "Add"], 1)


FETCH = """
import re, subprocess, sys, urllib.request
with subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE, text=True) as viewer:
    try:
        url = next(m[0] for line in viewer.stderr if (m := re.search("http://127.0.0.1:.*", line)))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        sys.stdout.buffer.write(opener.open(url + "/data/view.onnx").read())
    finally:
        viewer.terminate()
sys.exit(viewer.returncode)
"""


def test_without_an_output_the_command_has_netron_serve_the_view(view):
    expected = view.write("onnx", *small_cnn()).read_bytes()
    line = [sys.executable, "-c", FETCH, OPGRAPH, "view", *view.arguments(*small_cnn())]
    environment = {**os.environ, "BROWSER": "true"}
    served = subprocess.check_output([*browser.LOOPBACK_ONLY, *line], env=environment, timeout=200)
    assert served == expected

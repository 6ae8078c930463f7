"""Includes point only down the layers, which are the rows of the table in docs/architecture.md."""

import posixpath
import re

import pytest

from support import ROOT

TABLE = (ROOT / "docs" / "architecture.md").read_text()
LAYERS = re.findall(r"^\| `((?:include|src)/\w+/)` \|", TABLE, re.M)
USERS = ("cli/", "python/", "examples/")


def layer_of(path):
    return next((number for number, layer in enumerate(LAYERS) if path.startswith(layer)), None)


def may_include(source, header):
    if header.startswith("include/") or source.split("/")[0] == header.split("/")[0] != "src":
        return True
    if layer_of(source) is None or layer_of(header) is None:
        return False
    if source.startswith("src/engines/") and header.startswith("src/engines/"):
        return source.split("/")[2] == header.split("/")[2]
    if source.startswith("src/engines/") and layer_of(header) > layer_of("src/ops/"):
        return header == "src/plan/engine.h"
    return layer_of(header) <= layer_of(source)


def includes():
    """Pairs of a file and one of the tree's headers, as the compiler would find it."""
    for top in ("include/", "src/", *USERS):
        for path in (ROOT / top).rglob("*.[ch]"):
            source = path.relative_to(ROOT).as_posix()
            for name in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', path.read_text(), re.M):
                folders = posixpath.dirname(source), "include", "src"
                places = (posixpath.normpath(f"{folder}/{name}") for folder in folders)
                if header := next((x for x in places if (ROOT / x).is_file()), None):
                    yield source, header


def test_every_folder_has_a_layer():
    folders = {f"src/{path.name}/" for path in (ROOT / "src").iterdir() if path.is_dir()}
    assert folders | {"include/opgraph/"} == set(LAYERS)


def test_includes_point_only_down():
    found = list(includes())
    assert ("src/api/handles.h", "src/plan/execute.h") in found
    assert [pair for pair in found if not may_include(*pair)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("src/ir/graph.c", "src/ops/ops.h"),
        ("include/opgraph/run.h", "src/base/error.h"),
        ("cli/main.c", "src/base/error.h"),
        ("src/api/run.c", "cli/text.h"),
        ("src/engines/cpu/gemm.c", "src/plan/plan.h"),
        ("src/engines/cpu/gemm.c", "src/passes/match.h"),
        ("src/engines/cpu/gemm.c", "src/engines/reference/engine.h"),
    ],
)
def test_these_would_be_refused(source, header):
    assert not may_include(source, header)

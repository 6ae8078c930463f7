"""The .og format against its specification, and files from its future."""

from pathlib import Path

import pytest

from formats.native.specified import BinaryReader, JsonReader, Section, frame, read_sections
from support import assert_close, refusal, run

FIXTURES = Path(__file__).with_name("fixtures")


def key(number, form, *, optional):
    """For a number under 16."""
    return bytes([8 * number + 4 * optional + form])


def with_graph(layer, change, version=(1, 0)):
    sections = read_sections(layer.og.read_bytes())
    changed = Section(change(sections["graph"].data))
    assert changed != sections["graph"]
    return frame([*(sections | {"graph": changed}).items()], version)


def test_the_specification_reads_the_same_graph_from_both_fixtures():
    graph = BinaryReader((FIXTURES / "1.0.og").read_bytes()).root
    assert graph == JsonReader(FIXTURES / "1.0.json", float_lists=["floats"]).root
    assert (len(graph["tensors"]), graph["controls"]) == (24, [(0, 7), (5, 7)])


def test_the_specification_reads_what_is_written(layer):
    file = layer.og.read_bytes()
    graph = BinaryReader(file).root
    assert graph == JsonReader(layer.json).root
    assert [node["op"] for node in graph["nodes"]] == ["Gemm", "Relu"]
    sections = read_sections(file)
    assert sections["weights"].data == layer.w.tobytes()
    assert frame([*sections.items()]) == file


def test_a_newer_minor_version_may_add_optional_sections(layer):
    names, graph, weights = read_sections(layer.og.read_bytes()).items()
    extras = [(name, Section(b"later", flags=2)) for name in ("future", "graph2", "8letters")]
    file = frame([extras[0], weights, graph, extras[1], names, extras[2]], (1, 9))
    assert_close(run(file, layer.inputs), layer.outputs)


def test_a_newer_minor_version_may_add_optional_fields(layer):
    nested = key(1, 2, optional=False) + key(2, 1, optional=False) + b"\2\0\0" + b"\0"
    added = key(13, 0, optional=True) + b"\xff\0" + key(14, 1, optional=True) + b"\3a\0b"
    added += key(15, 2, optional=True) + nested + b"\0"

    def add(graph):
        """To the options, a tensor, the output and the graph."""
        graph = graph.replace(b"test\0", b"test\0" + added).replace(b"sum\0", b"sum\0" + added)
        return graph[:-2] + added + b"\0" + added + b"\0"

    assert_close(run(with_graph(layer, add, (1, 2)), layer.inputs), layer.outputs)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: key(15, 0, optional=False) + b"\1" + g, "field 15 is required"),
        (lambda g: g.replace(b"x\0\x18\1\x20\1", b"x\0\x18\1\x20\x7f"), "type 127 is unknown"),
        (lambda g: g.replace(b"x\0\x18\1", b"x\0\x18\x09"), "role 9 is unknown"),
    ],
)
def test_what_a_newer_minor_version_requires_is_refused(layer, change, cause):
    message = refusal(with_graph(layer, change, (1, 3)))
    assert cause in message and "version 1.3 is newer than 1.1" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: g[:-1], "past the end of its section"),
        (lambda g: g + b"\0", "ends before its section does"),
        (lambda g: key(15, 0, optional=True) + b"\xff" * 9 + b"\2" + g, "over 64 bits"),
        (lambda g: key(15, 1, optional=True) + b"\xff" * 9 + b"\1" + g, "past the end"),
        (lambda g: key(15, 2, optional=True) * 20000 + g, "past the end"),
        (lambda g: key(15, 3, optional=True) + g, "is not a key"),
        (lambda g: g.replace(b"test\0", b"te\0t\0"), "first zero byte"),
        (lambda g: g[:-1] + b"\x22\x08\1\x10\0\0\0", "cycle"),
        (lambda g: g[:-1] + b"\x22\x08\0\x10\2\0\0", "no node at position 2"),
    ],
)
def test_bad_records_are_refused(layer, change, cause):
    message = refusal(with_graph(layer, change))
    assert cause in message and "before byte" in message


def test_subgraphs_cannot_nest_without_end():
    level = b"\x1a\x08\0\x52\x08\1\x42"
    sections = {"names": b"If\0then_branch\0", "graph": level * 2000, "weights": b""}
    assert "nest over 40 deep" in refusal(frame([(n, Section(s)) for n, s in sections.items()]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: frame(s, (2, 0)), "version 2.0, which needs a newer opgraph"),
        (lambda s: frame(s, (0, 1)), "no version 0.1"),
        (lambda s: frame([*s, ("future", Section(b"x"))]), "section 'future' is required"),
        (lambda s: frame([*s, s[1]]), "has section 'graph' twice"),
        (
            lambda s: frame([s[0], ("graph", Section(b"\x0a\x00" + s[1][1].data)), s[2]]),
            "options are given twice",
        ),
        (lambda s: frame(s[1:]), "lacks section 'names'"),
        (lambda s: frame([*s[:2], ("weights", Section(b"x"))]), "needs 1200 bytes from byte 0"),
        (lambda s: frame(s) + b"\0", "is too long"),
        (lambda s: frame(s)[:-1], "is truncated"),
        (lambda s: frame(s).replace(b"Relu", b"Tanh"), "section 'names' is damaged"),
        (lambda s: frame(s)[:-4] + b"oops", "section 'weights' is damaged"),
    ],
)
def test_bad_frames_are_refused(layer, change, cause):
    assert cause in refusal(change([*read_sections(layer.og.read_bytes()).items()]))

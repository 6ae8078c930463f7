"""Files whose weights are packed for this processor."""

import struct

import numpy as np
import pytest

import opgraph
import support
from formats.native.specified import Section, frame, read_sections
from sketch import Sketch


@pytest.fixture
def network(tmp_path):
    s = Sketch()
    x = s.Conv(s.input(1, 32, 16, 16), s.weight(32, 32, 3, 3), pads=[1] * 4)
    y = s.MatMul(s.Reshape(s.Relu(x), [32, 256]), s.weight(256, 100))
    (tmp_path / "model.onnx").write_bytes(s.model(y).SerializeToString())
    return support.convert(tmp_path / "model.onnx", tmp_path / "model.og", "--prepack"), s.inputs


def test_every_instruction_set_gives_what_it_does_from_onnx(network):
    path, inputs = network
    for isa in support.ISAS:
        expected = support.run(path.with_suffix(".onnx"), inputs, isa=isa)
        support.assert_same_bits(support.run(path, inputs, isa=isa), expected)


def test_saving_repeats_and_can_be_undone(network, tmp_path):
    path, _ = network
    opgraph.Graph.load(path).save(tmp_path / "again.og", prepack=True)
    assert (tmp_path / "again.og").read_bytes() == path.read_bytes()
    plain = opgraph.Graph.load(path.with_suffix(".onnx")).to_bytes()
    assert opgraph.Graph.load(path).to_bytes() == plain


def test_an_edited_weight_is_packed_anew(network):
    path, inputs = network
    graph = opgraph.Graph.load(path)
    weight = next(node for node in graph.nodes if node.kind == "MatMul").inputs[1]
    weight.data = 2 * weight.data
    (before,), (after,) = (opgraph.InferenceSession(x).run(None, inputs) for x in (path, graph))
    np.testing.assert_array_equal(after, 2 * before)


def test_damage_matters_only_where_the_packed_weights_are_used(network):
    path, inputs = network
    expected = support.run(path, inputs, isa="portable")
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert "section 'packed' is damaged" in support.refusal(path, inputs)
    support.assert_same_bits(support.run(path, inputs, isa="portable"), expected)


def with_packed(path, change):
    sections = read_sections(path.read_bytes())
    assert sections["packed"].flags == 0
    packed = Section(change(sections["packed"].data), flags=0)
    return frame([*(sections | {"packed": packed}).items()])


def test_the_packed_weights_are_what_runs(network):
    def emptied(data):
        end = 64 + 32 * struct.unpack_from("<Q", data, 56)[0]
        return data[:end].ljust(len(data), b"\0")

    path, inputs = network
    (y,) = support.run(with_packed(path, emptied), inputs).values()
    assert not y.any()


@pytest.mark.parametrize(
    ("offset", "cause"), [(56, "no room for its table"), (80, "lies outside"), (88, "lies outside")]
)
def test_a_table_that_points_outside_is_refused(network, offset, cause):
    path, inputs = network
    file = with_packed(path, lambda x: x[:offset] + struct.pack("<Q", 1 << 40) + x[offset + 8 :])
    assert cause in support.refusal(file, inputs)


def test_only_og_can_be_prepacked(network, tmp_path):
    process = support.command("convert", network[0], tmp_path / "out.json", "--prepack")
    assert process.returncode == 1
    assert "only .og can be saved prepacked" in process.stderr

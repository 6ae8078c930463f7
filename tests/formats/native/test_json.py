"""JSON as people and their tools write it."""

import json
import re

import numpy as np
import pytest

from support import ROOT, assert_same_bits, convert, refusal, run

EXAMPLE = re.search(r"```json\n(.*?)```", (ROOT / "docs" / "formats.md").read_text(), re.S)[1]
X = {"x": np.array([[1, -3], [-2.5, 4]], np.float32)}
Y = {"y": np.array([[1.5, -1], [-0.5, 3]], np.float32)}


def edited(old, new):
    assert EXAMPLE.count(old) == 1
    return EXAMPLE.replace(old, new)


def reversed_nodes():
    document = json.loads(EXAMPLE)
    document["graph"]["nodes"].reverse()
    return json.dumps(document)


def test_the_example_is_just_what_is_written(tmp_path):
    (tmp_path / "given").write_text(EXAMPLE)
    assert convert(tmp_path / "given", tmp_path / "written.json").read_text() == EXAMPLE


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE,
        "\ufeff" + EXAMPLE.replace("\n", "\r\n"),
        "\n\t " + EXAMPLE + "\n \n",
        json.dumps(json.loads(EXAMPLE), sort_keys=True, separators=(",", ":")),
        reversed_nodes(),
        edited("[0.5, -1.0]", '[5E-1, -1], "name": null, "_note": {"name": [1]}'),
        edited("[0.5, -1.0]", '["0x3F000000", -1]'),
        edited("[0.5, -1.0]", '{"hex": "0000003f000080BF"}'),
        edited('"y"', r'"\u0079"'),
        edited('"minor": 1', '"minor": 7'),
        edited(
            '"Add"', r'"Add", "name": "\ud83d\ude00 \\ud83d \\\": 99999999999999999999 ' + "'\""
        ),
        edited('"Add"', '"Add", "label": "sum"').replace("[4],", '[4], "after": ["sum"],'),
    ],
    ids=lambda _: "",
)
def test_spellings_that_mean_the_same(text):
    assert_same_bits(run(text.encode(), X), Y)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"role": "input"', '"roll": "input"', "graph: tensors[0]: unknown key 'roll'; the keys"),
        ('"nodes"', '"node"', "metadata, tensors, nodes, outputs"),
        ('"role": "input"', '"role": "Input"', 'role: expected "input", "constant"'),
        ('"uid": 2, ', "", "tensors[1]: 'uid' is missing"),
        ('"uid": 2', '"uid": 1', "tensors[1]: uid 1 is already in use"),
        ('"uid": 2', '"uid": "2"', 'uid: expected an integer, not "2"'),
        ('"uid": 2', '"uid": 2.0', "uid: expected an integer, not 2.0"),
        ('"uid": 2', '"uid": -2', "-2 is outside the range of uint64"),
        ('"uid": 2', f'"uid": {2**64}', "line 7, column 15: the integer has over 64 bits"),
        ('"uid": 2', f'"uid": {-(2**63) - 1}', "over 64 bits"),
        ('"uid": 2', '"uid": 2, "uid": 5', "line 7, column 18: the key is given twice"),
        ('"uid": 2', "'uid': 2", "line 7, column"),
        ('"batch", 2', "-1, 2", "dims: item[0]: expected a length, a name or null, not -1"),
        ('"batch", 2', "1," * 12 + "2", "over 12 axes"),
        ('"batch", 2]', '"batch", 2], "strides": [1]', "has 1 strides for 2 dims"),
        ('"batch", 2]', '"batch", 2], "data": [1, 2]', "data needs a type and a fixed shape"),
        ('"batch", 2]', '"batch", 2], "data_dims": [1], "data": [1]', "its default has [1]"),
        ('"dims": [2]', '"dims": [2], "strides": [9]', "so it has no strides"),
        ('"dims": [2]', '"dims": [2], "data_dims": [2]', "only an input's default"),
        ('"dims": [2]', f'"dims": [{2**47}]', "data: has 2 elements, but shape"),
        ('"float32", "dims": [2]', '"float", "dims": [2]', "dtype: expected an element type"),
        ('"float32", "dims": [2]', '"int8", "dims": [2]', "item[0]: expected an integer"),
        ('"float32", "dims": [2], "data": [0.5', '"int8", "dims": [2], "data": [128', "of int8"),
        ("[0.5, -1.0]", "[[0.5, -1.0]]", "not a list"),
        ("[0.5, -1.0]", '{"hex": "00"}', "has 1 bytes, not 8"),
        ("[0.5, -1.0]", '{"hex": "0g"}', "pairs of hexadecimal digits"),
        ("[0.5, -1.0]", '{"offset": 0, "crc32c": "0x00000000"}', "'weights' is missing"),
        ("0.5,", "1e39,", "1e39 is outside the range of float32"),
        ("0.5,", '"0x3f00",', 'expected a number, "inf"'),
        ("0.25", "NaN", 'nodes[1]: attrs: alpha: expected a number, "inf"'),
        ("0.25", "-Infinity", '"-inf", "nan" or bits, not -Infinity'),
        ("0.25", "1e999", "not 1e999"),
        ("0.25", "0,25", "line 12, column"),
        ('"alpha"', '"alfa"', "LeakyRelu has no attribute 'alfa'"),
        ('"Add"', '"Sum2"', "nodes[0]: op: no op 'Sum2'"),
        ('"Add"', '"Add", "after": ["b"]', "nodes[0]: after: item[0]: no node has the label 'b'"),
        ('"op": "Add", ', "", "nodes[0]: 'op' is missing"),
        ('"inputs": [3]', '"inputs": 3', "inputs: expected a list, not 3"),
        ('"inputs": [3]', '"inputs": [7]', "tensor 7 is not an input, and no op produces it"),
        ("[1, 2]", "[1, 4]", "cycle"),
        (', "outputs": [3]', "", "nodes[0]: the Add has no outputs"),
        ('{"uid": 4}', '{"uid": 9}', "outputs[0]: no tensor has the uid 9"),
        ('{"uid": 4}', "4", "outputs[0]: expected an object, not 4"),
        ('{"uid": 4}', '{"uid": 4},', "line 16, column 5: the JSON is malformed"),
        ('"y"', r'"y\u0000z"', "cannot hold a zero byte"),
        ('"y"', '{"hex": "7900"}', "cannot hold a zero byte"),
        ('"y"', r'"\udce9"', "half of a surrogate pair"),
        ('"y"', r'"\ud83dy"', "half of a surrogate pair"),
        ('"major": 1', '"major": 2', "version 2.1, which needs a newer opgraph"),
        ('"minor": 1}', '"minor": 4}, "packed": 1', "1.4 is newer than 1.1: unknown key 'packed'"),
        ('{"major": 1, "minor": 1}', '"1.0"', "version: expected an object"),
        ('"opgraph"', '"layers-model"', "not an opgraph model"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_refused_with_their_place(old, new, cause):
    assert cause in refusal(edited(old, new).encode())


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        *((EXAMPLE.encode(code), "UTF-16") for code in ("utf-16", "utf-16-be", "utf-32")),
        (edited('"y"', '"caf\xe9"').encode("latin-1"), "line 8, column 31: the JSON is not in UTF"),
        (EXAMPLE.encode() + b"}", "line 19, column 1: more follows"),
        (EXAMPLE.encode() + b"\0", "line 19, column 1: more follows"),
        (b"// mine\n" + EXAMPLE.encode(), "line 1, column 1: the JSON is malformed"),
        (b'{"architectures": ["BertModel"]}', "not an opgraph model"),
        (b"```json\n" + EXAMPLE.encode(), "nor .og or JSON"),
        (b"[1, 2]", "not an opgraph model"),
        (b"[" * 100000, "nested too deeply (the limit nesting)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_cause(file, cause):
    assert cause in refusal(file)

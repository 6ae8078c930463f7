"""A reader of both formats and a writer of .og frames, from docs/formats.md alone.

Both readers give a graph as the JSON has it, but with texts and data as bytes, floats as their
bits, and control edges as pairs of positions.
"""

import json
import struct
from typing import NamedTuple

import numpy as np

SIGNATURE = bytes.fromhex("89 4F 47 46 0D 0A 1A 0A")
VERSIONS = ((1, 0), (1, 1))
ROLES = ["result", "input", "constant", "variable"]
TYPES = dict(enumerate(["float32", "uint8", "int8", "uint16", "int16", "int32", "int64"], 1))
TYPES |= {9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 16: "bfloat16"}
REQUIRED = 1


def crc32c(data):
    rest = 0xFFFFFFFF
    for byte in data:
        rest ^= byte
        for _ in range(8):
            rest = rest >> 1 ^ 0x82F63B78 * (rest & 1)
    return rest ^ 0xFFFFFFFF


class Section(NamedTuple):
    data: bytes
    flags: int = REQUIRED


def read_sections(file):
    signature, *version, count, size, table_crc, crc = struct.unpack_from("<8sHHIQII", file)
    assert (signature, size, crc) == (SIGNATURE, len(file), crc32c(file[:28]))
    assert tuple(version) in VERSIONS
    end = 32 + 32 * count
    assert table_crc == crc32c(file[32:end])
    sections = {}
    for name, offset, size, flags, crc in struct.iter_unpack("<8sQQII", file[32:end]):
        assert offset % 64 == 0 and offset >= end and not any(file[end:offset])
        end = offset + size
        assert crc == crc32c(file[offset:end])
        sections[name.rstrip(b"\0").decode()] = Section(file[offset:end], flags)
    assert end == len(file)
    return sections


def frame(sections, version=(1, 1)):
    """`sections` is a list of pairs of a name and a Section."""
    start, table, body = 32 + 32 * len(sections), b"", b""
    for name, (data, flags) in sections:
        body += bytes(-(start + len(body)) % 64)
        row = name.encode(), start + len(body), len(data), flags, crc32c(data)
        table += struct.pack("<8sQQII", *row)
        body += data
    size = start + len(body)
    head = struct.pack("<8sHHIQI", SIGNATURE, *version, len(sections), size, crc32c(table))
    return head + struct.pack("<I", crc32c(head)) + table + body


def read_varint(stream):
    byte = next(stream)
    return byte if byte < 128 else byte - 128 + 128 * read_varint(stream)


def read_record(stream):
    """A list of pairs of a field's number and its value."""
    fields = []
    while key := read_varint(stream):
        value = read_record(stream) if key % 4 == 2 else read_varint(stream)
        if key % 4 == 1:
            value = bytes(next(stream) for _ in range(value))
        fields.append((key // 8, value))
    return fields


def signed(number):
    return -(number + 1) // 2 if number % 2 else number // 2


def text(data):
    assert data.index(0) == len(data) - 1
    return data[:-1]


def texts(data):
    return data.split(b"\0")[:-1]


def shape(fields):
    return [value if number == 1 else text(value) or None for number, value in fields]


def int64s(data):
    return np.frombuffer(data, "<i8").tolist()


def named(fields, *meanings):
    """`meanings` are a key and a function for the fields 1, 2 and so on."""
    return {meanings[number - 1][0]: meanings[number - 1][1](value) for number, value in fields}


def stepper():
    last = 0

    def step(number):
        nonlocal last
        last = (last + signed(number)) % 2**64
        return last

    return step


def element_size(dtype):
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def data_size(tensor):
    return int(np.prod(tensor.get("data_dims", tensor.get("dims")))) * element_size(tensor["dtype"])


class BinaryReader:
    def __init__(self, file):
        sections = read_sections(file)
        self.names = [name.decode() for name in texts(sections["names"].data)]
        self.weights = sections["weights"].data
        self.root = self.graph(read_record(iter(sections["graph"].data)))

    def tensor(self, fields, uid=None):
        tensor = named(
            fields,
            *(("uid", uid), ("name", text), ("role", ROLES.__getitem__), ("dtype", TYPES.get)),
            *(("dims", shape), ("strides", int64s), ("by_value", bool), ("data_dims", shape)),
            *(("data", bytes), ("offset", int)),
        )
        if (offset := tensor.pop("offset", None)) is not None:
            assert offset % 64 == 0
            tensor["data"] = self.weights[offset : offset + data_size(tensor)]
        return tensor

    def attribute(self, fields):
        (_, name), (number, value) = fields
        readers = [signed, bytes, text, int64s, lambda data: split(data, 8), self.tensor]
        readers += [self.graph, bool, lambda data: [*map(bool, data)], texts]
        return self.names[name], readers[number - 2](value)

    def node(self, fields, node_id, input_uid, output_uid):
        node = named(
            [field for field in fields if field[0] < 5],
            *(("op", self.names.__getitem__), ("id", node_id)),
            *(("name", text), ("compute_dtype", TYPES.get)),
        )
        node["inputs"] = [input_uid(v) if n == 5 else None for n, v in fields if n in (5, 6)]
        node["captures"] = dict(fields).get(7, 0)
        node["outputs"] = [output_uid(v) if n == 8 else None for n, v in fields if n in (8, 9)]
        node["attrs"] = dict(self.attribute(v) for n, v in fields if n == 10)
        return node

    def graph(self, fields):
        parts = {number: [v for n, v in fields if n == number] for number in range(1, 6)}
        tensor_uid, output_uid, *node_steppers = (stepper() for _ in range(5))
        dtypes = [(f"{use}_dtype", TYPES.get) for use in ("compute", "intermediate", "io")]
        options = ("name", text), *dtypes, ("preferred_engine", signed), ("override_shapes", bool)
        output = ("uid", output_uid), ("name", text), ("dims", shape)
        notes = [text(value).decode() for number, value in parts[1][0] if number == 10]
        pairs = [{"key": key, "value": value} for key, value in split(notes, 2)]
        own = named([field for field in parts[1][0] if field[0] != 10], *options)
        return (
            own
            | ({"metadata": pairs} if pairs else {})
            | {
                "tensors": [self.tensor(each, tensor_uid) for each in parts[2]],
                "nodes": [self.node(each, *node_steppers) for each in parts[3]],
                "controls": [(first, then) for (_, first), (_, then) in parts[4]],
                "outputs": [named(each, *output) for each in parts[5]],
            }
        )


def split(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def element_bytes(value, dtype):
    if isinstance(value, str) and value.startswith("0x"):
        return bytes.fromhex(value[2:])[::-1]
    if dtype == "bfloat16":
        bits = int(np.float32(value).view("u4"))
        return struct.pack("<H", (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    return np.array(float(value) if isinstance(value, str) else value, dtype).tobytes()


def json_text(value):
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else value.encode()


class JsonReader:
    """`float_lists` names the attributes that the ops' schemas make lists of floats."""

    def __init__(self, path, float_lists=()):
        document = json.loads(path.read_bytes())
        assert document["format"] == "opgraph"
        assert document["version"] in [{"major": a, "minor": b} for a, b in VERSIONS]
        self.float_lists = float_lists
        if "weights" in document:
            self.weights = (path.parent / document["weights"]["file"]).read_bytes()
            assert len(self.weights) == document["weights"]["size"]
        self.root = self.graph(document["graph"])

    def part(self, given):
        part = dict(given)
        if "name" in part:
            part["name"] = json_text(part["name"])
        if "dims" in part:
            part["dims"] = [json_text(d) if isinstance(d, str | dict) else d for d in part["dims"]]
        if isinstance(data := part.get("data"), list):
            part["data"] = b"".join(element_bytes(value, part["dtype"]) for value in data)
        elif data is not None:
            part["data"] = self.weights[data["offset"] :][: data_size(part)]
            assert crc32c(part["data"]) == int(data["crc32c"], 16) and data["offset"] % 64 == 0
        return part

    def attribute(self, value, is_float=False):
        if isinstance(value, list):
            return [self.attribute(item, is_float) for item in value]
        if is_float or isinstance(value, float):
            return element_bytes(value, "float64")
        if isinstance(value, dict) and "hex" not in value:
            return self.graph(value) if "nodes" in value else self.part(value)
        return value if isinstance(value, int) else json_text(value)

    def node(self, given):
        node = {key: value for key, value in given.items() if key not in ("label", "after")}
        attrs = given.get("attrs", {}).items()
        node["attrs"] = {name: self.attribute(v, name in self.float_lists) for name, v in attrs}
        return {"captures": 0} | self.part(node)

    def graph(self, given):
        nodes = list(enumerate(given["nodes"]))
        positions = {node.get("label"): position for position, node in nodes}
        return self.part(given) | {
            "tensors": [self.part(tensor) for tensor in given["tensors"]],
            "nodes": [self.node(node) for node in given["nodes"]],
            "controls": [(positions[a], at) for at, node in nodes for a in node.get("after", [])],
            "outputs": [self.part(output) for output in given["outputs"]],
        }

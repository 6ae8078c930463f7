"""Random damage to a file. Most keeps its syntax, and so gets to inference and to the kernels."""

import re

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, numpy_helper

INTEGERS = [-3, -2, -1, 0, 0, 1, 2, 3, 4, 7, 13, 255, 1025, 2**16, 2**24 + 1, 2**47]
INTEGERS += [2**31 - 1, 2**31, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63), 1 - 2**63]
FLOATS = [0.0, -1.0, 0.5, 3.0, 1e-30, 1e9, 3e38, -3e38, float("inf"), float("nan")]


def change_bytes(file, rng):
    damaged = bytearray(file)
    for _ in range(rng.choice([1, 1, 2, 4])):
        place = rng.randrange(len(damaged))
        damaged[place] = rng.choice([0, 1, 127, 255, damaged[place] ^ 1 << rng.randrange(8)])
    return bytes(damaged)


def change_text(file, rng):
    """Changes a number, or drops or repeats one of a list, or swaps a word for another."""
    numbers = list(re.finditer(rb"(?<![\w\".])-?\d[\d.e-]*(, ?)?", file))
    words = list(re.finditer(rb'(?<=: )"\w*"', file))
    if not numbers or not words:
        return change_bytes(file, rng)
    found = rng.choice(numbers)
    replacement = b"%d%s" % (rng.choice(INTEGERS), found[1] or b"")
    if rng.random() < 0.2:
        replacement = found[0] * rng.choice([0, 2])
    elif rng.random() < 0.1:
        found, replacement = rng.choice(words), rng.choice(words)[0]
    return file[: found.start()] + replacement + file[found.end() :]


def graphs_in(graph):
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.type == AttributeProto.GRAPH:
            yield from graphs_in(attribute.g)


def change_list(items, choices, rng):
    if items and rng.random() < 0.7:
        items[rng.randrange(len(items))] = rng.choice(choices)
    elif items and rng.random() < 0.5:
        del items[rng.randrange(len(items))]
    else:
        items.append(rng.choice(choices))


def change_attribute(attribute, rng):
    if attribute.type == AttributeProto.INT:
        attribute.i = rng.choice(INTEGERS)
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = rng.choice(FLOATS)
    elif attribute.type == AttributeProto.INTS:
        change_list(attribute.ints, INTEGERS, rng)
    elif attribute.type == AttributeProto.FLOATS:
        change_list(attribute.floats, FLOATS, rng)


def change_constant(tensor, rng):
    array = numpy_helper.to_array(tensor).copy()
    if array.size and array.dtype.kind in "fiu" and rng.random() < 0.8:
        number = np.array(rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS))
        with np.errstate(all="ignore"):
            array.flat[rng.randrange(array.size)] = number.astype(array.dtype)
    else:
        shape = list(array.shape)
        change_list(shape, [0, 1, 2, 3], rng)
        array = np.resize(array, shape)
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def change_input(port, rng):
    declared = port.type.tensor_type
    if rng.random() < 0.2:
        declared.elem_type = rng.choice(TensorProto.DataType.values())
        return
    shape = [dim.dim_value for dim in declared.shape.dim]
    change_list(shape, INTEGERS + [0, 1] * 8, rng)
    del declared.shape.dim[:]
    for length in shape:
        declared.shape.dim.add().dim_value = length


def change_ports(node, rng):
    ports = rng.choice([node.input, node.input, node.output])
    change_list(ports, ["", *node.input], rng)


def change_fields(file, rng):
    model = ModelProto.FromString(file)
    graph = rng.choice(list(graphs_in(model.graph)))
    places = [(change_attribute, x) for node in graph.node for x in node.attribute] * 2
    places += [(change_constant, x) for x in graph.initializer] * 2
    places += [(change_input, x) for x in graph.input]
    places += [(change_ports, x) for x in graph.node]
    if places:
        change, place = rng.choice(places)
        change(place, rng)
    return model.SerializeToString()


def damaged(file, format, rng):
    """`rng` is a random.Random."""
    if format in ("og", "npy") or rng.random() < 0.15:
        return change_bytes(file, rng)
    for _ in range(rng.choice([1, 1, 2, 3])):
        file = change_fields(file, rng) if format == "onnx" else change_text(file, rng)
    return file

"""Writing oneDNN Graph JSON, and exporting to it."""

import json

import numpy as np

from support import command

UNKNOWN = [-(2**63)]
TYPES = {bool: "bool", int: "s64", float: "f32", str: "string"}


def tensor(uid, shape=(2, 3), dtype="f32", **more):
    strides = [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape or ()))]
    return {
        "id": uid,
        "dtype": dtype,
        "shape": UNKNOWN if shape is None else list(shape),
        "stride": UNKNOWN if shape is None else strides,
        "layout_type": "strided",
        "property_type": "undef",
    } | more


def attribute(value):
    if isinstance(value, list):
        return {"type": "f32[]" if float in map(type, value) else "s64[]", "value": value}
    return {"type": TYPES[type(value)], "value": int(value) if isinstance(value, bool) else value}


def op(uid, kind, inputs, outputs, **attrs):
    return {
        "id": uid,
        "name": f"{kind}_{uid}",
        "kind": kind,
        "attrs": {name: attribute(value) for name, value in attrs.items()},
        "inputs": inputs,
        "outputs": outputs,
    }


def document(*ops, **more):
    return {"version": "3.13.0", "engine_kind": "cpu", "fpmath_mode": "strict", "graph": ops} | more


def encode(*ops, **more):
    return json.dumps(document(*ops, **more), indent=2).encode()


def convert(source, target, to="onednn", *options):
    process = command("convert", source, target, "--to", to, *options)
    assert process.returncode == 0, process.stderr
    return target


def export(model, folder, *options):
    """Exports an ONNX model. Gives the path, and the ids of its inputs and outputs by name."""
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    path = convert(folder / "model.onnx", folder / "model.json", "onednn", *options)
    written = json.loads(path.read_text())
    ports = [
        *zip(model.graph.input, written["input_ports"], strict=False),  # then come the weights
        *zip(model.graph.output, written["output_ports"], strict=True),
    ]
    return path, {port.name: str(uid) for port, uid in ports}


def by_id(tensors, ids):
    return {ids[name]: array for name, array in tensors.items()}

"""Making hipDNN documents, and passing them through the command."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from support import command

TYPES = {
    "float32": "float",
    "float16": "half",
    "float64": "double",
    "int8": "int8",
    "uint8": "uint8",
    "int32": "int32",
    "int64": "int64",
    "bool": "boolean",
}


def packed(shape):
    return [int(np.prod(shape[axis + 1 :], dtype=np.int64)) for axis in range(len(shape))]


def tensor(uid, shape, data_type="float", **more):
    return {
        "uid": uid,
        "name": f"t{uid}",
        "data_type": data_type,
        "dims": list(shape),
        "strides": packed(shape),
        "virtual": False,
        **more,
    }


def scalar(uid, value):
    return tensor(uid, [1], "double", value_type="Float64Value", value=value)


def node(kind, inputs, outputs, **attributes):
    """`inputs` and `outputs` map ports to uids."""
    return {
        "type": kind if "Attributes" in kind else f"{kind}Attributes",
        "name": "n",
        "compute_data_type": "unset",
        "inputs": {f"{port}_tensor_uid": uid for port, uid in inputs.items()},
        "outputs": {f"{port}_tensor_uid": uid for port, uid in outputs.items()},
        **attributes,
    }


def document(nodes, tensors, **more):
    return {
        "name": "test",
        "compute_data_type": "float",
        "intermediate_data_type": "float",
        "io_data_type": "float",
        "nodes": nodes,
        "tensors": tensors,
        **more,
    }


def encode(graph):
    return json.dumps(graph).encode()


def export(model, folder, *options):
    """Converts bytes or a file to hipDNN's format, and returns the new file."""
    if isinstance(model, bytes):
        (folder / "model").write_bytes(model)
        model = folder / "model"
    process = command("convert", model, folder / "exported.json", "--to", "hipdnn", *options)
    assert process.returncode == 0, process.stderr
    return folder / "exported.json"


def exported(graph, *options):
    with tempfile.TemporaryDirectory() as folder:
        return json.loads(export(encode(graph), Path(folder), *options).read_text())


@dataclass
class Case:
    """One node. An input is an array, or a float that is baked in; an output is what to expect."""

    name: str
    kind: str
    inputs: dict
    outputs: dict
    attributes: dict = field(default_factory=dict)
    types: dict = field(default_factory=dict)  # of the ports whose arrays do not show theirs
    declares: bool = False  # whether the outputs' shapes are given, or left to inference

    def uids(self, ports):
        return {port: [*self.inputs, *self.outputs].index(port) for port in ports}

    def arrays(self, ports):
        uids = self.uids(ports)
        return {str(uids[port]): x for port, x in ports.items() if not isinstance(x, float)}

    def graph(self):
        tensors = []
        for uid, (port, x) in enumerate({**self.inputs, **self.outputs}.items()):
            if isinstance(x, float):
                tensors.append(scalar(uid, x))
                continue
            shape = x.shape if port in self.inputs or self.declares else []
            tensors.append(tensor(uid, shape, self.types.get(port, TYPES[x.dtype.name])))
        only = node(self.kind, self.uids(self.inputs), self.uids(self.outputs), **self.attributes)
        is_double = next(iter(self.inputs.values())).dtype == np.float64
        return document([only], tensors, compute_data_type="double" if is_double else "float")

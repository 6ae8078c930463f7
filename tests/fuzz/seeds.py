"""Small valid files in each format, made of the other suites' cases.

Usage, with tests/ and the package on PYTHONPATH: python -m fuzz.seeds FOLDER
"""

import functools
import io
import sys
import warnings
from pathlib import Path

import numpy as np

import opgraph
from formats.hipdnn import attention_cases, cases, documents
from ops.cases import CASES
from ops.onednn import backward, files, forward
from plan.test_random_graphs import random_graph

LARGEST = 8000
FOR_EACH_KIND = 4
RANDOM_GRAPHS = 150


def some_of_each(pairs):
    """Of (kind, item) pairs, a few items of each kind, from across its list."""
    kinds = {}
    for kind, item in pairs:
        kinds.setdefault(kind, []).append(item)
    return [x for items in kinds.values() for x in items[:: -(-len(items) // FOR_EACH_KIND)]]


def onnx_files():
    models = [case.model() for case in some_of_each((case.op, case) for case in CASES)]
    models += [d.model(*d.outputs) for d in map(random_graph, range(RANDOM_GRAPHS))]
    return [model.SerializeToString() for model in models]


def onednn_files():
    uses = [use for each in forward.all_uses().values() for use in each]
    uses += [gradient.use for each in backward.all_gradients().values() for gradient in each]
    return [files.side_by_side([use])[0] for use in some_of_each((x.kind, x) for x in uses)]


def hipdnn_files():
    chosen = some_of_each((case.kind, case) for case in cases.CASES.values())
    chosen += [case for case in cases.CASES.values() if case.kind == "Pointwise"][::4]
    chosen += map(attention_cases.forward_case, attention_cases.FORWARD_ONLY)
    chosen += map(attention_cases.backward_case, attention_cases.BOTH_WAYS)
    return [documents.encode(case.graph()) for case in chosen]


def converted(format):
    for file in seeds("onnx")[::2] + seeds("onednn")[::2] + seeds("hipdnn")[::2]:
        with warnings.catch_warnings(action="ignore"):
            graph = opgraph.Graph.load(file)
        yield graph.to_bytes(format)


def npy_files():
    for code in ("?", "i1", "u1", ">i2", "<f2", "<f4", ">f4", "<i8", ">f8"):
        for shape, version in zip([(), (0, 2), (5,), (2, 3, 2)], (1, 2, 3, 1), strict=True):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, code).T, (version, 0))
            yield file.getvalue()


MAKERS = {
    "onnx": onnx_files,
    "og": lambda: converted("og"),
    "json": lambda: converted("json"),
    "onednn": onednn_files,
    "hipdnn": hipdnn_files,
    "npy": npy_files,
}


@functools.cache
def seeds(format):
    return [file for file in MAKERS[format]() if len(file) <= LARGEST]


def write(folder, contents):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / str(number) for number in range(len(contents))]
    for path, file in zip(paths, contents, strict=True):
        path.write_bytes(file)
    return paths


if __name__ == "__main__":
    for format in MAKERS:
        write(Path(sys.argv[1], format), seeds(format))

"""A few small cases that between them have every op, attribute and element type of all."""

from pathlib import Path

from onnx import numpy_helper

from ops.case import Case
from ops.cases import CASES


def traits(case: Case) -> set[object]:
    form = (case.op, case.opset)
    types = {x.dtype for x in case.arrays if x is not None}
    return {form, *((form, name) for name in case.attributes), *types}


def write_covering_cases(folder: Path) -> list[Path]:
    """As ONNX files in which each input has its feed for a default. Gives their paths."""
    paths, seen = [], set()
    for case in sorted(CASES, key=lambda case: sum(x.size for x in case.arrays if x is not None)):
        if traits(case) <= seen or any(x is not None and x.size == 0 for x in case.arrays):
            continue
        seen |= traits(case)
        model = case.model()
        model.graph.initializer.extend(
            numpy_helper.from_array(x, k) for k, x in case.feeds().items()
        )
        paths.append(folder / f"{len(paths)}-{case.op}.onnx")
        paths[-1].write_bytes(model.SerializeToString())
    return paths

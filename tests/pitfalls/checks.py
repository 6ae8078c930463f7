"""The tests of this folder are failures that were reported against other runtimes, importers and
optimisers, each as a small example. Expected values come from the specification or from NumPy."""

import numpy as np

import support
from sketch import Value


def gives(model, inputs, expected, tolerance=None):
    """Checks the reference engine and each instruction set. Lists of floats stand for float32."""
    arrays = {name: np.asarray(x) for name, x in expected.items()}
    for name, x in expected.items():
        if arrays[name].dtype == float and not isinstance(x, np.ndarray):
            arrays[name] = arrays[name].astype(np.float32)
    for options in ({"engine": "reference"}, *({"isa": isa} for isa in support.ISAS)):
        support.assert_close(support.run(model, inputs, **options), arrays, tolerance, str(options))


def check(expected: dict[Value, object], tolerance=None):
    """The same for values of a sketch, which become its outputs."""
    s = next(iter(expected)).sketch
    gives(s.model(*expected), s.inputs, {y.name: x for y, x in expected.items()}, tolerance)

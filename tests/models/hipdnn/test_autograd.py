"""Each case of a backward node against PyTorch's autograd."""

import pytest

from formats.hipdnn.cases import CASES
from formats.hipdnn.documents import encode
from models.hipdnn.gradients import BACKWARD
from support import assert_close, run

NAMES = [
    name
    for name, case in CASES.items()
    if case.kind in BACKWARD and case.attributes.get("operation", "_bwd").endswith("_bwd")
]


@pytest.mark.parametrize("name", NAMES)
def test_a_backward_node_matches_autograd(name):
    case = CASES[name]
    shapes = {port: x.shape for port, x in case.outputs.items()}
    gradients = BACKWARD[case.kind](case.inputs, case.attributes, shapes)
    expected = case.arrays({port: gradients[port].astype("float32") for port in shapes})
    for engine in ["cpu", "reference"]:
        actual = run(encode(case.graph()), case.arrays(case.inputs), engine=engine)
        assert_close(actual, expected, 2e-5, engine)

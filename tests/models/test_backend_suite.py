"""The whole of the onnx package's backend suite, in opgraph and in ONNX Runtime."""

import onnxruntime.backend

import opgraph.backend
from backend_suite import failures, listed_failures, run_suite


def test_opgraph_passes_more_cases_than_onnx_runtime():
    ours, theirs = (failures(run_suite(each.backend)) for each in (opgraph, onnxruntime))
    print(f"cases that fail: {len(ours)} in opgraph, and {len(theirs)} in ONNX Runtime")
    assert ours.keys() == listed_failures().keys(), "run make backend-failures"
    assert len(ours) < len(theirs)

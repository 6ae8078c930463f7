"""The benchmark's arithmetic and its check of outputs. Nothing here is timed."""

import numpy as np
import pytest

from bench.measure import Result, differing_outputs
from bench.roofline import Limits, streamed_weight_bytes
from bench.split import efficiency
from support import make_graph, node, random, save_tensors


def test_only_outputs_beyond_the_tolerance_differ(tmp_path):
    right = np.array([100, 0], np.float32)
    actual = {
        "near": np.float32([100, 0.009]),
        "far": np.float32([100, 0.011]),
        "nan": np.float32([100, np.nan]),
        "shape": right[None],
        "dtype": right.astype(np.float64),
    }
    save_tensors(tmp_path / "actual", actual)
    save_tensors(tmp_path / "expected", dict.fromkeys(actual, right))
    differing = differing_outputs(tmp_path / "actual", tmp_path / "expected")
    assert set(differing) == actual.keys() - {"near"}


def test_a_ratio_is_the_peers_best_time_over_ours():
    times = {"opgraph": [4, 2, 3], "openvino": [3, 9, 5]}
    result = Result({name: [{"min_ms": ms} for ms in rounds] for name, rounds in times.items()})
    assert result.ratio("openvino") == 1.5


def test_a_table_is_streamed_only_if_more_than_gather_reads_it():
    nodes = [
        node("Gather", "table i", "a"),
        node("Gather", "tied i", "b"),
        node("MatMul", "b tied", "c"),
    ]
    weights = {"table": random(100, 4), "tied": random(4, 4), "unused": random(7)}
    assert streamed_weight_bytes(make_graph(nodes, {}, "c", weights)) == 4 * 4 * 4


def test_only_weights_that_exceed_the_cache_come_from_dram():
    limits = Limits(cache_bytes=10**6, flops_per_second=1e9, bytes_per_second=2e9)
    assert limits.compute_ms(5e6) == pytest.approx(5)
    assert limits.memory_ms(10**6) == 0
    assert limits.memory_ms(4 * 10**6) == pytest.approx(2)


def test_the_lead_is_over_the_faster_peer():
    times = {"opgraph": 2, "onnxruntime": 5, "openvino": 3}
    assert Result({name: [{"min_ms": ms}] for name, ms in times.items()}).lead() == 1.5


def test_the_busiest_thread_decides_the_modelled_split():
    assert efficiency([1], [32], 16) == 1
    assert efficiency([1], [24], 16) == 0.75
    assert efficiency([16, 1], [16, 1], 16) == 17 / 32

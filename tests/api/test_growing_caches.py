"""Caches that grow from run to run, against ONNX Runtime. test_growth.c counts the compiles."""

import numpy as np
import onnxruntime
import pytest

import opgraph
from api.decoders import BATCH, DEPARTING, DEPTH, GROWING, HEADS, SHARED, decoder
from support import assert_close, random

NAMES = ["y", "present_k", "present_v"]


def sessions(name):
    model = decoder(name).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return opgraph.InferenceSession(model), onnxruntime.InferenceSession(model, options)


def decode(name, way, start, steps):
    ours, theirs = sessions(name)
    dtype = np.float16 if name == "halves" else np.float32
    capacity = start + sum(steps)
    room = random(2, BATCH, SHARED, capacity, DEPTH).astype(dtype)
    if way == "depth_outermost":
        room = np.ascontiguousarray(room.swapaxes(-1, -2)).swapaxes(-1, -2)
    if name == "tokens_first":
        room = np.ascontiguousarray(room.swapaxes(2, 3)).swapaxes(2, 3)

    def first(length):
        return (
            room[..., :length, :].swapaxes(2, 3)
            if name == "tokens_first"
            else room[..., :length, :]
        )

    for new in steps:
        past, present = first(start), first(start + new)
        mask = np.ones((BATCH, start + new), np.int64)
        mask[1, : start // 2] = 0
        feed = {"x": random(BATCH, new, HEADS * DEPTH, seed=start), "mask": mask}
        dense = feed | {"past_k": past[0].copy(), "past_v": past[1].copy()}
        expected = dict(zip(NAMES, theirs.run(NAMES, dense), strict=True))
        beyond = room[..., start + new :, :].copy()
        in_place = way in ("in_place", "depth_outermost")
        feed = dense if way == "dense" else feed | {"past_k": past[0], "past_v": past[1]}
        out = dict(zip(NAMES[1:], present, strict=True)) if in_place else None
        results = dict(zip(NAMES, ours.run(NAMES, feed, out=out), strict=True))
        y = results.pop("y")
        assert_close(results, {key: expected[key] for key in results})
        if name == "halves":  # a new element may round the other way
            np.testing.assert_allclose(y, expected["y"], atol=2e-3)
        else:
            assert_close(y, expected["y"])
        np.testing.assert_array_equal(room[..., start + new :, :], beyond)
        np.testing.assert_array_equal(first(start), [dense["past_k"], dense["past_v"]])
        present[...] = [results["present_k"], results["present_v"]]
        start += new


@pytest.mark.parametrize("way", ["dense", "strided", "in_place", "depth_outermost"])
@pytest.mark.parametrize("name", GROWING | DEPARTING)
def test_from_an_empty_cache(name, way):
    decode(
        name,
        way,
        0,
        [1, 1, 1, 1, 3, 1, 20, 1, 1, 1, 1, 1, 7, 7, 1, 16, 1][
            : 15 if name == "short_table" else None
        ],
    )


@pytest.mark.parametrize("way", ["dense", "in_place"])
@pytest.mark.parametrize("name", ["usual", "selected", "halves", "periodic"])
def test_across_the_end_of_a_range(name, way):
    decode(name, way, 508, [1, 1, 1, 1, 1, 1, 8, 8])


def test_a_length_that_the_model_cannot_take_is_refused():
    ours, _ = sessions("short_table")
    for length in (62, 63, 64):
        past = random(BATCH, SHARED, length, DEPTH)
        feed = {"x": random(BATCH, 1, HEADS * DEPTH), "past_k": past, "past_v": past}
        feed["mask"] = np.ones((BATCH, length + 1), np.int64)
        if length < 64:
            ours.run(None, feed)
    with pytest.raises(opgraph.Error, match="Gather"):
        ours.run(None, feed)

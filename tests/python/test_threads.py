"""Many threads on one session, and the ways to stop a run."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opgraph
from support import PYTHON_ENVIRONMENT, assert_close, random


def products(count):
    """Sets `started`, and then multiplies x by itself so many times."""
    graph = opgraph.Graph()
    graph.output(-graph.input("one", np.float32, []), "started")
    x = y = graph.input("x", np.float32, [None, None])
    for _ in range(count):
        y = y @ x
    graph.output(y, "y")
    return opgraph.InferenceSession(graph, opgraph.SessionOptions(engine="reference"))


def endless_run(session, on_start, options=None):
    """Would take hours. Another thread sees it start, which it could not without the GIL."""
    started = np.zeros((), np.float32)

    def watch():
        while started == 0:
            time.sleep(0.001)
        on_start(started)

    threading.Thread(target=watch, daemon=True).start()
    feed = {"one": 1, "x": np.eye(1000, dtype=np.float32)}
    return session.run(None, feed, options, out={"started": started})


@pytest.fixture(scope="module")
def session():
    return products(2000)


def assert_still_runs(session, options=None):
    assert_close(session.run(["y"], {"one": 1, "x": [[-1]]}, options)[0], np.float32([[-1]]))


@pytest.fixture
def handle_ctrl_c():
    before = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, before)


def press_ctrl_c(_):
    os.kill(os.getpid(), signal.SIGINT)


def test_threads_share_a_session():
    w = random(64, 64)
    graph = opgraph.Graph()
    graph.output(graph.input("x", np.float32, [None, 64]) @ w)
    session = opgraph.InferenceSession(graph, opgraph.SessionOptions(max_plans=2))
    inputs = [random(1 + seed % 7 * 40, 64, seed=seed) for seed in range(300)]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda x: session.run(None, {"x": x})[0], inputs)
        for x, y in zip(inputs, results, strict=True):
            assert_close(y, x @ w)


def test_trimming_gives_back_the_packed_weights():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    w, x = random(2048, 2048), random(1, 2048)
    graph = opgraph.Graph()
    graph.output(graph.input("x", np.float32, [None, 2048]) @ w)
    session = opgraph.InferenceSession(graph)
    session.run(None, {"x": x})
    before = resident_bytes()
    session.trim()
    is_sanitized = "LD_PRELOAD" in PYTHON_ENVIRONMENT  # which holds on to what is freed
    assert is_sanitized or before - resident_bytes() > 0.9 * w.nbytes
    assert_close(session.run(None, {"x": x})[0], x @ w)


def test_terminate_stops_a_run_and_refuses_more_until_it_is_cleared(session):
    options = opgraph.RunOptions()
    with pytest.raises(opgraph.Cancelled):
        endless_run(session, lambda _: setattr(options, "terminate", True), options)
    with pytest.raises(opgraph.Cancelled):
        assert_still_runs(session, options)
    options.terminate = False
    assert_still_runs(session, options)


def test_ctrl_c_interrupts_a_run(session, handle_ctrl_c):
    handle_ctrl_c(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        endless_run(session, press_ctrl_c)
    assert_still_runs(session)
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_a_handler_that_returns_lets_the_run_start_over(session, handle_ctrl_c):
    calls = []

    def handler(*_):
        assert_still_runs(session)
        calls.append("handled")

    def press_and_wait(started):
        started[()] = 0
        press_ctrl_c(started)
        while started == 0:
            time.sleep(0.001)
        calls.append("restarted")
        options.terminate = True

    handle_ctrl_c(handler)
    options = opgraph.RunOptions()
    with pytest.raises(opgraph.Cancelled):
        endless_run(session, press_and_wait, options)
    assert calls == ["handled", "restarted"]


def test_ctrl_c_still_kills_a_process_that_does_not_handle_it():
    program = f"""
import runpy, signal
tests = runpy.run_path({__file__!r})
signal.signal(signal.SIGINT, signal.SIG_DFL)
tests["endless_run"](tests["products"](2000), tests["press_ctrl_c"])
"""
    environment = PYTHON_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.run([sys.executable, "-c", program], env=environment, timeout=300)
    assert process.returncode == -signal.SIGINT

"""Checks a GPU engine against the reference engine. It needs NumPy and onnx, but not pytest.

    check.py ENGINE              the op cases, and the fused groups with and without the libraries
    check.py ENGINE --libraries  only the groups that go to a library
    check.py ENGINE --only TEXT  only the checks that have this in their names
    check.py ENGINE --zoo DIR    four of the zoo's models, against the CPU engine

For CUDA it fails unless cuBLASLt, cuDNN and CUDA graphs have done their part.
"""

import argparse
import importlib
import json
import os
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))
support = importlib.import_module("support")
sys.path.insert(0, str(support.PYTHON_BUILD))
opgraph = importlib.import_module("opgraph")

ZOO_MODELS = ("resnet50", "mobilenet_v2", "minilm", "unet")


def open_session(model, engine, **knobs):
    knobs = {f"{engine}.{name}": value for name, value in knobs.items()}
    return opgraph.InferenceSession(model, opgraph.SessionOptions(engine=engine, knobs=knobs))


def outputs_of(session, feeds):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def groups_of(model, feeds, engine, **knobs):
    """As `opgraph info` lists them."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if isinstance(model, bytes):
            (folder / "model.onnx").write_bytes(model)
            model = folder / "model.onnx"
        support.save_tensors(folder / "inputs", feeds)
        texts = {name: str(x).lower() if isinstance(x, bool) else x for name, x in knobs.items()}
        options = [f"--knob={engine}.{name}={text}" for name, text in texts.items()]
        process = support.command(
            "info", model, "--inputs", folder / "inputs", "--json", "--engine", engine, *options
        )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)["groups"]


def assert_all_on_device(groups, engine):
    left = [(x["ops"], x.get("host_reason")) for x in groups if x["engine"] != engine]
    assert left == []


def check_case(case, engine, **knobs):
    model, feeds = case.model().SerializeToString(), case.feeds()
    expected = outputs_of(open_session(model, "reference"), feeds)
    actual = outputs_of(open_session(model, engine, **knobs), feeds)
    support.assert_close(
        *({k: support.carried(v) for k, v in x.items()} for x in (actual, expected))
    )


def check_group(group, engine, **knobs):
    """A CUDA graph is recorded in the second run, and must see the third's other inputs."""
    model, feeds = group.sketch()
    session, reference = open_session(model, engine, **knobs), open_session(model, "reference")
    first = outputs_of(session, feeds)
    support.assert_close(first, outputs_of(reference, feeds))
    support.assert_same_bits(outputs_of(session, feeds), first, "the second run")
    others = {name: np.flip(x).copy() for name, x in feeds.items()}
    support.assert_close(outputs_of(session, others), outputs_of(reference, others), label="third")

    groups = groups_of(model, feeds, engine, **knobs)
    assert_all_on_device(groups, engine)
    has_libraries = engine == "cuda" and knobs.get("libraries", True)
    calls = [call.split(",")[0] for x in groups for call in x["calls"].split("+")]
    wanted = group.library if has_libraries and group.library else group.kernel
    may_differ = has_libraries and not group.library and {"cublaslt", "cudnn"} & set(calls)
    assert wanted in calls or may_differ, f"{wanted} did not run, but only {calls}"


def check_model(folder, engine, **knobs):
    model, feeds = folder / "model.onnx", support.load_tensors(folder / "inputs")
    expected = outputs_of(open_session(model, "cpu"), feeds)
    actual = outputs_of(open_session(model, engine, **knobs), feeds)
    support.assert_close(actual, expected)
    assert_all_on_device(groups_of(model, feeds, engine, **knobs), engine)
    error = max(abs(actual[k] - x).max() / abs(x).max() for k, x in expected.items())
    print(f"{folder.name}: all on the device, and off by {error:.1e} of the largest value")


def checks_for(arguments):
    engine = arguments.engine
    strict = {"graphs": "required"} if engine == "cuda" else {}
    if arguments.zoo:
        return {x: partial(check_model, arguments.zoo / x, engine, **strict) for x in ZOO_MODELS}
    checks = {}
    for group in importlib.import_module("models.gpu.groups").GROUPS:
        if group.library or not arguments.libraries:
            checks[f"{group}"] = partial(check_group, group, engine, **strict)
        if group.library and engine == "cuda" and not arguments.libraries:
            checks[f"{group}, generated"] = partial(check_group, group, engine, libraries=False)
    if not arguments.libraries:
        for number, case in enumerate(importlib.import_module("ops.cases").CASES):
            checks[f"case {number}, {case}"] = partial(check_case, case, engine)
    return checks


def passes(name, check):
    try:
        check()
    except (AssertionError, opgraph.Error):
        print(f"FAILED: {name}\n{traceback.format_exc(limit=-1)}", flush=True)
        return False
    return True


def reach_the_wheels_libraries():
    """The command must find them too, and the loader reads its path only as a process starts."""
    path = [x for x in os.environ.get("LD_LIBRARY_PATH", "").split(":") if x]
    wheels = [str(x) for folder in sys.path for x in Path(folder, "nvidia").glob("*/lib")]
    if set(wheels) - set(path):
        os.environ["LD_LIBRARY_PATH"] = ":".join(path + wheels)
        os.execv(sys.executable, [sys.executable, *sys.argv])


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("engine", choices=["cuda", "opencl"])
    parser.add_argument("--libraries", action="store_true")
    parser.add_argument("--only", default="")
    parser.add_argument("--zoo", type=Path)
    arguments = parser.parse_args()
    if arguments.engine == "cuda":
        reach_the_wheels_libraries()
    try:
        print("On", opgraph._native.find_device(arguments.engine, 0), flush=True)
    except opgraph.Error as error:
        sys.exit(f"{arguments.engine}: {error}")
    checks = {name: x for name, x in checks_for(arguments).items() if arguments.only in name}
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        passed = sum(pool.map(passes, checks, checks.values()))
    print(f"{passed} of {len(checks)} checks passed")
    sys.exit(not checks or passed != len(checks))


if __name__ == "__main__":
    main()

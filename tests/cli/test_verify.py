"""`opgraph verify`, with a plugin whose rule and engine are wrong on purpose."""

import re

import numpy as np
import onnx
import pytest

from support import OPGRAPH, command, make_model, node, random, save_tensors

PLUGIN = ("--plugin", OPGRAPH.parent / "tests" / "libwrong_plugin.so")
X = {"x": random(4, 16)}


def network(middle, layers=12):
    """Residual layers, with `middle` from "in" to "out" after the fifth."""
    nodes, weights, x = [], {"flat": np.array([-1])}, "x"
    for i in range(layers):
        if i == 5:
            nodes += [node("Identity", [x], "in"), *middle]
            x = "out"
        weights[f"w{i}"] = random(16, 16, seed=i) / 4
        nodes += [
            node("MatMul", [x, f"w{i}"], f"m{i}"),
            node("Sigmoid", f"m{i}", f"s{i}"),
            node("Mul", f"m{i} s{i}", f"a{i}"),
            node("Shape", f"a{i}", f"shape{i}"),
            node("Reshape", f"a{i} flat", f"f{i}"),
            node("Reshape", f"f{i} shape{i}", f"r{i}"),
            node("Add", [x, f"r{i}"], f"x{i}"),
        ]
        x = f"x{i}"
    return make_model(nodes, {"x": (np.float32, ["n", 16])}, [x], weights)


SIGNS = network([node("Neg", "in", "minus"), node("Abs", "minus", "out", name="culprit")])
TANH = network([node("Tanh", "in", "out", name="culprit")])


@pytest.fixture
def verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(model, inputs, *options):
        onnx.save(model, "model.onnx")
        save_tensors(tmp_path / "inputs", inputs)
        return command("verify", "model.onnx", "--inputs", "inputs", *options)

    return call


def test_a_right_plan_passes_and_writes_nothing(verify, tmp_path):
    process = verify(SIGNS, X)
    assert (process.returncode, process.stderr) == (0, "")
    assert float(re.fullmatch(r"Output 'x11' matches, within (\S+) .*\n", process.stdout)[1]) < 1e-5
    assert not list(tmp_path.glob("reproducer*"))


@pytest.mark.parametrize(
    ("model", "cause", "ops"),
    [
        (SIGNS, "rule 'drop-signs'", ["Neg", "Abs"]),
        (TANH, "kernel 'sloppy' of engine 'sloppy', computing Tanh", ["Tanh"]),
    ],
    ids=["rule", "engine"],
)
def test_the_cause_is_named_and_reproduced(verify, model, cause, ops):
    process = verify(model, X, *PLUGIN)
    assert process.returncode == 1
    assert "Output 'x11' differs" in process.stdout
    assert "First tensor that differs: 'out' of node 'culprit'" in process.stdout
    assert f"Cause: {cause}\n" in process.stdout
    assert cause in process.stderr
    assert "warning" not in process.stderr

    onnx.checker.check_model("reproducer.onnx", full_check=True)
    assert [each.op_type for each in onnx.load("reproducer.onnx").graph.node] == ops
    again = command("verify", "reproducer.onnx", *PLUGIN, "--reproducer", "again.og")
    assert again.returncode == 1
    assert f"Cause: {cause}\n" in again.stdout
    assert command("verify", "again.og", *PLUGIN).returncode == 1
    assert command("verify", "reproducer.onnx").returncode == 0


def test_switching_the_rule_off_mends_it(verify):
    assert verify(SIGNS, X, *PLUGIN, "--disable", "drop-signs").returncode == 0


def test_the_earlier_of_two_faults_is_named(verify):
    both = network([node("Tanh", "in", "t"), node("Neg", "t", "n"), node("Abs", "n", "out")])
    assert "First tensor that differs: 't'" in verify(both, X, *PLUGIN).stdout


def test_one_lost_nan_is_found_and_its_input_kept(verify):
    x = np.zeros((100, 100), np.float32)
    x[7, 9] = np.nan
    model = make_model([node("Tanh", "x", "y")], {"x": x}, "y")
    assert verify(model, {"x": x}).returncode == 0
    finding = "differs in 1 of 10000 elements, first at [7,9]: 0, but the reference engine has nan"
    assert finding in verify(model, {"x": x}, *PLUGIN).stdout.replace("-nan", "nan")
    assert "1 of 10000" in command("verify", "reproducer.onnx", *PLUGIN).stdout


def test_the_tolerance_can_be_set(verify):
    model = make_model([node("Tanh", "x", "y")], X, "y")
    assert verify(model, X, *PLUGIN, "--tolerance", "0.2").returncode == 0
    assert verify(model, X, *PLUGIN, "--tolerance", "0.05").returncode == 1
    assert verify(SIGNS, X, "--tolerance", "1e-12").returncode == 1


def test_a_result_has_the_leeway_of_the_narrowest_type_before_it(verify):
    nodes = [
        node("Cast", "x", "h", to=onnx.TensorProto.FLOAT16),
        node("Exp", "h", "e"),
        node("MatMul", "e w", "m"),
        node("Cast", "m", "y", to=onnx.TensorProto.FLOAT),
    ]
    x = {"x": random(64, 256)}
    model = make_model(nodes, x, "y", {"w": random(256, 256, dtype=np.float16)})
    assert verify(model, x).returncode == 0
    assert verify(model, x, "--tolerance", "1e-7").returncode == 1


def test_bfloat_precision_has_leeway_only_after_a_product(verify):
    assert verify(SIGNS, X, "--precision=bf16").returncode == 0
    assert verify(SIGNS, X, "--precision=bf16", "--tolerance=1e-4").returncode == 1
    assert "rule 'drop-signs'" in verify(SIGNS, X, "--precision=bf16", *PLUGIN).stderr
    nodes = [node("Tanh", "x", "t"), node("Add", "t hundred", "y")]
    model = make_model(nodes, X, "y", {"hundred": np.float32(100)})
    assert verify(model, X, "--precision=bf16", *PLUGIN).returncode == 1


@pytest.mark.parametrize(("roundings", "status"), [(1, 1), (16, 1), (36, 0)])
def test_leeway_grows_with_the_root_of_the_number_of_quantisations(verify, roundings, status):
    """The plugin's error is a twentieth of the largest result."""
    nodes = [node("Tanh", "x", "t"), node("Add", "t one", "r0")]
    for i in range(roundings):
        nodes += [
            node("QuantizeLinear", f"r{i} step", f"q{i}"),
            node("DequantizeLinear", f"q{i} step", f"r{i + 1}"),
        ]
    model = make_model(
        nodes, X, [f"r{roundings}"], {"one": np.float32(1), "step": np.float32(0.01)}
    )
    assert verify(model, X, *PLUGIN).returncode == status


@pytest.mark.parametrize(("level", "status"), [(0, 1), (4, 0)])
def test_accuracy_level_4_has_the_leeway_of_bytes(verify, level, status):
    """The plugin's error is a hundredth of the largest result, which is a sum of 32."""
    sizes = {"K": 32, "N": 8, "bits": 4, "block_size": 32, "accuracy_level": level}
    product = node("MatMulNBits", "t codes scales", "y", domain="com.microsoft", **sizes)
    weights = {"codes": np.full((8, 1, 16), 0x99, np.uint8), "scales": np.ones(8, np.float32)}
    x = {"x": np.float32([[2] * 2 + [0.7] * 30])}
    model = make_model([node("Tanh", "x", "t"), product], x, "y", weights)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    assert verify(model, x).returncode == 0
    assert verify(model, x, *PLUGIN).returncode == status


def test_integers_must_be_equal(verify):
    nodes = [node("Neg", "x", "n"), node("Abs", "n", "a"), node("Cast", "a", "y", to=7)]
    x = {"x": np.array([1e9, -1], np.float32)}
    assert "Output 'y' differs in 1 of 2" in verify(make_model(nodes, x, "y"), x, *PLUGIN).stdout


def test_a_failed_save_still_names_the_cause(verify):
    process = verify(SIGNS, X, *PLUGIN, "--reproducer", "missing/r.onnx")
    assert process.returncode == 1
    assert "warning: missing/r.onnx" in process.stderr
    assert "rule 'drop-signs'" in process.stderr

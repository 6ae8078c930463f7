"""Reading oneDNN Graph JSON: its quirks, its types, and files that are wrong."""

import json

import ml_dtypes
import numpy as np
import pytest

import support
from formats.onednn.documents import UNKNOWN, document, encode, op, tensor
from support import assert_close, random, refusal, run

X, Y = random(2, 3), random(2, 3, seed=1)
FEEDS = {"1": X, "2": Y}
ADD = op(1, "Add", [tensor(1), tensor(2)], [tensor(3)])
CLAMP = op(2, "Clamp", [tensor(3)], [tensor(4)], min=0.0, max=1.5)
WHOLE = encode(ADD, CLAMP)
EXPECTED = {"4": (X + Y).clip(0, 1.5)}
NOTES = {name: {"type": "string", "value": "0"} for name in ("partition_id", "backend")}


def reading(description):
    return encode(ADD, CLAMP | {"inputs": [description]})


def making(description):
    return encode(ADD | {"outputs": [description]}, CLAMP)


HARMLESS = {
    "byte-order mark": b"\xef\xbb\xbf" + WHOLE,
    "CRLF": WHOLE.replace(b"\n", b"\r\n"),
    "no white space": json.dumps(document(ADD, CLAMP), separators=",:").encode(),
    "sorted keys": json.dumps(document(ADD, CLAMP), sort_keys=True, indent="\t").encode(),
    "ops out of order": encode(CLAMP, ADD),
    "only the graph": json.dumps({"graph": [ADD, CLAMP]}).encode(),
    "unknown keys": encode(ADD, CLAMP | {"remarks": {}}, comment={"format": "inf"}),
    "wrong ports": encode(ADD, CLAMP, input_ports=[2, 2, 3, 99], output_ports=[3]),
    "for a GPU": encode(ADD, CLAMP, engine_kind="gpu", fpmath_mode="bf16"),
    "no attrs": encode({key: ADD[key] for key in ADD if key != "attrs"}, CLAMP),
    "notes on partitions": encode(ADD | {"attrs": NOTES}, CLAMP),
    "a float as an integer": WHOLE.replace(b"0.0", b"0"),
    "the producer wins": reading(tensor(3, (5, 5))),
    "unknown shape": making(tensor(3, None)),
    "unknown type": making(tensor(3, dtype="undef")),
    "unknown strides": making(tensor(3, stride=UNKNOWN, layout_type="any")),
    "opaque": making(tensor(3, layout_type="opaque")),
    "constant result": making(tensor(3, property_type="constant")),
    "strides with gaps": encode(ADD | {"inputs": [tensor(1, stride=[1, 9]), tensor(2)]}, CLAMP),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_makes_no_difference(name):
    assert_close(run(HARMLESS[name], FEEDS), EXPECTED)


@pytest.mark.parametrize("word", ["inf", "Infinity", "1e39"])
def test_infinity_may_be_bare(word):
    text = WHOLE.replace(b"1.5", word.encode()).replace(b"0.0", b"-" + word.encode())
    x = np.float32([[-np.inf, 0, np.inf]] * 2)
    assert_close(run(text, {"1": x, "2": Y}), {"4": x + Y})


def test_nan_may_be_bare():
    text = encode(op(0, "LeakyReLU", [tensor(1)], [tensor(2)], alpha=7.5)).replace(b"7.5", b"nan")
    assert np.isnan(run(text, {"1": -abs(X)})["2"]).all()


def test_ids_are_exact():
    a, b, c = 2**53 + 1, 2**63 + 1, 2**64 - 2
    text = encode(op(b, "Subtract", [tensor(a), tensor(b)], [tensor(c)]))
    assert_close(run(text, {str(a): X, str(b): Y}), {str(c): X - Y})


def test_end_keeps_a_tensor_that_is_also_read():
    text = encode(ADD, CLAMP, op(3, "End", [tensor(3)], []))
    assert_close(run(text, FEEDS), EXPECTED | {"3": X + Y})


def test_an_old_kind_name():
    text = encode(op(0, "BiasAddBackprop", [tensor(1)], [tensor(2, [3])]))
    assert_close(run(text, {"1": X}), {"2": X.sum(0)})


def test_constants_and_host_scalars_are_inputs():
    inputs = [tensor(1, property_type="constant"), tensor(2, [], property_type="host_scalar")]
    text = encode(op(0, "Multiply", inputs, [tensor(3)]))
    assert_close(run(text, {"1": X, "2": np.float32(3)}), {"3": X * 3})


@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_an_epilogue_is_rounded_only_where_the_file_asks(engine):
    def half(uid):
        return tensor(uid, dtype="bf16")

    ops = [
        op(0, "TypeCast", [tensor(1)], [half(2)]),
        op(1, "Square", [half(2)], [half(3)]),
        op(2, "Add", [half(3), tensor(4)], [half(5)]),
        op(3, "TypeCast", [half(5)], [tensor(6)]),
    ]
    expected = X.astype(ml_dtypes.bfloat16).astype(np.float32) ** 2 + Y
    assert_close(run(encode(*ops), {"1": X, "4": Y}, engine=engine), {"6": expected}, 1e-6)


def dequantizing(dtype):
    inputs = [tensor(1, (3, 5), dtype, stride=[1, 3]), tensor(2, [1])]
    return encode(op(0, "DynamicDequantize", inputs, [tensor(3, (3, 5))]))


@pytest.mark.parametrize(("dtype", "carrier", "low"), [("s4", np.int8, -8), ("u4", np.uint8, 1)])
def test_4_bit_integers_travel_as_8_bit(dtype, carrier, low):
    q, scale = np.arange(low, low + 15, dtype=carrier).reshape(3, 5), np.float32([0.5])
    assert_close(run(dequantizing(dtype), {"1": q, "2": scale}), {"3": q * scale})
    assert "4 bits hold only" in refusal(dequantizing(dtype), {"1": q + 2, "2": scale})
    assert_close(run(encode(op(0, "End", [tensor(1, (3, 5), dtype)], [])), {"1": q}), {"1": q})


@pytest.mark.parametrize(
    ("dtype", "narrow"), [("f8_e4m3", ml_dtypes.float8_e4m3fn), ("f8_e5m2", ml_dtypes.float8_e5m2)]
)
def test_8_bit_floats_travel_as_float32(dtype, narrow):
    text = encode(op(0, "End", [tensor(1, dtype=dtype)], []))
    assert_close(run(text, {"1": X}), {"1": X.astype(narrow).astype(np.float32)}, 0)


@pytest.mark.parametrize("dtype", ["f8_e4m3", "f8_e5m2", "s4", "u4"])
def test_narrow_types_are_seeded_and_summarised(dtype, tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(encode(op(0, "End", [tensor(1, (5, 7), dtype)], [])))
    seeded = run(path)["1"]
    assert np.isfinite(seeded).all()
    assert len(np.unique(seeded.ravel()[1::2])) > 1
    assert f"max {seeded.max():.6g}" in support.command("run", path).stdout


WRONG = [
    (encode(ADD | {"kind": "Plus"}), ["graph[0]", "Plus"]),
    (encode({"id": 0}), ["graph[0]", "'kind' is missing"]),
    (WHOLE.replace(b"attrs", b"atrs"), ["graph[0]", "atrs"]),
    (encode(ADD, CLAMP | {"attrs": {}}), ["Clamp_2", "'min'"]),
    (WHOLE.replace(b'"max"', b'"most"'), ["graph[1]", "most"]),
    (WHOLE.replace(b"1.5", b'"high"'), ["graph[1]", "max", "high"]),
    (encode(op(0, "MatMul", ADD["inputs"], [tensor(3)], transpose_a=2)), ["transpose_a", "0 or 1"]),
    (making(tensor(3, dtype="f64")), ["graph[0]", "outputs[0]", "f64"]),
    (making(tensor(3, (3, 2))), ["Add_1", "[3,2]", "[2,3]"]),
    (making(tensor(3, [1] * 13)), ["outputs[0]", "12 axes"]),
    (making(tensor(3, [2**40] * 2, stride=UNKNOWN)), ["tensor 3", "2^48"]),
    (making(tensor(-3)), ["outputs[0]", "-3"]),
    (making(tensor(2**64)), ["line", "64 bits"]),
    (making(None), ["outputs[0]", "an object"]),
    (encode(ADD, CLAMP | {"id": 1}), ["id 1", "in use"]),
    (encode(ADD, ADD | {"id": 7}), ["tensor 3", "already produced"]),
    (encode(ADD, CLAMP | {"outputs": [tensor(1)]}), ["cycle"]),
    (encode(ADD | {"inputs": [tensor(1)]}), ["Add_1", "needs 2"]),
    (encode(ADD | {"inputs": [tensor(1, dtype="undef"), tensor(2)]}), ["tensor 1", "no type"]),
    (encode(ADD, fpmath_mode="fast"), ["fpmath_mode", "fast"]),
    (encode(graph=3), ["graph", "a list"]),
    (encode(op(0, "Wildcard", [tensor(1)], [tensor(2)])), ["Wildcard_0"]),
]


@pytest.mark.parametrize(("text", "words"), WRONG, ids=[words[-1] for _, words in WRONG])
def test_an_error_names_the_place_and_the_cause(text, words):
    message = refusal(text)
    assert all(word in message for word in words), message


def test_a_file_that_is_cut_is_called_truncated():
    for size in range(1, len(WHOLE), 23):
        assert "truncated" in refusal(WHOLE[:size]), size


def test_no_corrupted_byte_crashes():
    text, dice = HARMLESS["no white space"], np.random.default_rng(0)
    for position in range(0, len(text), 3):
        damaged = bytearray(text)
        damaged[position] = dice.choice(list(b'-09"[]{},:\\e\0\xff'))
        process, _ = support.attempt(bytes(damaged))
        assert not support.crashed(process), (position, process.stderr)

"""One attention layer with a cache, in the forms that exporters write and in some that no single
plan can serve. Its inputs are x, mask, past_k and past_v."""

import numpy as np
import onnx

BATCH, HEADS, SHARED, DEPTH = 2, 6, 2, 20

SPLIT = """
    q = Reshape(x, q_shape)
    qt = Transpose <perm = [0, 2, 1, 3]> (q)
    kv = MatMul(x, weights)
    k, v = Split <axis = -1, num_outputs = 2> (kv)
    ks = Reshape(k, kv_shape)
    vs = Reshape(v, kv_shape)"""
HEADS_FIRST = """
    kt = Transpose <perm = [0, 2, 1, 3]> (ks)
    vt = Transpose <perm = [0, 2, 1, 3]> (vs)
    present_k = Concat <axis = -2> (past_k, kt)
    present_v = Concat <axis = 2> (past_v, vt)
    all_k = Identity(present_k)
    all_v = Identity(present_v)
    past = Shape <start = 2, end = 3> (past_k)"""
TOKENS_FIRST = """
    present_k = Concat <axis = 1> (past_k, ks)
    present_v = Concat <axis = 1> (past_v, vs)
    all_k = Transpose <perm = [0, 2, 1, 3]> (present_k)
    all_v = Transpose <perm = [0, 2, 1, 3]> (present_v)
    past = Shape <start = 1, end = 2> (past_k)"""
REPEAT = """
    {0}_5 = Unsqueeze(all_{0}, two)
    {0}_front = Shape <end = 2> (all_{0})
    {0}_back = Shape <start = 2> (all_{0})
    {0}_wide = Concat <axis = 0> ({0}_front, members, {0}_back)
    {0}_6 = Expand({0}_5, {0}_wide)
    {0}_flat = Concat <axis = 0> (batch_heads, {0}_back)
    {0}_7 = Reshape({0}_6, {0}_flat)"""
MASK = """
    total = Shape <start = 2, end = 3> (all_k)
    first = Squeeze(past)
    end = Squeeze(total)
    rows = Range(first, end, unit)
    column = Unsqueeze(rows, one)
    keys = Range(nought, end, unit)
    causal = LessOrEqual(keys, column)
    given = Cast <to = 9> (mask)
    padded = Unsqueeze(given, one_two)
    seen = And(causal, padded)
    added = Where(seen, zero, lowest)
    places = Cast <to = 1> (column)
    turn = Cos(places)
    k_8 = Transpose <perm = [0, 1, 3, 2]> (k_7)"""
ATTEND = """
    turned = Mul(qt, turn)
    products = MatMul(turned, k_8)
    scores = Mul(products, scale)
    masked = Add(scores, added)
    shares = Softmax(masked)
    y = MatMul(shares, v_7)"""


def _swapped(*pairs):
    text = SPLIT + HEADS_FIRST + REPEAT.format("k") + REPEAT.format("v") + MASK + ATTEND
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


UNGROUPED = [
    ("turned = Mul(qt, turn)", "few = Slice(qt, none, two, one)\nturned = Mul(few, turn)"),
    ("(k_7)", "(all_k)"),
    ("v_7)", "all_v)"),
]
HALVES = [
    ("(past_k, kt)", "(past_k, kh)"),
    ("(past_v, vt)", "(past_v, vh)"),
    ("present_k = ", "kh = Cast <to = 10> (kt)\nvh = Cast <to = 10> (vt)\npresent_k = "),
    ("Identity(present", "Cast <to = 1> (present"),
]
GROWING = {
    "usual": _swapped(),
    "tokens_first": _swapped((HEADS_FIRST, TOKENS_FIRST)),
    "halves": _swapped(*HALVES, *UNGROUPED),
    "selected": _swapped(("Add(scores, added)", "Where(seen, scores, lowest)"), *UNGROUPED),
    # No range of more than 64 lengths fits this table.
    "short_table": _swapped(("Cos(places)", "Gather(table, column)")),
}
DEPARTING = {
    # The same at both ends of the first range, and at few lengths between.
    "periodic": _swapped(
        ("turn = Cos(places)", "rest = Mod(past, period)\nturn = Cast <to = 1> (rest)")
    ),
    "window": _swapped(
        ("Identity(present_k)", "Slice(present_k, last_few, far, two)"),
        ("Identity(present_v)", "Slice(present_v, last_few, far, two)"),
        ("Add(scores, added)", "Identity(scores)"),
        ("Cos(places)", "Identity(scale)"),
        ("(all_k)\n    first", "(present_k)\n    first"),
    ),
    "mean": _swapped(("y = MatMul(shares, v_7)", "y = ReduceMean(v_7, two)")),
    "weights_out": _swapped(("y = MatMul(shares, v_7)", "y = Identity(shares)")),
}
CONSTANTS = {
    "q_shape": [BATCH, -1, HEADS, DEPTH],
    "kv_shape": [BATCH, -1, SHARED, DEPTH],
    "batch_heads": [BATCH, HEADS],
    "members": [HEADS // SHARED],
    "none": [0],
    "one": [1],
    "two": [2],
    "one_two": [1, 2],
    "period": [509],
    "last_few": [-5],
    "far": [2**62],
    "nought": 0,
    "unit": 1,
    "zero": np.float32(0),
    "lowest": np.float32(-1e30),
    "scale": np.float32(DEPTH**-0.5),
    "table": np.linspace(1, 2, 64, dtype=np.float32),
    "weights": np.random.default_rng(0)
    .normal(0, 0.1, (HEADS * DEPTH, 2 * SHARED * DEPTH))
    .astype(np.float32),
}


def decoder(name):
    axes = f"past, {SHARED}" if name == "tokens_first" else f"{SHARED}, past"
    element = "float16" if name == "halves" else "float"
    cache = f"{element}[{BATCH}, {axes}, {DEPTH}]"
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21]> {name}
        (float[{BATCH}, new, {HEADS * DEPTH}] x, int64[{BATCH}, all] mask,
         {cache} past_k, {cache} past_v)
        => (float[?, ?, ?, ?] y, {element}[?, ?, ?, ?] present_k, {element}[?, ?, ?, ?] present_v)
        {{ {(GROWING | DEPARTING)[name]} }}"""
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), key) for key, value in CONSTANTS.items()
    )
    return model

"""The registry against the onnx package's own record of each op's history."""

import re
from collections import defaultdict

import numpy as np
import pytest
from onnx import AttributeProto, defs, helper, numpy_helper

import support
from ops.cases import CASES

HISTORY = defaultdict(dict)
for schema in defs.get_all_schemas_with_history():
    if schema.domain == "":
        HISTORY[schema.name][schema.since_version] = schema
TESTED = sorted({case.op for case in CASES} & HISTORY.keys())
NEWEST = defs.onnx_opset_version()
REFUSED = {"ImageDecoder", "RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"}

PLACEHOLDERS = {
    AttributeProto.INT: 1,
    AttributeProto.INTS: [1],
    AttributeProto.FLOAT: 1.0,
    AttributeProto.FLOATS: [1.0],
    AttributeProto.STRING: "text",
    AttributeProto.STRINGS: ["text"],
    AttributeProto.TENSOR: numpy_helper.from_array(np.float32(1)),
    AttributeProto.SPARSE_TENSOR: helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32([1])), numpy_helper.from_array(np.int64([0])), [1]
    ),
    AttributeProto.TYPE_PROTO: helper.make_tensor_type_proto(1, []),
    AttributeProto.GRAPH: support.make_graph([], {}, []),
}


def complaint(nodes, opset):
    """What stops a model of these nodes. If nothing else does, its undefined output does."""
    return support.refusal(support.make_model(nodes, {}, "last_resort", opset=opset))


def is_known(op, opset):
    return "unsupported op" not in complaint([support.node(op, [], [])], opset)


def test_every_op_is_imported_and_has_a_case_or_is_refused_by_name():
    names = sorted(HISTORY)
    unknown = set()
    for start in range(0, len(names), 50):
        nodes = [support.node(op, [], []) for op in names[start : start + 50]]
        listed = complaint(nodes, NEWEST).partition("unsupported op")[2].partition(":")[2]
        unknown.update(re.findall(r"\w+", listed))
    assert unknown == REFUSED
    assert sorted(set(names) - REFUSED) == TESTED


@pytest.mark.parametrize("op", TESTED)
def test_an_op_is_known_from_its_first_opset_on(op):
    first = 1 if op == "LayerNormalization" else min(HISTORY[op])  # as in ONNX Runtime
    assert is_known(op, first)
    assert first == 1 or not is_known(op, first - 1)


@pytest.mark.parametrize("op", TESTED)
def test_an_op_takes_the_attributes_of_its_opset_and_no_others(op):
    def placeholders(schema):
        return {
            name: PLACEHOLDERS[int(attribute.type)]
            for name, attribute in schema.attributes.items()
            if not name.startswith(("value_string", "pool_string"))
        }

    history = HISTORY[op]
    ever = {name: value for old in history.values() for name, value in placeholders(old).items()}
    for opset in {*history, *(since - 1 for since in history if since > min(history))}:
        own = placeholders(defs.get_schema(op, opset))
        assert "last_resort" in complaint([support.node(op, [], [], **own)], opset)
        for name in ever.keys() - own.keys():
            message = complaint([support.node(op, [], [], **{name: ever[name]})], opset)
            assert f"attribute '{name}'" in message
            assert f"opset {opset}" in message

"""What recurrent layers refuse, and how they are planned. cases/recurrent.py has their results."""

import pytest

import support
from ops.cases.recurrent import layer, operands


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"hidden_size": 5}, "W has shape [1,16,5], but needs [1,20,5]"),
        ({"direction": "bidirectional"}, "W has shape [1,16,5], but needs [2,16,5]"),
        ({"layout": 1}, "initial_h has shape [1,2,4], but needs [3,1,4]"),
        ({"layout": 2}, "layout cannot be 2"),
        ({"clip": -1.0}, "clip cannot be -1"),
        ({"activations": ["Tanh"]}, "has 1 activations, but needs 3"),
        ({"activations": ["Tanh", "Tanh", "Sine"]}, "the activation 'Sine' is unknown"),
    ],
    ids=str,
)
def test_attributes_must_fit(attributes, message):
    case = layer("LSTM", operands("LSTM", 3, 2, 4), **attributes)
    assert message in support.refusal(case.model(), case.feeds())


@pytest.mark.parametrize("engine", ["reference", "cpu"])
@pytest.mark.parametrize("length", [-1, 4])
def test_lengths_are_checked(engine, length):
    case = layer("GRU", operands("GRU", 3, 2, 4, lengths=[3, length]))
    message = support.refusal(case.model(), case.feeds(), engine=engine)
    assert f"sequence_lens[1] is {length}, but there are 3 steps" in message


@pytest.mark.parametrize("steps", [1, 1000])
def test_a_layer_is_one_product_and_one_recurrence_at_any_length(steps):
    x, w, r, bias = operands("LSTM", steps, 1, 4)[:4]
    node = support.node("LSTM", "x w r bias", "y", hidden_size=4)
    model = support.make_model([node], {"x": x}, "y", {"w": w, "r": r, "bias": bias})
    groups = support.info(model, {"x": x})["groups"]
    assert [group["kernel"] for group in groups] == ["gemm", "recurrence"]

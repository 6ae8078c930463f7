"""Small models after ONNX Runtime's own optimisers and quantisers, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import optimizer
from torch import nn

import support

WIDTH, HEADS = 64, 4


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        config = transformers.BertConfig(
            vocab_size=99,
            hidden_size=WIDTH,
            num_hidden_layers=2,
            num_attention_heads=HEADS,
            intermediate_size=640,
            initializer_range=0.1,
            attn_implementation="eager",
        )
        self.bert = transformers.BertModel(config)

    def forward(self, ids, mask, segments):
        return self.bert(ids, attention_mask=mask, token_type_ids=segments).last_hidden_state


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 32, 3, padding=1)
        self.second = nn.Conv2d(32, 32, 3, padding=1)
        self.last = nn.Linear(64, 10)

    def forward(self, image):
        x = self.first(image).relu()
        y = nn.functional.leaky_relu(self.second(x), 0.1)
        x = nn.functional.avg_pool2d(torch.cat([x + y, x * y.sigmoid()], 1), 2)
        return self.last(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1)).relu()


def exported(module, inputs, folder):
    path = folder / "model.onnx"
    arguments = tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(
        module.eval(), arguments, path, input_names=list(inputs), opset_version=17, dynamo=False
    )
    return path, inputs


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    torch.manual_seed(0)
    ids = np.arange(22).reshape(2, 11) * 4
    inputs = {"ids": ids, "mask": np.int64(np.arange(11) < [[11], [6]]), "segments": ids // 50}
    return exported(Encoder(), inputs, tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def convolutional(tmp_path_factory):
    torch.manual_seed(0)
    inputs = {"image": support.random(2, 3, 16, 16)}
    return exported(Convolutional(), inputs, tmp_path_factory.mktemp("convolutional"))


def session_optimised(source, out, _):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(out)
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def transformer_optimised(source, out, _):
    model = optimizer.optimize_model(str(source), "bert", HEADS, WIDTH, opt_level=0)
    model.save_model_to_file(str(out))


# Signed weights are kept to 7 bits: without VNNI, ONNX Runtime's own sums would saturate.
def dynamic(source, out, _):
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(
        source, out, per_channel=True, reduce_range=True, extra_options=options
    )


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.remaining = iter([inputs])

    def get_next(self):
        return next(self.remaining, None)


def static(form):
    def quantize(source, out, inputs):
        quantization.quantize_static(
            source,
            out,
            Samples(inputs),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
        )

    quantize.__name__ = form
    return quantize


def four_bits(source, out, _):
    quantizer = MatMulNBitsQuantizer(
        onnx.load(source), block_size=32, op_types_to_quantize=("MatMul", "Gather")
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(out))


RECIPES = [
    ("encoder", [session_optimised], "SkipLayerNormalization FusedMatMul Gelu"),
    ("encoder", [transformer_optimised], "Attention SkipLayerNormalization BiasGelu"),
    ("encoder", [dynamic], "DynamicQuantizeLinear MatMulInteger"),
    ("encoder", [dynamic, session_optimised], "DynamicQuantizeMatMul MatMulIntegerToFloat"),
    ("encoder", [four_bits], "MatMulNBits GatherBlockQuantized"),
    ("convolutional", [session_optimised], "FusedConv FusedGemm"),
    ("convolutional", [dynamic], "ConvInteger"),
    ("convolutional", [static("QDQ")], "QuantizeLinear DequantizeLinear"),
    ("convolutional", [static("QOperator")], "QLinearConv QLinearAdd QLinearConcat QGemm"),
]


@pytest.mark.parametrize(("name", "steps", "ops"), RECIPES, ids=[f"{x[0]}-{x[2]}" for x in RECIPES])
def test_results_match(name, steps, ops, request, tmp_path, assert_tuned):
    path, inputs = request.getfixturevalue(name)
    for step in steps:
        source, path = path, tmp_path / f"{step.__name__}.onnx"
        step(source, path, inputs)
    present = {node.op_type for node in onnx.load(path).graph.node}
    assert set(ops.split()) <= present
    results, expected = support.run(path, inputs), support.run_onnxruntime(path, inputs)
    if present & {"QuantizeLinear", "DynamicQuantizeLinear"}:
        # The last bit of a float decides a tie, and with it a whole step of an 8-bit activation.
        for output, array in expected.items():
            np.testing.assert_allclose(results[output], array, 0, abs(array).max() * 2 / 255)
    else:
        support.assert_close(results, expected)
    assert_tuned(path, inputs)

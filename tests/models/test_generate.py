"""The example that generates text, against transformers."""

import runpy

import pytest
import torch
import transformers

import opgraph
from support import ROOT

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "generate.py"))
TOKENS = 24


@pytest.mark.filterwarnings("ignore")  # the exporter's
def test_the_tokens_are_those_of_transformers(tmp_path):
    name = EXAMPLE["REPOSITORY"]
    text = "The three largest planets of the solar system are"
    prompt = transformers.AutoTokenizer.from_pretrained(name)(text)["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=TOKENS, do_sample=False)
    EXAMPLE["export"](tmp_path / "model.onnx")
    session = opgraph.InferenceSession(tmp_path / "model.onnx")
    wanted = expected[0, len(prompt) :].tolist()
    assert list(EXAMPLE["generate"](session, prompt, len(wanted))) == wanted

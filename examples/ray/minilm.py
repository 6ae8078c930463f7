"""Embeds texts with MiniLM. Each node downloads the model once, into Hugging Face's cache."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import ray
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from opgraph.ray import Predictor

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256


class Embedder:
    """Adds the column `embedding`, a unit vector, to a batch that has the column `text`."""

    def __init__(self) -> None:
        self.predictor = Predictor(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_truncation(MOST_TOKENS)
        self.tokenizer.enable_padding(pad_to_multiple_of=8)  # fewer shapes, so fewer plans

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        encodings = self.tokenizer.encode_batch([text or "" for text in batch["text"]])
        ids = np.array([each.ids for each in encodings])
        mask = np.array([each.attention_mask for each in encodings])
        tokens = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self.predictor(tokens)["last_hidden_state"]
        sums = states.sum(axis=1, where=mask[..., None] == 1)
        return {**batch, "embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


# Embedder travels to the actors as code, so other nodes need no copy of this file.
ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])

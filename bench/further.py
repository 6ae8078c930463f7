"""Models beside the zoo's: three of those at batch 8, and six that no kernel was tuned on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
import torchvision
import transformers

from bench import zoo
from bench.zoo import Case


def batched(name: str) -> Case:
    case = zoo.MODELS[name]()
    inputs = {key: torch.cat([x.roll(i, -1) for i in range(8)]) for key, x in case.inputs.items()}
    return replace(case, inputs=inputs)


def classifier(name: str, height: int, width: int, **options: bool) -> Case:
    model = torchvision.models.get_model(name, weights=None, **options)
    return Case(model, {"input": torch.randn(1, 3, height, width)}, dynamo=False)


def distilbert(length: int) -> Case:
    config = transformers.DistilBertConfig()
    inputs = {
        "input_ids": torch.randint(config.vocab_size, (1, length)),
        "attention_mask": (torch.arange(length) < length - 5)[None].long(),
    }
    model = zoo.FirstOutput(transformers.DistilBertModel(config), list(inputs))
    return Case(model, inputs, dynamo=True)


BATCHED: dict[str, Callable[[], Case]] = {
    f"{name}_x8": partial(batched, name) for name in ("resnet50", "mobilenet_v2", "minilm")
}
UNSEEN: dict[str, Callable[[], Case]] = {
    "densenet121": partial(classifier, "densenet121", 225, 193),
    "regnet_y_1_6gf": partial(classifier, "regnet_y_1_6gf", 211, 211),
    "mobilenet_v3_large": partial(classifier, "mobilenet_v3_large", 257, 191),
    "inception_v3": partial(classifier, "inception_v3", 299, 299, init_weights=False),
    "swin_t": partial(classifier, "swin_t", 224, 224),
    "distilbert": partial(distilbert, 77),
}


def exported(cases: dict[str, Callable[[], Case]], folder: Path) -> list[Path]:
    """Exports those that are not there yet, and gives each one's folder."""
    for name, make in cases.items():
        if not (folder / name).exists():
            torch.manual_seed(0)
            case = make()
            zoo.randomise(case)
            zoo.write_atomically(folder / name, partial(zoo.export, case))
    return [folder / name for name in cases]

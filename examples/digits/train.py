"""Trains the demo's classifier, and writes it beside this file with the held-out digits.

Usage: python examples/digits/train.py     (needs requirements/models.txt; downloads nothing)
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

FOLDER = Path(__file__).parent
HELD_OUT = 360
EPOCHS = 30
BATCH = 64


def block(channels_in: int, channels_out: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False),
        nn.BatchNorm2d(channels_out),
        nn.ReLU(),
    )


def make_network() -> nn.Module:
    return nn.Sequential(
        block(1, 16),
        block(16, 32),
        nn.MaxPool2d(2),
        block(32, 32),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(32 * 4 * 4, 10),
    )


def train(network: nn.Module, images: Tensor, labels: Tensor) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.split(torch.randperm(len(images)), BATCH):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(network(images[batch]), labels[batch])
            torch.autograd.backward(loss)
            optimiser.step()
        schedule.step()
    network.eval()


def split_digits() -> list[Any]:
    """The images for training, those that are held out, and the labels of each."""
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)  # Ink runs from 0 to 16.
    labels = digits.target.astype(np.int64)
    return [*train_test_split(images, labels, test_size=HELD_OUT, stratify=labels, random_state=0)]


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    train_images, test_images, train_labels, test_labels = split_digits()

    network = make_network()
    train(network, torch.from_numpy(train_images), torch.from_numpy(train_labels))
    predictions = network(torch.from_numpy(test_images)).argmax(1).numpy()
    print(f"{(predictions == test_labels).sum()} of {HELD_OUT} held-out digits are right")

    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(1)).eval(),
        (torch.from_numpy(test_images),),
        FOLDER / "model.onnx",
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_axes={"images": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    (FOLDER / "inputs").mkdir(exist_ok=True)
    np.save(FOLDER / "inputs" / "images.npy", np.ascontiguousarray(test_images))
    np.save(FOLDER / "labels.npy", test_labels)


if __name__ == "__main__":
    main()

"""Trains the demo's classifier under torch.compile, and counts the held-out digits it gets right.

Usage: python -m examples.digits.train_compiled [--eager] [--epochs N]
       torchrun --nproc-per-node 2 -m examples.digits.train_compiled [--eager] [--epochs N]
"""

import argparse
import os
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from examples.digits.train import BATCH, EPOCHS, HELD_OUT, make_network, split_digits


def train(model: Any, images: Tensor, labels: Tensor, epochs: int) -> float:
    """Each process takes its share of every batch. Returns the last one's loss."""
    rank, processes = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    shuffler = torch.Generator().manual_seed(0)
    torch.manual_seed(rank)  # for dropout
    for _ in range(epochs):
        for batch in torch.split(torch.randperm(len(images), generator=shuffler), BATCH):
            share = batch[rank::processes]
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model(images[share]), labels[share])
            torch.autograd.backward(loss)
            optimiser.step()
        schedule.step()
    return loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    options = parser.parse_args()
    images, test_images, labels, test_labels = map(torch.from_numpy, split_digits())

    torch.manual_seed(0)
    model: Any = make_network()
    if not options.eager:
        model = torch.compile(model, backend="opgraph")
    if "RANK" in os.environ:  # under torchrun
        dist.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)

    loss = train(model, images, labels, options.epochs)
    with torch.no_grad():
        right = (model.eval()(test_images).argmax(1) == test_labels).sum()
    if os.environ.get("RANK", "0") == "0":
        print(f"{right} of {HELD_OUT} held-out digits are right; the last loss was {loss:.6f}")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()

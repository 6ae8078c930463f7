"""One of torchrun's processes, for test_training.py."""

import copy

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import opgraph.torch
from examples.digits.train import make_network, split_digits
from examples.digits.train_compiled import train
from manual import execute
from models.pytorch.comparing import assert_all_ran_in_opgraph, assert_same, compiled


def check_gradients():
    """Each layer fills a bucket, so Dynamo cuts the graph for sending to overlap the rest."""
    torch.manual_seed(0)
    eager = nn.Sequential(nn.Linear(600, 600), nn.Tanh(), nn.Linear(600, 600), nn.Linear(600, 600))
    twin = copy.deepcopy(eager)
    ours = DistributedDataParallel(compiled(twin), bucket_cap_mb=1)
    batches = torch.randn(2, 4, 600)
    ours(batches[dist.get_rank()]).square().mean().backward()
    eager(batches).square().mean().backward()
    assert_same(*([p.grad for p in model.parameters()] for model in (twin, eager)))
    assert len(opgraph.torch.reports()) > 2
    assert_all_ran_in_opgraph()


def seeded_network():
    torch.manual_seed(0)
    return make_network()


def main():
    dist.init_process_group("gloo")
    check_gradients()
    images, test_images, labels, test_labels = map(torch.from_numpy, split_digits())
    torch.compiler.reset()
    ours = execute("docs/pytorch.md#training python", torch=torch, model=seeded_network())["model"]
    eager = DistributedDataParallel(seeded_network())
    for model in ours, eager:
        train(model, images, labels, epochs=6)
    assert_all_ran_in_opgraph(but=["aten.bernoulli.p"])
    with torch.no_grad():
        weights = nn.utils.parameters_to_vector(ours.parameters())
        everyones = [torch.empty_like(weights) for _ in range(2)]
        dist.all_gather(everyones, weights)
        assert torch.equal(*everyones)
        right = [(m.eval()(test_images).argmax(1) == test_labels).sum() for m in (ours, eager)]
    if dist.get_rank() == 0:
        print(*map(int, right))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

"""A plain data-parallel training job, with no feedshim code in it.

    feedshim run -- torchrun --standalone --nproc-per-node 2 examples/torchrun_job.py --slow-rank 1

gloo, the default, lets the ranks share one GPU. NCCL needs a GPU for each.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Iterator

import torch
import torch.distributed as dist
from torch import nn

BATCH = 4096
FEATURES = 1024
CLASSES = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="A small DistributedDataParallel job.")
    parser.add_argument("--backend", choices=["gloo", "nccl"], default="gloo")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--slow-rank", type=int, help="give this rank slow preprocessing")
    parser.add_argument("--slow-ms", type=float, default=50, help="its extra time for each batch")
    return parser.parse_args()


def batches(steps: int, extra_seconds: float) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    inputs = torch.randn(4, BATCH, FEATURES)
    labels = inputs[..., :CLASSES].argmax(dim=-1)
    for step in range(steps):
        ready = time.perf_counter() + extra_seconds
        while time.perf_counter() < ready:  # stands for decoding and augmentation
            pass
        yield inputs[step % len(inputs)], labels[step % len(inputs)]


def main() -> None:
    arguments = parse_arguments()
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    dist.init_process_group(arguments.backend)
    rank = dist.get_rank()
    torch.manual_seed(rank)

    layers = nn.Sequential(nn.Linear(FEATURES, 512), nn.ReLU(), nn.Linear(512, CLASSES))
    model = nn.parallel.DistributedDataParallel(layers.to(device), device_ids=[device])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    extra_seconds = arguments.slow_ms / 1000 if rank == arguments.slow_rank else 0
    for step, (inputs, labels) in enumerate(batches(arguments.steps, extra_seconds), start=1):
        loss = nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0 and step % 50 == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

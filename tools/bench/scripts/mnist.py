"""The MNIST tutorial: torchvision's dataset, two convolutions, batch 64, no workers."""

from __future__ import annotations

import struct
from pathlib import Path

import numpy as np
import torch
from harness.trial import Trial
from torch import nn
from torchvision import datasets, transforms

from .parts import files, plain


def write_digits(folder: Path, count: int, index: int) -> None:
    """In the IDX format: the type of an item, the number of dimensions, their sizes, the items."""
    raw, part = folder / "MNIST" / "raw", ("train", "t10k")[index]
    raw.mkdir(parents=True, exist_ok=True)
    for name, shape, values in (("images", (count, 28, 28), 256), ("labels", (count,), 10)):
        items = np.random.default_rng(index).integers(values, size=shape, dtype=np.uint8)
        header = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
        (raw / f"{part}-{name}-idx{len(shape)}-ubyte").write_bytes(header + items.tobytes())


def main(trial: Trial) -> None:
    batch, count = trial.size((64, 60_000), (4, 4000))
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.13], [0.31])])
    dataset = datasets.MNIST(files.generated(trial, write_digits, 2, count), transform=transform)
    with torch.device(trial.device):
        model = nn.Sequential()
        for before, after in ((1, 32), (32, 64)):
            model.extend([nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)])
        model.extend([nn.Flatten(), plain.mlp(trial, 64 * 7 * 7, 128, 10)])
        example = torch.randn(batch, 1, 28, 28), torch.randint(10, (batch,))
    loop = plain.beginners_loop(trial, model)
    loop.train(loop.loader(dataset, batch, trial.workers(0, tuned=6)), example)

# mypy: allow-subclassing-any
"""A dataset class of the script's own: PNGs and JPEGs of 1024 pixels, resized to 512. ResNet-50,
bf16, batch 4, no workers, .item()."""

from __future__ import annotations

import os
from pathlib import Path

import torch
from harness.trial import Trial
from PIL import Image
from torch.utils.data import Dataset
from torchvision import transforms

from .parts import data, files, plain


def write_picture(folder: Path, side: int, index: int) -> None:
    files.photo(side, side, index).save(
        folder / f"{index}.{'png' if index % 2 else 'jpg'}", quality=92
    )


class Pictures(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, root: str, side: int) -> None:
        self.root = root
        self.names = sorted(os.listdir(root)) * 500
        self.transform = transforms.Compose(
            [
                transforms.Resize((side, side)),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize([0.5] * 3, [0.5] * 3),
            ]
        )

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = Image.open(os.path.join(self.root, self.names[index])).convert("RGB")
        return self.transform(image), index % data.CLASSES


def main(trial: Trial) -> None:
    stored, side = trial.size((1024, 512), (128, 64), small=(640, 384), large=(2048, 768))
    folder = files.generated(trial, write_picture, trial.size(64, 4, large=32), stored)
    loop = plain.Loop(trial, plain.resnet(trial, 50), reads_loss=True)
    loader = loop.loader(Pictures(str(folder), side), 4, trial.workers(0, tuned=12))
    loop.train(loader, data.random_images(trial, 4, side))

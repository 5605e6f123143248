# mypy: allow-subclassing-any
"""Datasets over the generated files. Files repeat, so that no epoch ends while it is timed."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from harness.trial import Trial
from torch.utils.data import Dataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

from . import files

CLASSES = 1000
Pair = tuple[torch.Tensor, torch.Tensor]


def image_side(trial: Trial) -> int:
    return trial.size(224, 64)


def volume_side(trial: Trial) -> int:
    return trial.size(128, 16)


def random_images(trial: Trial, count: int, side: int, classes: int = CLASSES) -> Pair:
    """Images and labels on the GPU, where making them takes no time."""
    images = torch.randn(count, 3, side, side, device=trial.device)
    return images, torch.randint(classes, (count,), device=trial.device)


def photos(trial: Trial, length: int = 100_000) -> ImageFolder:
    """JPEGs of 500x375 with ImageNet's usual training transforms."""
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(image_side(trial)),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    dataset = ImageFolder(files.generated(trial.job.data, "photos", trial.size(512, 8)), transform)
    paths = [path for path, _ in dataset.samples]
    dataset.samples[:] = [(paths[index % len(paths)], index % CLASSES) for index in range(length)]
    dataset.targets = [label for _, label in dataset.samples]
    return dataset


class Volumes(Dataset[Pair]):
    """Four channels of 128^3 floats in a .npy file, with a class, or with a mask from another."""

    def __init__(self, trial: Trial, masks: bool) -> None:
        self.count = trial.size(16, 2)
        self.folder: Path = files.generated(
            trial.job.data, "volumes", self.count, volume_side(trial)
        )
        self.masks = masks

    def __len__(self) -> int:
        return 20_000

    def __getitem__(self, index: int) -> Pair:
        image = torch.from_numpy(np.load(self.folder / f"{index % self.count}-image.npy"))
        if not self.masks:
            return image, torch.tensor(index % 4)
        mask = np.load(self.folder / f"{index % self.count}-mask.npy")
        return image, torch.from_numpy(mask).long()

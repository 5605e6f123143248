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
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
Pair = tuple[torch.Tensor, torch.Tensor]


def image_side(trial: Trial) -> int:
    return trial.size(224, 64, small=128)


def volume_side(trial: Trial) -> int:
    return trial.size(128, 16)


def random_images(trial: Trial, count: int, side: int, classes: int = CLASSES) -> Pair:
    """Images and labels on the GPU, where making them takes no time."""
    images = torch.randn(count, 3, side, side, device=trial.device)
    return images, torch.randint(classes, (count,), device=trial.device)


def photo_folder(trial: Trial) -> Path:
    """JPEGs of 500x375, in a folder for each class."""
    size = trial.size((500, 375), (500, 375), small=(200, 150), large=(1600, 1200))
    return files.generated(trial, files.write_photo, trial.size(512, 8, large=128), *size)


def photo_samples(trial: Trial, length: int = 100_000) -> list[tuple[str, int]]:
    paths = sorted(map(str, photo_folder(trial).glob("*/*.jpg")))
    return [(paths[index % len(paths)], index % CLASSES) for index in range(length)]


def photos(trial: Trial, length: int = 100_000) -> ImageFolder:
    """Those JPEGs with ImageNet's usual training transforms."""
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(image_side(trial)),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )
    dataset = ImageFolder(photo_folder(trial), transform)
    dataset.samples[:] = photo_samples(trial, length)
    dataset.targets = [label for _, label in dataset.samples]
    return dataset


class Volumes(Dataset[Pair]):
    """Four channels of 128^3 floats in a .npy file, with a class, or with a mask from another."""

    def __init__(self, trial: Trial, masks: bool) -> None:
        self.count = trial.size(16, 2)
        self.folder = files.generated(trial, files.write_volume, self.count, volume_side(trial))
        self.masks = masks

    def __len__(self) -> int:
        return 20_000

    def __getitem__(self, index: int) -> Pair:
        image = torch.from_numpy(np.load(self.folder / f"{index % self.count}-image.npy"))
        if not self.masks:
            return image, torch.tensor(index % 4)
        mask = np.load(self.folder / f"{index % self.count}-mask.npy")
        return image, torch.from_numpy(mask).long()

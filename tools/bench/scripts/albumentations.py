# mypy: allow-subclassing-any
"""Classification as in albumentations' tutorial: OpenCV reads the JPEGs, which are augmented to 128
pixels. ResNet-50, batch 64, 4 workers, pinned, .item()."""

from __future__ import annotations

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or the import looks for a newer release

import albumentations as A
import cv2
import torch
from harness.trial import Trial
from torch.utils.data import Dataset

from .parts import data, plain

SIDE = 128


class Photos(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, samples: list[tuple[str, int]], transform: A.Compose) -> None:
        self.samples, self.transform = samples, transform

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label = self.samples[index]
        image = cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB)
        return self.transform(image=image)["image"], label


def main(trial: Trial) -> None:
    transform = A.Compose(
        [
            A.SmallestMaxSize(160),
            A.Affine(scale=(0.95, 1.05), translate_percent=(-0.05, 0.05), rotate=(-15, 15)),
            A.RandomCrop(SIDE, SIDE),
            A.RGBShift(15, 15, 15),
            A.RandomBrightnessContrast(),
            A.Normalize(data.MEAN, data.STD),
            A.ToTensorV2(),
        ]
    )
    batch, loop = trial.size(64, 2), plain.beginners_loop(trial, plain.resnet(trial, 50))
    loop.pinned = True
    loader = loop.loader(Photos(data.photo_samples(trial), transform), batch, trial.workers(4))
    loop.train(loader, data.random_images(trial, batch, SIDE))

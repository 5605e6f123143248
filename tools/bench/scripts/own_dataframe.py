# mypy: allow-subclassing-any
"""A dataset class with its files and labels in a DataFrame, and rotation and colour jitter.
ResNet-18, batch 32, no workers."""

from __future__ import annotations

import os
from typing import Any

import pandas as pd
import torch
from harness.trial import Trial
from PIL import Image
from torch.utils.data import Dataset
from torchvision import transforms

from .parts import data, plain


class Labelled(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, frame: pd.DataFrame, root: str, transform: Any) -> None:
        self.frame, self.root, self.transform = frame, root, transform

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        row = self.frame.iloc[index]
        image = Image.open(os.path.join(self.root, row["file"])).convert("RGB")
        return self.transform(image), row["label"]


def main(trial: Trial) -> None:
    batch, side, root = trial.size(32, 2), data.image_side(trial), str(data.photo_folder(trial))
    frame = pd.DataFrame(data.photo_samples(trial), columns=["file", "label"])
    frame["file"] = frame["file"].str.removeprefix(root + "/")
    transform = transforms.Compose(
        [
            transforms.Resize((side, side)),
            transforms.RandomHorizontalFlip(),
            transforms.RandomRotation(15),
            transforms.ColorJitter(brightness=0.2, contrast=0.2, saturation=0.2),
            transforms.ToTensor(),
            transforms.Normalize(data.MEAN, data.STD),
        ]
    )
    loop = plain.beginners_loop(trial, plain.resnet(trial, 18))
    loader = loop.loader(Labelled(frame, root, transform), batch, trial.workers(0))
    loop.train(loader, data.random_images(trial, batch, side))

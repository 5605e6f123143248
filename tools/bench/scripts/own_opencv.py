# mypy: allow-subclassing-any
"""A dataset class that reads with OpenCV and goes on in NumPy. ResNet-18, batch 32, no workers."""

from __future__ import annotations

import random

import cv2
import numpy as np
import torch
from harness.trial import Trial
from torch.utils.data import Dataset

from .parts import data, plain


class Photos(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, paths: list[str], labels: list[int], side: int) -> None:
        self.paths, self.labels, self.side = paths, labels, side
        self.mean, self.std = np.array([data.MEAN, data.STD], np.float32)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = cv2.cvtColor(cv2.imread(self.paths[index]), cv2.COLOR_BGR2RGB)
        image = cv2.resize(image, (self.side, self.side))
        if random.random() < 0.5:
            image = cv2.flip(image, 1)
        image = (image.astype(np.float32) / 255 - self.mean) / self.std
        return torch.from_numpy(image).permute(2, 0, 1), self.labels[index]


def main(trial: Trial) -> None:
    batch, side, samples = trial.size(32, 2), data.image_side(trial), data.photo_samples(trial)
    if trial.tuned:
        cv2.setNumThreads(0)  # or each worker has a thread for every core
    dataset = Photos([path for path, _ in samples], [label for _, label in samples], side)
    loop = plain.beginners_loop(trial, plain.resnet(trial, 18))
    loop.train(
        loop.loader(dataset, batch, trial.workers(0)), data.random_images(trial, batch, side)
    )

# mypy: allow-subclassing-any
"""The CIFAR-10 tutorial: 32x32 images through PIL, batch 128, 2 workers, ResNet-18, .item()."""

from __future__ import annotations

import numpy as np
import torch
from harness.trial import Trial
from PIL import Image
from torch.utils.data import Dataset
from torchvision import transforms

from .parts import data, plain

Sample = tuple[torch.Tensor, int]


class Cifar(Dataset[Sample]):
    """Keeps its images in one array, as torchvision's CIFAR10 does."""

    def __init__(self, count: int) -> None:
        self.data = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
        self.targets = [index % 10 for index in range(count)]
        self.transform = transforms.Compose(
            [
                transforms.RandomCrop(32, padding=4),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize([0.49, 0.48, 0.45], [0.25, 0.24, 0.26]),
            ]
        )

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Sample:
        return self.transform(Image.fromarray(self.data[index])), self.targets[index]


def main(trial: Trial) -> None:
    batch, count = trial.size((128, 50_000), (8, 4000))
    model = plain.resnet(trial, 18, classes=10)
    loop = plain.Loop(trial, model, bf16=False, channels_last=False, reads_loss=True)
    loader = loop.loader(Cifar(count), batch, trial.workers(2, tuned=8))
    loop.train(loader, data.random_images(trial, batch, 32, classes=10))


def train_and_validate(trial: Trial) -> None:
    """22 training and 6 validation batches an epoch, each from 8 workers that start anew."""
    batch, workers = trial.size(128, 8), trial.workers(8, tuned=4)
    loop = plain.beginners_loop(trial, plain.resnet(trial, 18, classes=10))
    training = loop.loader(Cifar(22 * batch), batch, workers)
    held_out = Cifar(6 * batch)
    held_out.transform = transforms.Compose(held_out.transform.transforms[2:])
    validation = loop.loader(held_out, batch, workers, shuffle=False)
    example = data.random_images(trial, batch, 32, classes=10)
    loop.start(example, epoch_steps=len(training) + len(validation))
    while True:
        loop.model.train()
        for pair in loop.epoch(training, example):
            loop.step(*loop.upload_pair(pair))
            trial.step_done()
        loop.model.eval()
        with torch.no_grad():
            for pair in loop.epoch(validation, example):
                loop.forward(*loop.upload_pair(pair)).item()
                trial.step_done()

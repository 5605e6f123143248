"""The training loop of the tutorials."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Callable

import torch
import torchvision
from harness.trial import Trial
from torch.utils.data import DataLoader

from . import data
from .data import Pair


def resnet(trial: Trial, depth: int, classes: int = 1000) -> torch.nn.Module:
    with torch.device(trial.device):
        if trial.dry:
            layers = torch.nn.Conv2d(3, 8, 3, 4), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
            return torch.nn.Sequential(*layers, torch.nn.Linear(8, classes))
        return torchvision.models.get_model(f"resnet{depth}", num_classes=classes)


@dataclass
class Loop:
    trial: Trial
    model: torch.nn.Module
    pinned: bool = False  # pin_memory=True and non_blocking=True; a tuned script always has them
    bf16: bool = True
    channels_last: bool = True
    reads_loss: bool = False  # .item() in each step

    def __post_init__(self) -> None:
        self.pinned |= self.trial.tuned
        self.layout = torch.channels_last if self.channels_last else torch.preserve_format
        if self.channels_last:
            self.model.to(memory_format=self.layout)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)

    def loader(self, dataset: Any, batch: int, workers: int, **options: Any) -> Iterable[Any]:
        options |= {"shuffle": "sampler" not in options, "pin_memory": self.pinned}
        loader: Iterable[Any] = DataLoader(dataset, batch, num_workers=workers, **options)
        return loader

    def upload(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.trial.device, non_blocking=self.pinned)

    def upload_pair(self, batch: Pair) -> Pair:
        return self.upload(batch[0]), self.upload(batch[1])

    def step(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.trial.device, torch.bfloat16, self.bf16 and not self.trial.dry):
            outputs = self.model(inputs.to(memory_format=self.layout))
            loss = torch.nn.functional.cross_entropy(outputs, labels)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        if self.reads_loss:
            loss.item()
        return loss

    def train(
        self,
        loader: Iterable[Any],
        example: Pair,
        upload: Callable[[Any], Pair] | None = None,
        epoch_steps: int = 0,
    ) -> None:
        """`example` is a batch on the GPU: it loads the kernels, and feeds the `gpu` variant."""
        for _ in range(2):
            self.step(*example)
        self.trial.ready(epoch_steps)
        upload = upload or self.upload_pair
        if self.trial.on_gpu:
            loader, upload = itertools.repeat(example), self.upload_pair
        while True:
            for batch in loader:
                self.step(*upload(batch))
                self.trial.step_done()


def train_on_photos(trial: Trial, batch: int, workers: int, **habits: bool) -> None:
    batch = trial.size(batch, 2)
    loop = Loop(trial, resnet(trial, 50), **habits)
    loader = loop.loader(data.photos(trial), batch, trial.workers(workers))
    loop.train(loader, data.random_images(trial, batch, data.image_side(trial)))

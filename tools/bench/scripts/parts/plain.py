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

from .data import Pair
from .prefetcher import Prefetcher


def resnet(trial: Trial, depth: int, classes: int = 1000) -> torch.nn.Module:
    with torch.device(trial.device):
        if trial.dry:
            layers = torch.nn.Conv2d(3, 8, 3, 4), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
            return torch.nn.Sequential(*layers, torch.nn.Linear(8, classes))
        return torchvision.models.get_model(f"resnet{depth}", num_classes=classes)


def mlp(trial: Trial, *widths: int) -> torch.nn.Module:
    model = torch.nn.Sequential()
    for before, after in zip(widths, widths[1:]):
        model.extend([torch.nn.Linear(before, after, device=trial.device), torch.nn.ReLU()])
    return model[:-1]


@dataclass
class Loop:
    trial: Trial
    model: torch.nn.Module
    pinned: bool = False  # pin_memory=True and non_blocking=True
    bf16: bool = True
    channels_last: bool = True
    reads_loss: bool = False  # .item() in each step
    adam: bool = False

    def __post_init__(self) -> None:
        if self.channels_last:
            self.model.to(memory_format=torch.channels_last)
        kind, rate = (torch.optim.Adam, 0.001) if self.adam else (torch.optim.SGD, 0.01)
        self.optimizer = kind(self.model.parameters(), lr=rate)

    def loader(
        self, dataset: Any, batch: int, workers: int, kind: Any = DataLoader, **options: Any
    ) -> Any:
        usual = {"shuffle": "sampler" not in options} | self.trial.loader_options(
            workers, self.pinned
        )
        loader = kind(dataset, batch, **usual | options)
        return Prefetcher(self.trial, loader) if self.trial.prefetches else loader

    def upload(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.trial.device, non_blocking=self.pinned)

    def upload_pair(self, batch: Pair) -> Pair:
        return self.upload(batch[0]), self.upload(batch[1])

    def forward(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if self.channels_last:
            inputs = inputs.to(memory_format=torch.channels_last)
        with torch.autocast(self.trial.device, torch.bfloat16, self.bf16 and not self.trial.dry):
            return torch.nn.functional.cross_entropy(self.model(inputs), labels)

    def step(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if self.trial.feed == "gpu-sync":  # the best that a loop with a plain .to() can reach
            self.trial.cuda.synchronize()
        loss = self.forward(inputs, labels)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        if self.reads_loss:
            loss.item()
        return loss

    def start(self, example: Pair, epoch_steps: int = 0) -> None:
        """`example` is a batch on the GPU: it loads the kernels, and feeds the `gpu` variant."""
        for _ in range(2):
            self.step(*example)
        self.trial.ready(epoch_steps)

    def epoch(self, loader: Any, example: Pair) -> Iterable[Any]:
        return itertools.repeat(example, len(loader)) if self.trial.on_gpu else loader

    def train(
        self,
        loader: Any,
        example: Pair,
        upload: Callable[[Any], Pair] | None = None,
        epoch_steps: int = 0,
    ) -> None:
        self.start(example, epoch_steps)
        if upload is None or self.trial.on_gpu:
            upload = self.upload_pair
        while True:
            for batch in self.epoch(loader, example):
                self.step(*upload(batch))
                self.trial.step_done()


def beginners_loop(trial: Trial, model: torch.nn.Module) -> Loop:
    """Full precision, Adam, and .item() in each step."""
    return Loop(trial, model, bf16=False, channels_last=False, reads_loss=True, adam=True)

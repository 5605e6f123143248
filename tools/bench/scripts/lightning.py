# mypy: allow-subclassing-any
"""A small 3-D U-Net under Lightning: batches of 96 MiB from .npy files, 8 workers, pinned."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from harness.trial import Trial
from torch import nn
from torch.utils.data import DataLoader

from .parts import data, lightning_fit
from .parts.prefetcher import Prefetcher

BATCH = 2


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = ((4, 16), (16, 32), (32, 64))
        self.down = nn.ModuleList(nn.Conv3d(*size, 3, stride=2, padding=1) for size in sizes)
        self.up = nn.ModuleList(nn.ConvTranspose3d(*size[::-1], 2, stride=2) for size in sizes)

    def forward(self, volumes: torch.Tensor) -> Any:
        half = self.down[0](volumes).relu()
        quarter = self.down[1](half).relu()
        eighth = self.down[2](quarter).relu()
        quarter = quarter + self.up[2](eighth).relu()
        half = half + self.up[1](quarter).relu()
        return self.up[0](half)


def main(trial: Trial) -> None:
    shape = (data.volume_side(trial),) * 3
    with torch.device(trial.device):
        module = lightning_fit.Supervised(UNet())
        example = torch.rand(BATCH, 4, *shape), torch.randint(4, (BATCH, *shape))
    dataset = data.Volumes(trial, masks=True)
    options = trial.loader_options(trial.workers(8), pinned=True)
    loader = DataLoader(dataset, BATCH, shuffle=True, **options)
    if trial.prefetches:
        loader = Prefetcher(trial, loader)
    precision = "32-true" if trial.dry else "bf16-mixed"
    trainer = lightning_fit.trainer(trial, lambda *_: trial.step_done(), precision=precision)
    with torch.autocast(trial.device, torch.bfloat16, not trial.dry):
        loss = module.loss(example)
    loss.backward()
    module.zero_grad()
    trial.ready()
    trainer.fit(module, itertools.repeat(example) if trial.on_gpu else loader)

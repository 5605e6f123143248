"""A small 3-D net on batches of four 4x128^3 volumes from .npy files: 8 workers, pinned."""

import torch
from harness.trial import Trial
from torch import nn

from .parts import data, plain

BATCH = 4


def main(trial: Trial) -> None:
    side = data.volume_side(trial)
    with torch.device(trial.device):
        model = nn.Sequential()
        for before, after in ((4, 16), (16, 32), (32, 64)):
            model.extend([nn.Conv3d(before, after, 3, stride=2, padding=1), nn.ReLU()])
        model.extend([nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(64, 4)])
        example = torch.rand(BATCH, 4, side, side, side), torch.randint(4, (BATCH,))
    loop = plain.Loop(trial, model, pinned=True, channels_last=False)
    loop.train(loop.loader(data.Volumes(trial, masks=False), BATCH, trial.workers(8)), example)

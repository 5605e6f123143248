"""Loops without a DataLoader, which slice their batches from one host tensor."""

from __future__ import annotations

from typing import Any

import torch
from harness.trial import Trial

from .parts import data, exact, plain
from .parts.prefetcher import Prefetcher

LOSS_STEPS = 12


def sliced(trial: Trial, batch: int, *sample: int) -> tuple[Any, data.Pair]:
    """Batches on the host, which go round 900 MiB to stay out of the caches, and one on the GPU."""
    rows = trial.size(900 * 2**20 // (4 * batch * torch.Size(sample).numel()), 3) * batch
    with torch.device(trial.device):
        inputs, labels = torch.randn(rows, *sample), torch.randint(data.CLASSES, (rows,))
    host = [inputs.cpu(), labels.cpu()]
    if trial.prefetches and not trial.dry:
        host = [tensor.pin_memory() for tensor in host]
    batches = list(zip(*(tensor.split(batch) for tensor in host))) * 1000
    example = inputs[:batch], labels[:batch]
    return Prefetcher(trial, batches) if trial.prefetches else batches, example


def images(trial: Trial) -> tuple[Any, data.Pair]:
    return sliced(trial, trial.size(256, 4), 3, *[data.image_side(trial)] * 2)


def main(trial: Trial) -> None:
    plain.Loop(trial, plain.resnet(trial, 18)).train(*images(trial))


def mlp(trial: Trial) -> None:
    batch, columns, hidden = trial.size((8192, 2048, 4096), (4, 8, 8))
    model = plain.mlp(trial, columns, hidden, hidden, data.CLASSES)
    plain.Loop(trial, model, channels_last=False).train(*sliced(trial, batch, columns))


def losses(trial: Trial) -> None:
    exact.be_deterministic()
    loop, (batches, _) = plain.Loop(trial, plain.resnet(trial, 18)), images(trial)
    trial.ready()
    for batch in batches[:LOSS_STEPS]:
        trial.keep(loop.step(*loop.upload_pair(batch)))
    trial.finish(trial.digests())

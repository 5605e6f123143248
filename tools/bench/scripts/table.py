"""An MLP on a shuffled TensorDataset."""

import torch
from harness.trial import Trial
from torch.utils.data import TensorDataset

from .parts import plain

CLASSES = 10


def train(loop: plain.Loop, rows: int, columns: int, batch: int, workers: int) -> None:
    with torch.device(loop.trial.device):
        inputs, labels = torch.randn(rows, columns), torch.randint(CLASSES, (rows,))
    loader = loop.loader(TensorDataset(inputs.cpu(), labels.cpu()), batch, workers)
    loop.train(loader, (inputs[:batch], labels[:batch]))


def main(trial: Trial) -> None:
    """100 floats a row, batch 1,024, no workers."""
    rows, columns, batch = trial.size(
        (1_000_000, 100, 1024),
        (10_000, 100, 32),
        small=(200_000, 20, 128),
        large=(500_000, 500, 4096),
    )
    loop = plain.beginners_loop(trial, plain.mlp(trial, columns, 512, 256, CLASSES))
    train(loop, rows, columns, batch, trial.workers(0, tuned=8))


def tiny_batches(trial: Trial, workers: int) -> None:
    """32 x 16 floats, where any cost for each batch shows."""
    loop = plain.Loop(trial, plain.mlp(trial, 16, 64, CLASSES), bf16=False, channels_last=False)
    train(loop, trial.size(1_000_000, 10_000), 16, 32, trial.workers(workers, tuned=0))

"""A small model on small in-memory batches, where any cost for each batch shows."""

import torch
from harness.trial import Trial
from torch.utils.data import TensorDataset

from .plain import Loop

BATCH, FEATURES, CLASSES = 32, 16, 10


def train(trial: Trial, workers: int) -> None:
    with torch.device(trial.device):
        inputs = torch.randn(trial.size(1_000_000, 10_000), FEATURES)
        labels = torch.randint(CLASSES, (len(inputs),))
        layers = torch.nn.Linear(FEATURES, 64), torch.nn.ReLU(), torch.nn.Linear(64, CLASSES)
    loop = Loop(trial, torch.nn.Sequential(*layers), bf16=False, channels_last=False)
    dataset = TensorDataset(inputs.cpu(), labels.cpu())
    loader = loop.loader(dataset, BATCH, trial.workers(workers, tuned=0))
    loop.train(loader, (inputs[:BATCH], labels[:BATCH]))

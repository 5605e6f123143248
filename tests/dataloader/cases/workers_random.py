"""Datasets that draw random numbers."""

import random

import numpy as np
import torch
from case_support import seed_everything
from torch.utils.data import DataLoader
from workers_common import Numbers, make_loader, record_epochs

MODULE_GENERATOR = np.random.default_rng(0)


class Transform:
    def __init__(self):
        self.draws = [
            np.random.default_rng(0).random,
            np.random.RandomState(0).rand,
            random.Random(0).random,
        ]

    def __call__(self):
        return [draw() for draw in self.draws]


class Collator:
    def __init__(self):
        self.generator = torch.Generator().manual_seed(0)

    def __call__(self, samples):
        return [*samples[0], torch.rand(1, dtype=torch.float64, generator=self.generator).item()]


class Record:
    pass


class Noise(Numbers):
    def __init__(self):
        self.records = [Record() for _ in range(6000)]  # must not use up the search for generators
        self.stages = {"train": [Transform()]}

    def __getitem__(self, index):
        shared = [torch.rand(1, dtype=torch.float64).item(), np.random.rand(), random.random()]
        return [*shared, MODULE_GENERATOR.random(), *self.stages["train"][0]()]


def draws(seed=0, **settings):
    """For each batch of two epochs, one number from each kind of generator."""
    loader = DataLoader(Noise(), batch_size=4, collate_fn=Collator(), **settings)
    seed_everything(seed)
    return [batch for _ in range(2) for batch in loader]


class Entropy(Numbers):
    def __getitem__(self, index):
        return index, np.random.default_rng().random()


def unseeded():
    return [index for batch, _ in make_loader(Entropy()) for index in batch.tolist()]


class Sequence(Numbers):
    def __init__(self):
        self.stream = (number * number for number in range(1000))

    def __getitem__(self, index):
        return next(self.stream)


def in_sequence():
    return record_epochs(make_loader(Sequence()))

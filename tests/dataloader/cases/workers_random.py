"""Datasets that draw random numbers."""

import os
import random
import sys

import numpy as np
import torch
from case_support import seed_everything
from torch.utils.data import DataLoader, get_worker_info
from workers_common import Numbers, make_loader, record_epochs

MODULE_GENERATOR = None


class Transform:
    def __init__(self, seed):
        self.draws = [
            np.random.default_rng(seed).random,
            np.random.RandomState(seed).rand,
            random.Random(seed).random,
        ]

    def __call__(self):
        return [draw() for draw in self.draws]


class Collator:
    def __init__(self, seed):
        self.generator = torch.Generator().manual_seed(seed)

    def __call__(self, samples):
        return [*samples[0], torch.rand(1, dtype=torch.float64, generator=self.generator).item()]


class Record:
    pass


class Noise(Numbers):
    def __init__(self, seed):
        self.records = [Record() for _ in range(6000)]  # must not use up the search for generators
        self.stages = {"train": [Transform(seed + 3000)]}

    def __getitem__(self, index):
        shared = [torch.rand(1, dtype=torch.float64).item(), np.random.rand(), random.random()]
        return [*shared, MODULE_GENERATOR.random(), *self.stages["train"][0]()]


def draws(seed=0, **settings):
    """For each of two epochs and each batch, one number from each kind of generator."""
    global MODULE_GENERATOR
    MODULE_GENERATOR = np.random.default_rng(seed + 2000)
    loader = DataLoader(Noise(seed), batch_size=4, collate_fn=Collator(seed + 1000), **settings)
    seed_everything(seed)
    return [list(loader) for _ in range(2)]


class Drawing(Numbers):
    def __init__(self, draw, first=0):
        self.draw, self.first = draw, first

    def __getitem__(self, index):
        return float(self.draw()) if index >= self.first else -1.0


def numbers(dataset, **settings):
    return torch.cat(list(DataLoader(dataset, 4, **settings))).tolist()


def from_numpy():
    return np.random.rand()


def from_torch():
    return torch.rand(1, dtype=torch.float64)


def of_rank(rank):
    """All ranks have one torch seed. Each of these makes their numbers differ all the same."""

    def seed_worker(worker_id):
        np.random.seed((torch.initial_seed() + 1000 * rank) % 2**32)

    torch.manual_seed(0)
    np.random.seed()
    found = numbers(Drawing(from_numpy))
    np.random.seed(rank)
    found += numbers(Drawing(from_numpy))
    found += numbers(Drawing(np.random.default_rng(rank).random))
    return found + numbers(Drawing(from_numpy), num_workers=2, worker_init_fn=seed_worker)


class Paired(Numbers):
    """As the transforms of an image and of its mask."""

    def __init__(self):
        self.image, self.mask = Transform(1), Transform(1)

    def __getitem__(self, index):
        return self.image() == self.mask()


def seeded():
    return torch.Generator().manual_seed(1)


def reseeded():
    torch.manual_seed(1)
    return numbers(Drawing(from_torch))


def are_equal_side_by_side(first, second, **settings):
    loaders = [DataLoader(each, 4, generator=seeded(), **settings) for each in (first, second)]
    return [torch.equal(*pair) for _ in range(2) for pair in zip(*loaders)]


def which_are_equal(**settings):
    seed_everything()
    shared, late = Drawing(from_torch), Drawing(from_torch, first=8)
    twins = [Drawing(random.Random(1).random) for _ in range(2)]
    loader = DataLoader(Paired(), 4, **settings)
    return {
        "image and mask": [bool(batch.all()) for _ in range(2) for batch in loader],
        "a generator each": are_equal_side_by_side(*twins, **settings),
        "one generator": are_equal_side_by_side(shared, shared, **settings),
        "one that is first used late": are_equal_side_by_side(late, late, **settings),
        "one after the other": numbers(shared, generator=seeded(), **settings)
        == numbers(shared, generator=seeded(), **settings),
        "initial_seed": numbers(Drawing(lambda: torch.initial_seed() % 1000), **settings),
        "seeded again": reseeded() == reseeded(),
    }


def open_own_file(worker_id):
    get_worker_info().dataset.generator = np.random.default_rng(worker_id)
    os.environ["SHARD"] = str(worker_id)


def shards():
    dataset = Drawing(lambda: os.environ["SHARD"])
    return numbers(dataset, num_workers=2, worker_init_fn=open_own_file)


def before_numpy_has_loaded_random():
    """An import in this process would hang any worker that another thread forks meanwhile.
    Returns whether there was one, and how many distinct numbers came."""
    was_loaded = "numpy.random" in sys.modules
    found = numbers(Drawing(from_numpy), num_workers=1)
    for _ in range(2):
        found += numbers(Drawing(from_numpy))
    return [("numpy.random" in sys.modules) != was_loaded, len(set(found))]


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

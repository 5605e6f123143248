"""Datasets with state that no walk of their contents can see."""

import ctypes
import functools
import importlib
import os
import random
import sqlite3
import time
import types
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, get_worker_info
from workers_common import Numbers, make_loader, record_epochs, set_constants, wait_until

libc = ctypes.CDLL(None)  # its rand() stands for the generator of any C library
libc.rand.restype = ctypes.c_int


class Reads:
    def __init__(self, length, read):
        self.length, self.read = length, read

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return int(self.read(20 + index % 200))


def records():
    rows = [{"weight": 0} for _ in range(300)]
    return lambda index: rows[index]["weight"], lambda: [row.update(weight=1) for row in rows[16:]]


def large_array():
    weights = np.zeros(250_000)
    return lambda index: weights[index], lambda: weights.fill(1)


def long_list():
    weights = [0] * 50_000
    return lambda index: weights[index], lambda: weights.__setitem__(slice(300), [1] * 300)


def database():
    table = sqlite3.connect(":memory:")
    table.execute("create table marks (number)")
    count = "select count(*) from marks"
    return lambda _: table.execute(count).fetchone()[0], lambda: table.execute(
        "insert into marks values (1)"
    )


def hidden_change(name, period_s=4.0, batches=5000):
    """The loop changes what the dataset returns from 0 to 1, and goes on until it sees that."""
    set_constants("checks", _PERIOD_S=period_s, _FORK_SHARE=0)
    (read, change), stale = globals()[name](), 0
    for step, value in enumerate(DataLoader(Reads(batches, read))):
        if value:
            return {"stale": stale, "is_fresh_at_last": True}
        stale += step > 3
        if step == 3:
            change()
        time.sleep(0.005)
    return {"stale": stale, "is_fresh_at_last": False}


def hidden_from_second_epoch():
    """How many distinct numbers that epoch gives."""
    dataset = Reads(48, abs)
    loader = DataLoader(dataset, 4)
    for _ in range(2):
        numbers = torch.cat(list(loader))
        dataset.read = lambda _: libc.rand()
    return len(numbers.unique())


def generator_for_each_sample():
    """The walk stops after the first few of a long list, and the first batches have only those."""
    generators = [random.Random(seed) for seed in range(300)]
    return len(
        list(DataLoader(Reads(280, lambda index: generators[index - 20].getrandbits(40)), 8))
    )


class Unseeded(Numbers):
    set_up = None

    def __getitem__(self, index):
        return index, self.draw(index)

    def draw(self, index):
        return libc.rand()


class SeededById(Unseeded):
    def set_up(self, worker_id):
        libc.srand(worker_id + 7)

    def draw(self, index):
        self.total = getattr(self, "total", 0) * 2 + index  # so it also depends on the order
        return libc.rand() + self.total % 1000


class MadeOnFirstUse(Unseeded):
    generator = None

    def draw(self, index):
        self.generator = self.generator or np.random.default_rng(get_worker_info().seed)
        return self.generator.random()


class Mosaic(Unseeded):
    """As Ultralytics' does, it mixes in a sample that its worker has loaded lately."""

    recent = ()

    def set_up(self, worker_id):
        random.seed(torch.initial_seed())

    def draw(self, index):
        self.recent = (*self.recent[-15:], index)
        return sum(self.recent) + random.choice(self.recent)


class Entropy(Unseeded):
    def draw(self, index):
        return np.random.default_rng().random()


def with_workers(name):
    dataset = globals()[name]()
    loader = make_loader(dataset, num_workers=2, worker_init_fn=dataset.set_up)
    return [[part.tolist() for part in batch] for _ in range(2) for batch in loader]


class Graphs:
    def __init__(self, samples):
        self.store = types.SimpleNamespace(parent=self, x=torch.tensor(samples))


def cyclic():
    batches = make_loader(Numbers(), collate_fn=Graphs)
    return [[each.store.x.tolist(), each.store.parent is each] for each in batches]


class Untouchable:
    def __getattr__(self, name):
        raise SystemExit(name)

    def __getitem__(self, index):
        raise SystemExit(index)


def facts():
    contents = importlib.import_module("_feedshim.safety.contents")
    refusals = importlib.import_module("_feedshim.safety.refusals")
    dataset = Untouchable()
    dataset.stages = [types.SimpleNamespace(generator=random.Random(), mean=torch.ones(3))]
    with open("log", "w") as dataset.log:
        found = contents.Contents(dataset, None)
        kinds = "generators", "handles", "tensors"
        return {kind: [part.path for part in getattr(found, kind)] for kind in kinds} | {
            "without workers": refusals.find_in_contents(found, has_workers=False),
            "with workers": refusals.find_in_contents(found, has_workers=True),
            "settings": refusals.find_in_settings(DataLoader(Numbers()), is_auto=False),
        }


def hidden_change_in_short_epochs(taken):
    """From the fourth epoch on, each step changes a large array. Returns the stale batches."""
    set_constants("checks", _PERIOD_S=0.5, _FORK_SHARE=0)
    weights, stale, was_fresh = np.zeros(250_000), 0, 0
    loader = DataLoader(Reads(16, lambda index: weights[index]))
    for epoch in range(200):
        for _, value in zip(range(taken), loader):
            is_stale = int(value) != int(weights[0])
            stale, was_fresh = stale + is_stale, 0 if is_stale else was_fresh + (epoch > 2)
            weights += epoch > 2
            time.sleep(0.002)
        if was_fresh > 32:
            return stale
    return None


class DrawsOnce(Numbers):
    @functools.cached_property
    def order(self):
        return np.random.permutation(len(self))

    def __getitem__(self, index):
        return self.order[index]


def draws_once():
    return record_epochs(make_loader(DrawsOnce()))


class Counting:
    """A collate function that changes its scale after a few batches."""

    calls = 0

    def __call__(self, samples):
        self.calls += 1
        if self.calls == 3:  # so that both workers have a history by the last batch
            Path(f"worker{os.getpid()}").touch()
            wait_until(lambda: len(list(Path().glob("worker*"))) == 2)
        return torch.tensor(samples) * (1 + (self.calls > 2))


def late_history():
    return len(list(make_loader(Numbers(), batch_size=1, num_workers=1, collate_fn=Counting())))

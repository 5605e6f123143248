# mypy: allow-subclassing-any
"""DataLoaders that more workers would not help. Tuned, each takes its remedy."""

from __future__ import annotations

import gc
import itertools
import time
from collections.abc import Iterable, Iterator
from typing import Any, Callable

import numpy as np
import torch
from harness.trial import Trial
from torch.utils.data import (
    DataLoader,
    IterableDataset,
    TensorDataset,
    WeightedRandomSampler,
    get_worker_info,
)

from .planted import Slow, Work


class Samples:
    def __init__(self, fetch: Callable[[int], Any], count: int = 1_000_000) -> None:
        self.fetch, self.count = fetch, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.fetch(index)


def sleeping(seconds: Callable[[int], float], count: int = 1_000_000) -> Any:
    def fetch(index: int) -> int:
        time.sleep(seconds(index))
        return index

    return Samples(fetch, count)


def train(work: Work, epoch: Callable[[], Iterable[Any]], products: int, period: int = 0) -> None:
    batches = itertools.chain.from_iterable(epoch() for _ in itertools.count())
    for _ in zip(work.steps(period), batches):
        work.compute(products)[0, 0].item()


def workers(work: Work, count: int) -> int:
    return work.trial.workers(count, tuned=count)


def table(work: Work) -> None:
    rows = TensorDataset(torch.rand(200_000, 32), torch.rand(200_000))
    if work.trial.tuned:
        train(work, lambda: (rows[each] for each in torch.randperm(len(rows)).split(1024)), 3)
    train(work, lambda: DataLoader(rows, 1024, shuffle=True), 3)


def sampler(work: Work) -> None:
    weights = torch.ones(work.trial.size(2_000_000, 100), dtype=torch.double)
    order: Any = WeightedRandomSampler(weights, 4, replacement=False)
    loader = DataLoader(range(len(weights)), sampler=list(order) if work.trial.tuned else order)
    train(work, lambda: loader, 5, period=4)


def new_iterators(work: Work) -> None:
    loader = DataLoader(sleeping(lambda _: 0.002), num_workers=workers(work, 1))
    train(work, lambda: loader if work.trial.tuned else [next(iter(loader))], 25)


def needless_workers(work: Work) -> None:
    rows = TensorDataset(torch.rand(480, 16), torch.rand(480))
    loader = DataLoader(rows, 8, shuffle=True, num_workers=workers(work, 2))
    train(work, lambda: loader, 10, period=len(loader))


class Shards(IterableDataset[int]):
    def __init__(self, count: int) -> None:
        self.count, self.samples = count, Slow(1_000_000, 0)

    def __iter__(self) -> Iterator[int]:
        has_shard = get_worker_info().id < self.count
        return map(self.samples.__getitem__, itertools.count() if has_shard else ())


def one_shard(work: Work) -> None:
    loader = DataLoader(Shards(4 if work.trial.tuned else 1), num_workers=workers(work, 4))
    train(work, lambda: loader, 5)


def slow_samples(work: Work) -> None:
    dataset = sleeping(lambda index: 0.12 if index % 41 == 40 else 0.002)
    loader = DataLoader(dataset, num_workers=workers(work, 4), in_order=not work.trial.tuned)
    train(work, lambda: loader, 5)


def numpy_batches(work: Work) -> None:
    side = work.trial.size(224, 8)
    dataset = Samples(lambda index: np.full((3, side, side), index, np.float32))
    collate = None if work.trial.tuned else np.stack
    loader = DataLoader(dataset, 32, num_workers=workers(work, 4), collate_fn=collate)
    train(work, lambda: loader, 5)


def many_tensors(work: Work) -> None:
    """A batch is a list of views of one tensor. Tuned, it is that tensor."""

    def collate(_: object) -> Any:
        time.sleep(0.002)
        boxes = torch.zeros(1000, 4)
        return boxes if work.trial.tuned else list(boxes)

    loader = DataLoader(range(1_000_000), num_workers=workers(work, 8), collate_fn=collate)
    train(work, lambda: loader, 3)


def short_epochs(work: Work) -> None:
    dataset = sleeping(lambda _: 0.02, 20 if work.trial.tuned else 2)
    loader = DataLoader(dataset, num_workers=workers(work, 4), persistent_workers=True)
    train(work, lambda: loader, 5, period=len(loader))


def main(trial: Trial, loop: str) -> None:
    work = Work(trial)
    gc.freeze()  # one full collection would be a good part of so short a run
    globals()[loop](work)

"""The hand-over inside one of PyTorch's workers, however that was started.

The worker gets its config with its collate function, and PyTorch's loop runs unchanged: it only
finds its fetcher wrapped, and puts a Message on the queue where it would have put the batch.
"""

from __future__ import annotations

import contextlib
import operator
import os
import pickle
import zlib
from functools import cache
from typing import Any, Callable, NamedTuple

import torch
from torch.utils.data import _DatasetKind

from . import sources
from .measure import FetchCost, FetchMeter
from .transport import blocks
from .transport.collate import collate_into_blocks
from .transport.sender import PackedBatch, Sender


class WorkerConfig(NamedTuple):
    receiver: int
    max_blocks: int | None  # None: only measure


class _Reduced:
    """Unpickles as function(*arguments)."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call


@cache
def _compressed_sources() -> bytes:
    """A worker's arguments should fit in a pipe. Else workers start one after another, and
    multiprocessing waits for ever for one that dies before it has read them."""
    needed = {
        path: text for path, text in sources.items() if not path.startswith(("added/", "safety/"))
    }
    return zlib.compress(pickle.dumps(needed))


class CollateWithConfig:
    def __init__(self, collate: Callable[[Any], Any], config: WorkerConfig) -> None:
        self.collate = collate
        self.config = config

    def __call__(self, samples: Any) -> Any:
        """Reached only if PyTorch has not called create_fetcher: then all goes its way."""
        return self.collate(samples)

    def __reduce__(self) -> Any:
        # A spawned worker inherits the library, but never calls cuInit. So it first unpickles the
        # package itself, and can then import the names that follow.
        files = _Reduced(pickle.loads, _Reduced(zlib.decompress, _compressed_sources()))
        scope = {"sources": files, "bridge_address": 0}
        bootstrap = _Reduced(exec, sources["bootstrap.py"], scope)
        twin = _Reduced(CollateWithConfig, self.collate, self.config)
        return operator.getitem, ((bootstrap, twin), 1)


class Message:
    """A batch on its way. It unpickles to that batch."""

    def __init__(self, worker: Worker, batch: Any, cost: FetchCost) -> None:
        self._worker, self._holder, self._cost = worker, [batch], cost
        self._packed: tuple[Any, ...] | None = None

    def pack(self) -> None:
        if self._worker.sender and self._holder:
            self._packed = tuple(self._worker.sender.pack(self._holder))

    def count_descriptors(self) -> int:
        """The most that its batch holds in the training process."""
        return PackedBatch(*self._packed).count_shared() if self._packed else 0

    def __reduce__(self) -> Any:
        self.pack()  # on the queue's thread, and so just when PyTorch would share the batch
        return deliver, (
            self._worker.config.receiver,
            tuple(self._cost),
            self._packed,
            *self._holder,
        )


# In the training process: a weak reference to each Receiver. Whoever reads its parcels holds it.
receivers: dict[int, Callable[[], Any]] = {}


def deliver(receiver: int, *parts: Any) -> Any:
    """What a Message unpickles to."""
    return receivers[receiver]().open(*parts)


class Worker:
    """What one worker process keeps from epoch to epoch."""

    def __init__(self, config: WorkerConfig, samples_functions: bool) -> None:
        self.config = config
        self.pid = os.getpid()
        self.meter = FetchMeter(samples_functions)
        self.sender = None
        if config.max_blocks is not None and blocks.prepare() is None:
            self.sender = Sender(config.max_blocks)
            with contextlib.suppress(KeyError):  # the program has taken tensors out of the table
                collate_into_blocks(self.sender)


class _Fetcher:
    def __init__(self, stock: Any, worker: Worker) -> None:
        self._stock, self._worker = stock, worker

    def fetch(self, *arguments: Any, **options: Any) -> Message:
        with self._worker.meter:
            batch = self._stock.fetch(*arguments, **options)
        return Message(self._worker, batch, self._worker.meter.cost)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)


_worker: Worker | None = None
_create_stock_fetcher = _DatasetKind.create_fetcher


def _create_fetcher(*arguments: Any, **options: Any) -> Any:
    global _worker
    ours = next((each for each in arguments if type(each) is CollateWithConfig), None)
    if ours is None:
        return _create_stock_fetcher(*arguments, **options)
    if _worker is None or _worker.pid != os.getpid():
        _worker = Worker(ours.config, torch.utils.data.get_worker_info().id == 0)
    plain = [ours.collate if each is ours else each for each in arguments]
    return _Fetcher(_create_stock_fetcher(*plain, **options), _worker)


_DatasetKind.create_fetcher = staticmethod(_create_fetcher)

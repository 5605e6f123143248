"""The one place that wraps a fetch: in the training process, and in every kind of worker.

The layer's settings get to a fetcher with its collate function, however its process was started.
PyTorch's worker loop runs unchanged. It only puts a Message on its queue in place of the batch.
"""

from __future__ import annotations

import functools
import os
import sys
import weakref
from typing import Any, Callable, NamedTuple

import torch
from torch.utils.data import _DatasetKind

from . import remote
from .measure import FetchMeter
from .transport import sender
from .transport.sender import Message

# Their worker loops are known to pass on what a fetch returns without looking at it.
_WORKER_MODULES = ("torch.utils.data._utils.worker", "torchdata.stateful_dataloader.worker")


class FetchConfig(NamedTuple):
    slot: int  # of the loader's entry in the report
    pid: int  # of the training process
    pins: bool
    arenas: tuple[tuple[int, int], ...]  # Arena.address for each worker; none: only measure


class CollateWithConfig:
    def __init__(self, collate: Callable[[Any], Any], config: FetchConfig) -> None:
        self.collate = collate
        self.config = config

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Reached only by an iterator that does not use PyTorch's fetchers."""
        return self.collate(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.collate, name)

    def __reduce__(self) -> Any:
        return remote.reduce_to(remote.rebuild_collate, self.collate, tuple(self.config))


class Worker:
    """What one worker process keeps from epoch to epoch."""

    def __init__(self, config: FetchConfig, arena: int, samples_functions: bool) -> None:
        self.config = config
        self.pid = os.getpid()
        self._meter = FetchMeter(samples_functions)
        self._has_arena = bool(config.arenas) and sender.start(config.pid, *config.arenas[arena])

    def fetch(self, fetch: Callable[..., Any], *arguments: Any, **options: Any) -> Message:
        with self._meter:
            batch = fetch(*arguments, **options)
        config = self.config
        return Message(batch, self._meter.cost, config.slot, config.pins, self._has_arena)


def _weak_fetch(fetcher: Any) -> Callable[..., Any]:
    """A cycle through the fetcher would put off the end of its dataset's generator."""
    reference = weakref.ref(fetcher)

    def fetch(*arguments: Any, **options: Any) -> Any:
        alive: Any = reference()
        return type(alive).fetch(alive, *arguments, **options)

    return vars(fetcher).get("fetch") or fetch


_worker: Worker | None = None
_create_stock_fetcher = _DatasetKind.create_fetcher


@functools.wraps(_create_stock_fetcher)
def _create_fetcher(*arguments: Any, **options: Any) -> Any:
    global _worker
    ours = next((each for each in arguments if type(each) is CollateWithConfig), None)
    plain = [ours.collate if ours and each is ours else each for each in arguments]
    fetcher = _create_stock_fetcher(*plain, **options)
    is_in_worker = ours is not None and ours.config.pid != os.getpid()
    if ours and is_in_worker and sys._getframe(1).f_globals.get("__name__") in _WORKER_MODULES:
        if _worker is None or _worker.pid != os.getpid():
            number = torch.utils.data.get_worker_info().id
            _worker = Worker(ours.config, number, samples_functions=number == 0)
        # On the fetcher itself, since torchdata sets its attributes.
        fetcher.fetch = functools.partial(_worker.fetch, _weak_fetch(fetcher))
    return fetcher


_DatasetKind.create_fetcher = staticmethod(_create_fetcher)

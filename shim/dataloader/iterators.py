"""What the layer adds to one of PyTorch's iterators, which keeps it as `_feedshim`."""

from __future__ import annotations

import multiprocessing
import os
import sys
from types import SimpleNamespace
from typing import Any

from .bridge import library
from .signals import is_from_signal_handler, suppress_own
from .state import state_of


def pins_for_cuda(iterator: Any) -> bool:
    device = getattr(iterator, "_pin_memory_device", None)
    return bool(getattr(iterator, "_pin_memory", False)) and device in (None, "cuda")


def find_obstacle(loader: Any) -> str | None:
    """Why the layer must not touch this loader's fetches and batches."""
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return "Python runs without the GIL"
    # Another library's context may run workers as threads, or pickle in a way of its own.
    context = getattr(loader, "multiprocessing_context", None)
    is_pythons = context in (None, multiprocessing, sys.modules.get("torch.multiprocessing"))
    if not is_pythons and type(context).__module__ != "multiprocessing.context":
        return f"its multiprocessing_context is a {type(context).__name__}, not one of Python's"
    return None


def _loader_behind(iterator: Any) -> Any:
    """A stand-in, for an iterator that was made before the layer started."""
    return SimpleNamespace(
        dataset=iterator._dataset,
        num_workers=iterator._num_workers,
        batch_sampler=iterator._index_sampler,
        pin_memory=iterator._pin_memory,
        persistent_workers=iterator._persistent_workers,
    )


class IteratorState:
    def __init__(self, iterator: Any, loader: Any) -> None:
        self.loader = state_of(_loader_behind(iterator) if loader is None else loader)
        self.slot = self.loader.slot
        self.is_starting = False
        self.collate: Any = None  # until the first batch has come
        self.ahead: Any = None
        self._arenas: list[Any] = []
        if getattr(iterator, "_num_workers", 0):  # so its __init__ has run already
            self.loader.leave_alone(
                "its workers started before the program first used CUDA; "
                "call torch.cuda.init() before it is first iterated"
            )

    def prepare(self, iterator: Any, loader: Any) -> None:
        """Before the iterator makes its fetcher or its workers, which get its collate function."""
        try:
            obstacle = find_obstacle(loader)
            if obstacle is None and not hasattr(iterator, "has_added_workers"):
                obstacle = self._attach(iterator)
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            obstacle = f"this PyTorch is not as feedshim expects: {error!r}"
        if obstacle:
            self.loader.leave_alone(obstacle)
        if not self.loader.is_inspected:
            self.loader.is_inspected = True
            with suppress_own(Exception):  # the advice then states its condition
                from .inspection import inspect

                inspect(loader, self.loader, find_obstacle(loader))

    def _attach(self, iterator: Any) -> str | None:
        # These need more of PyTorch's insides. If they fail, the loader is still measured.
        from .fetcher import CollateWithConfig, FetchConfig, cpus_for_shortcuts
        from .transport import receiver

        problem = "feedshim was told only to observe" if library.only_observes() else None
        if iterator._num_workers and not (problem := problem or receiver.find_obstacle()):
            self._arenas = [receiver.Arena() for _ in range(iterator._num_workers)]
            if not all(arena.id for arena in self._arenas):
                self._arenas, problem = [], receiver.NO_ARENA
        arenas = tuple(arena.address for arena in self._arenas)
        share = (
            cpus_for_shortcuts(self.loader),
            iterator._num_workers,
            self.loader.expects_shortcuts(),
        )
        config = FetchConfig(self.slot, os.getpid(), pins_for_cuda(iterator), arenas, *share)
        self.collate = iterator._collate_fn = CollateWithConfig(
            iterator._collate_fn, config, iterator
        )
        return problem

    def end_start(self, iterator: Any) -> None:
        """Its workers have been asked for the epoch's first batches."""
        if self.ahead:
            self.ahead.begin_epoch()
        elif self._arenas and self.collate:
            with suppress_own(Exception):
                from .transport.ahead import AheadOfPyTorch

                if AheadOfPyTorch.suits(iterator):
                    self.ahead = AheadOfPyTorch(iterator, self.slot)

    def check_first_batch(self, iterator: Any) -> None:
        collate, self.collate = self.collate, None
        if collate and iterator._collate_fn is collate:
            iterator._collate_fn = collate.collate
        if self._arenas and not any(arena.has_worker() for arena in self._arenas):
            self.loader.leave_alone(
                "its workers do not run PyTorch's own loop, or could not load feedshim"
            )

    def end_epoch(self, iterator: Any) -> None:
        if shortcuts := getattr(getattr(iterator, "_dataset_fetcher", None), "_feedshim", None):
            shortcuts.end_epoch()
        has_ended = getattr(iterator, "_shutdown", False)
        for arena in self._arenas:  # not left to its finaliser, which would swallow a Ctrl-C
            arena.close() if has_ended else arena.rest()
        if has_ended:
            self._arenas = []

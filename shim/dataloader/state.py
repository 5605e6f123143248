"""All that is known of one loader, and its entry in the report."""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch
from torch.utils.data import BatchSampler, IterableDataset

from .bridge import library
from .frames import users_line
from .measure import FetchCost, Figures

_MAX_REMEMBERED = 256
_FIRST_EPOCHS, _REST_PERIOD = 2, 16

_epochs_without_shortcuts: Counter[int] = Counter()  # in a row, by the loader's slot


class Entry:
    """The keys are those of the JSON list `loaders`. Times are given in nanoseconds."""

    def __init__(self, slot: int) -> None:
        self.slot = slot

    def add(self, key: bytes, amount: int = 1) -> None:
        library.loaders_add(self.slot, key, amount)

    def set(self, key: bytes, value: int) -> None:
        library.loaders_set(self.slot, key, value)

    def set_text(self, key: bytes, text: str) -> None:
        library.loaders_set_text(self.slot, key, text.encode(errors="backslashreplace"))

    def leave_alone(self, reason: str) -> None:
        self.set_text(b"left_alone", reason)

    def expects_shortcuts(self) -> bool:
        """For a new iterator. Looking for them costs a forked worker a few milliseconds, so only
        some of a loader's epochs do, if none has fitted it."""
        epochs = _epochs_without_shortcuts[self.slot] = _epochs_without_shortcuts[self.slot] + 1
        return epochs <= _FIRST_EPOCHS or epochs % _REST_PERIOD == 0

    def add_figures(self, figures: Figures) -> None:
        if len(figures) > 1:  # the first only counts the samples
            _epochs_without_shortcuts[self.slot] = 0
        for key, value in figures:
            if isinstance(value, str):
                self.set_text(key, value)
            else:
                library.loaders_add(self.slot, key, value)

    def add_fetch(self, cost: FetchCost) -> None:
        self.add_figures(cost.shortcuts)
        library.loaders_add_fetch(self.slot, cost.worker, *cost[:4])
        for key, size in zip((b"worker_bytes", b"worker_copied_bytes"), cost.memory):
            library.loaders_raise(self.slot, key, size)
        for name, samples in cost.functions:
            library.loaders_add_function(self.slot, name.encode(errors="backslashreplace"), samples)


class LoaderState(Entry):
    """Loaders that look alike share one, since many programs make a new loader for each epoch."""

    def __init__(self) -> None:
        super().__init__(library.loaders_open())
        self.is_inspected = False
        self.plans: dict[object, Any] = {}  # for added workers, by the dataset's length


_states: dict[tuple[object, ...], LoaderState] = {}


def _name_of_sampler(loader: Any) -> str:
    """A loader that was given a batch sampler has a `sampler` too, which it does not use."""
    sampler = getattr(loader, "batch_sampler", None)
    if sampler is None:
        sampler = getattr(loader, "sampler", None)
    elif type(sampler) is BatchSampler:
        sampler = sampler.sampler
    return "" if sampler is None else type(sampler).__name__


def state_of(loader: Any) -> LoaderState:
    """`loader` may be a stand-in with few of a DataLoader's attributes, as fastai's is."""
    where = users_line()
    dataset = type(loader.dataset).__qualname__
    batches = getattr(loader, "batch_sampler", None)
    batch_size = getattr(loader, "batch_size", None) or getattr(batches, "batch_size", None)
    numbers = {
        b"workers": loader.num_workers,
        b"batch_size": batch_size if isinstance(batch_size, int) else 0,
        b"pin_memory": bool(loader.pin_memory),
        b"persistent_workers": bool(loader.persistent_workers),
        b"worker_init_fn": getattr(loader, "worker_init_fn", None) is not None,
        b"iterable": isinstance(loader.dataset, IterableDataset),
        b"no_grad": not torch.is_grad_enabled(),
    }
    sampler = _name_of_sampler(loader)
    # Under a framework, training and validation start from one line, and differ only in the rest.
    key = (where, dataset, sampler, *numbers.values())
    state = _states.get(key)
    if state is None:
        state = LoaderState()
        state.set_text(b"where", where)
        state.set_text(b"dataset", dataset)
        state.set_text(b"sampler", sampler)
        state.set(b"workers_used", loader.num_workers)
        for name, value in numbers.items():
            state.set(name, value)
        if len(_states) < _MAX_REMEMBERED:
            _states[key] = state
    return state

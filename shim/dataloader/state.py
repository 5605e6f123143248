"""All that is known of one loader, and its entry in the report."""

from __future__ import annotations

from typing import Any

from torch.utils.data import IterableDataset

from .bridge import library
from .frames import users_line
from .measure import FetchCost, Figures

_MAX_REMEMBERED = 256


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

    def add_figures(self, figures: Figures) -> None:
        for key, value in figures:
            if isinstance(value, str):
                self.set_text(key, value)
            else:
                library.loaders_add(self.slot, key, value)

    def add_fetch(self, cost: FetchCost) -> None:
        self.add_figures(cost.shortcuts)
        self.add(b"fetches")
        self.add(b"fetch_s", cost.wall_ns)
        self.add(b"fetch_cpu_s", cost.cpu_ns)
        self.add(b"fetch_no_core_s", cost.no_core_ns)
        for name, samples in cost.functions:
            library.loaders_add_function(self.slot, name.encode(errors="backslashreplace"), samples)


class LoaderState(Entry):
    """Loaders that look alike share one, since many programs make a new loader for each epoch."""

    def __init__(self) -> None:
        super().__init__(library.loaders_open())
        self.plans: dict[object, Any] = {}  # for added workers, by the dataset's length


_states: dict[tuple[object, ...], LoaderState] = {}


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
        b"iterable": isinstance(loader.dataset, IterableDataset),
    }
    # Under a framework, training and validation start from one line, but sample differently.
    key = (where, dataset, type(getattr(loader, "sampler", None)).__name__, *numbers.values())
    state = _states.get(key)
    if state is None:
        state = LoaderState()
        state.set_text(b"where", where)
        state.set_text(b"dataset", dataset)
        state.set(b"workers_used", loader.num_workers)
        for name, value in numbers.items():
            state.set(name, value)
        if len(_states) < _MAX_REMEMBERED:
            _states[key] = state
    return state

"""Each loader's entry in the report. The keys are those of the JSON list `loaders`."""

from __future__ import annotations

from typing import Any

from torch.utils.data import IterableDataset

from .bridge import bridge
from .frames import users_line
from .measure import FetchCost

_MAX_REMEMBERED = 256


class LoaderState:
    def __init__(self) -> None:
        self.slot: int = bridge.open_record()

    def add(self, key: bytes, amount: int = 1) -> None:
        """Times are given in nanoseconds."""
        bridge.add(self.slot, key, amount)

    def set(self, key: bytes, value: int) -> None:
        bridge.set(self.slot, key, value)

    def set_text(self, key: bytes, text: str) -> None:
        bridge.set_text(self.slot, key, text.encode(errors="backslashreplace"))

    def leave_alone(self, reason: str) -> None:
        self.set_text(b"left_alone", reason)

    def add_fetch(self, cost: FetchCost) -> None:
        self.add(b"fetches")
        self.add(b"fetch_s", cost.wall_ns)
        self.add(b"fetch_cpu_s", cost.cpu_ns)
        self.add(b"fetch_no_core_s", cost.no_core_ns)
        for name, samples in cost.functions:
            bridge.add_function(self.slot, name.encode(errors="backslashreplace"), samples)


_records: dict[tuple[object, ...], LoaderState] = {}


def state_of(loader: Any) -> LoaderState:
    """Loaders that look alike share one, since many programs make a new loader for each epoch."""
    where = users_line()
    dataset = type(loader.dataset).__qualname__
    batch_size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None)
    numbers = {
        b"workers": loader.num_workers,
        b"batch_size": batch_size if isinstance(batch_size, int) else 0,
        b"pin_memory": bool(loader.pin_memory),
        b"persistent_workers": bool(loader.persistent_workers),
        b"iterable": isinstance(loader.dataset, IterableDataset),
    }
    # Under a framework, training and validation start from one line, but sample differently.
    key = (where, dataset, type(loader.sampler).__name__, *numbers.values())
    record = _records.get(key)
    if record is None:
        record = LoaderState()
        record.set_text(b"where", where)
        record.set_text(b"dataset", dataset)
        record.set(b"workers_used", loader.num_workers)
        for name, value in numbers.items():
            record.set(name, value)
        if len(_records) < _MAX_REMEMBERED:
            _records[key] = record
    return record

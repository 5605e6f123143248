"""Runs the fetches of one of PyTorch's fetchers, with whatever shortcuts fit them."""

from __future__ import annotations

import os
from functools import partial
from types import BuiltinFunctionType, MethodType, SimpleNamespace
from typing import Any, Callable

import torch
from torch.utils.data import Subset
from torch.utils.data._utils import collate
from torch.utils.data._utils.fetch import _MapDatasetFetcher

from ..bridge import library
from ..measure import Figures
from ..signals import is_from_signal_handler
from . import datasets, libraries, proof, scope
from .batches import Batches, NewStorage
from .read_ahead import ReadAhead

_BUDGET_BYTES = 512 << 20  # for files ahead, shared among a loader's workers
_MAX_DECODING_THREADS = 12
# Each epoch learns the paths and maps its buffers anew. That pays from so many samples, divided by
# the number of threads; and the checks in a new worker from so many of its own.
_MIN_EPOCH_FOR_THREADS, _MIN_EPOCH_FOR_WORKER = 32, 24
# So many fetches look for a shortcut: at first, and after one that had any. Then only one in each
# period does, so that a dataset which none fits pays next to nothing.
_FIRST_LOOKS, _FURTHER_LOOKS, _REST_PERIOD = 4, 64, 64

_is_collate_unpatched = proof.Unpatched(collate, "default_collate collate collate_tensor_fn")
_is_fetch_unpatched = proof.Unpatched(_MapDatasetFetcher, "fetch")
_stock_collate_table: dict[Any, Any] = {}


def _collates_as_stock(fetcher: Any) -> bool:
    table = collate.default_collate_fn_map
    if table != _stock_collate_table:
        if not all(map(proof.is_library_function, table.values())):
            return False
        _stock_collate_table.update(table)
    return (
        fetcher.collate_fn is collate.default_collate
        and _is_collate_unpatched()
        and type(torch.stack) is BuiltinFunctionType
    )


class _EarlyStacking:
    """Stands in for a dataset in PyTorch's loop over a batch's indices."""

    def __init__(self, dataset: Any, batches: Batches) -> None:
        self._dataset, self._batches = dataset, batches

    def __getitem__(self, index: Any) -> Any:
        return self._batches.get_sample(self._dataset, index)


def _with_early_stacking(dataset: Any, batches: Batches) -> Any:
    if datasets.is_subset(dataset):
        return Subset(_with_early_stacking(dataset.dataset, batches), dataset.indices)
    return _EarlyStacking(dataset, batches)


class Shortcuts:
    """It keeps no reference to the fetcher, which keeps it: the files go with the iterator."""

    def __init__(
        self,
        dataset: Any,
        cpus: int,
        workers: int,
        epoch_samples: float,
        new_storage: NewStorage | None,
        sampler_iterator: Callable[[], Any],
    ) -> None:
        """`workers` processes fetch for the loader, on `cpus` CPUs. A worker gives the memory for
        its batches; the training process, the sampler's iterator."""
        self._pid = os.getpid()
        own_cpus = min(cpus // workers, len(os.sched_getaffinity(0)))
        own_samples = epoch_samples / workers
        threads = min(own_cpus - 1, _MAX_DECODING_THREADS)
        threads = threads if threads * own_samples >= _MIN_EPOCH_FOR_THREADS else 0
        self._read_ahead = ReadAhead(dataset, threads, _BUDGET_BYTES // workers, sampler_iterator)
        self._batches = Batches(new_storage)
        self._gathering = proof.Proof("a TensorDataset's batch")
        self._samples, self._looks_left = 0, _FIRST_LOOKS
        self._note = ""
        if new_storage and own_samples < _MIN_EPOCH_FOR_WORKER:
            self.rest()
        library.memory_keep_freed()

    def rest(self) -> None:
        self._looks_left = 0

    def end_epoch(self) -> None:
        """The program may keep an iterator that has ended."""

        def free() -> None:
            self._read_ahead.forget()
            self._batches.free_spares()

        scope.run_alone(scope.Fetch(self._read_ahead, self._batches), free)

    def fetch(self, fetcher: Any, indices: Any) -> tuple[Any, Figures]:
        """The batch, and what to add to the loader's entry."""
        samples = len(indices) if type(indices) is list and fetcher.auto_collation else 1
        self._samples += samples
        self._looks_left -= 1
        is_resting = self._looks_left < 0 and self._looks_left % _REST_PERIOD
        result = None
        if samples and not is_resting and self._pid == os.getpid():
            fetch = scope.Fetch(self._read_ahead, self._batches)
            result = scope.run_alone(fetch, partial(self._fetch, fetch, fetcher, indices, samples))
        batch, figures = result or (type(fetcher).fetch(fetcher, indices), ())
        return batch, ((b"samples", samples), *figures)

    def _fetch(
        self, fetch: scope.Fetch, fetcher: Any, indices: Any, samples: int
    ) -> tuple[Any, Figures]:
        stock = MethodType(type(fetcher).fetch, fetcher)
        is_map = type(fetcher) is _MapDatasetFetcher and _is_fetch_unpatched()
        is_plain = is_map and fetcher.auto_collation and samples > 1 and _collates_as_stock(fetcher)
        try:
            if is_plain and (batch := self._gather(fetcher, stock, indices)) is not None:
                self._looks_left = _FURTHER_LOOKS
                return batch, ((b"samples_gather", samples),)
            libraries.look()
            fetch.apply(libraries.patches)
            if is_map:
                wanted = indices if fetcher.auto_collation else [indices]
                self._read_ahead.begin(fetch, wanted, self._samples)
            if is_plain and (stand_in := self._stacking_early(fetch, fetcher, indices)):
                batch = _MapDatasetFetcher.fetch(stand_in, indices)
            else:
                batch = stock(indices)
        except BaseException:
            self._read_ahead.forget()
            raise
        finally:
            self._batches.end()
        if self._pid != os.getpid():  # the dataset has forked
            return batch, ()
        figures = self._read_ahead.end(fetch, samples) if is_map else ()
        return batch, self._conclude(fetch, samples, figures)

    def _gather(self, fetcher: Any, stock: Callable[[Any], Any], indices: Any) -> Any:
        dataset, batches = fetcher.dataset, self._batches
        if not (self._gathering.holds and datasets.can_gather(dataset)):
            return None
        try:
            if self._gathering.is_due() and (own := datasets.gather(dataset, indices[:2], batches)):
                self._gathering.check(
                    datasets.describe(own) == datasets.describe(stock(indices[:2]))
                )
            return datasets.gather(dataset, indices, batches) if self._gathering.holds else None
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            return None

    def _stacking_early(self, fetch: scope.Fetch, fetcher: Any, indices: Any) -> Any:
        """A stand-in for the fetcher, if that pays."""
        inner = datasets.innermost(fetcher.dataset)
        fetch.is_private = libraries.is_private(inner) and proof.is_torch_plain()
        if not (fetch.is_private or self._batches.stacks_early):
            return None
        if datasets.has_batched_getter(inner) or not datasets.are_integers(indices):
            fetch.is_private = False
            return None
        self._batches.begin(len(indices))

        def collate_fn(samples: Any) -> Any:
            fetch.read_ahead.window.finish_renders()
            return collate.default_collate(samples)

        return SimpleNamespace(
            dataset=_with_early_stacking(fetcher.dataset, self._batches),
            auto_collation=True,
            collate_fn=collate_fn,
        )

    def _conclude(self, fetch: scope.Fetch, samples: int, figures: Figures) -> Figures:
        uses = tuple((key, min(count, samples)) for key, count in fetch.counts.items() if count)
        if uses or self._read_ahead.is_busy():
            self._looks_left = _FURTHER_LOOKS
        note, storage = proof.doubts[-1] if proof.doubts else "", self._read_ahead.storage
        if storage.is_decided and storage.forbids_ahead:
            note = "reading its files ahead did not help"
        if note != self._note:
            figures += ((b"shortcut_off", note),)
        self._note = note
        return uses + figures

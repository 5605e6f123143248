"""The one place that wraps a fetch: in the training process, and in every kind of worker.

The layer's settings get to a fetcher with its collate function, however its process was started.
PyTorch's worker loop runs unchanged. It only puts a Message on its queue in place of the batch.
"""

from __future__ import annotations

import functools
import math
import os
import sys
import weakref
from typing import Any, Callable, NamedTuple

import torch
from torch.utils.data import _DatasetKind
from torch.utils.data._utils.fetch import _BaseDatasetFetcher

from . import remote
from .bridge import library
from .fetch import libraries
from .fetch.shortcuts import Shortcuts
from .measure import FetchMeter, Figures
from .state import Entry
from .transport import sender
from .transport.sender import Message

# Their worker loops are known to pass on what a fetch returns without looking at it.
_WORKER_MODULES = ("torch.utils.data._utils.worker", "torchdata.stateful_dataloader.worker")
_HEAVY_SAMPLE_NS = 10_000_000  # a sample that takes longer counts as several in `epoch_samples`


class FetchConfig(NamedTuple):
    slot: int  # of the loader's entry in the report
    pid: int  # of the training process
    pins: bool
    arenas: tuple[tuple[int, int], ...]  # Arena.address for each worker; none: only measure
    cpus: int  # that the loader may keep busy with shortcuts; 0: it takes none
    workers: int  # that share them
    expects_shortcuts: bool = True  # else the first fetches do not look for any
    epoch_samples: float = math.inf  # the mean, once the loader has had two


def cpus_for_shortcuts(entry: Entry) -> int:
    """For FetchConfig, in the training process."""
    if not library.takes_shortcuts():
        entry.set_text(b"shortcut_off", "FEEDSHIM_FETCH is off" * (not library.only_observes()))
        return 0
    libraries.look()
    return int(library.loaders_get(entry.slot, b"cpus") or library.cpu_share())


def _with_epoch_samples(config: FetchConfig) -> FetchConfig:
    """From the loader's entry, since len() would run code of the program's."""
    get = functools.partial(library.loaders_get, config.slot)
    earlier, cpu_ns = get(b"epochs") - 1, get(b"fetch_cpu_s") + get(b"ahead_cpu_s")
    samples = max(get(b"samples"), cpu_ns / _HEAVY_SAMPLE_NS)
    return config._replace(epoch_samples=samples / earlier) if earlier > 1 else config


class CollateWithConfig:
    def __init__(
        self, collate: Callable[[Any], Any], config: FetchConfig, iterator: Any = None
    ) -> None:
        self.collate = collate
        self.config = config if iterator is None else _with_epoch_samples(config)
        self._iterator: Any = None if iterator is None else weakref.proxy(iterator)

    def sampler_iterator(self) -> Any:
        return self._iterator._sampler_iter

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Reached only by an iterator that does not use PyTorch's fetchers."""
        return self.collate(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.collate, name)

    def __reduce__(self) -> Any:
        """Without the layer, a worker's batches go PyTorch's way."""
        arguments = self.collate, tuple(self.config)
        return remote.reduce_to_or(self.collate, "fetcher", "_rebuild_collate", *arguments)


def _rebuild_collate(collate: Any, config: tuple[Any, ...]) -> CollateWithConfig:
    return CollateWithConfig(collate, FetchConfig(*config))


def _shortcuts_for(
    fetcher: Any, config: FetchConfig, new_storage: Any, sampler_iterator: Any
) -> Shortcuts | None:
    if not config.cpus or not isinstance(fetcher, _BaseDatasetFetcher):
        return None
    shortcuts = Shortcuts(
        fetcher.dataset,
        config.cpus,
        config.workers or 1,
        config.epoch_samples,
        new_storage,
        sampler_iterator,
    )
    if not config.expects_shortcuts:
        shortcuts.rest()
    return shortcuts


class Worker:
    """What one worker process keeps from epoch to epoch."""

    def __init__(self, config: FetchConfig, arena: int, samples_functions: bool) -> None:
        self.config = config
        self.pid = os.getpid()
        self._meter = FetchMeter(samples_functions)
        self._has_arena = bool(config.arenas) and sender.start(config.pid, *config.arenas[arena])

    def wrap(self, fetcher: Any) -> Callable[..., Message]:
        """What to call in place of the fetcher's `fetch`."""
        config = self.config
        shortcuts = _shortcuts_for(fetcher, config, sender.new_storage, type(None))
        figures: list[Figures] = []
        own_fetch = _weak_fetch(fetcher, shortcuts, figures.append)

        def fetch(*arguments: Any, **options: Any) -> Message:
            with self._meter:
                batch = own_fetch(*arguments, **options)
            cost = self._meter.cost._replace(shortcuts=figures.pop() if figures else ())
            return Message(batch, cost, config.slot, config.pins, self._has_arena)

        return fetch


def _weak_fetch(
    fetcher: Any, shortcuts: Shortcuts | None, add_figures: Callable[[Figures], None]
) -> Callable[..., Any]:
    """A cycle through the fetcher would put off the end of its dataset's generator."""
    reference = weakref.ref(fetcher)

    def fetch(*arguments: Any, **options: Any) -> Any:
        alive: Any = reference()
        if shortcuts is None or len(arguments) != 1 or options:
            return type(alive).fetch(alive, *arguments, **options)
        batch, figures = shortcuts.fetch(alive, arguments[0])
        add_figures(figures)
        return batch

    return vars(fetcher).get("fetch") or fetch


_worker: Worker | None = None
_create_stock_fetcher = _DatasetKind.create_fetcher


@functools.wraps(_create_stock_fetcher)
def _create_fetcher(*arguments: Any, **options: Any) -> Any:
    global _worker
    ours = next((each for each in arguments if type(each) is CollateWithConfig), None)
    plain = [ours.collate if ours and each is ours else each for each in arguments]
    fetcher = _create_stock_fetcher(*plain, **options)
    if ours is None:
        return fetcher
    # On the fetcher itself, since torchdata sets its attributes.
    config = ours.config
    if config.pid == os.getpid():
        if shortcuts := _shortcuts_for(fetcher, config, None, ours.sampler_iterator):
            fetcher._feedshim = shortcuts
            fetcher.fetch = _weak_fetch(fetcher, shortcuts, Entry(config.slot).add_figures)
    elif sys._getframe(1).f_globals.get("__name__") in _WORKER_MODULES:
        if _worker is None or _worker.pid != os.getpid():
            number = torch.utils.data.get_worker_info().id
            _worker = Worker(config, number, samples_functions=number == 0)
        fetcher.fetch = _worker.wrap(fetcher)
    return fetcher


_DatasetKind.create_fetcher = staticmethod(_create_fetcher)

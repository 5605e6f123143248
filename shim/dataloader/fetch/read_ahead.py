"""Decides which files of a loader are read or decoded ahead.

It watches what the first samples open and decode. If that is worth doing ahead, it learns how their
paths follow from the indices, and from then on requests those of this batch and, where the sampler
shows it, the next.
"""

from __future__ import annotations

import builtins
import io
import math
import os
import pathlib
import resource
from typing import Any, Callable, NamedTuple

from ..bridge import library
from ..measure import Figures
from ..signals import suppress_own
from . import paths, proof, scope
from .datasets import are_integers, holds
from .native import File
from .storage import Storage
from .upcoming import next_indices
from .window import Request, Window

_EXAMPLES = 4  # samples from which the rules are learnt
_MOST_FILES = 3  # for each sample
_TRIES = 3  # at learning, and batches in a row that gain nothing
_IMAGE_ENDINGS = ".jpg", ".jpeg", ".png"
_MIN_PIXELS = 128 * 128  # fewer are decoded in less time than it takes to hand them over
_READING_THREADS = 16
_WORKER_WINDOW = 32  # files ahead, where the next batch is not known

# By the flags' type, which tells the reader: see File. Filled in as the libraries are found.
decoders: dict[type, Callable[[File], None]] = {}


class _Source(NamedTuple):
    rule: paths.Rule
    flags: int | None


class ReadAhead:
    def __init__(
        self, dataset: Any, threads: int, budget: int, sampler_iterator: Callable[[], Any]
    ) -> None:
        """So many threads may decode, into so many bytes."""
        self.window, self.storage = Window(budget), Storage()
        self.decodes = False  # in this fetch: images may be decoded ahead, so it needs to see them
        self._reads = False  # in this fetch: every file is read ahead
        self._dataset, self._threads, self._sampler_iterator = dataset, threads, sampler_iterator
        self._sources: list[_Source] = []
        self._tries, self._useless_batches = _TRIES, 0
        self._has_large_images = False
        self._keeps_open: bool | None = None  # whether the dataset holds `open`; found when needed
        self._indices: list[Any] = []  # from which it learns, with the first files that they open
        self._opened: list[tuple[str, int | None]] = []
        self._next_indices: list[Any] = []
        self._has_requested_next = False
        self._requested = 0  # of this batch's samples

    def _is_learning(self) -> bool:
        return not self._sources and self._tries > 0

    def _is_wanted(self) -> bool:
        return self._reads or (self.decodes and self._has_large_images)

    def is_busy(self) -> bool:
        """Whether it needs to see the next fetches, though they may take no shortcut."""
        return self.storage.is_slow and not self.storage.is_decided and bool(self._sources)

    def forget(self) -> None:
        """Frees every file: at an epoch's end, and after a fetch that has raised."""
        window, self.window = self.window, Window(self.window.budget)
        self._indices, self._opened, self._has_requested_next = [], [], False
        window.abandon_renders()

    def begin(self, fetch: scope.Fetch, indices: Any, given: int) -> None:
        """The sampler has given so many indices in all, these included."""
        window, storage = self.window, self.storage
        is_active = bool(self._sources) or self._is_learning()
        is_allowed = is_active and not storage.forbids_ahead
        self.decodes, self._reads = is_allowed and self._threads > 0, is_allowed and storage.is_slow
        storage.begin()
        if not is_active:
            return
        indices, upcoming = indices if are_integers(indices) else [], []
        if self._is_learning():
            if len(self._indices) >= _EXAMPLES:  # else small batches are adding up
                self._indices, self._opened = [], []
            self._indices += indices
            if self._keeps_open is None:
                self._keeps_open = holds(self._dataset, builtins.open)
            if not self._keeps_open:
                fetch.apply(_LEARNING_PATCHES)
        if indices and (self.decodes or self._reads):
            with suppress_own(Exception):
                upcoming = next_indices(self._sampler_iterator(), indices, given)
        # Only a decoder's calls move the window on during a fetch.
        files = 2 * len(indices) * max(1, len(self._sources))
        window.most_files = files if upcoming or self._reads else min(files, _WORKER_WINDOW)
        window.read_wait_ns = 0

        is_requested = self._has_requested_next and indices == self._next_indices
        self._next_indices, self._has_requested_next = upcoming, False
        self._requested = len(indices) if is_requested else 0
        start, window.end_sample = window.end_sample, window.end_sample + len(indices)
        window.move_on(start if is_requested else math.inf)
        self._request_rest([] if is_requested else indices)

    def _request_rest(self, indices: list[Any]) -> None:
        """`indices` are the last of this batch."""
        if not (self._sources and self._is_wanted()):
            return
        threads = self._threads
        library.tasks_set_limits(threads, _READING_THREADS if self._reads else threads + 1)
        both, first = indices + self._next_indices, self.window.end_sample - len(indices)
        with suppress_own(Exception):
            predicted = [paths.predict(self._dataset, both, each.rule) for each in self._sources]
            requests = [
                Request(sample, path, os.fsencode(path), source.flags, decode)
                for sample, its_paths in enumerate(zip(*predicted), first)
                for path, source in zip(its_paths, self._sources)
                if (decode := self._decoder_for(path, source)) or self._reads
            ]
            if requests:
                self._requested += len(indices)
                self._has_requested_next = bool(self._next_indices)
                self.window.move_on(0, requests)

    def _decoder_for(self, path: str, source: _Source) -> Callable[[File], None] | None:
        is_image = path[-5:].lower().endswith(_IMAGE_ENDINGS)
        is_worthwhile = is_image and self.decodes and self._has_large_images
        return decoders.get(type(source.flags)) if is_worthwhile else None

    def note_decode(self, width: int, height: int) -> None:
        """The program decodes an image in a way that could be done ahead."""
        self._has_large_images |= width * height >= _MIN_PIXELS

    def note_open(self, path: str, flags: int | None) -> None:
        if not self._is_learning() or len(self._opened) == _EXAMPLES * _MOST_FILES:
            return
        self._opened.append((path, flags))
        count, rest = divmod(len(self._opened), _EXAMPLES)
        if not rest and self._is_wanted() and self._learn(count):
            self._request_rest(self._indices[_EXAMPLES:])

    def _learn(self, count: int) -> bool:
        """Supposing that each of the examples has opened so many files."""
        if len(self._indices) < _EXAMPLES or len(self._opened) < _EXAMPLES * count:
            return False
        # Each thread takes 64 MiB of address space for malloc, which the program might miss.
        limits = map(resource.getrlimit, (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        if any(soft != resource.RLIM_INFINITY for soft, _ in limits):
            proof.doubt("it reads nothing ahead under a limit on its address space")
            return False
        examples = [self._opened[place : _EXAMPLES * count : count] for place in range(count)]
        with suppress_own(Exception):
            opened = [[path for path, _ in each] for each in examples]
            rules = paths.learn(self._dataset, self._indices[:_EXAMPLES], opened)
            self._sources = [
                _Source(rule, each[0][1]) for rule, each in zip(rules, examples) if rule
            ]
        if self._sources:
            library.log_fetch(f"it has learnt the paths of files like {opened[0][0]!a}".encode())
        return bool(self._sources)

    def end(self, fetch: scope.Fetch, samples: int) -> Figures:
        storage, was_slow = self.storage, self.storage.is_slow
        if self._sources or (self._opened and not was_slow):
            storage.end(samples, self.window.read_wait_ns)
        if storage.is_slow and not (was_slow or self._sources):
            any(map(self._learn, range(1, _MOST_FILES + 1)))
        if self._is_learning() and not 0 < len(self._indices) < _EXAMPLES:
            self._tries -= 1
        if not self._sources:
            return ()
        if self._reads:
            fetch.counts[b"samples_read_ahead"] = self._requested
        elif self._requested:
            is_useless = 4 * fetch.counts[b"samples_decode_ahead"] < self._requested
            self._useless_batches = self._useless_batches + 1 if is_useless else 0
        if self._useless_batches == _TRIES:  # the rule is wrong, or the files are of another kind
            self._sources, self._useless_batches, self._has_requested_next = [], 0, False
            self._tries -= 1
        self.window.move_on(self.window.end_sample if self._sources else math.inf)
        return (
            (b"fetch_decode_wait_s", storage.decode_wait_ns()),
            (b"ahead_cpu_s", library.tasks_take_cpu_ns()),
        )


def _wrap_open(stock: Any) -> Any:
    def open(*arguments: Any, **options: Any) -> Any:
        file = stock(*arguments, **options)
        fetch = scope.current()
        is_named = arguments and type(arguments[0]) in (str, pathlib.PosixPath)
        if fetch and is_named and not file.writable():
            fetch.read_ahead.note_open(os.fspath(arguments[0]), None)
        return file

    return open


# Python itself keeps `open` in several places, so `holds` stands in for its count of references.
_LEARNING_PATCHES = [scope.Patch(module, "open", _wrap_open, math.inf) for module in (builtins, io)]

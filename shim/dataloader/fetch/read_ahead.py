"""Decides which files of a loader are read or decoded ahead.

It watches which files the first samples open, learns how their paths follow from the indices, and
from then on requests those of this batch and, where the sampler shows it, the next.
"""

from __future__ import annotations

import builtins
import io
import math
import os
import pathlib
from typing import Any, Callable, NamedTuple

from ..bridge import library
from ..signals import suppress_own
from . import paths, scope
from .native import File
from .window import Request, Window

_EXAMPLES = 4  # samples from which the rules are learnt
_MOST_FILES = 3  # for each sample
_TRIES = 3  # at learning, and batches in a row that gain nothing
_IMAGE_ENDINGS = ".jpg", ".jpeg", ".png"

# By the flags' type, which tells the reader: see File. Filled in as the libraries are found.
decoders: dict[type, Callable[[File], None]] = {}


class _Source(NamedTuple):
    rule: paths.Rule
    flags: int | None


class ReadAhead:
    def __init__(self, dataset: Any) -> None:
        self.window = Window()
        self.decodes = False  # images
        self.reads = False  # every file
        self.sources: list[_Source] = []
        self._dataset = dataset
        self._tries, self._useless_batches = _TRIES, 0
        self._indices: list[Any] = []  # of this batch; while it learns, of earlier ones too
        self._opened: list[tuple[str, int | None]] = []
        self._next_indices: list[Any] = []
        self._has_requested_next = False
        self._requested = 0  # of this batch's samples

    def is_learning(self) -> bool:
        return not self.sources and self._tries > 0

    def is_wanted(self) -> bool:
        return bool(self.sources) and (self.decodes or self.reads)

    def give_up(self) -> None:
        self._tries = 0

    def forget(self) -> None:
        """Frees every file: at an epoch's end, and after a fetch that has raised."""
        window, self.window, self._has_requested_next = self.window, Window(), False
        self._indices, self._opened = [], []
        window.abandon_renders()

    def begin(self, indices: list[Any], next_indices: list[Any]) -> None:
        start = self.window.end_sample
        self.window.end_sample += len(indices)
        is_requested = self._has_requested_next and indices == self._next_indices
        self._indices = self._indices + indices if self.is_learning() else indices
        self._next_indices, self._has_requested_next = next_indices, False
        self._requested = len(indices) if is_requested else 0
        self.window.move_on(start if is_requested else math.inf)
        self._request_rest([] if is_requested else indices)

    def _request_rest(self, indices: list[Any]) -> None:
        """`indices` are the last of this batch."""
        if not self.is_wanted():
            return
        both, first = indices + self._next_indices, self.window.end_sample - len(indices)
        with suppress_own(Exception):
            predicted = [paths.predict(self._dataset, both, source.rule) for source in self.sources]
            requests = [
                Request(sample, path, os.fsencode(path), source.flags, decode)
                for sample, its_paths in enumerate(zip(*predicted), first)
                for path, source in zip(its_paths, self.sources)
                if (decode := self._decoder_for(path, source)) or self.reads
            ]
            if requests:
                self._requested += len(indices)
                self._has_requested_next = bool(self._next_indices)
                self.window.move_on(0, requests)

    def _decoder_for(self, path: str, source: _Source) -> Callable[[File], None] | None:
        is_image = self.decodes and path[-5:].lower().endswith(_IMAGE_ENDINGS)
        return decoders.get(type(source.flags)) if is_image else None

    def note_open(self, path: str, flags: int | None) -> None:
        if not self.is_learning():
            return
        self._opened.append((path, flags))
        count, rest = divmod(len(self._opened), _EXAMPLES)  # files for each sample, if it is so
        if rest or count > _MOST_FILES or len(self._indices) < _EXAMPLES:
            return
        examples = [self._opened[place::count] for place in range(count)]
        with suppress_own(Exception):
            opened = [[path for path, _ in each] for each in examples]
            rules = paths.learn(self._dataset, self._indices[:_EXAMPLES], opened)
            self.sources = [
                _Source(rule, each[0][1]) for rule, each in zip(rules, examples) if rule
            ]
        if self.sources:
            library.log_fetch(f"it has learnt the paths of files like {path!a}".encode())
            self._request_rest(self._indices[_EXAMPLES:])

    def end(self, decoded: int) -> int:
        """`decoded` images of this batch were decoded ahead. Returns how many samples were read."""
        if self.is_learning() and 0 < len(self._indices) < _EXAMPLES:
            return 0
        self._tries -= self.is_learning()
        self._indices, self._opened = [], []
        if self.decodes and self._requested and not self.reads:
            self._useless_batches = (
                self._useless_batches + 1 if 4 * decoded < self._requested else 0
            )
            if self._useless_batches == _TRIES:  # the rule is wrong, or another decoder is used
                self.sources, self._useless_batches, self._has_requested_next = [], 0, False
                self._tries -= 1
        self.window.move_on(self.window.end_sample if self.sources else math.inf)
        return self._requested if self.reads else 0


def _wrap_open(stock: Any) -> Any:
    def open(*arguments: Any, **options: Any) -> Any:
        file = stock(*arguments, **options)
        fetch = scope.current()
        is_named = arguments and type(arguments[0]) in (str, pathlib.PosixPath)
        if fetch and is_named and not file.writable():
            fetch.read_ahead.note_open(os.fspath(arguments[0]), None)
        return file

    return open


LEARNING_PATCHES = [scope.Patch(module, "open", _wrap_open) for module in (builtins, io)]

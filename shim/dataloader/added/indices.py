"""Reads a sampler ahead of the time at which PyTorch would, without moving a random number."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch.utils import data

from ..safety.changes import ChangeDetector
from ..safety.generators import States, with_global
from ..signals import is_from_signal_handler


@dataclass
class Entry:
    index: Any = None
    error: Exception | None = None  # StopIteration too
    # If reading it early drew random numbers: the generators before and after. They are put back
    # at once, and set forward again when the entry is due.
    rewound: tuple[States, States] | None = None


def _is_plain(sampler: Any) -> bool:
    """PyTorch's own, which draws from no shared generator once it has given its first index."""
    kind = type(sampler)
    if kind is data.BatchSampler:
        return _is_plain(sampler.sampler)
    if kind in (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler):
        return sampler.generator is None
    return kind in (data.SequentialSampler, data.DistributedSampler, range)


class Lookahead:
    """Also an iterator over all that has not been taken, for PyTorch to go on with."""

    def __init__(
        self, sampler: object, indices: Iterator[Any], dataset: object, is_cleared: bool
    ) -> None:
        self._sampler, self._indices, self._dataset = sampler, indices, dataset
        self._entries: deque[Entry] = deque()
        self._due = 0  # so many at the front would have been read by PyTorch too
        self._is_plain = _is_plain(sampler)
        self._generators: list[Any] | None = [] if self._is_plain else None
        self._trial_detector: ChangeDetector | None = None
        self._loop_detector: ChangeDetector | None = (
            None  # for the loop's changes, once the trial is over
        )
        self._needs_loop_detector = not self._is_plain
        self.is_cleared = is_cleared or self._is_plain  # its trial has shown no problem
        self.problem: str | None = None  # why it must not be read ahead any more

    def advance(self, count: int) -> None:
        """Before each batch: as make_due, and looks for what would make reading ahead unsafe."""
        if self._loop_detector and (path := self._loop_detector.find_change()):
            self.problem = f"the loop changes {path}, so it cannot be read ahead"
        elif self._trial_detector:
            self._make_due_on_trial(count, self._trial_detector)
            self._trial_detector, self.is_cleared = None, not self.problem
        else:
            self.make_due(count)
            self._trial_detector = None if self.is_cleared else self._make_detector()
        if self.is_cleared and self._needs_loop_detector:
            self._needs_loop_detector = False
            self._loop_detector = ChangeDetector({"sampler": self._sampler}, ignored=self._dataset)

    def make_due(self, count: int) -> None:
        while self._due < count and (self._due < len(self._entries) or self._read()):
            entry = self._entries[self._due]
            if entry.rewound:
                before, after = entry.rewound
                if before.drawn_from():
                    self.problem = "its sampler and the loop draw from one random generator in turn"
                else:
                    after.restore()
                entry.rewound = None
            self._due += 1

    def _make_detector(self) -> ChangeDetector:
        detector = ChangeDetector({"sampler": self._sampler})
        self._generators = with_global(detector.generators)
        return detector

    def _make_due_on_trial(self, count: int, detector: ChangeDetector) -> None:
        """Its second index shows what it does for each batch."""
        states = States(self._generators or ())
        self.make_due(count)
        if self._entries and self._entries[-1].error:
            return  # samplers tidy up at their end
        if states.drawn_from():
            self.problem = "its sampler draws random numbers for each batch, between the loop's own"
        elif path := detector.find_change(is_thorough=True):
            self.problem = f"{path} changes from batch to batch, so it cannot be read ahead"

    def peek(self, position: int, may_read_early: bool) -> Entry | None:
        """None if that entry cannot be known yet."""
        if position == len(self._entries) and may_read_early and not self.problem:
            self._read_early()
        return self._entries[position] if position < len(self._entries) else None

    def __iter__(self) -> Lookahead:
        return self

    def __next__(self) -> Any:
        if not self._entries:
            return next(self._indices)
        self.make_due(1)
        entry = self._entries.popleft()
        self._due -= 1
        if entry.error:
            try:
                raise entry.error
            finally:
                del entry  # a cycle through the traceback would keep the loop's variables alive
        return entry.index

    def _read(self) -> bool:
        if self._entries and self._entries[-1].error:
            return False
        try:
            index = next(self._indices)
            self._entries.append(Entry(index.copy() if type(index) is list else index))
        except StopIteration:
            self._entries.append(Entry(error=StopIteration()))  # without its frames, or a cycle
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            self._entries.append(Entry(error=error))
        if self._loop_detector and self._loop_detector.find_change():
            self._loop_detector = None  # it has changed itself, as samplers do near their end
        return True

    def _read_early(self) -> None:
        if self._entries and (self._entries[-1].rewound or self._entries[-1].error):
            return
        if self._generators is None:
            self._make_detector()
        before = States(self._generators or ())
        self._read()
        if drawn := before.drawn_from():
            before.keep_only(drawn)
            self._entries[-1].rewound = before, States(drawn)
            before.restore()

"""Reads a sampler ahead of the time at which PyTorch would, without moving a random number."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .generators import States, with_global
from .watch import Watch


@dataclass
class Entry:
    index: Any = None
    error: Exception | None = None  # StopIteration too
    # If reading it early drew random numbers: the generators before and after. They are put back
    # at once, and set forward again when the entry is due.
    rewound: tuple[States, States] | None = None


class Lookahead:
    """Also an iterator over all that has not been taken, for PyTorch to go on with."""

    def __init__(self, sampler: object, indices: Iterator[Any]) -> None:
        self._sampler, self._indices = sampler, indices
        self._entries: deque[Entry] = deque()
        self._due = 0  # so many at the front would have been read by PyTorch too
        self._generators: list[Any] | None = None
        self.problem: str | None = None  # why it must not be read ahead any more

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

    def watch_sampler(self) -> Watch:
        watch = Watch({"sampler": self._sampler})
        self._generators = with_global(watch.generators)
        return watch

    def make_due_on_trial(self, count: int, watch: Watch) -> None:
        """As make_due, but looks for what would make reading ahead unsafe."""
        states = States(self._generators or ())
        self.make_due(count)
        if self._entries and self._entries[-1].error:
            return  # samplers tidy up at their end
        if states.drawn_from():
            self.problem = "its sampler draws random numbers for each batch, between the loop's own"
        elif path := watch.find_change(is_thorough=True):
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
            raise entry.error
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
            self._entries.append(Entry(error=error))
        return True

    def _read_early(self) -> None:
        if self._entries and (self._entries[-1].rewound or self._entries[-1].error):
            return
        if self._generators is None:
            self.watch_sampler()
        before = States(self._generators or ())
        self._read()
        if drawn := before.drawn_from():
            before.keep_only(drawn)
            self._entries[-1].rewound = before, States(drawn)
            before.restore()

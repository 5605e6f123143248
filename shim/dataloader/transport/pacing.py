"""Decides whether `__next__` waits for the GPU, in a loop that never does.

A pinned batch's upload can be hidden only if its stream is idle when the loop asks for it. But a
loop that is held back loses its lead over the GPU, which may cost more. So both ways are timed.
"""

from __future__ import annotations

from collections import defaultdict
from time import perf_counter

# A trial is a wait, then so many steps with a wait only after the last, then as many with one after
# each. Each half starts and ends with an idle GPU, so the host's clock times all of its work.
# Waiting must win these trials in a row. They differ in length, or a heavy step in every few, as
# under gradient accumulation, could fall into the same half of each.
_HALVES = 4, 5, 8
_MIN_GAIN = 0.02
_FIRST_REST, _LONGEST_REST = 32, 1024  # batches


class _Verdict:
    def __init__(self) -> None:
        self.waits = False
        self.rest, self.next_rest = 0, _FIRST_REST  # until the next trials


_verdicts: dict[int, _Verdict] = defaultdict(_Verdict)  # by the loader's slot: they outlast epochs


class Pacing:
    """For one epoch of one iterator."""

    def __init__(self, slot: int) -> None:
        self._verdict = _verdicts[slot]
        self._halves: list[int] = []  # of the trial that is under way, and those to follow
        self._ends: list[float] = []  # of the waits in that trial
        self._step = 0  # within it

    def should_wait(self, was_behind_work: bool) -> bool:
        """For each batch that could go ahead. The argument is about the last one's upload."""
        verdict = self._verdict
        if self._halves:
            self._step += 1
            return self._step >= self._halves[0]
        verdict.rest -= 1
        if verdict.rest >= 0 or not (was_behind_work or verdict.waits):
            return verdict.waits
        # The rest is booked now, since the epoch may end before the trials do.
        verdict.rest = verdict.next_rest
        verdict.next_rest = min(2 * verdict.next_rest, _LONGEST_REST)
        self._halves, self._ends, self._step = list(_HALVES), [], 0
        return True

    def note_wait(self, has_caught_up: bool) -> None:
        verdict, ends = self._verdict, self._ends
        if not has_caught_up:
            verdict.waits, self._halves = False, []
        elif self._halves:
            ends.append(perf_counter())
            if len(ends) == 2 + self._halves[0]:
                self._conclude(ends[-1] - ends[1] < (1 - _MIN_GAIN) * (ends[1] - ends[0]))

    def _conclude(self, has_won: bool) -> None:
        verdict = self._verdict
        self._halves, self._ends, self._step = self._halves[1:], self._ends[-1:], 0
        if has_won == verdict.waits:
            self._halves = []
        elif len(self._halves) <= verdict.waits:  # stopping takes one trial fewer
            verdict.waits, self._halves = has_won, []

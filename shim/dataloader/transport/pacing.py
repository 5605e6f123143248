"""Decides whether `__next__` waits for the GPU, in a loop that never does.

A pinned batch's upload can be hidden only if its stream is idle when the loop asks for it. But a
loop that is held back loses its lead over the GPU, which may cost more. So both ways are timed.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from time import perf_counter

# A trial is a wait, then so many steps with a wait only after the last, then as many with one after
# each. Each half starts and ends with an idle GPU, so the host's clock times all of its work.
# Trials in a row differ in length, or a heavy step in every few, as under gradient accumulation,
# could always fall into the same half.
_HALVES = 4, 8, 12
_MIN_GAIN = 0.02
# Trials follow each other until the score is 0, or high enough to wait. Noise counts against that.
_WIN, _LOSS, _ENOUGH = 1, -2, 4
_FIRST_REST, _LONGEST_REST = 32, 1024  # batches


class _Verdict:
    def __init__(self) -> None:
        self.score = _ENOUGH // 2
        self.rest, self.next_rest = 0, _FIRST_REST  # until the next trial


_verdicts: dict[int, _Verdict] = defaultdict(_Verdict)  # by the loader's slot: they outlast epochs


class Pacing:
    """For one epoch of one iterator."""

    def __init__(self, slot: int) -> None:
        self._verdict = _verdicts[slot]
        self._ends: list[float] | None = None  # of the waits in the trial, if one is under way
        self._step = self._half = 0

    def should_wait(self, was_behind_work: bool) -> bool:
        """For each batch that could go ahead. The argument is about the last one's upload."""
        verdict = self._verdict
        if self._ends is not None:
            self._step += 1
            return self._step >= self._half
        is_waiting = verdict.score == _ENOUGH
        verdict.rest -= 1
        if verdict.rest >= 0 or not (was_behind_work or is_waiting):
            return is_waiting
        # The rest is booked now, since the epoch may end before the trial does.
        verdict.rest = verdict.next_rest
        verdict.next_rest = min(2 * verdict.next_rest, _LONGEST_REST)
        self._halves = itertools.cycle(_HALVES)
        self._begin_trial([])
        return True

    def _begin_trial(self, ends: list[float]) -> None:
        self._ends, self._step, self._half = ends, 0, next(self._halves)

    def note_wait(self, has_caught_up: bool) -> None:
        verdict, ends = self._verdict, self._ends
        if not has_caught_up:
            verdict.score, self._ends = 0, None
        elif ends is not None:
            ends.append(perf_counter())
            if len(ends) == 2 + self._half:
                has_won = ends[-1] - ends[1] < (1 - _MIN_GAIN) * (ends[1] - ends[0])
                score = min(max(verdict.score + (_WIN if has_won else _LOSS), 0), _ENOUGH)
                verdict.score, self._ends = score, None
                if 0 < score < _ENOUGH:
                    self._begin_trial(ends[-1:])

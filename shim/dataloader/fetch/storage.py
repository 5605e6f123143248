"""Finds out whether a loader waits for its storage, and whether reading ahead then helps.

The dataset still reads each file itself. So it helps only where the kernel keeps what was read.
"""

from __future__ import annotations

import operator
import resource
import time

from ..bridge import library

_MIN_BLOCKED_SHARE, _MIN_BLOCKED_NS = 0.25, 200_000  # of a fetch; for each sample
_SLOW_FETCHES = 4  # in a row, in spite of reading ahead, before it tries without
_MIN_GAIN = 1.1


def _clocks() -> tuple[int, int, int, int]:
    sleeps = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    return time.perf_counter_ns(), time.thread_time_ns(), sleeps, library.tasks_waited_ns()


class Storage:
    def __init__(self) -> None:
        self.is_slow = False
        self.forbids_ahead = False  # for a trial; or for good, once it is decided
        self.is_decided = False
        self._costs: list[float] = []  # nanoseconds for each sample, in the latest slow fetches

    def begin(self) -> None:
        self._start = _clocks()

    def decode_wait_ns(self) -> int:
        """How long this fetch has waited for feedshim's threads to decode."""
        return int(library.tasks_waited_ns() - self._start[-1])

    def end(self, samples: int, read_wait_ns: int) -> None:
        """The fetch has waited that long for feedshim's threads to read."""
        if self.is_decided:
            return
        wall_ns, cpu_ns, sleeps, decode_wait_ns = map(operator.sub, _clocks(), self._start)
        blocked_ns = wall_ns - cpu_ns - decode_wait_ns - read_wait_ns
        least_ns = max(_MIN_BLOCKED_SHARE * wall_ns, _MIN_BLOCKED_NS * samples)
        # A thread that only lacks a core does not sleep.
        is_blocked = blocked_ns > least_ns and 2 * sleeps >= samples
        if not self.is_slow:
            self.is_slow = is_blocked or read_wait_ns > least_ns
        elif is_blocked or self.forbids_ahead:
            self._costs.append(wall_ns / samples)
        else:
            self._costs = []
        if len(self._costs) == _SLOW_FETCHES:
            self.forbids_ahead = True
        elif len(self._costs) == _SLOW_FETCHES + 2:  # the first without still had its files read
            with_ahead = sum(self._costs[:_SLOW_FETCHES]) / _SLOW_FETCHES
            self.forbids_ahead, self.is_decided = self._costs[-1] < _MIN_GAIN * with_ahead, True

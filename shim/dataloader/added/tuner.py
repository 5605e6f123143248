"""Chooses the number of workers for one loader, and remembers it from epoch to epoch."""

from __future__ import annotations

import math
import time
import weakref
from dataclasses import dataclass, field
from statistics import median

from ..measure import FetchCost
from . import LeaveAlone
from .memory import Memory

_MAX_WORKERS = 64
_WORKERS_A_CORE = 4  # at most, for fetches that mostly wait for storage
_MIN_WINDOW_S = 0.25
_MEMORY_PERIOD_S = 0.1
_FASTEST_GROWTH = 1 << 30  # bytes a second that one worker could take
_TOLERATED_WAIT = 0.03  # of the time
_HEADROOM = 1.25  # fetches vary, and batches must come in order
_MIN_GAIN = 0.05  # of the step, to keep workers that were added
_RETRY_S = 30.0  # then a count that did not help may be tried again
# What a batch from a worker costs the loop. Part of it is no wait: its reader thread takes the GIL.
_LEAST_PRICE_NS = 600_000
_MIN_SAVING = 0.03  # of the step, to be worth a worker at all
# After so many batches, it asks whether a worker pays at all. The first fetches find caches cold.
_WORTH_CHECKS = (8, 64)
_ACTIVE_S = 2.0  # a loader that was not asked for so long needs no core

_tuners: weakref.WeakSet[Tuner] = weakref.WeakSet()


@dataclass
class _Window:
    """Some batches in a row."""

    waits_ns: list[int] = field(default_factory=list)
    steps_ns: list[int] = field(default_factory=list)  # between one batch and the ask for the next
    costs: list[FetchCost] = field(default_factory=list)
    elapsed_ns: int = 0

    def add(self, wait_ns: int, step_ns: int, cost: FetchCost) -> None:
        self.waits_ns.append(wait_ns)
        self.steps_ns.append(step_ns)
        self.costs.append(cost)
        self.elapsed_ns += wait_ns + step_ns

    def fetch_ns(self) -> float:
        """The mean, as if a core had always been free."""
        total_ns = sum(cost.wall_ns - cost.no_core_ns for cost in self.costs)
        return max(1.0, total_ns / len(self.costs))


class Tuner:
    def __init__(self, scripts_count: int, fixed_count: int | None, cpus: int) -> None:
        self.least = max(scripts_count, 1)
        self.count = max(self.least, fixed_count or 0)
        self.most = (
            self.count
            if fixed_count
            else max(self.least, min(cpus * _WORKERS_A_CORE, _MAX_WORKERS))
        )
        self.worker_bytes = 0  # what one is expected to need
        self.draws_random = False
        self._may_do_without = scripts_count == 0
        self._is_fixed = fixed_count is not None
        # A starved loop leaves its own core half idle, which matters where there are few.
        self._cores = cpus if cpus <= 4 else cpus - 1
        self._memory = Memory()
        self._memory_due = 0.0
        self._window = _Window()  # since the count was last thought over
        self._first = _Window()
        self._unsettled = 0
        self._before_growth: tuple[int, float] | None = None  # the count, and its wait a batch
        self._plateau = (0, 0.0)  # a count beyond which nothing was gained, and until when
        self._losing_epochs = 0
        self._cores_used, self._used_at = 0.0, -math.inf
        _tuners.add(self)

    def begin_epoch(self) -> None:
        self._window, self._before_growth = _Window(), None
        self._unsettled = self.count

    def end_epoch(self, waited_ns: int, fetched_ns: int) -> None:
        """Raises if the workers keep costing more than the fetches that they take over."""
        self._losing_epochs = self._losing_epochs + 1 if waited_ns > fetched_ns else 0
        if self._losing_epochs >= 2 and self._is_free_to_stop():
            raise LeaveAlone("its epochs are too short to pay for starting workers")

    def note_batch(self, wait_ns: int, step_ns: int, cost: FetchCost) -> None:
        now = self._used_at = time.monotonic()
        if now >= self._memory_due:
            self._check_memory(now)
        if self._is_fixed:
            return
        if self._unsettled > 0:
            self._unsettled -= 1
            return
        window = self._window
        window.add(wait_ns, step_ns, cost)
        if len(self._first.costs) < _WORTH_CHECKS[-1]:
            self._first.add(wait_ns, step_ns, cost)
            if len(self._first.costs) in _WORTH_CHECKS:
                self._check_worth(self._first)
        if len(window.costs) >= 2 * self.count - 1 and window.elapsed_ns >= _MIN_WINDOW_S * 1e9:
            self._window = _Window()
            self._adjust_count(window, now)

    def _is_free_to_stop(self) -> bool:
        """Random batches must not depend on timing, so they stay with the workers' seeds."""
        return self._may_do_without and not self._is_fixed and not self.draws_random

    def _check_worth(self, window: _Window) -> None:
        fetch_ns, step_ns = window.fetch_ns(), median(window.steps_ns)
        # While one worker keeps up, the wait is all spent on getting a batch from it.
        price_ns = max(_LEAST_PRICE_NS, median(window.waits_ns) if fetch_ns < step_ns else 0)
        if fetch_ns - price_ns < _MIN_SAVING * step_ns and self._is_free_to_stop():
            raise LeaveAlone(
                f"a batch takes only {fetch_ns / 1e6:.1f} ms to fetch: too little for a worker"
            )

    def _check_memory(self, now: float) -> None:
        spare = self._memory.spare_bytes()
        # A look costs the loop up to a millisecond, so the next is due when memory could be gone.
        self._memory_due = now + max(_MEMORY_PERIOD_S, spare / (self.most * _FASTEST_GROWTH))
        if spare >= 0:
            return
        if self.count == 1 and self._may_do_without:
            raise LeaveAlone("memory ran short with one worker; raise the job's memory limit")
        self.most = max(self.least, self.count // 2)
        self._change_to(self.most)
        self._memory_due += 5 * _MEMORY_PERIOD_S  # the others take a while to end

    def _change_to(self, count: int) -> None:
        if count != self.count:
            self.count, self._unsettled, self._window = count, count, _Window()

    def _adjust_count(self, window: _Window, now: float) -> None:
        batches = len(window.costs)
        wait_ns = sum(window.waits_ns) / batches
        fetch_ns = window.fetch_ns()
        cpu_ns = max(1.0, sum(cost.cpu_ns for cost in window.costs) / batches)
        step_ns = max(1.0, median(window.steps_ns))
        self._cores_used = cpu_ns * batches / window.elapsed_ns
        is_waiting = sum(window.waits_ns) > _TOLERATED_WAIT * window.elapsed_ns

        growth, self._before_growth = self._before_growth, None
        if growth and is_waiting and growth[1] - wait_ns < _MIN_GAIN * (growth[1] + step_ns):
            self._plateau = growth[0], now + _RETRY_S
            return self._change_to(growth[0])
        limit = min(self.most, round(self._free_cores(now) * max(1.0, fetch_ns / cpu_ns)))
        if self._plateau[1] > now:
            limit = min(limit, self._plateau[0])
        if limit < self.count - 1:  # another loader has come to share the cores
            return self._change_to(max(self.least, limit))
        if is_waiting and limit > self.count:
            wanted = max(self.count + 1, math.ceil(fetch_ns / step_ns * _HEADROOM))
            affordable = self.count + max(0, self._memory.spare_bytes()) // (self.worker_bytes or 1)
            if (count := min(wanted, limit, affordable)) > self.count:
                self._before_growth = self.count, wait_ns
                self._change_to(count)

    def _free_cores(self, now: float) -> float:
        """An equal share among the loaders in use, and whatever the others leave."""
        others = [t for t in list(_tuners) if t is not self and now - t._used_at < _ACTIVE_S]
        unused = self._cores - sum(other._cores_used for other in others)
        return max(self._cores / (len(others) + 1), unused)

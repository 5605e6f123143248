"""Chooses the number of workers for one loader, and remembers it from epoch to epoch.

It minimises the step. A change that should shorten it is a trial, which is undone unless it does.
"""

from __future__ import annotations

import math
import time
import weakref
from typing import NamedTuple

from .. import exports
from . import LeaveAlone, NoGain
from .memory import Memory

# common/loader_workers.h explains these.
_MAX_WORKERS, _WORKERS_A_CORE, _HEADROOM, _LEAST_PRICE_NS = exports["loader_workers"]
_BASE_WORKER_BYTES = 32 << 20
_MIN_WINDOW_NS = 250_000_000
_SHORT_EPOCH_NS = 2_000_000_000  # then the start of its workers is much of it
_MEMORY_PERIOD_S = 0.1
_FASTEST_GROWTH = 1 << 30  # bytes a second that one worker could take
_TOLERATED_WAIT = 0.03  # of the time
_MIN_GAIN = 0.03  # of the step, to keep a change
_OWED_SHARE = 0.25
_SLOWED = 1.08  # the loop's own time with more workers against fewer, to try fewer again
_CHANGED = 1.5  # by this factor the step or the fetch has changed, so that all is open again
_FIRST_RETRY_S, _LAST_RETRY_S = 2.0, 64.0  # until more workers are tried again; it doubles
_CHEAP_BATCHES, _LOSING_EPOCHS = 16, 3  # in a row, to do without workers
_ACTIVE_S = 2.0  # a loader that was not asked for so long needs no core

_tuners: weakref.WeakSet[Tuner] = weakref.WeakSet()


class Sample(NamedTuple):
    """Nanoseconds for one batch, or their means."""

    wait: float
    own: float  # the loop's, between one batch and the ask for the next
    fetch: float
    no_core: float  # part of the fetch
    cpu: float
    receive: float

    def busy_workers(self) -> float:
        """That it would take to keep up with the loop."""
        return (self.fetch - self.no_core) / max(1.0, self.own)


def _mean(samples: list[Sample]) -> Sample:
    """Without the loop's longest step, which may have saved a checkpoint."""
    owns = sorted(sample.own for sample in samples)[:-1]
    mean = Sample(*(sum(column) / len(samples) for column in zip(*samples)))
    return mean._replace(own=sum(owns) / len(owns))


class Tuner:
    def __init__(self, scripts_count: int, fixed_count: int | None, cpus: int) -> None:
        self.count = max(scripts_count, fixed_count or 1)
        self.unit = 1  # the count is a multiple of it
        self.private_bytes = 0  # that a process needed for two fetches
        self.draws_random = False
        self._scripts_count, self._is_fixed, self._cpus = scripts_count, bool(fixed_count), cpus
        self._least = max(scripts_count, 1)
        self._most = self.count if fixed_count else min(cpus * _WORKERS_A_CORE, _MAX_WORKERS)
        self._memory, self._memory_due = Memory(), 0.0
        self._window: list[Sample] = []  # since the count was last thought over
        self._epoch: list[Sample] = []  # its batches, while it is short
        self._epoch_ns = self._unsettled = self._cheap_batches = self._losing_epochs = 0.0
        self._before_trial: tuple[int, float, float] | None = None  # the count, step and own time
        self._unslowed_own = math.inf  # the loop's, before workers were last added
        self._retry_at, self._retry_s, self._settled_need = 0.0, _FIRST_RETRY_S, 0.0
        self._cores_used, self._used_at = 0.0, -math.inf
        _tuners.add(self)

    def begin_epoch(self, is_persistent: bool) -> None:
        """Workers that start anew for a short epoch are no more than it needs."""
        if len(self._epoch) > 1 and not (self._is_fixed or is_persistent):
            mean, self._least, self._before_trial = _mean(self._epoch), 1, None
            self._change_to(min(_HEADROOM * mean.busy_workers(), self._limit(mean)))
        self._epoch, self._epoch_ns, self._unsettled = [], 0, self.count

    def end_epoch(self) -> None:
        is_loss = sum(each.wait - each.fetch for each in self._epoch) > 0
        self._losing_epochs = (self._losing_epochs + 1) * is_loss
        if self._losing_epochs >= _LOSING_EPOCHS:
            self._stop_if_free("its epochs are too short to pay for starting workers")

    def note_batch(self, sample: Sample, is_ready: bool) -> None:
        """`is_ready`: all workers have started."""
        now = self._used_at = time.monotonic()
        if now >= self._memory_due:
            self._check_memory(now)
        if self._is_fixed:
            return
        fetch = sample.fetch - sample.no_core
        self._cheap_batches = (self._cheap_batches + 1) * (fetch < _LEAST_PRICE_NS + sample.receive)
        if self._cheap_batches >= _CHEAP_BATCHES:
            self._stop_if_free(f"a batch takes only {fetch / 1e6:.1f} ms, too little for a worker")
        self._epoch_ns += sample.wait + sample.own if self._epoch_ns else 1  # from its first batch
        self._epoch.append(sample)
        if self._epoch_ns > _SHORT_EPOCH_NS:
            self._epoch = []
        self._unsettled = max(self._unsettled - 1, -1 if is_ready else self.count)
        window = self._window
        if self._unsettled < 0:
            window.append(sample)
        is_whole = len(window) > 1 and len(window) % self.count == 0  # batches come in waves
        if is_whole and sum(each.wait + each.own for each in window) >= _MIN_WINDOW_NS:
            self._window = []
            self._adjust_count(_mean(window), now)

    def _stop_if_free(self, reason: str) -> None:
        """Random batches must not depend on timing, so they stay with the workers' seeds."""
        self._cheap_batches = self._losing_epochs = 0
        if not (self._scripts_count or self.draws_random):
            raise NoGain(f"{reason}; nothing needs doing")

    def _check_memory(self, now: float) -> None:
        spare = self._memory.spare_bytes()
        # A look costs the loop up to a millisecond, so the next is due when memory could be gone.
        self._memory_due = now + max(_MEMORY_PERIOD_S, spare / (self._most * _FASTEST_GROWTH))
        if spare >= 0:
            return
        if self.count == 1 and not self._scripts_count:
            raise LeaveAlone("memory ran short with one worker; raise the job's memory limit")
        self._most, self._before_trial = max(1, self.count // 2), None
        self._change_to(self._most)
        self._memory_due += 5 * _MEMORY_PERIOD_S  # the others take a while to end

    def _change_to(self, wanted: float) -> None:
        count = math.ceil(max(wanted, self._least) / self.unit) * self.unit
        if count != self.count:
            self._unsettled = max(count, 2 * self.count)  # so many were asked for under the old one
            self.count, self._window = count, []

    def _limit(self, mean: Sample) -> int:
        """By memory, and by an equal share of the cores, with whatever other loaders leave."""
        # The loop needs a core, but a starved one leaves it half idle.
        cores = self._cpus if self._cpus <= 4 or self.unit > 1 else self._cpus - 1
        since = time.monotonic() - _ACTIVE_S
        others = [t._cores_used for t in list(_tuners) if t is not self and t._used_at > since]
        free = max(cores / (len(others) + 1), cores - sum(others))
        by_cores = round(free * max(1.0, (mean.fetch - mean.no_core) / max(1.0, mean.cpu)))
        fitting = self._memory.spare_bytes() // (_BASE_WORKER_BYTES + 2 * self.private_bytes)
        return min(self._most, by_cores, self.count + max(0, fitting)) // self.unit * self.unit

    def _adjust_count(self, mean: Sample, now: float) -> None:
        count, need, trial = self.count, mean.busy_workers(), self._before_trial
        # Batches that were fetched ahead hide for a while that there are too few workers.
        step = max(mean.wait + mean.own, mean.fetch / count)
        is_waiting = step - mean.own > _TOLERATED_WAIT * step
        self._cores_used, self._before_trial = mean.cpu / step, None
        if trial:
            old_count, old_step, old_own = trial
            has_grown = count > old_count
            # Noise must not pass for a gain: more workers owe part of what they could save.
            owed = _OWED_SHARE * (old_step - old_own) * (1 - old_count / count)
            has_gained = old_step - step > max(owed, _MIN_GAIN * old_step)
            is_kept = has_gained or (has_grown and not is_waiting)
            if is_kept != has_grown:  # the smaller count has won
                self._retry_at = now + self._retry_s
                self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
            if not is_kept:
                return self._change_to(old_count)
            if has_grown:
                self._unslowed_own, self._settled_need = old_own, need
        if not self._settled_need / _CHANGED <= need <= self._settled_need * _CHANGED:
            self._retry_at, self._retry_s, self._settled_need = 0.0, _FIRST_RETRY_S, need

        stride = max(self.unit, count // 4 // self.unit * self.unit)
        limit = self._limit(mean) if is_waiting and now >= self._retry_at else count
        if limit < count - 1:  # another loader has come to share the cores
            return self._change_to(limit)
        if limit > count:
            self._change_to(min(limit, max(count + stride, _HEADROOM * need)))
        elif trial and mean.own > _SLOWED * self._unslowed_own and count - stride > need / _SLOWED:
            self._change_to(count - stride)
        elif not is_waiting and count > 2 * _HEADROOM * need + 1:
            return self._change_to(_HEADROOM * need + 1)
        if self.count != count:
            self._before_trial, self._unsettled = (count, step, mean.own), max(count, self.count)
            self._settled_need = need

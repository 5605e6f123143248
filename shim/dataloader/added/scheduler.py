"""One iterator's batches, from added workers: what to ask for when, and the checks in between."""

from __future__ import annotations

import itertools
import math
import os
import resource
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..safety import refusals
from ..safety.changes import ChangeDetector
from ..safety.contents import Contents
from ..state import Entry
from ..transport.ahead import AheadOfScheduler
from . import LeaveAlone
from .checks import Checks, Record
from .indices import END, Indices
from .messages import Job, Reply, Task
from .pool import Pool, wait_for
from .seeds import all_generators
from .tuner import Sample, Tuner

_TASKS_A_WORKER = 2
# A setback costs the batches that were fetched ahead. So many of them, each within so many
# batches of the last, end the attempt.
_MAX_QUICK_SETBACKS, _QUICK_SETBACK_BATCHES = 3, 100
_MAX_STUCK_GUESSERS = 2  # each costs a second, so they count over all epochs
_FEW_DESCRIPTORS = "two thirds of the process's descriptors are in use; raise ulimit -n"
_UNKNOWN_ORDER = (
    "its sampler cannot be read ahead, as when it shares a generator or waits for other ranks; "
    "if it may run early, raise num_workers yourself"
)
_KEEPS_CHANGING = "the loop keeps changing {}; if that may show late, set num_workers yourself"


@dataclass
class Plan:
    """What is known about loaders that look alike. It outlasts them."""

    tuner: Tuner
    reason: str | None = None  # while it is set, they run as the script wrote them
    retry_at: float = math.inf
    lone_batches: int = 0  # epochs in a row in which the loop has not asked for a second batch
    stuck_guessers: int = 0
    busy_reader: threading.Thread | None = None  # of a pool that was closed while it fetched


def _spare_descriptors() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(0, limit * 2 // 3 - len(os.listdir("/proc/self/fd")))


class Scheduler:
    _is_finalizing = staticmethod(sys.is_finalizing)  # then this module's variables may be gone

    def __init__(self, job: Job, plan: Plan, record: Record, loader: Any, pins: bool) -> None:
        self._job, self._plan, self._record, self._pins = job, plan, record, pins
        self._entry = Entry(job.config.slot)
        # By so many batches PyTorch's own workers would read the sampler ahead.
        self._lead = (loader.prefetch_factor or 0) * job.scripts_count
        self._timeout_s, self._is_persistent = loader.timeout, loader.persistent_workers
        self._tasks: deque[Task] = deque()  # the batches that were asked for, in order
        self._serials, self._epoch = itertools.count(), -1
        self._pool: Pool | None = None
        self.uploads = AheadOfScheduler(job.config.slot)
        self.indices = Indices((), iter(()))

    def begin_epoch(self, sampler: object, source: Iterator[Any]) -> Indices:
        """Returns the indices, of which each is taken only as its batch is returned."""
        self._forget_from(0)
        self.indices, self._epoch = Indices(sampler, source), self._epoch + 1
        self._number = self._setbacks = self._setback_at = 0
        self._returned_ns = time.perf_counter_ns()
        self._plan.lone_batches += 1
        self._plan.tuner.begin_epoch(self._is_persistent)
        return self.indices

    def start(self) -> None:
        """Where the script has workers, they start with the iterator."""
        self.indices.make_due(self._lead)
        self._ask_ahead()

    def next(self) -> Reply | None:
        """None if the sampler has no further index. Has taken none if it raises."""
        asked_ns, tuner = time.perf_counter_ns(), self._plan.tuner
        if self._pool and self._pool.pid != os.getpid():
            raise LeaveAlone("the program forked in an epoch; make a new iterator in the child")
        self._follow_the_sampler()
        if not self._tasks and self.indices.peek(0) == END:
            self._end_epoch()
            return None
        self._follow_the_loop()
        pool = self._ask_ahead()
        reply = pool.take(self._tasks[0])
        if reply.has_read_id and not (self._record.has_read_id or self._job.worker_init):
            self._record.has_read_id = True  # so each worker must keep one id
            self.close()
            return self.next()
        self._checks.before_giving(pool, self._tasks[0], reply)
        now_ns, cost = time.perf_counter_ns(), reply.cost
        own_ns, self._returned_ns = asked_ns - self._returned_ns, now_ns
        tuner.draws_random |= bool(reply.drawn)
        tuner.private_bytes = self._record.private_bytes
        fetch = cost.wall_ns, cost.no_core_ns, cost.cpu_ns, reply.receive_ns
        tuner.note_batch(Sample(now_ns - asked_ns, own_ns, *fetch), pool.is_ready())
        self._job.seeds.move_on(reply.drawn)
        self.uploads.given = (
            self._tasks.popleft().serial,
            self._tasks[0].serial if self._tasks else None,
        )
        self._plan.lone_batches *= not self._number
        self._number += 1
        next(self.indices)
        return reply

    def _end_epoch(self) -> None:
        if self._pool:
            self._checks.finish(self._pool)
        if not self._is_persistent:
            self.close()
        self._plan.lone_batches = 0
        self._plan.tuner.end_epoch()

    def close(self, waits: bool = True) -> None:
        """If the loop asks again, new workers start from the next index.

        The script may next use a file that a running fetch writes, or that an idle worker has
        locked. So those are waited for: here, or else before the next workers start."""
        if self._is_finalizing():
            return
        if (pool := self._pool) and pool.pid == os.getpid():
            self._checks.abandon(self._tasks)
            is_in_use = self._tasks or pool.holds_file_lock()
            self._plan.busy_reader = pool.reader if is_in_use else None
        self._forget_from(0)
        self._job.seeds.end_epoch()
        if pool:
            pool.close()
        self._pool = None  # only now, so that a call that Ctrl-C cuts short can be made again
        if waits:
            wait_for(self._plan.busy_reader)

    def processes(self) -> list[Any]:
        return list(self._pool.children) if self._pool else []

    def _forget_from(self, position: int) -> None:
        while self._pool and len(self._tasks) > position:
            self._pool.forget(task := self._tasks.pop())
            self.uploads.offers.pop(task.serial, None)
        self.indices.stop_guessing()

    def _count_setback(self) -> None:
        is_quick = self._number - self._setback_at < _QUICK_SETBACK_BATCHES
        self._setbacks, self._setback_at = (self._setbacks + 1) * is_quick, self._number

    def _may_guess(self) -> bool:
        is_stuck = self._plan.stuck_guessers >= _MAX_STUCK_GUESSERS
        return self._setbacks <= _MAX_QUICK_SETBACKS and not is_stuck

    def _follow_the_sampler(self) -> None:
        if self.indices.follow_batch_size(self._lead):
            self._forget_from(self._lead)
        if (wrong_from := self.indices.make_due(self._lead + 1)) is not None:
            self._forget_from(wrong_from)
            self._count_setback()
            self._plan.stuck_guessers += self.indices.is_stuck
            if not self._may_guess():
                if not self._lead:
                    raise LeaveAlone(_UNKNOWN_ORDER)
                self._entry.set_text(b"caveat", _UNKNOWN_ORDER)

    def _follow_the_loop(self) -> None:
        """Without workers, a change to the dataset would show in the very next batch."""
        detector = self._pool and self._pool.job.detector
        if detector and (path := detector.find_change()):
            if late := detector.late_by:
                self._entry.set_text(b"caveat", f"up to {late} batches missed a change to {path}")
            self.close()
            self._count_setback()
            if self._setbacks > _MAX_QUICK_SETBACKS:
                raise LeaveAlone(_KEEPS_CHANGING.format(path))

    def _open_pool(self) -> Pool:
        job = self._job
        wait_for(self._plan.busy_reader)
        if not (job.scripts_count and self._record.has_passed):
            contents = Contents(job.dataset, job.collate)
            if reason := refusals.find_in_contents(contents, job.scripts_count > 0):
                raise LeaveAlone(reason)
        if not job.scripts_count:
            job.seeds.add_for_epoch(all_generators(*contents.generators))
            job = job._replace(detector=ChangeDetector(contents))
        # A persistent worker may have cached the samples of its own batches.
        keeps_ids = job.worker_init or self._record.has_read_id or self._is_persistent
        self._unit = self._plan.tuner.unit = job.scripts_count if keeps_ids else 1
        if _spare_descriptors() < 3 * self._unit + 6:
            raise LeaveAlone(_FEW_DESCRIPTORS)
        uploads = None if self._pins and not self._lead else self.uploads  # the loop pins those
        self._checks = Checks(self._record, job.scripts_count)
        self._pool = Pool(job, self._unit, self._lead * self._pins, self._timeout_s, uploads)
        return self._pool

    def _ask_ahead(self) -> Pool:
        pool, tasks, record = self._pool or self._open_pool(), self._tasks, self._record
        count = self._plan.tuner.count if record.has_passed else self._job.scripts_count or 1
        is_ahead = record.has_passed and count > self._job.scripts_count
        guesser = pool if is_ahead and self._may_guess() else None
        while len(tasks) < max(count * _TASKS_A_WORKER * record.has_passed, self._lead, 1):
            if (indices := self.indices.peek(len(tasks), guesser)) == END:
                break
            may_be_last = guesser and record.checks_last_batch
            is_last = may_be_last and self.indices.peek(len(tasks) + 1, guesser) == END
            is_checked = self._checks.is_wanted(not (pool.count or tasks), bool(is_last))
            number = self._number + len(tasks)
            task = Task(next(self._serials), self._epoch, number, indices, is_checked)
            if not pool.submit(task, may_wait=not tasks):
                break
            tasks.append(task)
        count = min(count, max(pool.count, len(tasks), 1))  # no more than there are batches for
        if count > pool.count and count > (room := pool.count + _spare_descriptors()):
            self._entry.set_text(b"caveat", f"it has fewer workers, since {_FEW_DESCRIPTORS}")
            count = room
        if (count := math.ceil(count / self._unit) * self._unit) != pool.count:
            pool.resize(count)
        if self._job.start_method == "fork" or pool.is_ready():  # a spawn takes seconds
            self._entry.set(b"workers_used", count)
        return pool

"""One iterator's batches, from added workers: what to ask for when, and the checks in between."""

from __future__ import annotations

import os
import resource
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..signals import suppress_own
from ..state import LoaderState
from . import LeaveAlone
from .indices import Lookahead
from .pool import Pool
from .seeds import process_generators
from .tuner import Tuner
from .worker import Job, Reply, Task

_TASKS_A_WORKER = 2
_BASE_WORKER_BYTES = 32 << 20
# A restart costs the batches that were fetched ahead. So many of them, each within so many
# batches of the last, end the attempt.
_MAX_QUICK_RESTARTS, _QUICK_RESTART_BATCHES = 3, 100
_FEW_DESCRIPTORS = "two thirds of the process's descriptors are in use; raise ulimit -n"


@dataclass
class Plan:
    """What is known about a loader. It outlasts the iterator."""

    tuner: Tuner
    reason: str | None = None  # once set, the loader runs as the script wrote it
    lone_batches: int = 0  # epochs in a row in which the loop has not asked for a second batch


@dataclass
class Trials:
    """How one loader has fared with the guards. Loaders that look alike share only their Plan."""

    dataset: bool = False  # whether the dataset has passed its trial
    sampler: bool = False  # likewise


def _are_descriptors_short() -> bool:
    with suppress_own(OSError):
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return len(os.listdir("/proc/self/fd")) > limit * 2 // 3
    return True


class Scheduler:
    def __init__(
        self,
        job: Job,
        plan: Plan,
        trials: Trials,
        state: LoaderState,
        lead: int,
        timeout_s: float,
    ) -> None:
        """`lead`: by how many batches PyTorch's own workers would read the sampler ahead."""
        self._job, self._plan, self._state = job, plan, state
        self._trials, self._lead, self._timeout_s = trials, lead, timeout_s
        self._serials: deque[int] = deque()  # of the batches that were asked for, in order
        self._number = 0
        self._pool: Pool | None = None
        self._may_fork = True
        self._epoch = -1

    def begin_epoch(self, sampler: object, indices: Iterator[Any]) -> Lookahead:
        """Returns the indices, of which each is taken only as its batch is returned."""
        self._epoch += 1
        self._indices = Lookahead(sampler, indices, self._job.dataset, self._trials.sampler)
        self._serials.clear()
        self._number = self._restarted_at = self._waited_ns = self._fetched_ns = 0
        self._returned_ns = time.perf_counter_ns()
        self._quick_restarts = 0
        self._plan.lone_batches += 1
        self._plan.tuner.begin_epoch()
        if self._pool is not None:
            self._pool.forget_tasks()
        return self._indices

    def start(self) -> None:
        """Where the script has workers, they start with the iterator."""
        self._indices.make_due(self._lead)
        self._ask_ahead()

    def next(self) -> Reply | None:
        """None if the sampler has no further index. Has taken none if it raises."""
        asked_ns = time.perf_counter_ns()
        if self._pool is not None and self._pool.pid != os.getpid():
            raise LeaveAlone("the program forked in the middle of an epoch")
        self._indices.advance(self._lead + 1)
        if self._indices.problem:
            raise LeaveAlone(self._indices.problem)
        self._trials.sampler = self._indices.is_cleared
        first = self._indices.peek(0, may_read_early=False)
        if first is None or first.error:
            return None
        if not self._lead:
            self._follow_the_loops_changes()
        self._ask_ahead()
        assert self._pool is not None
        reply = self._pool.wait_for(self._serials[0], self._timeout_s)
        if reply.problem:
            raise LeaveAlone(reply.problem)
        self._job.seeds.move_on(reply.drawn)
        self._learn_from(reply, asked_ns)
        self._serials.popleft()
        if self._number:
            self._plan.lone_batches = 0
        self._number += 1
        next(self._indices)
        return reply

    def end_epoch(self) -> None:
        self._job.seeds.end_epoch()
        if self._number:
            self._number = 0
            self._plan.tuner.end_epoch(self._waited_ns, self._fetched_ns)

    def close(self) -> None:
        """If the loop asks again, new workers start from the next index."""
        self._serials.clear()
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.close()

    def _follow_the_loops_changes(self) -> None:
        """Without workers, a change to the dataset would show in the very next batch."""
        path = self._pool is not None and self._pool.detector.find_change()
        if not path:
            return
        self.close()
        is_quick = self._number - self._restarted_at < _QUICK_RESTART_BATCHES
        self._restarted_at = self._number
        self._quick_restarts = self._quick_restarts + 1 if is_quick else 0
        if self._quick_restarts > _MAX_QUICK_RESTARTS:
            raise LeaveAlone(f"the loop keeps changing {path}, which workers would see too late")
        self._plan.tuner.begin_epoch()

    def _ask_ahead(self) -> None:
        plan, job = self._plan, self._job
        if self._pool is None:
            self._pool = Pool(job, pins_ahead=self._lead if job.pins else 0)
            if not job.scripts_count:
                job.seeds.add_for_epoch([*process_generators(), *self._pool.detector.generators])
        pool = self._pool
        is_cleared = self._trials.dataset and self._indices.is_cleared
        count = plan.tuner.count if is_cleared else plan.tuner.least
        before = len(pool)
        while len(pool) > plan.tuner.count:
            pool.remove_worker()
        while len(pool) < job.scripts_count:
            pool.add_worker()
        window = max(count * _TASKS_A_WORKER, self._lead)
        while len(self._serials) < window:
            entry = self._indices.peek(len(self._serials), may_read_early=is_cleared)
            if entry is None or entry.error:
                break
            if len(pool) < count and not pool.has_idle_worker() and self._can_fork():
                pool.add_worker()
            number = self._number + len(self._serials)
            is_trial = not self._trials.dataset and not self._serials
            task = Task(0, self._epoch, number, entry.index, is_trial)
            self._serials.append(pool.submit(task))
        if len(pool) != before:
            self._state.set(b"workers_used", len(pool))

    def _can_fork(self) -> bool:
        assert self._pool is not None
        count = len(self._pool)
        if self._may_fork or not count:
            self._may_fork = not _are_descriptors_short()
            if not self._may_fork:
                if not count:
                    raise LeaveAlone(_FEW_DESCRIPTORS)
                self._state.leave_alone(f"with fewer workers, since {_FEW_DESCRIPTORS}")
        # The script's own workers keep the dataset as it was, so later ones must find it so.
        if self._lead and self._may_fork:
            self._may_fork = not self._pool.detector.find_change(is_thorough=True)
        return self._may_fork

    def _learn_from(self, reply: Reply, asked_ns: int) -> None:
        tuner, now_ns = self._plan.tuner, time.perf_counter_ns()
        step_ns, self._returned_ns = asked_ns - self._returned_ns, now_ns
        self._waited_ns += now_ns - asked_ns
        self._fetched_ns += reply.cost.wall_ns
        if reply.findings:
            self._trials.dataset = True
            tuner.draws_random |= reply.findings.draws_random
            tuner.worker_bytes = _BASE_WORKER_BYTES + 2 * reply.findings.worker_bytes
        tuner.note_batch(now_ns - asked_ns, step_ns, reply.cost)

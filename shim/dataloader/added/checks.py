"""The test of behaviour: now and then, a fresh process fetches a batch again under the same
seeds. That finds stale state, history and hidden generators of any type."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ..state import Entry
from . import LeaveAlone
from .messages import Digests, Reply, Task
from .pool import Pool

_PERIOD_S = 4.0
_FORK_SHARE = 130  # forks of the training process get one part in so many of its time
_UNREPEATABLE = (
    "two fetches of a batch under one seed differ{}; draw only from generators that the dataset "
    "holds, and keep no state"
)
_STALE = (
    "a worker's batch differs from a fresh fetch{}; change the dataset only between epochs, and "
    "draw only from generators that it holds"
)
_CLONED = "added workers would repeat a hidden generator or counter{}; raise num_workers yourself"
_HISTORY = "the run will not repeat: its batches depend on what their worker has fetched before"
_ENTROPY = "the run will not repeat: its batches depend on unseeded numbers or on the clock"


@dataclass
class Record:
    """How one loader has fared, over all its iterators."""

    has_passed: bool = False
    has_read_id: bool = False  # a fetch has asked which worker it is in
    checks_last_batch: bool = True  # until a check has passed in the course of an epoch
    is_overdue: bool = False  # a check has ended with its pool, so the next is waited for
    given: int = 0  # batches
    cleared: int = 0  # how many of them the checks have covered
    period_s: float = 0.0
    due: float = 0.0
    private_bytes: int = 0  # that a process needed for two fetches


class Checks:
    """For one pool."""

    def __init__(self, record: Record, scripts_count: int) -> None:
        self._record, self._workers = record, scripts_count
        self._running: tuple[Task, Digests, int] | None = None  # with the worker's digest
        self._first = record.given  # of this pool's batches

    def is_wanted(self, is_first: bool, is_last: bool) -> bool:
        """For a batch that is about to be asked for. Without workers each epoch's first is checked,
        since it may bring another transform. A run may be too short for the periodic check."""
        record, now = self._record, time.monotonic()
        if is_first and record.has_passed and not self._workers:
            return True  # nothing is stale yet, so it does not put off the periodic one
        if is_wanted := now >= record.due or is_last or (is_first and not record.has_passed):
            record.due = now + max(_PERIOD_S, record.period_s)
        return is_wanted

    def abandon(self, tasks: Iterable[Task]) -> None:
        """Those batches will not be given. With `zip` or `break`, that may be so in every epoch."""
        if not self._workers and (self._running or any(each.wants_digest for each in tasks)):
            self._record.is_overdue, self._record.due = True, 0.0

    def before_giving(self, pool: Pool, task: Task, reply: Reply) -> None:
        """A loader's first check is waited for. Most later ones run beside the loop."""
        if self._running and (task.wants_digest or pool.has_reply(self._running[0])):
            self.finish(pool)
        record = self._record
        is_later = record.given > self._first
        if task.wants_digest:
            # Only now, or two processes might write the same file of a cache at once.
            start, is_fresh = time.monotonic(), is_later and not self._workers
            # Two fetches also show state that each sample has for itself. Later, one is enough.
            is_routine = is_fresh and not record.checks_last_batch
            asked = task._replace(reversals=(False,)) if is_routine else task
            pool.start_check(asked, self._id_for(task), is_fresh)
            self._running = task, reply.digests, record.given
            if is_fresh:
                record.period_s = _FORK_SHARE * (time.monotonic() - start)
        if not record.has_passed or (record.is_overdue and is_later):
            self.finish(pool)
        record.given += 1

    def _id_for(self, task: Task) -> int:
        return task.number % (self._workers or 1)

    def finish(self, pool: Pool) -> None:
        if not self._running:
            return
        (task, digests, given), self._running, record = self._running, None, self._record
        check = pool.take(task)
        first, second = check.digests[0], check.digests[-1]
        problem = _UNREPEATABLE if first != second else _STALE if (first,) != digests else None
        if self._workers:
            record.period_s += record.period_s + _PERIOD_S  # the loop cannot change their datasets
            if problem is _STALE and not pool.job.worker_init:  # else their seeds differ
                self._give_caveat(pool, _HISTORY)
            problem = self._judge_history(pool, task, check) if first != second else None
        if problem:
            count = record.given - record.cleared
            raise LeaveAlone(problem.format(f" (up to {count} batches affected)" if count else ""))
        record.has_passed, record.private_bytes = True, check.private_bytes
        if given > self._first:
            record.checks_last_batch = record.is_overdue = False
        if given > self._first or given == record.cleared:  # else the last epoch's end is in doubt
            record.cleared = given + 1

    def _judge_history(self, pool: Pool, task: Task, check: Reply) -> str | None:
        """With workers, state is each one's own. But if it is a generator that feedshim cannot
        seed, workers with one id would all give its numbers. Unlike a buffer of recent samples,
        such state follows the worker's id, or ignores the order of what was fetched before."""
        twins = [task._replace(serial=-2 - n, reversals=(n == 2, False)) for n in range(3)]
        for offset, twin in zip((0, 1, 0), twins):
            pool.start_check(twin, self._id_for(task) + offset)
        same, other_id, other_order = (pool.take(twin).digests for twin in twins)
        repeats = same == check.digests
        if repeats and (other_id != same or other_order[1] == same[1]):
            return _CLONED
        self._give_caveat(pool, _HISTORY if repeats else _ENTROPY)
        self._record.due = math.inf
        return None

    def _give_caveat(self, pool: Pool, text: str) -> None:
        Entry(pool.job.config.slot).set_text(b"caveat", text)

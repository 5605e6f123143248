"""A loader's added workers, as the training process sees them.

The loop's thread forks them and sends tasks. Each has a reader thread, which opens its replies and
at last waits for its end. A reply then goes to the queue of arrivals, by way of the pinner if there
is one, and enters each place before it leaves the last. `_lock` guards each worker's tasks. It and
the queue are C's, because Ctrl-C can leave a Condition locked.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import multiprocessing
import os
import pickle
import queue
import re
import socket
import struct
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch._utils import ExceptionWrapper

from ..safety import inherited as handles
from ..safety.changes import ChangeDetector
from ..signals import is_from_signal_handler, suppress_own
from ..state import Entry
from ..transport.receiver import NO_ARENA, Arena
from . import LeaveAlone
from .memory import read_table
from .pinner import Pinner
from .worker import Job, Reply, Task, encode_task, serve

_EXIT_PATIENCE_S = 5.0  # as PyTorch's, for a worker to finish its fetch
# A worker is taken to hang if a batch is this much later than ten times the slowest so far.
_IDLE_PATIENCE_S, _BUSY_PATIENCE_S = 5.0, 60.0
_POLL_S = 0.5
_DIED = "a worker died, for lack of memory or because the dataset cannot be forked"
# An entry of warnings.filters, for what Python 3.12 says of a fork beside threads.
_IGNORE_FORK_WARNING = ("ignore", re.compile(".* is multi-threaded"), DeprecationWarning, None, 0)

_all: weakref.WeakSet[Pool] = weakref.WeakSet()


@contextlib.contextmanager
def _keeping_interruptions() -> Iterator[None]:
    """A signal that comes during a fork is handled in a fork hook, whose errors Python drops."""
    if threading.current_thread() is not threading.main_thread():  # it handles no signal
        yield
        return
    previous, errors = sys.unraisablehook, []

    def keep(dropped: Any) -> None:
        error = dropped.exc_value
        if isinstance(error, KeyboardInterrupt) or (error and is_from_signal_handler(error)):
            errors.append(error)
        else:
            previous(dropped)

    sys.unraisablehook = keep
    try:
        yield
    finally:
        sys.unraisablehook = previous
    if errors:
        raise errors.pop()


@contextlib.contextmanager
def _without_fork_warning() -> Iterator[None]:
    """catch_warnings would race with other threads, and make warnings that show once show again."""
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE_FORK_WARNING)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # the program has reset its filters
            filters.remove(_IGNORE_FORK_WARNING)


class _Worker:
    def __init__(self, job: Job, detector: ChangeDetector, number: int) -> None:
        self.tasks: set[int] = set()  # the serials that it has not answered
        self.last_serial = -1
        self.own_id = number % max(1, job.scripts_count)
        self._activity = (0, 0)  # its CPU time in ticks, and how often its main thread has slept
        self.arena = Arena()
        if not self.arena.id:
            raise LeaveAlone(NO_ARENA)
        self.link, far_end = socket.socketpair()
        with far_end, _without_fork_warning():
            far_end.setblocking(True)
            self.link.setblocking(True)
            timeout = struct.pack("ll", int(_BUSY_PATIENCE_S), 0)
            self.link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
            inherited = [each for each in handles.open_descriptors() if each != far_end.fileno()]
            self.process = multiprocessing.get_context("fork").Process(
                target=serve,
                args=(job, detector, number, self.arena.address, far_end, inherited),
                daemon=True,
            )
            self.process.start()

    def hang_up(self) -> None:
        with suppress_own(OSError):
            self.link.shutdown(socket.SHUT_RDWR)

    def is_active(self) -> bool:
        """Whether it has computed, woken or waited for a disk since the last call."""
        folder = Path(f"/proc/{self.process.pid}")
        with suppress_own(OSError):  # it has ended
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            wakes = read_table(folder / "status").get("voluntary_ctxt_switches", 0)
            before, self._activity = self._activity, (int(fields[11]) + int(fields[12]), wakes)
            has_computed = self._activity[0] > before[0] + 1  # one tick may be its sampler's
            return has_computed or wakes != before[1] or fields[0] in (b"R", b"D")
        return False


class Pool:
    def __init__(self, job: Job, pins_ahead: int) -> None:
        """`pins_ahead`: how many batches PyTorch's pinning thread would keep ready, if any."""
        self._job = job
        self._workers: list[_Worker] = []  # those that are given tasks
        self._readers: dict[threading.Thread, _Worker] = {}
        self._lock = threading.Lock()
        self._arrivals: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        self._replies: dict[int, Reply] = {}  # taken from the queue, ahead of their turn
        self._serials = itertools.count()
        self._wanted_from = 0  # replies to earlier serials are dropped
        self._slowest_s = 0.0
        self.pid = os.getpid()
        self.detector = job.detector()
        if self.detector.obstacle:
            raise LeaveAlone(self.detector.obstacle)
        self._pinner = Pinner(pins_ahead, Entry(job.slot), self._deliver) if pins_ahead else None
        _all.add(self)

    def __len__(self) -> int:
        return len(self._workers)

    def has_idle_worker(self) -> bool:
        return not all(worker.tasks for worker in self._workers)

    def add_worker(self) -> None:
        # Not in __init__, where Ctrl-C would leave a thread that nothing can close.
        if self._pinner and not self._pinner.thread.ident:
            self._pinner.thread.start()
        with _keeping_interruptions():
            worker = _Worker(self._job, self.detector, len(self._workers))
            self._workers.append(worker)
            reader = threading.Thread(target=self._read, args=(worker,), name="feedshim-loader")
            reader.daemon = True
            self._readers[reader] = worker
            reader.start()

    def remove_worker(self) -> None:
        """It answers its tasks first."""
        with self._lock:
            worker = self._workers.pop()
            if not worker.tasks:
                worker.hang_up()

    def submit(self, task: Task) -> int:
        """Returns the serial that it gave the task."""
        serial = next(self._serials)
        message = encode_task(task._replace(serial=serial))
        with self._lock:
            # Idle workers take turns. If one fetched every waiting batch, its blocks would be
            # away for so many of its batches that its pool would stop reusing them.
            own_id = task.number % max(1, self._job.scripts_count)
            able = [each for each in self._workers if each.own_id == own_id]
            worker = min(able, key=lambda each: (len(each.tasks), each.last_serial))
            worker.tasks.add(serial)
            worker.last_serial = serial
        try:
            worker.link.sendall(message, socket.MSG_NOSIGNAL)
        except OSError as error:
            if is_from_signal_handler(error):
                raise
            raise LeaveAlone(_DIED) from None
        return serial

    def forget_tasks(self) -> None:
        self._wanted_from = next(self._serials)
        self._replies.clear()
        if self._pinner:
            self._pinner.move_to(self._wanted_from)

    def wait_for(self, serial: int, timeout_s: float) -> Reply:
        """`timeout_s` is the loader's own, or 0."""
        waited_s = idle_s = 0.0  # by polls, since the clock runs on while a job is suspended
        if self._pinner:
            self._pinner.move_to(serial)
        while serial not in self._replies:
            if self._take_arrival():
                continue
            with self._lock:
                owners = [each for each in list(self._readers.values()) if serial in each.tasks]
            waited_s += _POLL_S
            if not owners:
                if self._pinner and self._pinner.holds(serial):
                    if waited_s > timeout_s > 0:
                        raise LeaveAlone(f"a batch was not pinned within {timeout_s:g} s")
                elif self._arrivals.empty():
                    raise LeaveAlone(_DIED)
                continue
            idle_s = 0.0 if owners[0].is_active() else idle_s + _POLL_S
            slack_s = 10 * self._slowest_s
            if (
                idle_s > _IDLE_PATIENCE_S + slack_s
                or waited_s > _BUSY_PATIENCE_S + slack_s
                or waited_s > timeout_s > 0
            ):
                owners[0].process.kill()
                raise LeaveAlone(
                    f"a worker gave no batch for {waited_s:.0f} s: after a fork it may wait for "
                    "a lock or a thread of the training process"
                )
        reply = self._replies.pop(serial)
        self._slowest_s = max(self._slowest_s, reply.cost.wall_ns / 1e9 if reply.cost else 0)
        return reply

    def _take_arrival(self) -> bool:
        try:
            reply = self._arrivals.get(timeout=_POLL_S)
        except queue.Empty:
            return False
        if reply.serial >= self._wanted_from:
            self._replies[reply.serial] = reply
        return True

    def close(self) -> None:
        """Does not wait, and takes no lock: the garbage collector may call it on any thread."""
        if self.pid == os.getpid():
            self._wanted_from, self._replies, self._workers = 1 << 63, {}, []
            self._arrivals = queue.SimpleQueue()
            try:
                self._hang_up()
            except BaseException:  # Ctrl-C; nothing would call this again
                self._hang_up()
                raise

    def _hang_up(self) -> None:
        if self._pinner:
            self._pinner.close()
        for worker in list(self._readers.values()):
            worker.hang_up()

    def _read(self, worker: _Worker) -> None:
        problem = _DIED
        try:
            with worker.link.makefile("rb") as file:
                while file.peek(1):
                    self._store(worker, pickle.load(file))
        except (ConnectionError, EOFError):
            pass
        except Exception as error:
            problem = f"a batch could not be received from a worker: {error!r}"
        worker.hang_up()  # first, so that no task can be sent to it after these answers
        for serial in list(worker.tasks):
            self._store(worker, Reply(serial, problem))
        worker.process.join(_EXIT_PATIENCE_S)
        worker.process.kill()
        worker.process.join()
        worker.link.close()
        del worker.arena
        self._readers.pop(threading.current_thread())

    def _store(self, worker: _Worker, reply: Reply) -> None:
        if isinstance(reply.batch, ExceptionWrapper):
            reply = Reply(reply.serial, "a batch could not be mapped: memory is short")
        with self._lock:
            if self._pinner and not reply.problem and reply.serial >= self._wanted_from:
                self._pinner.add(reply)
            else:
                self._deliver(reply)
            worker.tasks.discard(reply.serial)
            if not worker.tasks and worker not in self._workers:
                worker.hang_up()

    def _deliver(self, reply: Reply) -> None:
        if reply.serial >= self._wanted_from:
            self._arrivals.put(reply)


def _disown_in_child() -> None:
    """Else a child that the program forks would end its parent's added workers as it exits."""
    children = multiprocessing.process._children  # type: ignore[attr-defined]
    for processes in list(_all):
        children.difference_update(worker.process for worker in processes._readers.values())


os.register_at_fork(after_in_child=_disown_in_child)


@atexit.register
def _stop_threads() -> None:
    """A thread that is inside PyTorch when the interpreter ends would abort the process."""
    for processes in [each for each in list(_all) if each.pid == os.getpid()]:
        processes.close()
        pinning = [processes._pinner.thread] if processes._pinner else []
        for thread in [*processes._readers.copy(), *pinning]:
            with contextlib.suppress(RuntimeError):  # it never started
                thread.join(_EXIT_PATIENCE_S + 1)

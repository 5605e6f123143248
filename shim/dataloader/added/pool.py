"""A loader's added workers, as the training process sees them.

The loop's thread starts the first worker and a template, which starts all others. It puts tasks on
queues that workers share: one, or one for each worker id. A reader thread opens the replies, pins
them, and at last waits for the processes to end. They share no lock, which Ctrl-C could
leave locked.
"""

from __future__ import annotations

import os
import pickle
import queue
import select
import signal
import socket
import sys
import threading
import time
from functools import partial
from multiprocessing import util
from typing import Any, Callable

import torch
from torch._utils import ExceptionWrapper

from ..signals import suppress_own
from ..state import Entry
from ..transport import ahead, stage
from ..transport.receiver import NO_ARENA, Arena
from . import LeaveAlone, processes, reason_of
from .messages import LONGEST, Job, Presence, Reply, Role, Task, poll, send, socket_pair
from .worker import serve

# Workers are taken to hang if a batch is this much later than ten times the slowest so far.
_IDLE_PATIENCE_S, _BUSY_PATIENCE_S = 5.0, 60.0
_POLL_S = 0.5
_FAILURE = -1  # the serial of a reply that ends the pool
_DIED = "a worker died; raise the job's memory limit, or set the dataset up inside __getitem__"
_HANGS = (
    "a worker gave no batch for {:.0f} s, as when it waits for a thread that a fork has lost; "
    "start threads inside __getitem__, or use workers with spawn"
)


def wait_for(reader: threading.Thread | None, patience_s: float = _BUSY_PATIENCE_S) -> None:
    """Until a closed pool's processes have ended. The garbage collector may run on any thread."""
    if reader and reader.is_alive() and reader is not threading.current_thread():
        reader.join(patience_s)


class Pool:
    def __init__(
        self, job: Job, queues: int, pins_ahead: int, timeout_s: float, uploads: ahead.Ahead | None
    ) -> None:
        """`pins_ahead`: how many batches PyTorch's pinning thread would keep ready, if any. PyTorch
        keeps pinned memory, so later batches wait in their workers' blocks."""
        self.job, self.pid, self.count = job, os.getpid(), 0
        self.reader = threading.Thread(target=self._read, name="feedshim-loader", daemon=True)
        self._pins_ahead, self._timeout_s = pins_ahead, timeout_s
        self._uploads = uploads
        self._device = torch.cuda.current_device() if pins_ahead else None
        near, far = zip(*(socket_pair() for _ in range(1 + queues)))
        (self._control, *self._queues), self._far = near, list(far)
        self.children: list[Any] = []  # of the training process itself
        self._running: dict[int, object] = {}  # workers and checks: each pid's latest activity
        self._fetchers: set[int] = set()  # the pids that replies have come from
        self._arenas: dict[object, Arena] = {}  # by address
        self._starting: set[object] = set()  # those whose workers have not been heard from
        self._arrivals: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        self._replies: dict[int, Reply] = {}  # taken from there, ahead of their turn
        self._wanted: dict[int, int] = {}  # each batch's number, by its serial
        self._front, self._slowest_s = 0, 0.0  # the number that the loop asked for last

    def is_ready(self) -> bool:
        return not self._starting

    def start_process(self, method: str, sharers: int, main: Callable[[], None], ends: Any) -> Any:
        self.children = [each for each in self.children if processes.is_running(each)]
        self.children.append(processes.start(method, sharers, main, ends))
        return self.children[-1]

    def _start(self, roles: list[Role]) -> None:
        job, main = self.job, partial(serve, self.job, roles, self._far)
        process = self.start_process(job.start_method, job.scripts_count, main, self._far)
        if not self.count:  # these may fail as they start, before they are heard from
            self._running[process.pid] = ()

    def resize(self, count: int) -> None:
        """To a multiple of the queues. Whichever workers next find None there will end."""
        ids, roles = len(self._queues), []
        for number in range(count, self.count):
            send(self._queues[number % ids], None)
        for number in range(self.count, count):
            if not (arena := Arena()).id:
                raise LeaveAlone(NO_ARENA)
            self._arenas[arena.address] = arena
            self._starting.add(arena.address)
            roles.append(Role(number % ids, arena.address, samples_functions=not number))
        if not self.count:
            self._at_exit = util.Finalize(None, self._close_at_exit, exitpriority=0)
            self.reader.start()
            # A spawn takes seconds, so there the script's own workers start at once, as on stock.
            for _ in roles[: 1 if self.job.start_method == "fork" else self.job.scripts_count]:
                self._start([roles.pop(0)])
            self._start([])
        self.count = count
        if roles:
            send(self._control, roles)

    def submit(self, task: Task, may_wait: bool) -> bool:
        """False if its queue is full."""
        end = self._queues[task.number % len(self._queues)]
        if not poll(end, select.POLLOUT, _BUSY_PATIENCE_S * may_wait):
            return False
        self._wanted[task.serial] = task.number
        send(end, task)
        return True

    def start_check(self, task: Task, worker_id: int, is_fresh: bool = False) -> None:
        """One that `is_fresh` sees the dataset as it is now, not as the template has it."""
        self._wanted[task.serial] = task.number
        (self._start if is_fresh else partial(send, self._control))([Role(worker_id, None, task)])

    def forget(self, task: Task) -> None:
        self._wanted.pop(task.serial, None)
        self._replies.pop(task.serial, None)

    def has_reply(self, task: Task) -> bool:
        return task.serial in self._replies

    def take(self, task: Task) -> Reply:
        """Waits for it."""
        waited_s = idle_s = 0.0  # by polls, since the clock runs on while a job is suspended
        self._front = task.number
        if self._pins_ahead:
            with suppress_own(OSError):  # it has enough to read
                send(self._far[0], None, socket.MSG_DONTWAIT)  # wakes the reader
        while not (reply := self._replies.get(task.serial) or self._replies.get(_FAILURE)):
            try:
                arrival = self._arrivals.get(timeout=_POLL_S)
                if arrival.serial in self._wanted or arrival.serial == _FAILURE:
                    self._replies[arrival.serial] = arrival
            except queue.Empty:
                waited_s += _POLL_S
                idle_s = 0.0 if self._is_active() else idle_s + _POLL_S
                self._check_patience(waited_s, idle_s)
        self.forget(task)
        if reply.problem:
            raise LeaveAlone(reply.problem)
        self._slowest_s = max(self._slowest_s, reply.cost.wall_ns / 1e9 if reply.cost else 0)
        return reply

    def _is_active(self) -> bool:
        """Whether anything has computed or woken since the last call."""
        before = self._running.copy()
        if None in before.values():  # at the last call, so its farewell would have come by now
            raise LeaveAlone(_DIED)
        now = {pid: processes.activity(pid, before) for pid in before}
        self._running.update((pid, now[pid]) for pid in now if pid in self._running)
        return now != before or self.job.start_method != "fork"

    def _check_patience(self, waited_s: float, idle_s: float) -> None:
        if waited_s > self._timeout_s > 0:
            raise LeaveAlone(f"a batch took over {self._timeout_s:g} s; raise the loader's timeout")
        if max(idle_s - _IDLE_PATIENCE_S, waited_s - _BUSY_PATIENCE_S) > 10 * self._slowest_s:
            self._kill()
            raise LeaveAlone(_HANGS.format(waited_s))

    def _kill(self) -> None:
        children = filter(processes.is_running, self.children)
        for pid in [*self._running, *(each.pid for each in children)]:
            with suppress_own(OSError):
                if os.getpgid(pid) == os.getpgrp():  # else it has ended, and its pid is another's
                    os.kill(pid, signal.SIGKILL)

    def close(self) -> None:
        """Does not wait, and takes no lock: the garbage collector may call it on any thread."""
        self._wanted, self._replies, self._arrivals = {}, {}, queue.SimpleQueue()
        with suppress_own(OSError):  # the reader has closed them, or a fork has
            for end in (*self._queues, self._control):
                end.shutdown(socket.SHUT_RDWR)
        if not self.reader.ident:
            self._close_sockets()

    def _close_sockets(self) -> None:
        for end in (self._control, *self._queues, *self._far):
            end.close()

    def _close_at_exit(self) -> None:
        """A thread that is inside PyTorch then would abort the process, and a stalled worker would
        outlive it. Stock, too, cuts a fetch short on Ctrl-C, or if it is in a worker."""
        is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
        is_urgent = is_interrupted or self.job.scripts_count
        try:
            self.close()
            wait_for(self.reader, _IDLE_PATIENCE_S if is_urgent else _BUSY_PATIENCE_S)
        finally:
            self._kill()
        wait_for(self.reader, _IDLE_PATIENCE_S)

    def holds_file_lock(self) -> bool:
        """Judged by the oldest worker that has fetched: the look takes a millisecond for each."""
        fetchers = [pid for pid in list(self._running) if pid in self._fetchers]
        return any(map(processes.holds_file_lock, fetchers[:1]))

    def _wait_for_children(self) -> None:
        """A fetch may finish while it gets anywhere: killed, it could leave half a cached file.
        Where the script has workers, it gets as long as PyTorch may give those."""
        deadline = time.monotonic() + (
            self.job.scripts_count * _IDLE_PATIENCE_S or _BUSY_PATIENCE_S
        )
        for child in self.children:
            while processes.is_running(child, _IDLE_PATIENCE_S):
                before = self._running
                now = {pid: processes.activity(pid, before) for pid in before}
                self._running = {pid: activity for pid, activity in now.items() if activity}
                if self._running == before or time.monotonic() > deadline:
                    self._kill()

    def _read(self) -> None:
        unpinned: list[Reply] = []
        try:
            while message := self._control.recv(LONGEST):
                self._open(message, unpinned)
                self._pin_those_due(unpinned)
        except BaseException as error:  # the loop will meet it for itself
            self._arrivals.put(Reply(_FAILURE, reason_of(error)))
        self._wait_for_children()
        self._close_sockets()
        self._arenas.clear()
        self._at_exit.cancel()

    def _open(self, message: bytes, unpinned: list[Reply]) -> None:
        start_ns = time.thread_time_ns()
        ahead.begin_collecting()
        reply = pickle.loads(message)
        if type(reply) is Presence and reply.is_running:
            self._running[reply.pid] = ()
            self._starting.discard(reply.arena)
        elif type(reply) is Presence:
            del self._running[reply.pid]
            self._arenas.pop(reply.arena, None)
        elif reply and isinstance(reply.batch, ExceptionWrapper):
            raise LeaveAlone("a batch could not be mapped; raise the job's memory limit")
        elif reply:
            self._fetchers.add(reply.pid)
            reply = reply._replace(receive_ns=time.thread_time_ns() - start_ns)
            (unpinned.append if self._pins_ahead and reply.cost else self._deliver)(reply)

    def _pin_those_due(self, unpinned: list[Reply]) -> None:
        wanted = self._wanted.copy()
        unpinned[:] = sorted(each for each in unpinned if each.serial in wanted)
        while unpinned and wanted[unpinned[0].serial] <= self._front + self._pins_ahead:
            torch.cuda.set_device(self._device)
            ahead.begin_collecting()
            batch = stage.pin(unpinned[0].batch, Entry(self.job.config.slot))
            self._deliver(unpinned.pop(0)._replace(batch=batch))

    def _deliver(self, reply: Reply) -> None:
        offer = ahead.take_offer()
        if self._uploads and reply.cost and reply.serial in self._wanted:
            self._uploads.add(reply.serial, offer)
        self._arrivals.put(reply)

"""Starts a process of feedshim's own, apart from the program's signals, files and threads."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import glob
import logging
import multiprocessing
import os
import re
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Collection, Iterator
from typing import Any, Callable

import torch

from .. import native, remote
from ..bridge import library
from ..safety import inherited
from ..signals import is_from_signal_handler, suppress_own
from ..worker_memory import read_table

_TICKS_OF_WORK = 20  # a worker that hangs takes minutes to use as many, on its sampling thread
# A batch task never preempts the threads that feed the GPU. With a longer slice than theirs, it is
# also preempted as soon as they wake. Its share of the CPU stays the same. A lower priority, or
# keeping off the loop's CPUs, gains nothing: workers still slow the loop through shared cores.
_TIME_SLICE_NS = 50_000_000
# No timer survives a fork, so these come from a fetch's own, as when it limits a read's time.
_TIMER_SIGNALS = {signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF}
# An entry of warnings.filters, for what Python 3.12 says of a fork beside threads.
_IGNORE_FORK_WARNING = ("ignore", re.compile(".* is multi-threaded"), DeprecationWarning, None, 0)

is_inside = False  # this is such a process, so a loader that a fetch uses gets no workers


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


def enter(descriptors: set[int], sharers: int, main: Callable[[], None]) -> None:
    """A new process's first code. `sharers`: how many workers of the script's would have shared
    what it inherits. What they share already is safe to share further."""
    global is_inside
    is_inside = True
    gc.freeze()  # the parent's garbage may hold CUDA memory or temporary files
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - _TIMER_SIGNALS:
        if callable(signal.getsignal(number)):  # such as one that saves a checkpoint
            signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    torch.set_num_threads(1)  # the parent's OpenMP threads are gone
    inherited.part_from_parent(descriptors, may_share=sharers > 1)
    if not sharers:
        inherited.protect_shared_memory()
    with contextlib.suppress(OSError):
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            native.schedule_as_batch(_TIME_SLICE_NS)
    with contextlib.suppress(OSError, EOFError):  # the training process has hung up
        main()


class _Entry:
    """Stands for `enter`, and brings the layer to a spawned process before its arguments."""

    __call__ = staticmethod(enter)

    def __reduce__(self) -> Any:
        return remote.reduce_to("added.processes", "_Entry")


def start(method: str, sharers: int, main: Callable[[], None], ends: list[socket.socket]) -> Any:
    """Runs `main` in a new process, which may use the sockets `ends`. The caller must join it."""
    context: Any = multiprocessing.get_context(method)
    descriptors = set(inherited.open_descriptors() if method == "fork" else ())
    others = descriptors - {end.fileno() for end in ends}
    process = context.Process(target=_Entry(), args=(others, sharers, main))
    with _without_fork_warning(), _keeping_interruptions():
        process.start()
        # Else multiprocessing would wait for it at exit, also in any child that the program forks.
        vars(multiprocessing.process)["_children"].discard(process)
    return process


def is_running(process: Any, after_s: float = 0.0) -> bool:
    """Reaps it if it ends by then. `is_alive` alone stays true for one that something else has
    reaped, as when the program ignores SIGCHLD."""
    process.join(after_s)
    return process.is_alive() and os.path.exists(f"/proc/{process.pid}")


def keep_out_of_sight() -> None:
    """For a process whose work the program has not asked for. It prints nothing, and does not keep
    the workers from reusing the blocks of the batches that were waiting at its fork."""
    library.arenas_drop_holds()
    logging.disable()
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _children(pid: int) -> list[int]:
    with suppress_own(OSError), open(f"/proc/{pid}/task/{pid}/children", "rb") as file:
        return list(map(int, file.read().split()))
    return []


def holds_file_lock(pid: int) -> bool:
    """Its own or an inherited one, as HDF5 takes on any open file."""
    for path in glob.glob(f"/proc/{pid}/fdinfo/*"):
        with suppress_own(OSError), open(path, "rb", buffering=0) as file:
            if b"\nlock:" in file.read(4096):
                return True
    return False


def activity(pid: int, pool: Collection[int]) -> tuple[int, int] | None:
    """Its CPU time, and how often its main thread has slept; None if it has ended. While it has
    a child outside the pool, such as ffmpeg, it counts as computing."""
    with suppress_own(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        state, *fields = file.read().rpartition(b")")[2].split()
        sleeps = read_table(f"/proc/{pid}/status").get("voluntary_ctxt_switches", 0)
        is_busy = state in b"RD" or any(child not in pool for child in _children(pid))
        ticks = time.monotonic_ns() if is_busy else int(fields[10]) + int(fields[11])
        return None if state == b"Z" else (ticks // _TICKS_OF_WORK, sleeps)
    return None

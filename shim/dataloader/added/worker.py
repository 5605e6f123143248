"""An added worker, from the fork on: fetches what it is asked for, and says when that is unsafe."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import io
import os
import pickle
import random
import select
import signal
import socket
import sys
import zlib
from collections.abc import Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.data import _DatasetKind
from torch.utils.data._utils import worker as stock_worker

from .. import native
from ..bridge import library
from ..fetcher import FetchConfig, Worker
from ..safety import fork_errors, inherited as handles
from ..safety.changes import ChangeDetector
from ..safety.snapshot import is_only_opened, is_only_set_up
from . import LeaveAlone
from .memory import own_private_bytes
from .seeds import Seeds, process_generators

_PARENT_CHECK_MS = 5000
_KEPT_HEAP = 256 << 20  # worth 5% of a fetch of JPEGs, and a third of one that only converts
# A batch task never preempts the threads that feed the GPU. With a longer slice than theirs, it is
# also preempted as soon as they wake. Its share of the CPU stays the same.
_TIME_SLICE_NS = 50_000_000
# No timer survives a fork, so these come from a fetch's own, as when it limits a read's time.
_TIMER_SIGNALS = {signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF}


class Job(NamedTuple):
    """What all of a loader's workers inherit."""

    dataset: Any
    collate: Any
    is_batched: bool
    scripts_count: int  # the loader's own num_workers
    worker_init: Any
    base_seed: int
    slot: int  # of the loader's entry in the report
    pins: bool
    seeds: Seeds

    def detector(self) -> ChangeDetector:
        return ChangeDetector({"dataset": self.dataset, "collate_fn": self.collate})


class Task(NamedTuple):
    serial: int
    epoch: int
    number: int  # of the batch in its epoch
    indices: Any
    is_trial: bool


class Findings(NamedTuple):
    """Of a trial."""

    draws_random: bool
    worker_bytes: int


class Reply(NamedTuple):
    serial: int
    problem: str | None
    batch: Any = None  # a Message, which unpickles to the batch
    cost: Any = None
    findings: Findings | None = None
    drawn: tuple[int, ...] = ()  # the generators that the fetch drew from


class _Digest(pickle.Pickler):
    """Pickles a batch with each tensor reduced to a checksum."""

    def reducer_override(self, thing: Any) -> Any:
        if not isinstance(thing, torch.Tensor):
            return NotImplemented
        if not thing.is_cpu or thing.layout is not torch.strided or thing.is_nested:
            return tuple, ()
        dense = thing.detach().as_subclass(torch.Tensor).contiguous()
        size = dense.numel() * dense.element_size()
        checksum = zlib.crc32(native.view(dense.data_ptr(), size)) if size else 0
        return tuple, ((*dense.shape, checksum),)


def _digest(batch: Any) -> int:
    file = io.BytesIO()
    pickler = _Digest(file)
    pickler.fast = True  # no memo: equal strings need not be one object
    with _sending():
        pickler.dump(batch)
    return zlib.crc32(file.getbuffer())


@contextlib.contextmanager
def _sending() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LeaveAlone(f"its batches cannot be sent between processes: {error}") from None


def _explain(error: BaseException) -> str:
    if isinstance(error, LeaveAlone):
        return str(error)
    described = f"a fetch in a worker raised {type(error).__name__}: {error}"
    return fork_errors.explain(error) or described


class _Server:
    def __init__(
        self, job: Job, detector: ChangeDetector, number: int, config: FetchConfig
    ) -> None:
        self._job, self._detector = job, detector
        numpy_random = getattr(sys.modules.get("numpy"), "random", None)
        if job.scripts_count:
            own_id = number % job.scripts_count
            random.seed(job.base_seed + own_id)
            torch.default_generator.manual_seed(job.base_seed + own_id)
            if numpy_random:
                numpy_random.seed(stock_worker._generate_state(job.base_seed, own_id))
            self._pose_as(own_id)
            if job.worker_init:
                job.worker_init(own_id)
                if path := detector.find_change(is_thorough=True, ignore=is_only_set_up):
                    raise LeaveAlone(f"its worker_init_fn changes {path}, so its workers differ")
                self._detector = job.detector()
            job.seeds.add([*process_generators(), *self._detector.generators])
        job.seeds.add_unseeded(process_generators())
        self._caught_errors = fork_errors.CaughtErrors()
        self._fetcher = _DatasetKind.create_fetcher(
            _DatasetKind.Map, job.dataset, job.is_batched, job.collate, False
        )
        self._fetch = Worker(config, 0, samples_functions=number == 0).wrap(self._fetcher)

    def _pose_as(self, own_id: int) -> None:
        """The dataset sees the workers that the script asked for, however many there are."""
        job = self._job
        stock_worker._worker_info = stock_worker.WorkerInfo(
            id=own_id,
            num_workers=job.scripts_count,
            seed=job.base_seed + own_id,
            dataset=job.dataset,
        )

    def _seed(self, task: Task) -> dict[int, bytes]:
        self._job.seeds.seed_batch(task.epoch, task.number)
        return self._job.seeds.states()

    def _check_unchanged(self, is_thorough: bool) -> None:
        if path := self._detector.find_change(is_thorough, is_only_opened):
            raise LeaveAlone(f"a fetch changes {path}, which each worker would keep for itself")

    @contextlib.contextmanager
    def _noticing_errors(self, is_trial: bool) -> Iterator[None]:
        try:
            with self._caught_errors.noticed(is_trial):
                yield
        finally:
            if self._caught_errors.reason:  # also in place of any error that the dataset made of it
                raise LeaveAlone(self._caught_errors.reason)

    def _try_out(self, task: Task) -> tuple[int, bool]:
        """An extra fetch of the batch: its digest, and whether it drew random numbers."""
        states = self._seed(task)
        with self._noticing_errors(is_trial=True), contextlib.redirect_stdout(io.StringIO()):
            batch = self._fetcher.fetch(pickle.loads(pickle.dumps(task.indices)))
        self._check_unchanged(is_thorough=True)
        return _digest(batch), states != self._job.seeds.states()

    def answer(self, task: Task) -> bytes:
        trial = self._try_out(task) if task.is_trial else None
        states = self._seed(task)
        with self._noticing_errors(is_trial=False):
            message = self._fetch(task.indices)
        self._check_unchanged(task.is_trial)
        if trial and _digest(message.batch) != trial[0]:
            raise LeaveAlone(
                "two fetches of one batch with one seed differ: the dataset reads in sequence, "
                "or has a random generator that feedshim cannot find"
            )
        findings = Findings(trial[1], own_private_bytes()) if trial else None
        with _sending():
            storages = list(map(StorageWeakRef, message.pack()))
        if not self._job.scripts_count and not all(each.expired() for each in storages):
            raise LeaveAlone(
                "its batches are the dataset's own tensors, or views of them, which a worker "
                "could only copy; return clones"
            )
        if message.packed and message.packed.lacked_memory:
            raise LeaveAlone("a worker could get no block of shared memory for a batch")
        drawn = tuple(key for key, now in self._job.seeds.states().items() if now != states[key])
        with _sending():
            reply = Reply(task.serial, None, message, message.cost, findings, drawn)
            return bytes(ForkingPickler.dumps(reply))


def _leave_parent(inherited: list[int]) -> None:
    gc.freeze()  # the parent's garbage may hold CUDA memory or temporary files
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - _TIMER_SIGNALS:
        if callable(signal.getsignal(number)):  # such as one that saves a checkpoint
            signal.signal(number, signal.SIG_DFL if number == signal.SIGCHLD else signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    handles.part_from_parent(inherited)
    native.keep_freed_heap(_KEPT_HEAP)
    torch.set_num_threads(1)  # the parent's OpenMP threads are gone
    with contextlib.suppress(OSError):
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            native.schedule_as_batch(_TIME_SLICE_NS)


def _next_task(link: socket.socket, parent: int) -> Task | None:
    poller = select.poll()
    poller.register(link, select.POLLIN)
    while not poller.poll(_PARENT_CHECK_MS):
        if os.getppid() != parent:
            return None
    length = int.from_bytes(link.recv(8, socket.MSG_WAITALL), "little")
    message = bytearray()
    while len(message) < length and (part := link.recv(length - len(message))):
        message += part
    task: Task | None = pickle.loads(message) if length and len(message) == length else None
    return task


def encode_task(task: Task) -> bytes:
    message = pickle.dumps(task)
    return len(message).to_bytes(8, "little") + message


def serve(
    job: Job,
    detector: ChangeDetector,
    number: int,
    arena: tuple[int, int],
    link: socket.socket,
    inherited: list[int],
) -> None:
    parent, server = os.getppid(), None
    # Under `auto`, spare cores get more workers, and so no threads that decode ahead.
    cpus = library.cpu_share() if library.takes_shortcuts() else 0
    workers = max(1, min(library.workers_to_add(), cpus), job.scripts_count)
    config = FetchConfig(job.slot, parent, False, (arena,), cpus, workers)
    with contextlib.suppress(OSError):  # the training process has hung up
        _leave_parent(inherited)
        while task := _next_task(link, parent):
            try:
                server = server or _Server(job, detector, number, config)
                reply = server.answer(task)
            except BaseException as error:  # SystemExit too: the loop will meet it for itself
                reply = pickle.dumps(Reply(task.serial, _explain(error)))
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            link.sendall(reply, socket.MSG_NOSIGNAL)

"""Inside a process of the pool: a worker, a check, or the template that starts those."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import random
import select
import signal
import sys
from functools import partial
from multiprocessing.reduction import ForkingPickler
from socket import MSG_NOSIGNAL, socket
from typing import Any

import torch
from torch.utils.data import _DatasetKind
from torch.utils.data._utils import worker as stock_worker

from .. import native
from ..fetcher import Worker
from ..safety import fork_errors
from ..safety.contents import Contents
from ..safety.digest import Digest
from ..transport import sender
from . import LeaveAlone, processes
from .memory import own_private_bytes
from .messages import Job, Presence, Reply, Role, Task, poll, receive, send
from .seeds import all_generators

_KEPT_HEAP = 256 << 20  # worth 5% of a fetch of JPEGs, and a third of one that only converts
_CRASHED = (
    "a fetch crashed in a worker, or wrote to memory that it shares with the training process (a "
    "lock, LMDB's readers); open such things inside __getitem__"
)
_RAISED = "a fetch in a worker raised {!r:.90}; if only there, set it up inside __getitem__"
_CHANGES = "a fetch changes {}, in its worker alone; if that is harmless, set num_workers yourself"
_NOT_COPIED = "a batch holds the dataset's own {}, which the loop might change; return copies"
_UNSENDABLE = "its batches cannot be sent between processes ({!s:.90}); return what can be pickled"


class _WatchedInfo(stock_worker.WorkerInfo):
    """While nothing has asked which worker this is, any worker can stand in for any other."""

    was_read = False

    def __getattribute__(self, name: str) -> Any:
        if name in ("id", "seed") and "<feedshim>" not in sys._getframe(1).f_code.co_filename:
            _WatchedInfo.was_read = True
        return super().__getattribute__(name)


def _pickled(pickler: Any, *arguments: Any) -> Any:
    try:
        return pickler(*arguments)
    except Exception as error:
        raise LeaveAlone(_UNSENDABLE.format(error)) from None


class _Server:
    def __init__(self, job: Job, role: Role) -> None:
        self._job, self._role = job, role
        native.keep_freed_heap(_KEPT_HEAP)
        numpy_random = getattr(sys.modules.get("numpy"), "random", None)  # which loads it
        if job.scripts_count:
            self._set_up_as_pytorch_does(numpy_random)
        job.seeds.add_unseeded(all_generators())
        self._caught = fork_errors.CaughtErrors(may_trace=role.check is not None)
        config = job.config._replace(arenas=(role.arena,) if role.arena else ())
        fetching = job.dataset, job.is_batched, job.collate, False
        self._fetcher = _DatasetKind.create_fetcher(_DatasetKind.Map, *fetching)
        self._fetch_message = Worker(config, 0, role.samples_functions).wrap(self._fetcher)

    def _set_up_as_pytorch_does(self, numpy_random: Any) -> None:
        job, role = self._job, self._role
        vars(multiprocessing.current_process())["_config"]["daemon"] = True
        # Without a worker_init_fn, workers may stand in for each other, so all need the same roots.
        own_id = role.number if job.worker_init else 0
        self._pose_as(own_id)
        random.seed(job.base_seed + own_id)
        if numpy_random:
            numpy_random.seed(stock_worker._generate_state(job.base_seed, own_id))
        if job.worker_init:
            job.worker_init(own_id % job.scripts_count)
        generators = all_generators(*Contents(job.dataset, job.collate).generators)
        # Checks compare workers in all but the generators that worker_init_fn may seed.
        (job.seeds.add_unseeded if role.check and job.worker_init else job.seeds.add)(generators)

    def _pose_as(self, own_id: int) -> None:
        """The dataset sees the workers that the script asked for, however many there are."""
        job, count, seed = self._job, self._job.scripts_count, self._job.base_seed + own_id
        torch.default_generator.manual_seed(seed)
        info = _WatchedInfo(id=own_id % count, num_workers=count, seed=seed, dataset=job.dataset)
        stock_worker._worker_info = info

    def _fetch(self, task: Task, is_reversed: bool = False) -> Reply:
        job, role, seeds = self._job, self._role, self._job.seeds
        if job.scripts_count and not job.worker_init:
            self._pose_as(role.number if role.check else task.number % job.scripts_count)
        seeds.seed_batch(task.epoch, task.number)
        states = seeds.states() if job.detector else {}
        indices = pickle.loads(task.indices)
        indices = [*indices][::-1] if is_reversed and job.is_batched else indices
        try:
            message = self._fetch_message(indices)
        finally:
            if reason := self._caught.find_reason():  # also in place of what the dataset raised
                raise LeaveAlone(reason)
        if job.detector and (path := job.detector.find_change(True, task.wants_digest)):
            raise LeaveAlone(_CHANGES.format(path))
        # What a fetch draws once and then caches shows only here.
        self._states_after = seeds.states() if job.detector else {}
        drawn = tuple(dict(self._states_after.items() - states.items()))
        return Reply(task.serial, None, message, message.cost, drawn, _WatchedInfo.was_read)

    def _digest(self, reply: Reply) -> tuple[Digest, tuple[object, ...]]:
        """Of the fetch that has just ended."""
        digest = _pickled(Digest, reply.batch.batch)
        return digest, (digest.value, *self._states_after.values())

    def check(self, task: Task) -> Reply:
        (first, *others), values = zip(
            *(self._digest(self._fetch(task, r)) for r in task.reversals)
        )
        kept = [
            each for d in others for key, each in first.changeable.items() if key in d.changeable
        ]
        if kept and not self._job.scripts_count:
            raise LeaveAlone(_NOT_COPIED.format(type(kept[0]).__name__))
        return Reply(task.serial, digests=values, private_bytes=own_private_bytes())

    def answer(self, task: Task) -> Reply:
        reply = self._fetch(task)
        message = reply.batch
        digests = (self._digest(reply)[1],) if task.wants_digest else ()
        _pickled(message.pack)
        if message.packed.lacked_memory:
            raise LeaveAlone("a worker ran short of memory or mappings; raise the job's limits")
        return reply._replace(digests=digests, pid=os.getpid())


def _work(job: Job, role: Role, control: socket, tasks: socket) -> None:
    def report_crash(_: int) -> None:
        with contextlib.suppress(Exception):
            send(control, Reply(task.serial, _CRASHED))
            poll(control, select.POLLRDHUP, 3600)  # the loop still gets the batches before this one
        os._exit(1)

    native.on_segmentation_fault(report_crash)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    server = None
    task: Task
    for task in [role.check] if role.check else iter(partial(receive, tasks), None):
        try:
            server = server or _Server(job, role)
            reply = ForkingPickler.dumps((server.check if role.check else server.answer)(task))
        except BaseException as error:  # SystemExit too: the loop will meet it for itself
            problem = str(error) if isinstance(error, LeaveAlone) else _RAISED.format(error)
            reply = ForkingPickler.dumps(Reply(task.serial, fork_errors.explain(error) or problem))
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        control.send(reply, MSG_NOSIGNAL)


def _start_all(job: Job, roles: list[Role], ends: list[socket]) -> None:
    """Each fork starts half of the rest, so their number doubles in the time of one."""
    native.adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps them
    method = "fork" if job.start_method == "fork" else "spawn"  # a fork server would outlive this
    while roles:
        share = (len(roles) + 1) // 2 if method == "fork" else 1
        processes.start(method, job.scripts_count, partial(serve, job, roles[:share], ends), ends)
        roles = roles[share:]


def serve(job: Job, roles: list[Role], ends: list[socket]) -> None:
    """Takes the last of the roles, and starts the others. With none, this is the template: it runs
    nothing of the dataset, so late workers start as the first ones did."""
    control, *queues = ends
    for end in ends:
        end.setblocking(True)  # a spawned process has applied the program's default
    try:
        while not roles:
            _start_all(job, receive(control), ends)
    except EOFError:
        while True:
            os.wait()  # until it raises, as no child is left
    *others, role = roles
    _start_all(job, others, ends)
    if role.check:
        processes.keep_out_of_sight()
    send(control, Presence(os.getpid(), role.arena, True))
    _work(job, role, control, queues[role.number % len(queues)])
    sender.keep_messages()
    send(control, Presence(os.getpid(), role.arena, False))

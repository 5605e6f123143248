"""What the training process and its added workers tell each other.

The sockets keep messages whole, so many processes can read one, or write to one.
"""

from __future__ import annotations

import os
import pickle
import select
import socket
import weakref
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

from ..fetcher import FetchConfig
from ..safety.changes import ChangeDetector
from . import LeaveAlone
from .seeds import Seeds

LONGEST = 400_000  # bytes in a message; about what Linux allows by default

Digests = tuple[tuple[object, ...], ...]  # for each fetch: of its batch, and of generators after it

_near_ends: weakref.WeakSet[socket.socket] = weakref.WeakSet()


class Job(NamedTuple):
    """What every process of a pool is given."""

    dataset: Any
    collate: Any
    is_batched: bool
    scripts_count: int  # the loader's own num_workers
    worker_init: Any
    base_seed: int
    start_method: str
    config: FetchConfig
    seeds: Seeds
    detector: ChangeDetector | None = None  # where the script has no workers


class Task(NamedTuple):
    serial: int
    epoch: int
    number: int  # of the batch in its epoch
    indices: bytes  # pickled
    wants_digest: bool
    reversals: tuple[bool, ...] = (False, False)  # for each fetch of a check: indices backwards?


class Role(NamedTuple):
    """Of a new process: a worker, with its arena's address; or a check, with its one task."""

    number: int  # of its queue, and its id if it keeps one
    arena: tuple[int, int] | None
    check: Task | None = None
    samples_functions: bool = False


class Presence(NamedTuple):
    """A process's first message, and its last."""

    pid: int
    arena: tuple[int, int] | None
    is_running: bool


class Reply(NamedTuple):
    serial: int
    problem: str | None = None
    batch: Any = None  # a Message, which unpickles to the batch
    cost: Any = None
    drawn: tuple[int, ...] = ()  # the generators that the fetch drew from
    has_read_id: bool = False  # the dataset has asked which worker it is in
    digests: Digests = ()
    pid: int = 0  # of the worker that has fetched the batch
    private_bytes: int = 0  # of a check's process
    receive_ns: int = 0  # CPU time in the training process


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The training process's end, which every fork closes, and the far one."""
    ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    for end in ends:
        end.setblocking(True)  # whatever the program's default
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, LONGEST)
    _near_ends.add(ends[0])
    return ends


def _close_near_ends() -> None:
    for end in list(_near_ends):
        end.close()


os.register_at_fork(after_in_child=_close_near_ends)


def send(end: socket.socket, message: object, flags: int = 0) -> None:
    if len(data := ForkingPickler.dumps(message)) > LONGEST:
        raise LeaveAlone("a batch has too many indices to send; set num_workers yourself")
    end.send(data, flags | socket.MSG_NOSIGNAL)


def poll(end: socket.socket, events: int, timeout_s: float) -> bool:
    poller = select.poll()
    poller.register(end, events)
    return bool(poller.poll(timeout_s * 1000))


def receive(end: socket.socket) -> Any:
    """Raises EOFError once the pair is shut down, even if messages are left."""
    message = end.recv(LONGEST)
    return pickle.loads(b"" if poll(end, select.POLLRDHUP, 0) else message)

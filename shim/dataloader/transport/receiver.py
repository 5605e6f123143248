"""The training process's end of the transport. A message is read on whichever thread PyTorch reads
its queue, or in a child that has gone on with the iterator."""

from __future__ import annotations

import ctypes
import multiprocessing
import pickle
import threading
import time
from typing import Any

import torch
from torch._utils import ExceptionWrapper

from .. import native
from ..bridge import library, without_gil
from ..measure import FetchCost
from ..state import Entry
from . import PackedBatch, ahead, leases, stage

NO_ARENA = "feedshim cannot make a memory file for its batches; see ulimit -n and ulimit -f"
_NO_MEMORY = "some batches travelled PyTorch's way, since a worker could get no block for them"

_unpacking = threading.local()


def find_obstacle() -> str | None:
    """Why this process's workers must not have arenas."""
    # That strategy lets a process end before a batch that it has sent on is read. A memory file
    # ends with it, and a child is likely to: its parent may join it first.
    if leases.uses_names() and multiprocessing.parent_process():
        return "it uses the file_system strategy in a child process; use the default strategy"
    return leases.prepare()


class Arena:
    """The memory file for one worker. Its id is 0 if none could be made."""

    def __init__(self) -> None:
        self._close, self.id = without_gil.arenas_close, 0
        descriptor = ctypes.c_int()
        self.id = library.arenas_open(ctypes.byref(descriptor))
        self.address = self.id, descriptor.value

    def has_worker(self) -> bool:
        return bool(library.arenas_has_worker(self.id))

    def rest(self) -> None:
        """Between epochs, it keeps one batch's idle blocks."""
        without_gil.arenas_rest(self.id)

    def close(self) -> None:
        number, self.id = self.id, 0
        if number:
            self._close(number)

    __del__ = close


def storage_at(index: int) -> leases.Storage:
    """Stands for a storage in a batch's pickle."""
    return _unpacking.storages[index]


def tensor_at(index: int, dtype: Any, *layout: Any) -> Any:
    """What PyTorch's rebuild_tensor comes to for a plain tensor, in a quarter of the time."""
    return torch.empty(0, dtype=dtype, device="cpu").set_(_unpacking.storages[index], *layout)


def _load(packed: PackedBatch, entry: Entry, storages: list[leases.Storage]) -> Any:
    outer, _unpacking.storages = getattr(_unpacking, "storages", None), storages
    try:
        if packed.pickle:
            return pickle.loads(packed.pickle)
        start_ns, size = time.perf_counter_ns(), storages[-1].nbytes()  # a long one, in a block
        batch = pickle.loads(native.view(storages[-1].data_ptr(), size))
        entry.add(b"unpickle_s", time.perf_counter_ns() - start_ns)
        entry.add(b"pickled_bytes", size)
        return batch
    finally:
        _unpacking.storages = outer


def _unpack(packed: PackedBatch, entry: Entry, is_for_the_loop: bool) -> Any:
    receive, arena = library.leases_receive, packed.arena
    storages: Any = [leases.storage_of(receive(arena, *place), True) for place in packed.storages]
    if any(storage is None for storage in storages):
        # PyTorch raises it in the loop, if there still is one.
        error = RuntimeError("unable to map a batch: no memory is left, or its worker has ended")
        return ExceptionWrapper((RuntimeError, error, None), where="in the DataLoader")
    if is_for_the_loop:
        ahead.note(storages if packed.pickle else storages[:-1], is_pinned=False)
    return ahead.load_when_due(_load, packed, entry, storages)


def deliver(slot: int, pins: bool, cost: Any, fields: Any, batch: Any) -> Any:
    """What a Message unpickles to."""
    entry = Entry(slot)
    entry.add_fetch(FetchCost(*cost))
    largest = 0
    if fields:
        packed = PackedBatch(*fields)
        batch = _unpack(packed, entry, not pins)
        largest = max((size for _, size in packed.storages), default=0)
        entry.add(b"handed_over")
        entry.add(b"blocks_made", packed.blocks_made)
        entry.add(b"blocks_reused", packed.blocks_reused)
        if packed.lacked_memory:
            entry.leave_alone(_NO_MEMORY)
    if pins:
        stage.expect(entry, largest)
    return batch

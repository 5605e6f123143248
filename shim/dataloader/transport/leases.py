"""Storages whose memory is a block. They answer as the shared storages that PyTorch would have
made, and stay where they are when they are sent on to another process. leases.h has their lifetime.
"""

from __future__ import annotations

import ctypes
import functools
import os
from multiprocessing import queues, reduction, resource_sharer, util
from typing import Any, Callable

import torch
from torch.multiprocessing import reductions

from .. import remote
from ..bridge import library

Storage = Any

_CAPSULE_NAME = b"dltensor"  # a capsule keeps only its address
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_reduce_as_stock = reductions.reduce_storage
_kept_blocks: list[tuple[Any, Storage]] = []  # see _move_out


def storage_of(lease: int | None) -> Storage | None:
    if not lease:
        return None
    storage = torch._C._from_dlpack(_new_capsule(lease, _CAPSULE_NAME, None)).untyped_storage()
    library.leases_set_storage(lease, storage._cdata)
    return storage


def adopt(holder: int, offset: int, size: int) -> Storage | None:
    """A storage that another process has sent."""
    return None if prepare() else storage_of(library.leases_adopt(holder, offset, size))


class _Offer:
    """A storage that has been pickled. The other process asks this one's resource sharer for its
    descriptor, as it does for PyTorch's own. Until then, the storage lives."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._at_exit: Any = None
        self.ticket = object.__new__(resource_sharer.DupFd)
        vars(self.ticket)["_id"] = vars(resource_sharer)["_resource_sharer"].register(
            self._send, self._close
        )

    def make_spare(self) -> Storage:
        """A copy, which stands in if this process ends before its message is read."""
        spare = torch.UntypedStorage._new_using_filename_cpu(self._storage.nbytes())
        # By name: a forked child that dropped the storage itself would delete its file.
        self._at_exit = util.Finalize(None, self._update, spare._share_filename_cpu_(), None, -10)
        return spare.copy_(self._storage)

    def _update(self, *name: Any) -> None:
        torch.UntypedStorage._new_shared_filename_cpu(*name).copy_(self._storage)

    def _send(self, connection: Any, pid: int) -> None:
        holder = library.leases_hold(self._storage._cdata)
        if holder < 0:
            raise OSError("cannot share a batch with another process: too many open files")
        try:
            reduction.send_handle(connection, holder, pid)
        finally:
            os.close(holder)

    def _close(self) -> None:
        if self._at_exit:
            self._at_exit.cancel()
        self._storage = None


def reduce_storage(storage: Storage) -> Any:
    """In place of PyTorch's, which would move the storage under the loop's feet."""
    offset = library.leases_offset(storage._cdata)
    if not offset:
        return _reduce_as_stock(storage)
    offer = _Offer(storage)
    may_end_first = torch.multiprocessing.get_sharing_strategy() == "file_system"
    spare = offer.make_spare() if may_end_first else None
    return remote.reduce_to(remote.rebuild_storage, offer.ticket, offset, storage.nbytes(), spare)


def _move_out(storage: Storage, stock: Callable[[], Any]) -> Any:
    """For a library that asks for a storage's file itself. PyTorch then moves the storage into one.
    Its block stays, for any NumPy array that still points there."""
    keeper = storage.clone()
    library.leases_swap(keeper._cdata, keeper.data_ptr(), storage._cdata)
    _kept_blocks[:] = [pair for pair in _kept_blocks if not pair[0].expired()]
    _kept_blocks.append((reductions.StorageWeakRef(storage), keeper))
    return stock()


def _override(name: str, method: Callable[[Storage, Callable[[], Any]], Any]) -> None:
    stock = getattr(torch.UntypedStorage, name)

    @functools.wraps(stock)
    def dispatch(self: Storage, *arguments: Any, **options: Any) -> Any:
        if library.leases_offset(self._cdata):
            return method(self, lambda: stock(self, *arguments, **options))
        return stock(self, *arguments, **options)

    setattr(torch.UntypedStorage, name, dispatch)


@functools.cache
def prepare() -> str | None:
    """Once in each process that may have leases. Returns what stands in their way."""
    pickler: Any = reduction.ForkingPickler
    is_pythons = getattr(pickler.dumps, "__globals__", None) is vars(reduction)
    if not is_pythons or vars(queues)["_ForkingPickler"] is not pickler:
        return "the program has replaced multiprocessing's pickler"
    reducer = pickler._extra_reducers.get(torch.UntypedStorage)  # None: it is pickled by value
    if reducer and getattr(reducer, "__globals__", None) is not vars(reductions):
        return "the program has changed how PyTorch shares tensors between processes"
    torch._C._from_dlpack(torch._C._to_dlpack(torch.empty(1, device="cpu")))  # or it raises
    _override("is_shared", lambda storage, stock: True)
    _override("share_memory_", lambda storage, stock: storage)
    _override("_share_fd_cpu_", _move_out)
    _override("_share_filename_cpu_", _move_out)
    reductions.reduce_storage = reduce_storage  # for a library that calls init_reductions again
    if reducer:
        reduction.register(torch.UntypedStorage, reduce_storage)
    return None

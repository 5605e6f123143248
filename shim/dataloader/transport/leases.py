"""Storages whose memory is a block. They answer as the shared storages that PyTorch would have
made, and stay where they are when they are sent on to another process. leases.h has their lifetime.
"""

from __future__ import annotations

import ctypes
import functools
import os
from multiprocessing import parent_process, queues, reduction
from operator import attrgetter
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


_Place = ctypes.c_uint64 * 7  # as in leases.h


class _WeakStorage:
    """As PyTorch's StorageWeakRef, but its finaliser runs no bytecode, and so no signal handler."""

    __slots__ = ("_free", "cdata")
    __del__ = property(attrgetter("_free"))

    def __init__(self, storage: Storage) -> None:
        self.cdata = storage._weak_ref()
        self._free = functools.partial(torch.UntypedStorage._free_weak_ref, self.cdata)

    def expired(self) -> bool:
        return bool(torch.UntypedStorage._expired(self.cdata))


def uses_names() -> bool:
    return bool(torch.multiprocessing.get_sharing_strategy() == "file_system")


def storage_of(lease: int | None, is_received: bool = False) -> Storage | None:
    """A block that is received again gives the same storage, while that lives."""
    if not lease:
        return None
    storage = torch._C._from_dlpack(_new_capsule(lease, _CAPSULE_NAME, None)).untyped_storage()
    key = library.leases_set_storage(lease, storage._cdata)
    if is_received:
        earlier = reductions.storage_from_cache(torch.UntypedStorage, key)
        if earlier is not None:
            earlier._feedshim_is_old = True
            return earlier
        reductions.shared_cache[key] = _WeakStorage(storage)
    return storage


def is_unshared(storage: Storage) -> bool:
    """For one that has just been received: nothing else has its memory, in any process."""
    return not hasattr(storage, "_feedshim_is_old") and library.leases_is_only_user(storage._cdata)


def adopt(place: tuple[int, ...], size: int) -> Storage:
    """A storage that another process has sent on."""
    prepare()
    storage = storage_of(library.leases_adopt(_Place(*place), size), is_received=True)
    if storage is None:
        raise FileNotFoundError("cannot open a tensor's shared memory: its sender has ended")
    return storage


@functools.cache
def _end_leases_at_exit() -> None:
    stock = os._exit

    @functools.wraps(stock)
    def _exit(*arguments: Any, **options: Any) -> Any:
        library.leases_end_all()
        stock(*arguments, **options)

    os._exit = _exit


def reduce_storage(storage: Storage) -> Any:
    """In place of PyTorch's, which would move the storage under the loop's feet."""
    place = _Place()
    if not library.leases_send_on(storage._cdata, uses_names(), place):
        return _reduce_as_stock(storage)
    if parent_process():
        _end_leases_at_exit()
    return remote.reduce_to("transport.leases", "adopt", tuple(place), storage.nbytes())


def _move_out(storage: Storage, stock: Callable[[], Any]) -> Any:
    """For a storage that must have a file of its own. PyTorch then moves the storage into one.
    Its block stays, for any NumPy array that still points there."""
    keeper = storage.clone()
    library.leases_swap(keeper._cdata, keeper.data_ptr(), storage._cdata)
    _kept_blocks[:] = [pair for pair in _kept_blocks if not pair[0].expired()]
    _kept_blocks.append((_WeakStorage(storage), keeper))
    return stock()


def _override(name: str, method: Callable[[Storage, Callable[[], Any]], Any]) -> None:
    stock = getattr(torch.UntypedStorage, name)

    @functools.wraps(stock)
    def dispatch(self: Storage, *arguments: Any, **options: Any) -> Any:
        if library.leases_has(self._cdata):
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

"""Storages that borrow their memory, and how long they need it.

A lease is a storage of the exact size that PyTorch would have made, over the start of a larger or
longer-lived one. Whatever refers to it (a view, a NumPy array, DLPack) keeps it alive, and a weak
reference tells when nothing does. No code runs at the storage's death, where an exception such as
Ctrl-C's would be lost. Any thread; the tables change only by single operations, so there is no
lock. (dict.copy() is one; list(dict.items()) is not, since it can start a collection.)
"""

from __future__ import annotations

import ctypes
import os
from functools import partial
from operator import attrgetter
from typing import Any, Callable

import torch

Storage = Any

_MIN_SWEEP = 64
_CPU = torch.device("cpu")

# Goes up with every fork. In the training process the library also counts those made from C.
forks = ctypes.c_uint64()

_leases: dict[int, Lease] = {}  # by the address of the storage, which the weak reference reserves
_moved: dict[Lease, Storage] = {}  # see _share_by_name
_sweep_at = _MIN_SWEEP


class WeakStorage:
    """As PyTorch's StorageWeakRef, but its finaliser runs no bytecode, and so no signal handler."""

    __slots__ = ("_free", "address")
    __del__ = property(attrgetter("_free"))

    def __init__(self, storage: Storage) -> None:
        self.address = storage._weak_ref()
        self._free = partial(torch.UntypedStorage._free_weak_ref, self.address)

    def is_alive(self) -> bool:
        return not torch.UntypedStorage._expired(self.address)


class Lease:
    __slots__ = ("_forks", "_memory", "_weak", "descriptor", "was_sent")

    _expired = staticmethod(torch.UntypedStorage._expired)

    def __init__(self, storage: Storage, memory: Storage, descriptor: int | None) -> None:
        self._weak = WeakStorage(storage)
        self._forks = forks.value
        self.descriptor = descriptor  # of shared memory; open while the lease lives
        self.was_sent = False
        # PyTorch moves private memory when it sends it to another process, and an older NumPy
        # array would be left dangling. So that is held to the end; shared memory frees itself.
        self._memory = memory if descriptor is None else WeakStorage(memory)

    def is_over(self) -> bool:
        return bool(self._expired(self._weak.address))

    def stayed_in_process(self) -> bool:
        """If not, another process may read the memory at any time, and it is never used again."""
        return not self.was_sent and self._forks == forks.value

    def hold_memory(self) -> None:
        _moved[self] = torch.UntypedStorage._new_with_weak_ptr(self._memory.address)
        self.descriptor = None


def lend(memory: Storage, size: int, descriptor: int | None = None) -> tuple[Storage, Lease]:
    global _sweep_at
    if len(_leases) >= _sweep_at:
        for key, old in _leases.copy().items():
            if old.is_over():
                _leases.pop(key, None)
        _sweep_at = max(_MIN_SWEEP, 2 * len(_leases))
    storage = memory[0:size]
    lease = _leases[storage._cdata] = Lease(storage, memory, descriptor)
    return storage, lease


def lend_private(size: int) -> Storage:
    return lend(torch.UntypedStorage(size, device=_CPU), size)[0]


def release_moved_memory() -> None:
    for lease in list(_moved):
        if lease.is_over():
            _moved.pop(lease, None)


def lease_of(storage: Storage) -> Lease | None:
    return _leases.get(storage._cdata)


def _share_descriptor(storage: Storage, lease: Lease, stock: Callable[[], Any]) -> Any:
    lease.was_sent = True
    return lease.descriptor, storage.nbytes()


def _share_by_name(storage: Storage, lease: Lease, stock: Callable[[], Any]) -> Any:
    """Our memory has no name, so PyTorch moves the storage. Arrays over it must stay valid."""
    lease.was_sent = True
    lease.hold_memory()
    return stock()


def _override(name: str, method: Callable[[Storage, Lease, Callable[[], Any]], Any]) -> None:
    stock = getattr(torch.UntypedStorage, name)

    def dispatch(self: Storage, *arguments: Any, **options: Any) -> Any:
        lease = lease_of(self)
        if lease is None or lease.descriptor is None:
            return stock(self, *arguments, **options)
        return method(self, lease, lambda: stock(self, *arguments, **options))

    dispatch.__name__, dispatch.__doc__ = name, stock.__doc__
    setattr(torch.UntypedStorage, name, dispatch)


def _count_fork() -> None:
    forks.value += 1


def install() -> None:
    """Makes a lease of shared memory answer as the shared storage that PyTorch would have made."""
    _override("is_shared", lambda storage, lease, stock: True)
    _override("share_memory_", lambda storage, lease, stock: storage)
    _override("_get_shared_fd", _share_only_descriptor)
    _override("_share_fd_cpu_", _share_descriptor)
    _override("_share_filename_cpu_", _share_by_name)
    os.register_at_fork(before=_count_fork, after_in_parent=_count_fork)


def _share_only_descriptor(storage: Storage, lease: Lease, stock: Callable[[], Any]) -> Any:
    return _share_descriptor(storage, lease, stock)[0]

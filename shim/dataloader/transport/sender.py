"""Packs a worker's batches. PyTorch pickles the tensors; only their storages travel our way.

A storage that dies with its batch goes in a block, or, if it is small, after the pickle. Any other
goes PyTorch's way, which moves it into shared memory once and for all: so the dataset's own tensors
stay shared with the training process, and a slice of one costs no copy.
"""

from __future__ import annotations

import ctypes
import io
import os
import threading
from multiprocessing import reduction
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef, rebuild_tensor, reduce_tensor
from torch.multiprocessing.reductions import reduce_storage as reduce_as_stock

from .. import native
from . import blocks, leases
from .leases import Storage
from .pool import OwnBlock, Pool

SMALL_STORAGE = 32 * 1024
# Above this, the pickle and the small storages go in a block too. A pipe takes a short message in
# one piece, so a worker that is killed cannot leave the reader waiting for the rest of one.
_LARGEST_INLINE = 2048

# Only saves a copy that would be thrown away. PyTorch 2.0 lacks it.
_use_count = getattr(torch._C, "_storage_Use_Count", lambda address: 1)

unpacking = threading.local()


def storage_at(index: int) -> Storage:
    """Stands for a storage in a batch's pickle."""
    return unpacking.storages[index]


def tensor_at(index: int, dtype: Any, *layout: Any) -> Any:
    """What PyTorch's rebuild_tensor comes to for a plain tensor, in a quarter of the time."""
    return torch.empty(0, dtype=dtype, device="cpu").set_(unpacking.storages[index], *layout)


# Plain tuples, which pickle several times faster than named ones.
InBlock = tuple[int, int, int, Any]  # number, size, capacity and, the first time, the descriptor
InBundle = tuple[int, int]  # offset and size


class PackedBatch(NamedTuple):
    sender: int
    bundle: bytes | InBlock  # the pickle, and then the small storages
    storages: list[InBlock | InBundle | Storage]
    dropped: list[int]

    def count_shared(self) -> int:
        return sum(map(is_shared, self.storages))


def is_shared(place: InBlock | InBundle | Storage) -> bool:
    """Whether the storage travels in shared memory of its own, and not in the bundle."""
    return type(place) is not tuple or len(place) > 2


class Sender:
    def __init__(self, max_blocks: int) -> None:
        self._pool = Pool(max_blocks)
        self._pid = os.getpid()
        self.has_met_long_lived = False  # a storage that the worker keeps, and had not shared
        self.has_lacked_a_block = False

    def new_storage(self, size: int) -> Storage | None:
        """Memory to collate into."""
        if os.getpid() != self._pid:  # the dataset has forked, and the blocks are its parent's
            return None
        if size <= SMALL_STORAGE:
            return leases.lend_private(size)
        block = self._pool.take(size)
        if block is None:
            return None
        storage, block.lease = block.lend(size)
        return storage

    def pack(self, holder: list[Any]) -> PackedBatch:
        """Takes the batch out of `holder`, which must have the only reference to it."""
        leases.release_moved_memory()
        bundle = io.BytesIO()
        storages = _pickle(holder, bundle)
        places = [self._place(storages, index, bundle) for index in range(len(storages))]
        size = bundle.tell()
        block = self._pool.take(size) if size > _LARGEST_INLINE else None
        if block is None:
            return PackedBatch(self._pid, bundle.getvalue(), places, self._pool.end_batch())
        native.view(block.address, size)[:] = bundle.getbuffer()
        return PackedBatch(self._pid, _describe(block, size), places, self._pool.end_batch())

    def _place(self, storages: list[Storage], index: int, bundle: io.BytesIO) -> Any:
        """Copies the storage to where it will travel, or returns it to go PyTorch's way."""
        storage, storages[index] = storages[index], None
        if _use_count(storage._cdata) > 1:
            return self._outlives_batch(storage)
        size, offset = storage.nbytes(), bundle.tell()
        lease = leases.lease_of(storage)
        block = collated = self._pool.block_of(lease) if size > SMALL_STORAGE else None
        if not collated:
            if storage.is_shared():
                return storage
            if size <= SMALL_STORAGE:
                bundle.write(native.view(storage.data_ptr(), size))
            elif block := self._pool.take(size):
                ctypes.memmove(block.address, storage.data_ptr(), size)
            else:
                self.has_lacked_a_block = True
                return storage

        # The proof that nothing else in the worker can write the storage or read it later.
        weak = StorageWeakRef(storage)
        del storage
        survivor = torch.UntypedStorage._new_with_weak_ptr(weak.cdata)
        if collated and lease and (survivor is not None or not lease.stayed_in_process()):
            collated.state.value = blocks.RETIRED
            return collated.lend(size)[0] if survivor is None else self._outlives_batch(survivor)
        if survivor is not None:
            if block:
                block.retire_idle()
            return self._outlives_batch(survivor)
        return _describe(block, size) if block else (offset, size)

    def _outlives_batch(self, storage: Storage) -> Storage:
        self.has_met_long_lived |= leases.lease_of(storage) is not None or not storage.is_shared()
        return storage


def _pickle(holder: list[Any], file: io.BytesIO) -> list[Storage]:
    storages: list[Storage] = []
    indexes: dict[int, int] = {}
    pickler = reduction.ForkingPickler(file)
    table: Any = pickler.dispatch_table

    def index_of(storage: Storage) -> int | None:
        if storage.device.type != "cpu" or storage.nbytes() == 0:
            return None
        index = indexes.setdefault(storage._cdata, len(storages))
        if index == len(storages):
            storages.append(storage)
        return index

    def reduce_storage(storage: Storage) -> Any:
        index = index_of(storage)
        return reduce_as_stock(storage) if index is None else (storage_at, (index,))

    def reduce_plain_tensor(tensor: Any) -> Any:
        reduced = reduce_tensor(tensor)
        if reduced[0] is not rebuild_tensor or tensor.is_quantized:
            return reduced
        layout = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
        # Anything else that PyTorch sends along, requires_grad among it, needs PyTorch's rebuild.
        is_plain = reduced[1][2:] == ((*layout, False),)
        index = index_of(tensor.untyped_storage()) if is_plain else None
        return reduced if index is None else (tensor_at, (index, tensor.dtype, *layout))

    # Some programs take PyTorch's entries out, so that storages are pickled by value.
    if table.get(torch.UntypedStorage) is reduce_as_stock:
        table[torch.UntypedStorage] = reduce_storage
        if table.get(torch.Tensor) is reduce_tensor:
            table[torch.Tensor] = reduce_plain_tensor
    pickler.dump(holder.pop())
    return storages


def _describe(block: OwnBlock, size: int) -> InBlock:
    descriptor = None if block.is_known else reduction.DupFd(block.descriptor)
    block.is_known = True
    return block.number, size, block.capacity, descriptor

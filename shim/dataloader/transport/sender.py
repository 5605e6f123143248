"""A worker's end of the transport. Wherever PyTorch would put a storage in a new shared file, as it
collates or as it pickles, the storage gets a block instead. All else is PyTorch's own doing."""

from __future__ import annotations

import ctypes
import functools
import io
import sys
from multiprocessing import reduction, util
from typing import Any

import torch
from torch.multiprocessing.reductions import rebuild_tensor, reduce_tensor

from ..bridge import library, without_gil
from ..measure import FetchCost
from . import PackedBatch, leases, receiver
from .leases import Storage

# A longer pickle goes in a block too. A pipe takes a short message in one piece, so a worker that
# is killed cannot leave the reader waiting for the rest of one.
_LONGEST_INLINE = 2048
_LONG_COPY = 256 << 10  # bytes: worth giving up the GIL for

_arena = 0
_at_exit: Any = None


def start(owner: int, arena: int, descriptor: int) -> bool:
    """Makes this process the arena's worker, if it can."""
    global _arena, _at_exit
    if leases.prepare() or not library.arenas_join(arena, owner, descriptor, leases.uses_names()):
        return False
    _arena = arena
    _at_exit = util.Finalize(None, without_gil.arenas_quit, exitpriority=-100)
    stock = torch.UntypedStorage._new_shared

    @functools.wraps(stock)
    def _new_shared(size: Any, *, device: Any = "cpu") -> Storage:
        storage = None
        if type(size) is int and size > 0 and torch.device(device).type == "cpu":
            # A new file is all zeros. Only PyTorch's own collating is known to overwrite them.
            caller = sys._getframe(1).f_back
            module = caller and caller.f_globals.get("__name__")
            storage = _take(size, None, is_zeroed=module != "torch.utils.data._utils.collate")
        return stock(size, device=device) if storage is None else storage

    torch.UntypedStorage._new_shared = staticmethod(_new_shared)
    return True


def keep_messages() -> None:
    """For a worker that ends while the training process goes on reading. That frees its blocks."""
    if _at_exit:
        _at_exit.cancel()


def _take(size: int, source: int | bytes | None, is_zeroed: bool = False) -> Storage | None:
    functions = library if size < _LONG_COPY else without_gil
    return leases.storage_of(functions.leases_take(size, source, is_zeroed))


def new_storage(size: int) -> Storage | None:
    """A block for a batch that the caller will fill, if this worker has an arena."""
    return _take(size, None) if _arena else None


def _move_into_block(storage: Storage) -> bool:
    """For good, so that a tensor which the worker keeps is shared with the loop, as on stock."""
    data = storage.data_ptr()
    fresh = _take(storage.nbytes(), data)
    return fresh is not None and bool(library.leases_swap(storage._cdata, data, fresh._cdata))


class Message:
    """A batch on its way. It unpickles to that batch."""

    def __init__(self, batch: Any, cost: FetchCost, slot: int, pins: bool, packs: bool) -> None:
        self.batch, self.cost = batch, cost
        self.packed: PackedBatch | None = None
        self._slot, self._pins, self._packs = slot, pins, packs

    def pack(self) -> list[Storage]:
        """Returns the storages that travel in blocks."""
        file = io.BytesIO()
        storages, lacked_memory = _pickle(self.batch, file)
        pickle = file.getvalue()
        holder = _take(len(pickle), pickle) if len(pickle) > _LONGEST_INLINE else None
        sent = storages if holder is None else [*storages, holder]
        places = [(library.leases_send(each._cdata), each.nbytes()) for each in sent]
        made, reused = ctypes.c_uint64(), ctypes.c_uint64()
        library.arenas_end_batch(ctypes.byref(made), ctypes.byref(reused))
        inline = pickle if holder is None else None
        self.packed = PackedBatch(_arena, places, inline, made.value, reused.value, lacked_memory)
        self.batch = None
        return storages

    def __reduce__(self) -> Any:
        library.fetch_timer_note_sending_thread()
        if self._packs and not self.packed:
            self.pack()  # on the queue's thread, and so just when PyTorch would share the batch
        packed = self.packed and tuple(self.packed)
        return receiver.deliver, (self._slot, self._pins, tuple(self.cost), packed, self.batch)


def _pickle(batch: Any, file: io.BytesIO) -> tuple[list[Storage], bool]:
    storages: list[Storage] = []
    indexes: dict[int, int] = {}
    lacked_memory = False

    def index_of(storage: Storage) -> int | None:
        """None if the storage travels PyTorch's way, as one that is in a shared file does."""
        nonlocal lacked_memory
        key = storage._cdata
        if key not in indexes:
            if not library.leases_can_send(key):
                if storage.device.type != "cpu" or not storage.nbytes() or storage.is_shared():
                    return None
                if not _move_into_block(storage):
                    lacked_memory = True
                    return None
            indexes[key] = len(storages)
            storages.append(storage)
        return indexes[key]

    def reduce_storage(storage: Storage) -> Any:
        index = index_of(storage)
        return leases.reduce_storage(storage) if index is None else (receiver.storage_at, (index,))

    def reduce_plain_tensor(tensor: Any) -> Any:
        reduced = reduce_tensor(tensor)
        if reduced[0] is not rebuild_tensor or tensor.is_quantized:
            return reduced
        layout = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
        # Anything else that PyTorch sends along, requires_grad among it, needs PyTorch's rebuild.
        is_plain = reduced[1][2:] == ((*layout, False),)
        index = index_of(tensor.untyped_storage()) if is_plain else None
        return reduced if index is None else (receiver.tensor_at, (index, tensor.dtype, *layout))

    pickler = reduction.ForkingPickler(file)
    table: Any = pickler.dispatch_table
    # Some programs take PyTorch's entries out, so that storages are pickled by value.
    if table.get(torch.UntypedStorage) is leases.reduce_storage:
        table[torch.UntypedStorage] = reduce_storage
        if table.get(torch.Tensor) is reduce_tensor:
            table[torch.Tensor] = reduce_plain_tensor
    pickler.dump(batch)
    return storages, lacked_memory

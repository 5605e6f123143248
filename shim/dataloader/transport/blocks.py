"""A block: shared memory that holds one storage of a batch at a time, mapped once at either end."""

from __future__ import annotations

import ctypes
import os
from functools import cache

import torch

from .. import native
from ..signals import is_from_signal_handler
from . import leases

# A block's state, in the page after its data. The worker takes a FREE block; the training process
# makes one that it was sent FREE again, or RETIRED.
FREE, TAKEN, RETIRED = range(3)


class Block:
    def __init__(self, descriptor: int, capacity: int) -> None:
        """Closes `descriptor`; PyTorch keeps a duplicate for as long as the mapping lives."""
        try:
            self._memory = torch.UntypedStorage._new_shared_fd_cpu(
                descriptor, capacity + native.PAGE
            )
        finally:
            os.close(descriptor)
        self.descriptor: int = self._memory._get_shared_fd()
        os.set_inheritable(self.descriptor, False)
        self.address: int = self._memory.data_ptr()
        self.capacity = capacity
        self.state = ctypes.c_uint8.from_address(self.address + capacity)

    def lend(self, size: int) -> tuple[leases.Storage, leases.Lease]:
        return leases.lend(self._memory, size, self.descriptor)

    def retire_idle(self) -> None:
        self.state.value = RETIRED
        native.free_pages(self.address, self.capacity)


def new_file(capacity: int) -> int:
    return native.make_memory_file(capacity + native.PAGE)


@cache
def prepare() -> str | None:
    """Tries all that the hand-over needs of PyTorch and the kernel. Returns what is amiss."""
    try:
        block = Block(new_file(native.PAGE), native.PAGE)
        storage, lease = block.lend(8)
        tensor = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)
        del storage
        if lease.is_over() or tensor.data_ptr() != block.address or tensor.numel() != 8:
            return "this PyTorch does not slice storages as feedshim expects"
        del tensor
        if not lease.is_over():
            return "this PyTorch does not free storages when feedshim expects"
        leases.install()
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return f"cannot make shared memory for its batches: {error!r}"
    return None

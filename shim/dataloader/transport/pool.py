"""One worker's blocks. Its fetching thread and its queue's thread both take them, under a lock."""

from __future__ import annotations

import itertools
import threading

import torch

from .. import native
from . import blocks
from .leases import Lease

_MIN_CAPACITY = 256 * 1024
# A block that has been away, or unused, for this many of the worker's batches is given up: the
# program keeps its batches, or their sizes have changed.
_PATIENCE = 12


class OwnBlock(blocks.Block):
    def __init__(self, number: int, capacity: int) -> None:
        super().__init__(blocks.new_file(capacity), capacity)
        self.number = number
        self.is_known = False  # to the training process
        self.filled = 0  # bytes that have pages behind them
        self.taken_at = 0
        self.is_replaced = (
            False  # it was idle when a new block of a similar or larger size was made
        )
        self.lease: Lease | None = None  # while the worker itself uses it

    def fit(self, size: int) -> None:
        size = native.whole_pages(size)
        if size > self.filled:
            native.fault_in(self.address + self.filled, size - self.filled)
        elif size < self.filled * 7 // 8 and self.filled > _MIN_CAPACITY:
            native.free_pages(self.address + size, self.filled - size)
        else:
            return
        self.filled = size


class Pool:
    def __init__(self, max_blocks: int) -> None:
        self._max_blocks = max_blocks
        self._blocks: dict[int, OwnBlock] = {}
        self._numbers = itertools.count()
        self._dropped: list[int] = []
        self._batches = 0
        self._new_bytes = 0  # of the blocks made for the current batch
        self._lock = threading.Lock()

    def take(self, size: int) -> OwnBlock | None:
        """None if the worker is out of blocks or descriptors: then PyTorch's way must do."""
        with self._lock:
            idle = self._idle_blocks()
            fitting = [each for each in idle if size <= each.capacity <= _capacity_for(2 * size)]
            block = min(fitting, key=lambda each: abs(each.filled - size), default=None)
            if block is None:
                block = self._make(size)
                for each in idle:
                    each.is_replaced = each.filled < 4 * self._new_bytes
            if block is not None:
                block.state.value = blocks.TAKEN
                block.taken_at, block.is_replaced = self._batches, False
        if block is not None:
            block.fit(size)
        return block

    def block_of(self, lease: Lease | None) -> OwnBlock | None:
        """The block that the worker has collated into. From now on it is the caller's."""
        with self._lock:
            for block in self._blocks.values():
                if lease is not None and block.lease is lease:
                    block.lease, block.taken_at = None, self._batches
                    return block
        return None

    def end_batch(self) -> list[int]:
        """Returns the numbers of the blocks that the training process should now forget."""
        with self._lock:
            self._batches += 1
            for block in self._idle_blocks():
                if block.is_replaced:  # and the rest of the batch had no use for it either
                    self._drop(block)
            self._new_bytes = 0
            for block in list(self._blocks.values()):
                if self._batches - block.taken_at > _PATIENCE:
                    self._drop(block)
            dropped, self._dropped = self._dropped, []
        return dropped

    def _idle_blocks(self) -> list[OwnBlock]:
        idle = []
        for block in list(self._blocks.values()):
            if block.lease and block.lease.is_over():  # collated into, but never sent
                block.state.value = (
                    blocks.FREE if block.lease.stayed_in_process() else blocks.RETIRED
                )
                block.lease = None
            if block.state.value == blocks.RETIRED:
                self._drop(block)
            elif block.state.value == blocks.FREE:
                idle.append(block)
        return idle

    def _make(self, size: int) -> OwnBlock | None:
        if len(self._blocks) >= self._max_blocks:
            return None
        try:
            block = OwnBlock(next(self._numbers), _capacity_for(size))
        except (OSError, RuntimeError):
            return None
        self._blocks[block.number] = block
        self._new_bytes += size
        return block

    def _drop(self, block: OwnBlock) -> None:
        del self._blocks[block.number]
        if block.is_known:
            self._dropped.append(block.number)
        if block.state.value == blocks.FREE:
            block.retire_idle()
        elif block.state.value == blocks.TAKEN and batches_need_no_descriptor():
            self._max_blocks -= 1  # the program keeps it, and so its descriptor


def _capacity_for(size: int) -> int:
    """With room for a larger batch, which costs nothing until it is used."""
    return native.whole_pages(max(size * 3 // 2, _MIN_CAPACITY))


def batches_need_no_descriptor() -> bool:
    return bool(torch.multiprocessing.get_sharing_strategy() == "file_system")

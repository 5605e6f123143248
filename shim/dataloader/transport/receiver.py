"""Turns parcels back into batches, in the training process, and gives their blocks back.

One worker's parcels are opened in order, on one thread. Any thread may take blocks back: the tables
change only by single operations, so there is no lock.
"""

from __future__ import annotations

import itertools
import os
import pickle
import resource
import weakref
from typing import Any

from .. import fetcher, native
from ..bridge import bridge
from ..measure import FetchCost
from ..signals import suppress_own
from ..state import LoaderState
from . import blocks, leases
from .sender import InBlock, PackedBatch, is_shared, unpacking
from .stage import Pinnable

# A block costs a descriptor at either end. See _descriptor_share.
_MAX_BLOCKS_A_WORKER = 256

Key = tuple[int, int]  # the worker's process id, and its number for the block

_numbers = itertools.count()


class Receiver:
    def __init__(self, state: LoaderState, workers: int) -> None:
        self.pins = False  # whether what `open` returns will be asked to pin itself
        # By worker: its last batch's storages that hold a descriptor. Recorded only once a
        # Scheduler has set this to a dict, to count the batches that the loop keeps.
        self.shared: dict[int, list[leases.WeakStorage]] | None = None
        limit, in_use = count_descriptors()
        share = _descriptor_share(limit, in_use)
        # Descriptors for batches that were fetched ahead. Loaders seldom use all of their shares,
        # so a later one gets at least a sixteenth of those that are neither open nor promised.
        promised = sum(each.spare_descriptors for each in _live_receivers())
        self.spare_descriptors: int = max(share, (limit - in_use - promised) // 16)
        self._state = state
        self._blocks: dict[Key, blocks.Block] = {}
        self._lent: dict[leases.Lease, Key] = {}
        self._latest: dict[int, set[Key]] = {}  # the blocks of each worker's last batch

        hands_over = not bridge.only_observes
        if hands_over and (problem := blocks.prepare()):
            state.leave_alone(problem)
            hands_over = False
        number = next(_numbers)
        max_blocks = min(share // workers, _MAX_BLOCKS_A_WORKER)
        self.config = fetcher.WorkerConfig(number, max_blocks if hands_over else None)
        self._most_blocks = (self.config.max_blocks or 0) * workers
        fetcher.receivers[number] = weakref.ref(
            self,
            lambda _, receivers=fetcher.receivers: receivers.pop(number, None),  # type: ignore[misc]
        )

    def blocks_to_come(self) -> int:
        return max(0, self._most_blocks - len(self._blocks))

    def open(self, cost: tuple[Any, ...], packed: tuple[Any, ...] | None, batch: Any = None) -> Any:
        self._state.add_fetch(FetchCost(*cost))
        if packed is not None:
            batch = self._unpack(PackedBatch(*packed))
            self._state.add(b"handed_over")
        if not self.pins:
            return batch
        is_large = packed is not None and PackedBatch(*packed).count_shared() > 0
        return Pinnable(batch, is_large, self._state, self.take_back_blocks)

    def take_back_blocks(self) -> None:
        for lease in list(self._lent):
            # Of two threads that find a lease over, only one gets its key.
            key = self._lent.pop(lease, None) if lease.is_over() else None
            block = self._blocks.get(key) if key else None
            if key and block:
                is_reusable = lease.stayed_in_process()
                if not is_reusable:
                    self._blocks.pop(key, None)
                block.state.value = blocks.FREE if is_reusable else blocks.RETIRED
        leases.release_moved_memory()

    def trim(self) -> None:
        """While the workers rest between epochs: frees all idle blocks but a batch's for each."""
        self.take_back_blocks()
        for key, block in self._blocks.copy().items():
            if block.state.value == blocks.FREE and key not in self._latest.get(key[0], ()):
                self._blocks.pop(key, None)
                block.retire_idle()

    def forget_blocks(self, sender: int | None = None) -> None:
        """A batch that is still alive keeps its own block mapped, and no other."""
        self._forget({key for key in list(self._blocks) if sender in (None, key[0])})
        if sender is None:
            self._most_blocks = 0

    def _forget(self, keys: set[Key]) -> None:
        for key in keys:
            self._blocks.pop(key, None)
        for lease, key in self._lent.copy().items():
            if key in keys:
                self._lent.pop(lease, None)

    def _unpack(self, packed: PackedBatch) -> Any:
        self._latest[packed.sender] = set()
        holder = None
        if isinstance(packed.bundle, bytes):
            bundle = memoryview(packed.bundle)
        else:
            holder = self._block_at(packed.sender, packed.bundle)
            bundle = native.view(holder.address, packed.bundle[1])
        storages = [self._storage_at(packed.sender, place, bundle) for place in packed.storages]
        if self.shared is not None:
            pairs = zip(packed.storages, storages)
            self.shared[packed.sender] = [
                leases.WeakStorage(storage) for place, storage in pairs if is_shared(place)
            ]
        outer, unpacking.storages = getattr(unpacking, "storages", None), storages
        try:
            return pickle.loads(bundle)  # stops at the pickle's end
        finally:
            unpacking.storages = outer
            if holder:
                holder.state.value = blocks.FREE
            if packed.dropped:
                self._forget({(packed.sender, number) for number in packed.dropped})

    def _storage_at(self, sender: int, place: Any, bundle: memoryview) -> leases.Storage:
        if type(place) is not tuple:  # it came PyTorch's way
            return place
        if len(place) == 2:
            offset, size = place
            storage = leases.lend_private(size)
            native.view(storage.data_ptr(), size)[:] = bundle[offset : offset + size]
            return storage
        storage, lease = self._block_at(sender, place).lend(place[1])
        self._lent[lease] = sender, place[0]
        return storage

    def _block_at(self, sender: int, place: InBlock) -> blocks.Block:
        number, _, capacity, descriptor = place
        if descriptor is not None:
            self._blocks[sender, number] = blocks.Block(descriptor.detach(), capacity)
        self._state.add(b"blocks_reused" if descriptor is None else b"blocks_made")
        self._latest[sender].add((sender, number))
        return self._blocks[sender, number]


def _live_receivers() -> list[Receiver]:
    return [each for weak in list(fetcher.receivers.values()) if (each := weak())]


def count_descriptors() -> tuple[int, int]:
    """The process's limit, and how many are in use."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    with suppress_own(OSError):
        return limit, len(os.listdir("/proc/self/fd"))
    return limit, limit


def _descriptor_share(limit: int, in_use: int) -> int:
    """For a new loader's blocks, and as many again for storages that come PyTorch's way. So blocks
    never take a process past half of its limit."""
    in_use += sum(receiver.blocks_to_come() for receiver in _live_receivers())
    return max(0, (limit // 2 - in_use) // 2)


def _forget_in_child() -> None:
    """Else a forked process would keep its parent's idle blocks in memory until it ends."""
    for receiver in _live_receivers():
        receiver.forget_blocks()


os.register_at_fork(after_in_child=_forget_in_child)
bridge.count_forks_in(native.lasting_address(leases.forks))

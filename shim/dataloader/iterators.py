"""PyTorch's two iterators, measured; the one with workers also gets the hand-over.

They stay subclasses, with the same names, since frameworks test their type and profiles show it.
"""

from __future__ import annotations

from typing import Any

from torch.utils.data import dataloader

from .bridge import bridge
from .fetcher import CollateWithConfig
from .state import LoaderState
from .transport.receiver import Receiver
from .transport.stage import Pinnable

StockSingleProcess: Any = dataloader._SingleProcessDataLoaderIter
StockMultiProcess: Any = dataloader._MultiProcessingDataLoaderIter

# Looked up once: reading a field of a ctypes structure is slow, and these run for each batch.
_wait_begin, _wait_end = bridge.wait_begin, bridge.wait_end


class Overlay:
    """A loader with some attributes replaced. The program's own loader is never changed."""

    def __init__(self, loader: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _feedshim_loader=loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._feedshim_loader, name)


class Starting:
    """Counts the start of an epoch, and the time that it takes as a wait for the first batch."""

    def __init__(self, state: LoaderState) -> None:
        self._state = state

    def __enter__(self) -> None:
        self._state.add(b"epochs")
        _wait_begin(self._state.slot)

    def __exit__(self, *exception: object) -> None:
        _wait_end(self._state.slot, False, True)


class Measured:
    """Goes before a PyTorch iterator among the bases, and times each wait for a batch."""

    _state: LoaderState

    def __next__(self) -> Any:
        slot, is_first, has_batch = self._state.slot, not getattr(self, "_num_yielded", 1), False
        try:
            _wait_begin(slot)  # in here, since Ctrl-C may be raised as it returns
            batch = super().__next__()  # type: ignore[misc]
            has_batch = True
            return batch
        finally:
            _wait_end(slot, has_batch, is_first)


def pins_for_cuda(iterator: Any) -> bool:
    device = getattr(iterator, "_pin_memory_device", None)
    return getattr(iterator, "_pin_memory", False) and device in (None, "cuda")


def named_as_stock(iterator: type, stock: type) -> None:
    iterator.__name__ = stock.__name__


class SingleProcessIterator(Measured, StockSingleProcess):
    def __init__(self, loader: Any, state: LoaderState) -> None:
        self._state = state
        with Starting(state):
            super().__init__(loader)


class HandOverIterator(StockMultiProcess):
    """PyTorch's own workers, seeds and order. Only the way in which batches travel differs."""

    _shutdown = True  # until PyTorch's __init__ has got far enough to say otherwise
    _receiver: Receiver | None = None

    def __init__(self, loader: Any, state: LoaderState) -> None:
        self._state = state
        self._receiver = Receiver(state, loader.num_workers)
        collate = CollateWithConfig(loader.collate_fn, self._receiver.config)
        super().__init__(Overlay(loader, collate_fn=collate))
        self._collate_fn = loader.collate_fn

    def _reset(self, loader: Any, *arguments: Any, **options: Any) -> None:
        assert self._receiver
        self._receiver.pins = pins_for_cuda(self)  # known by now, and no batch is asked for yet
        if pinning_thread := getattr(self, "_pin_memory_thread", None):
            # It still opens parcels while the garbage collector is ending this iterator.
            pinning_thread.feedshim_receiver = self._receiver
        self._receiver.take_back_blocks()
        super()._reset(loader, *arguments, **options)

    def _has_all_batches(self) -> bool:
        """Then no worker is filling a block, and no message is on its way."""
        return 0 < getattr(self, "_send_idx", 0) <= getattr(self, "_rcvd_idx", 0)

    def _next_data(self) -> Any:
        assert self._receiver
        self._receiver.take_back_blocks()  # before a worker is asked for another batch
        try:
            batch = super()._next_data()
        except StopIteration:
            if self._has_all_batches():  # else a fetch has raised it
                self._receiver.trim()
            raise
        # A pinning function of the program's own may have let it through.
        return batch.pin_memory() if type(batch) is Pinnable else batch

    def _shutdown_workers(self) -> None:
        receiver = self._receiver
        # The last process to unmap a block frees its pages: let that be the workers, side by side.
        if receiver and self._has_all_batches():
            receiver.forget_blocks()
        try:
            super()._shutdown_workers()
        finally:
            if receiver and self._shutdown:  # at exit, PyTorch leaves everything running
                receiver.forget_blocks()


class MultiProcessIterator(Measured, HandOverIterator):
    def __init__(self, loader: Any, state: LoaderState) -> None:
        loader.check_worker_number_rationality()
        with Starting(state):
            super().__init__(loader, state)
        self._is_started = True

    def _reset(self, loader: Any, *arguments: Any, **options: Any) -> None:
        if not hasattr(self, "_is_started"):
            super()._reset(loader, *arguments, **options)
            return
        with Starting(self._state):  # persistent workers begin another epoch
            super()._reset(loader, *arguments, **options)


named_as_stock(SingleProcessIterator, StockSingleProcess)
named_as_stock(MultiProcessIterator, StockMultiProcess)

"""Offers a loader's batches to the copy engine, which uploads the next one while the loop works on
this one. copy/offers.h says what makes that safe."""

from __future__ import annotations

import collections
import ctypes
import functools
import queue
import threading
import weakref
from operator import attrgetter
from time import sleep
from typing import Any, Callable

from ..bridge import library, without_gil
from ..signals import is_from_signal_handler
from .leases import Storage, is_unshared
from .pacing import Pacing

# These hand the loop the batch before `_rcvd_idx`.
_ITERATOR_MODULES = (
    "torch.utils.data.dataloader",
    "torchdata.stateful_dataloader.stateful_dataloader",
)
NONE, USED, IN_DOUBT, WASTED = range(4)  # ahead.h's outcomes
# Uploads pause once they have lost this much. Doubt counts for little: other threads' page faults
# cause it, mostly as an epoch starts.
_LOSSES = {NONE: 0, USED: -10, IN_DOUBT: 1, WASTED: 8}
_MOST_LOSS = 24
_FIRST_PAUSE, _LONGEST_PAUSE = 64, 1024  # batches
_MOST_NAPS = 3
_SMALL = 64 << 10  # bytes

_collector = threading.local()


def note(storages: list[Storage], is_pinned: bool) -> None:
    """The storages of the batch that this thread has just received or pinned."""
    if hasattr(_collector, "batch"):
        _collector.batch = storages, is_pinned


def begin_collecting(is_early: bool = False) -> None:
    """This thread is about to receive or pin one batch."""
    vars(_collector).update(batch=([], False), work=library.ahead_count_work(), is_early=is_early)


class _Later(functools.partial[Any]):
    """In place of a batch that is read before the loop asks. Unpickling may run the program's code,
    and depends on modes such as inference_mode."""


def load_when_due(load: Callable[..., Any], *arguments: Any) -> Any:
    is_early = vars(_collector).pop("is_early", False)
    return _Later(load, *arguments) if is_early else load(*arguments)


def _loaded(item: Any) -> Any:
    if type(item) is tuple:
        return tuple(map(_loaded, item))
    return item() if type(item) is _Later else item


def take_offer() -> Offer | None:
    """For that batch."""
    storages, is_pinned = vars(_collector).pop("batch", ([], False))
    if not storages or _collector.work != library.ahead_count_work():
        return None
    storages = [
        each for each in storages if each.nbytes() > _SMALL and (is_pinned or is_unshared(each))
    ]
    offer = Offer(storages, is_pinned) if storages else None
    return offer if offer and offer.handle[0] else None


class Offer:
    # It runs no bytecode, so no Ctrl-C can leave the engine with an offer of freed memory.
    __del__ = property(attrgetter("withdraw"))

    def __init__(self, storages: list[Storage], is_pinned: bool) -> None:
        self.handle = (ctypes.c_void_p * 1)()
        self.next_target = (ctypes.c_void_p * 1)()  # the CUDA context that the loop uploaded it to
        self.was_behind_work = (ctypes.c_bool * 1)()
        self.withdraw = functools.partial(
            without_gil.ahead_withdraw, self.handle, self.next_target, self.was_behind_work
        )
        self.is_pinned = is_pinned
        self._storages = storages  # no other memory can have their addresses meanwhile
        numbers = [number for each in storages for number in (each.data_ptr(), each.nbytes())]
        ranges = (ctypes.c_uint64 * len(numbers))(*numbers)
        library.ahead_offer(self.handle, ranges, len(storages), is_pinned)


class Ahead:
    """One iterator's offers, by the numbers of their batches. `add` may run on another thread than
    the rest: each side stores before it looks, so one of them asks for the next batch's upload."""

    def __init__(self, slot: int) -> None:
        self._slot, self._pacing = slot, Pacing(slot)
        self._was_behind_work = False
        self.offers: dict[int, Offer | None] = {}
        self._current: Offer | None = None
        self._wanted: int | None = None
        self._target: int | None = None
        self._loss = self._pause = self._work = 0
        self._next_pause = _FIRST_PAUSE

    def add(self, number: int, offer: Offer | None) -> None:
        for old in list(self.offers):  # a loop that calls _next_data() itself gets no hand-over
            if old < self._latest_given():
                self.offers.pop(old, None)
        self.offers[number] = offer
        if offer and number == self._wanted:
            library.ahead_want(offer.handle, self._target)

    def _latest_given(self) -> int:
        raise NotImplementedError

    def begin_epoch(self) -> None:
        self.withdraw()
        self.offers, self._wanted, self._pacing = {}, None, Pacing(self._slot)

    def withdraw(self) -> None:
        """The loop asks for another batch."""
        offer, self._current = self._current, None
        self._pause = max(self._pause - 1, 0)
        self._work = library.ahead_count_work()
        if offer:
            outcome, self._target = offer.withdraw(), offer.next_target[0]
            self._was_behind_work = offer.was_behind_work[0]
            self.note_outcome(outcome)

    def note_outcome(self, outcome: int) -> None:
        if not self._pause:
            self._loss = max(0, self._loss + _LOSSES[outcome])
        if not self._loss:
            self._next_pause = _FIRST_PAUSE
        elif self._loss >= _MOST_LOSS:
            self._loss, self._pause = _MOST_LOSS - _LOSSES[WASTED], self._next_pause
            self._next_pause = min(2 * self._pause, _LONGEST_PAUSE)

    def read_early(self, iterator: Any) -> None:
        """Fetches the next batch's offer, where no thread brings it."""

    def is_worthwhile(self) -> bool:
        return bool(self._target) and not (self._pause or self._was_behind_work)

    def hand_over(self, number: int, following: int | None) -> None:
        """The last thing before the loop gets this batch."""
        offer = self.offers.pop(number, None)
        if offer and self._work == library.ahead_count_work():
            may_go = offer.is_pinned and self._target and not self._pause
            if may_go and self._pacing.should_wait(self._was_behind_work):
                self._pacing.note_wait(without_gil.ahead_catch_up(offer.handle, self._target))
            library.ahead_hand_over(offer.handle[0])
            self._current = offer  # no earlier: a signal handler or a thread may call next() too
        elif offer:
            offer.withdraw()
        self._wanted = following if self.is_worthwhile() else None
        if self._wanted is not None and (offer := self.offers.get(self._wanted)):
            library.ahead_want(offer.handle, self._target)


class AheadOfScheduler(Ahead):
    """For added workers, whose scheduler adds the offers and names each batch that it gives."""

    given: tuple[int, int | None] | None = None

    def _latest_given(self) -> int:
        return (self.given or (0,))[0]

    def hand_over_latest(self, iterator: Any) -> None:
        given, self.given = self.given, None
        if given:
            self.hand_over(*given)


class AheadOfPyTorch(Ahead):
    """Learns of batches from the queue that PyTorch's iterator reads."""

    def __init__(self, iterator: Any, slot: int) -> None:
        super().__init__(slot)
        self._early: collections.deque[tuple[Any, Exception | None]] = collections.deque()
        self._queue: Any = weakref.ref(iterator._data_queue)  # which gets a reference to this
        self._iterator = weakref.ref(iterator)
        self._is_pinned = isinstance(iterator._data_queue, queue.Queue)
        if self._is_pinned:
            iterator._data_queue.put = self._put
        else:
            iterator._data_queue.get = self._get

    @staticmethod
    def suits(iterator: Any) -> bool:
        module = getattr(iterator._next_data, "__globals__", {}).get("__name__")
        is_ordered = hasattr(iterator, "_rcvd_idx") and getattr(iterator, "_in_order", True)
        return module in _ITERATOR_MODULES and is_ordered and bool(library.ahead_is_on())

    def _latest_given(self) -> int:
        return int(getattr(self._iterator(), "_rcvd_idx", 0)) - 1

    def _note(self, item: Any) -> None:
        offer = take_offer()
        if type(item[0]) is int:
            self.add(item[0], offer)

    def _put(self, item: Any, *arguments: Any, **options: Any) -> None:
        """On the pinning thread, after each batch."""
        self._note(item)
        begin_collecting()
        queue.Queue.put(self._queue(), item, *arguments, **options)

    def _receive(self, is_early: bool, *arguments: Any, **options: Any) -> Any:
        begin_collecting(is_early)
        try:
            item = type(self._queue()).get(self._queue(), *arguments, **options)
            self._note(item)
            return item
        finally:
            vars(_collector).clear()

    def _get(self, *arguments: Any, **options: Any) -> Any:
        if not self._early:
            return self._receive(False, *arguments, **options)
        item, error = self._early.popleft()
        if error:
            raise error
        return _loaded(item)

    def read_early(self, iterator: Any) -> None:
        # Without a pinning thread, the next batch is still in the pipe. The GPU idles meanwhile, so
        # all that is there is read: with the code in the cache, the rest cost a fraction each.
        if self._is_pinned or not self.is_worthwhile() or iterator._rcvd_idx in self.offers:
            return
        while True:
            try:
                self._early.append((self._receive(is_early=True, block=False), None))
            except queue.Empty:
                break
            except Exception as error:
                if is_from_signal_handler(error):
                    raise
                self._early.append((None, error))
                break

    def hand_over_latest(self, iterator: Any) -> None:
        if self.is_worthwhile():
            _let_indices_leave(iterator)
        self.hand_over(iterator._rcvd_idx - 1, iterator._rcvd_idx)


def _let_indices_leave(iterator: Any) -> None:
    """A queue's thread is about to pickle the indices of a later batch. It would take the GIL just
    after the hand-over, and its heap's page faults would then put the batch in doubt."""
    for _ in range(_MOST_NAPS):
        if not any(getattr(each, "_buffer", None) for each in iterator._index_queues):
            return
        sleep(0)

"""PyTorch's two iterators with a Scheduler in place of their own fetching, until a guard objects.

Both draw from PyTorch's generators exactly as the stock ones do, so shuffles stay the same.
"""

from __future__ import annotations

import math
import os
import time
import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any, Callable

import torch
from torch.utils.data import dataloader

from ..bridge import library
from ..fetcher import FetchConfig, cpus_for_shortcuts
from ..iterators import find_obstacle, pins_for_cuda
from ..safety import refusals
from ..signals import is_from_signal_handler
from ..state import Entry, LoaderState, state_of
from ..transport import receiver, stage
from . import LeaveAlone, NoGain, processes, reason_of
from .checks import Record
from .indices import Indices
from .messages import Job
from .scheduler import Plan, Scheduler
from .seeds import Seeds
from .tuner import Tuner

AUTO = 2**64 - 1  # the option's value
_MAX_PLANS = 16
_MAX_LONE_BATCHES = 3
_RETRY_S = 60.0  # then a loader that gained nothing gets workers again, with its next iterator

StockSingleProcess: Any = dataloader._SingleProcessDataLoaderIter
StockMultiProcess: Any = dataloader._MultiProcessingDataLoaderIter

_records: weakref.WeakKeyDictionary[Any, Record] = weakref.WeakKeyDictionary()


class Overlay:
    """A loader with some attributes replaced. The program's own loader is never changed."""

    def __init__(self, loader: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _feedshim_loader=loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._feedshim_loader, name)


def _leave_alone(entry: Entry, count: int, error: Exception) -> None:
    entry.leave_alone(reason_of(error))
    entry.set(b"workers_used", count)


class _Scheduled:
    """What the two iterators share. `_scheduler` is None once PyTorch has taken over."""

    _scheduler: Scheduler | None = None
    _sampler_iter: Any

    def _make_scheduler(self: Any, loader: Any, state: LoaderState, plan: Plan) -> None:
        count, context = self._num_workers, loader.multiprocessing_context or torch.multiprocessing
        # Under `auto`, spare cores get more workers, and so no threads that decode ahead.
        cpus = cpus_for_shortcuts(state)
        sharers = max(1, min(library.workers_to_add(), cpus), count)
        job = Job(
            self._dataset,
            loader.collate_fn,
            self._auto_collation,
            count,
            loader.worker_init_fn if count else None,
            self._base_seed,
            context.get_start_method() if count else "fork",
            FetchConfig(state.slot, os.getpid(), False, (), cpus, sharers),
            Seeds(b"%d" % self._base_seed if count else os.urandom(16)),
        )
        self._state, self._plan = state, plan
        self._scheduler = Scheduler(job, plan, _records[loader], loader, self._pin_memory)
        self._feedshim.ahead = self._scheduler.uploads
        if self._pin_memory and not pins_for_cuda(self):
            self._give_up(LeaveAlone("it pins for another device; set num_workers yourself"))

    def _guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except BaseException as error:
            if isinstance(error, Exception) and not is_from_signal_handler(error):
                return self._give_up(error)
            if self._scheduler:
                # It may be half way through a step, and the loop may go on.
                self._scheduler.close(waits=False)
            raise

    def _give_up(self: Any, error: Exception) -> Any:
        self._plan.reason = reason_of(error)
        self._plan.retry_at = time.monotonic() + _RETRY_S if type(error) is NoGain else math.inf
        _leave_alone(self._state, self._num_workers, error)
        scheduler, self._scheduler = self._scheduler, None
        scheduler.close()


class SingleProcessIterator(_Scheduled, StockSingleProcess):
    def __init__(self, loader: Any, state: LoaderState, plan: Plan) -> None:
        super().__init__(loader)
        self._make_scheduler(loader, state, plan)

    def _next_data(self) -> Any:
        if scheduler := self._scheduler:
            # Lazily, and again if the program has put another iterator there, as some samplers do.
            if self._sampler_iter is not scheduler.indices:
                self._sampler_iter = scheduler.begin_epoch(self._index_sampler, self._sampler_iter)
            if reply := self._guarded(scheduler.next):
                # On this thread, as stock: another could spoil a graph capture of the program's.
                return stage.pin(reply.batch, self._state) if self._pin_memory else reply.batch
        elif type(self._sampler_iter) is Indices and not self._sampler_iter.read:
            self._sampler_iter = self._sampler_iter.source  # which the shortcuts can look into
        return super()._next_data()

    def __del__(self) -> None:
        if self._scheduler:
            self._scheduler.close()


class MultiProcessIterator(_Scheduled, StockMultiProcess):
    _stock: Any = None  # PyTorch's own iterator over the remaining indices, once it has taken over
    has_added_workers = True

    def __init__(self, loader: Any, state: LoaderState, plan: Plan) -> None:
        loader.check_worker_number_rationality()
        # PyTorch's iterator will draw its base seed from this twin, and so get the same one.
        generator = loader.generator or torch.default_generator
        twin = torch.Generator(generator.device)
        twin.set_state(generator.get_state())
        # A loader holds its persistent iterator, so a strong reference back would delay their end.
        reference = weakref.proxy(loader) if loader.persistent_workers else loader
        self._settings: Any = Overlay(reference, generator=twin)
        dataloader._BaseDataLoaderIter.__init__(self, loader)
        self._make_scheduler(loader, state, plan)
        self._reset(loader, first_iter=True)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        if self._stock is not None:
            self._num_yielded, self._stock._index_sampler = 0, self._index_sampler
            return self._stock._reset(loader)  # type: ignore[no-any-return]
        dataloader._BaseDataLoaderIter._reset(self, loader, first_iter)
        if scheduler := self._scheduler:
            self._sampler_iter = scheduler.begin_epoch(self._index_sampler, self._sampler_iter)
            self._guarded(scheduler.start)
        self._hand_back_if_given_up()

    def _hand_back_if_given_up(self) -> None:
        if self._scheduler is None and self._stock is None:
            # It goes on with this epoch, so it shares this iterator's state and counts no start.
            stock, state = StockMultiProcess.__new__(StockMultiProcess), self._feedshim
            stock._feedshim, stock._shutdown = state, True
            rest = _in_turn(weakref.proxy(stock), self._num_yielded, self._sampler_iter)
            was_starting, state.is_starting = state.is_starting, True
            try:
                stock.__init__(Overlay(self._settings, _index_sampler=rest))
            finally:
                state.is_starting = was_starting
            self._stock = stock

    @property
    def _shutdown(self) -> bool:
        return self._stock is None or bool(self._stock._shutdown)

    @property
    def _workers(self) -> Any:
        """Scripts and frameworks look at these processes, or end them."""
        return self._scheduler.processes() if self._scheduler else self._stock._workers

    def _next_data(self) -> Any:
        if self._scheduler and (reply := self._guarded(self._scheduler.next)):
            return reply.batch
        if self._scheduler:
            return next(self._sampler_iter)  # raises what the sampler raised
        self._hand_back_if_given_up()
        return self._stock._next_data()

    def _shutdown_workers(self) -> None:
        if self._scheduler:
            self._scheduler.close()
        if self._stock is not None:
            self._stock._shutdown_workers()


def _in_turn(stock: Any, number: int, indices: Iterator[Any]) -> Iterator[Any]:
    """Has PyTorch's iterator give batch `number` to the worker that would have fetched it."""
    for _ in range(number % stock._num_workers):
        next(stock._worker_queue_idx_cycle)
    yield from indices


# Frameworks test an iterator's type, and profiles show its name.
SingleProcessIterator.__name__ = StockSingleProcess.__name__
MultiProcessIterator.__name__ = StockMultiProcess.__name__


def _plan_of(loader: Any, state: LoaderState, wanted: int) -> Plan:
    key = len(loader.dataset) if hasattr(loader.dataset, "__len__") else None
    fixed = None if wanted == AUTO else wanted
    plan = state.plans.pop(key, None) or Plan(Tuner(loader.num_workers, fixed, library.cpu_share()))
    state.plans[key] = plan  # last, as the most recently used
    if len(state.plans) > _MAX_PLANS:
        del state.plans[next(iter(state.plans))]
    if plan.lone_batches >= _MAX_LONE_BATCHES and not loader.num_workers:
        raise LeaveAlone("each of its iterators is asked for only one batch; keep one iterator")
    if plan.reason and time.monotonic() < plan.retry_at:
        raise LeaveAlone(plan.reason)
    return plan


def choose(loader: Any, stock: Any, wanted: int) -> Callable[[Any], Any] | None:
    """None if the loader keeps its own workers; its entry then says why. Runs nothing of the
    program's that could draw a random number, so it is safe to give up."""
    if library.only_observes() or processes.is_inside:
        return None
    state = state_of(loader)
    try:
        if obstacle := find_obstacle(loader) or receiver.find_obstacle():
            raise LeaveAlone(f"{obstacle}; set num_workers yourself")
        if getattr(stock, "__globals__", None) is not vars(dataloader):
            raise LeaveAlone(refusals.REPLACED)
        if reason := refusals.find_in_settings(loader, wanted == AUTO):
            raise LeaveAlone(reason)
        plan = _plan_of(loader, state, wanted)
        _records.setdefault(loader, Record())
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        _leave_alone(state, loader.num_workers, error)
        return None
    if plan.reason:
        state.leave_alone("")
        plan.reason = None
    kind = MultiProcessIterator if loader.num_workers else SingleProcessIterator
    return partial(kind, state=state, plan=plan)

"""PyTorch's two iterators with a Scheduler in place of their own fetching, until a guard objects.

Both draw from PyTorch's generators exactly as the stock ones do, so shuffles stay the same.
"""

from __future__ import annotations

import multiprocessing
import weakref
from functools import partial
from typing import Any, Callable

import torch
from torch.utils.data import IterableDataset, MapDataPipe, dataloader

from ..bridge import AUTO, bridge
from ..iterators import (
    HandOverIterator,
    Measured,
    Overlay,
    Starting,
    StockMultiProcess,
    StockSingleProcess,
    named_as_stock,
    pins_for_cuda,
)
from ..signals import is_from_signal_handler
from ..state import LoaderState
from ..transport import blocks
from ..transport.receiver import Receiver
from . import LeaveAlone
from .scheduler import Plan, Scheduler, Trials
from .tuner import Tuner
from .worker import Job

_MAX_PLANS = 256
_MAX_LONE_BATCHES = 3

_plans: dict[tuple[LoaderState, object], Plan] = {}
_trials: weakref.WeakKeyDictionary[Any, Trials] = weakref.WeakKeyDictionary()


def _reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, LeaveAlone) else f"could not use workers: {error!r}"


class _Scheduled:
    """What the two iterators share. `_scheduler` is None once PyTorch has taken over."""

    _scheduler: Scheduler | None = None
    _state: LoaderState
    _plan: Plan
    _sampler_iter: Any
    _index_sampler: Any
    _num_workers: int

    def _make_scheduler(self: Any, loader: Any, trials: Trials, lead: int) -> None:
        receiver = self._receiver = Receiver(self._state, self._plan.tuner.expected_count())
        receiver.pins = self._pin_memory
        job = Job(
            self._dataset,
            self._collate_fn,
            self._auto_collation,
            self._num_workers,
            loader.worker_init_fn,
            self._base_seed,
            receiver.config,
        )
        self._scheduler = Scheduler(
            job, self._plan, trials, self._state, receiver, lead, self._timeout
        )
        if self._pin_memory and not pins_for_cuda(self):
            self._give_up(LeaveAlone("it pins its batches for another device than CUDA"))

    def _guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except BaseException as error:
            if isinstance(error, Exception) and not is_from_signal_handler(error):
                self._give_up(error)
                return None
            if self._scheduler:
                self._scheduler.close()  # it may be half way through a step, and the loop may go on
            raise

    def _give_up(self, error: Exception) -> None:
        self._plan.reason = _reason_of(error)
        self._state.leave_alone(self._plan.reason)
        self._state.set(b"workers_used", self._num_workers)
        scheduler, self._scheduler = self._scheduler, None
        if scheduler:
            scheduler.close()


class SingleProcessIterator(Measured, _Scheduled, StockSingleProcess):
    _pin_memory: bool

    def __init__(self, loader: Any, state: LoaderState, plan: Plan, trials: Trials) -> None:
        self._state, self._plan = state, plan
        with Starting(state):
            super().__init__(loader)
            self._make_scheduler(loader, trials, lead=0)
        self._scheduled_indices = None

    def _next_data(self) -> Any:
        if scheduler := self._scheduler:
            # Lazily, and again if the program has put another iterator there, as some samplers do.
            if self._sampler_iter is not self._scheduled_indices:
                self._sampler_iter = scheduler.begin_epoch(self._index_sampler, self._sampler_iter)
                self._scheduled_indices = self._sampler_iter
            if reply := self._guarded(scheduler.next):
                # On this thread, as stock: another could spoil a graph capture of the program's.
                return reply.batch.pin_memory() if self._pin_memory else reply.batch
            if self._scheduler:
                scheduler.close()
                self._guarded(scheduler.end_epoch)
        return super()._next_data()

    def __del__(self) -> None:
        if self._scheduler:
            self._scheduler.close()


class MultiProcessIterator(Measured, _Scheduled, StockMultiProcess):
    _stock: Any = None  # PyTorch's own iterator over the remaining indices, once it has taken over
    _persistent_workers: bool
    _receiver: Receiver

    def __init__(self, loader: Any, state: LoaderState, plan: Plan, trials: Trials) -> None:
        loader.check_worker_number_rationality()
        self._state, self._plan = state, plan
        # PyTorch's iterator will draw its base seed from this twin, and so get the same one.
        generator = loader.generator or torch.default_generator
        twin = torch.Generator(generator.device)
        twin.set_state(generator.get_state())
        self._settings = _settings_of(loader, generator=twin)
        dataloader._BaseDataLoaderIter.__init__(self, loader)
        self._make_scheduler(loader, trials, lead=loader.prefetch_factor * loader.num_workers)
        self._reset(loader, first_iter=True)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        with Starting(self._state):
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
            self._settings._index_sampler = self._sampler_iter
            self._stock = HandOverIterator(self._settings, self._state)

    def _next_data(self) -> Any:
        if scheduler := self._scheduler:
            if reply := self._guarded(scheduler.next):
                return reply.batch
            if self._scheduler:
                if not self._persistent_workers:
                    scheduler.close()
                return next(self._sampler_iter)  # raises what the sampler raised
        self._hand_back_if_given_up()
        return self._stock._next_data()

    def _shutdown_workers(self) -> None:
        if self._scheduler:
            self._scheduler.close()
        if self._stock is not None:
            self._stock._shutdown_workers()


def _settings_of(loader: Any, **replaced: Any) -> Any:
    """A loader holds its persistent iterator, so a strong reference back would delay their end."""
    holds_iterator = loader.persistent_workers
    return Overlay(weakref.proxy(loader) if holds_iterator else loader, **replaced)


named_as_stock(SingleProcessIterator, StockSingleProcess)
named_as_stock(MultiProcessIterator, StockMultiProcess)


def _find_obstacle(loader: Any) -> str | None:
    if isinstance(loader.dataset, IterableDataset):
        return "it is an IterableDataset, which each added worker would repeat; shard it yourself"
    if isinstance(loader.dataset, MapDataPipe):
        return "it is a DataPipe, which is sharded by the number of workers"
    if multiprocessing.current_process().daemon:
        return "it runs in a daemonic process, which may not start workers"
    context = loader.multiprocessing_context
    method = context.get_start_method() if context else multiprocessing.get_start_method(True)
    if loader.num_workers and (method == "spawn" or (context and method != "fork")):
        return f"the script starts its workers by {method}, and feedshim can only fork them"
    if bridge.workers == AUTO and bridge.cpu_share() < 2:
        return "the process has only one CPU to itself"
    return blocks.prepare()


def _plan_of(loader: Any, state: LoaderState) -> Plan:
    key = state, len(loader.dataset) if hasattr(loader.dataset, "__len__") else None
    plan = _plans.pop(key, None)
    if plan is None:
        fixed = None if bridge.workers == AUTO else bridge.workers
        plan = Plan(Tuner(loader.num_workers, fixed, bridge.cpu_share()))
    _plans[key] = plan  # last, as the most recently used
    if len(_plans) > _MAX_PLANS:
        del _plans[next(iter(_plans))]
    return plan


def choose(loader: Any, state: LoaderState) -> Callable[[Any], Any] | None:
    """None if the loader keeps its own workers; the state then says why."""
    try:
        if obstacle := _find_obstacle(loader):
            raise LeaveAlone(obstacle)
        plan, trials = _plan_of(loader, state), _trials.setdefault(loader, Trials())
        if plan.lone_batches >= _MAX_LONE_BATCHES and not loader.num_workers:
            plan.reason = plan.reason or "each of its iterators is asked for only one batch"
        if plan.reason:
            raise LeaveAlone(plan.reason)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        state.leave_alone(_reason_of(error))
        state.set(b"workers_used", loader.num_workers)
        return None
    kind = MultiProcessIterator if loader.num_workers else SingleProcessIterator
    return partial(kind, state=state, plan=plan, trials=trials)

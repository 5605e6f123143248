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

from ..bridge import library
from ..iterators import find_obstacle, pins_for_cuda
from ..signals import is_from_signal_handler
from ..state import LoaderState, state_of
from ..transport import leases, stage
from . import LeaveAlone
from .scheduler import Plan, Scheduler, Trials
from .seeds import Seeds
from .tuner import Tuner
from .worker import Job

AUTO = 2**64 - 1  # the option's value
_MAX_PLANS = 16
_MAX_LONE_BATCHES = 3

StockSingleProcess: Any = dataloader._SingleProcessDataLoaderIter
StockMultiProcess: Any = dataloader._MultiProcessingDataLoaderIter

_trials: weakref.WeakKeyDictionary[Any, Trials] = weakref.WeakKeyDictionary()


class Overlay:
    """A loader with some attributes replaced. The program's own loader is never changed."""

    def __init__(self, loader: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _feedshim_loader=loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._feedshim_loader, name)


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
        job = Job(
            self._dataset,
            loader.collate_fn,
            self._auto_collation,
            self._num_workers,
            loader.worker_init_fn,
            self._base_seed,
            self._state.slot,
            self._pin_memory,
            Seeds(),
        )
        self._scheduler = Scheduler(job, self._plan, trials, self._state, lead, self._timeout)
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


class SingleProcessIterator(_Scheduled, StockSingleProcess):
    _pin_memory: bool

    def __init__(self, loader: Any, state: LoaderState, plan: Plan, trials: Trials) -> None:
        self._state, self._plan = state, plan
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
                return stage.pin(reply.batch, self._state) if self._pin_memory else reply.batch
            if self._scheduler:
                scheduler.close()
                self._guarded(scheduler.end_epoch)
        return super()._next_data()

    def __del__(self) -> None:
        if self._scheduler:
            self._scheduler.close()


class MultiProcessIterator(_Scheduled, StockMultiProcess):
    _stock: Any = None  # PyTorch's own iterator over the remaining indices, once it has taken over
    _persistent_workers: bool
    has_added_workers = True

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
            # It goes on with this epoch, so it shares this iterator's state and counts no start.
            stock, state = StockMultiProcess.__new__(StockMultiProcess), self._feedshim
            stock._feedshim, stock._shutdown = state, True
            was_starting, state.is_starting = state.is_starting, True
            try:
                stock.__init__(self._settings)
            finally:
                state.is_starting = was_starting
            self._stock = stock

    @property
    def _shutdown(self) -> bool:
        return self._stock is None or bool(self._stock._shutdown)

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


# Frameworks test an iterator's type, and profiles show its name.
SingleProcessIterator.__name__ = StockSingleProcess.__name__
MultiProcessIterator.__name__ = StockMultiProcess.__name__


def _find_obstacle(loader: Any, stock: Any, wanted: int) -> str | None:
    kinds = dataloader._SingleProcessDataLoaderIter, dataloader._MultiProcessingDataLoaderIter
    if getattr(stock, "__globals__", None) is not vars(dataloader) or any(
        kind.__module__ != dataloader.__name__ for kind in kinds
    ):
        return "another library has replaced PyTorch's iterators"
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
    if wanted == AUTO and library.cpu_share() < 2:
        return "the process has only one CPU to itself"
    return find_obstacle(loader) or leases.prepare()


def _plan_of(loader: Any, state: LoaderState, wanted: int) -> Plan:
    key = len(loader.dataset) if hasattr(loader.dataset, "__len__") else None
    plan: Plan | None = state.plans.pop(key, None)
    if plan is None:
        plan = Plan(
            Tuner(loader.num_workers, None if wanted == AUTO else wanted, library.cpu_share())
        )
    state.plans[key] = plan  # last, as the most recently used
    if len(state.plans) > _MAX_PLANS:
        del state.plans[next(iter(state.plans))]
    return plan


def choose(loader: Any, stock: Any, wanted: int) -> Callable[[Any], Any] | None:
    """None if the loader keeps its own workers; its entry then says why. Runs nothing of the
    program's that could draw a random number, so it is safe to give up."""
    if library.only_observes():
        return None
    state = state_of(loader)
    try:
        if obstacle := _find_obstacle(loader, stock, wanted):
            raise LeaveAlone(obstacle)
        plan, trials = _plan_of(loader, state, wanted), _trials.setdefault(loader, Trials())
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

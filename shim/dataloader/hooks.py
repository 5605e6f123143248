"""The patches of PyTorch's loader classes. They are on the base of all its iterators, and so also
reach those of torchdata, fastai and litdata. No error of the layer's gets out of them.

This module is imported in the middle of the program's own imports, so it needs nothing new. The
rest of the layer is loaded with the first iterator.
"""

from __future__ import annotations

import functools
import sys
from types import FunctionType
from typing import Any, Callable

from . import TORCH_MODULE, exports
from .signals import suppress_own

Method = Callable[..., Any]

_wait_begin, _wait_end = exports["wait_begin"], exports["wait_end"]
_note_sampler = exports["note_sampler"]
_WITHIN_EPOCH, _EPOCH_START, _ABANDONED = range(3)  # enum wait_kind


def _state_of(iterator: Any, loader: Any = None) -> Any:
    """None if the layer cannot load, as when the program has replaced sys.meta_path."""
    state = getattr(iterator, "_feedshim", None)
    if state is None:
        iterator._feedshim = False
        with suppress_own(Exception):
            from .iterators import IteratorState

            state = iterator._feedshim = IteratorState(iterator, loader)
    return state or None


def _time_start(stock: Method) -> Method:
    """For __init__ and _reset, which begin an epoch. They count as a wait for its first batch."""

    @functools.wraps(stock)
    def start(self: Any, *arguments: Any, **options: Any) -> Any:
        state = _state_of(self, arguments[0] if arguments else options.get("loader"))
        if state is None or state.is_starting:
            return stock(self, *arguments, **options)
        try:
            state.is_starting = True
            _wait_begin(state.slot)
            state.loader.add(b"epochs")
            result = stock(self, *arguments, **options)
            state.end_start(self)
            return result
        finally:
            state.is_starting = False
            _wait_end(state.slot, False, _EPOCH_START)

    return start


def _time_early_end(stock: Method) -> Method:
    """For __del__, which waits for the workers after a `break`. Python may be half shut down."""
    begin, end, kind = _wait_begin, _wait_end, _ABANDONED

    @functools.wraps(stock)
    def __del__(self: Any) -> Any:
        state = self.__dict__.get("_feedshim")
        if not state or self.__dict__.get("_shutdown", True):
            return stock(self)
        try:
            begin(state.slot)
            return stock(self)
        finally:
            end(state.slot, False, kind)

    return __del__


def _time_sampler(stock: Method) -> Method:
    """For the base's methods that call iter() or next() on the sampler, and do little else."""

    @functools.wraps(stock)
    def draw(*arguments: Any, **options: Any) -> Any:
        try:
            _note_sampler(True)
            return stock(*arguments, **options)
        finally:
            _note_sampler(False)

    return draw


def _time_edges(kind: Any) -> None:
    """Workers are started by a subclass, after the base's __init__ has returned."""
    for name, wrap in (
        ("__init__", _time_start),
        ("_reset", _time_start),
        ("__del__", _time_early_end),
    ):
        if isinstance(method := vars(kind).get(name), FunctionType):
            setattr(kind, name, wrap(method))
    for subclass in kind.__subclasses__():
        _time_edges(subclass)


def _hook_base(base: Any) -> None:
    stock_init, stock_next = _time_sampler(base.__init__), base.__next__
    base._reset, base._next_index = _time_sampler(base._reset), _time_sampler(base._next_index)

    @functools.wraps(stock_init)
    def __init__(self: Any, loader: Any, *arguments: Any, **options: Any) -> None:
        stock_init(self, loader, *arguments, **options)
        if state := _state_of(self):
            state.prepare(self, loader)

    @functools.wraps(stock_next)
    def __next__(self: Any) -> Any:
        state = getattr(self, "_feedshim", None) or _state_of(self)
        if state is None:
            return stock_next(self)
        kind, has_batch = _WITHIN_EPOCH if getattr(self, "_num_yielded", 1) else _EPOCH_START, False
        try:
            _wait_begin(state.slot)  # in here, since Ctrl-C may be raised as it returns
            if ahead := state.ahead:
                ahead.withdraw()
            batch = stock_next(self)
            has_batch = True
            if state.collate:
                state.check_first_batch(self)
            if ahead:
                ahead.read_early(self)
        except StopIteration:
            state.end_epoch(self)
            raise
        finally:
            _wait_end(state.slot, has_batch, kind)
        if ahead:
            ahead.hand_over_latest(self)  # it may wait for the GPU, which is no wait for the loader
        return batch

    def __init_subclass__(kind: Any, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        _time_edges(kind)

    base.__init__, base.__next__ = __init__, __next__
    base.__init_subclass__ = classmethod(__init_subclass__)
    _time_edges(base)


def _hook_get_iterator(loader_class: Any, added_workers: int) -> None:
    stock = loader_class._get_iterator

    @functools.wraps(stock)
    def _get_iterator(self: Any) -> Any:
        make = None
        with suppress_own(Exception):
            from .added.iterator import choose

            make = choose(self, stock, added_workers)
        return (make or stock)(self)

    loader_class._get_iterator = _get_iterator


def install(added_workers: int) -> None:
    module = sys.modules[TORCH_MODULE]
    try:
        _hook_base(module._BaseDataLoaderIter)
        if added_workers:
            _hook_get_iterator(module.DataLoader, added_workers)
    except AttributeError as error:
        from .state import LoaderState

        LoaderState().leave_alone(f"this PyTorch is not as feedshim expects: {error}")

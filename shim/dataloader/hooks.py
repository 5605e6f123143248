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
            return stock(self, *arguments, **options)
        finally:
            state.is_starting = False
            _wait_end(state.slot, False, True)

    return start


def _time_starts(kind: Any) -> None:
    """Workers are started by a subclass, after the base's __init__ has returned."""
    for name in ("__init__", "_reset"):
        if isinstance(method := vars(kind).get(name), FunctionType):
            setattr(kind, name, _time_start(method))
    for subclass in kind.__subclasses__():
        _time_starts(subclass)


def _hook_base(base: Any) -> None:
    stock_init, stock_next = base.__init__, base.__next__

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
        is_first, has_batch = not getattr(self, "_num_yielded", 1), False
        try:
            _wait_begin(state.slot)  # in here, since Ctrl-C may be raised as it returns
            batch = stock_next(self)
            has_batch = True
            if state.collate:
                state.check_first_batch(self)
            return batch
        except StopIteration:
            state.end_epoch(self)
            raise
        finally:
            _wait_end(state.slot, has_batch, is_first)

    def __init_subclass__(kind: Any, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        _time_starts(kind)

    base.__init__, base.__next__ = __init__, __next__
    base.__init_subclass__ = classmethod(__init_subclass__)
    _time_starts(base)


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

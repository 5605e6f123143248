"""Decides, for each new iterator, what the layer does with its loader."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any, Callable

from . import TORCH_MODULE
from .bridge import bridge
from .signals import is_from_signal_handler
from .state import LoaderState, state_of

Factory = Callable[[Any], Any]


def _check_stock(stock: Factory) -> str | None:
    """Why the layer cannot stand in for this function, if it cannot."""
    module = sys.modules[TORCH_MODULE]
    parts = {
        "DataLoader._get_iterator": getattr(stock, "__globals__", None) is vars(module),
        **{
            name: getattr(module, name).__module__ == TORCH_MODULE
            for name in ("_SingleProcessDataLoaderIter", "_MultiProcessingDataLoaderIter")
        },
    }
    for name, is_original in parts.items():
        if not is_original:
            return f"another library has replaced PyTorch's {name}"
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return "Python runs without the GIL"
    return None


def _check_context(context: Any) -> str | None:
    """Another library's context may run workers as threads, or pickle in a way of its own."""
    if context is None or type(context).__module__ == "multiprocessing.context":
        return None
    return f"its multiprocessing_context is a {type(context).__name__}, not one of Python's"


def _choose(loader: Any, stock: Factory, state: LoaderState) -> Factory:
    if reason := _check_stock(stock) or _check_context(loader.multiprocessing_context):
        state.leave_alone(reason)
        return stock
    from . import iterators

    if bridge.only_observes:
        state.leave_alone("feedshim was told only to observe")
    elif bridge.workers:
        from .added import iterator

        if factory := iterator.choose(loader, state):
            return factory
    if loader.num_workers == 0:
        return partial(iterators.SingleProcessIterator, state=state)
    return partial(iterators.MultiProcessIterator, state=state)


def choose_iterator(loader: Any, stock: Factory) -> Factory:
    """Runs nothing of the program's that could draw a random number, so it is safe to give up."""
    state = None
    try:
        state = state_of(loader)
        return _choose(loader, stock, state)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        if state:
            state.leave_alone(f"this PyTorch is not as feedshim expects: {error!r}")
        return stock

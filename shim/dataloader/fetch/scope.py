"""The fetch that is running, and the patches of other libraries that last only as long as it does.

So between fetches the program finds every library as it was, to pickle, trace or patch it.
"""

from __future__ import annotations

import functools
import os
import sys
from collections import defaultdict
from threading import get_ident
from types import BuiltinFunctionType, ModuleType
from typing import Any, Callable, TypeVar

from .proof import StandIn, is_library_function, replacements

_Result = TypeVar("_Result")


class Fetch:
    """What the patched functions need to know of it."""

    def __init__(self, read_ahead: Any, batches: Any) -> None:
        self.thread, self.is_over = get_ident(), False
        self.read_ahead, self.batches = read_ahead, batches  # its loader's ReadAhead and Batches
        self.counts: dict[bytes, int] = defaultdict(int)  # by the shortcut's key in the report
        self.is_private = False  # no code of the program's sees a sample: see folders.py
        self.patches: list[Patch] = []

    def apply(self, patches: list[Patch]) -> None:
        self.patches += patches
        for patch in patches:
            patch.apply()


# One fetch at a time has the shortcuts, since threads may share the libraries and even an iterator.
# A dictionary, since setdefault claims it in one step.
_running: dict[None, Fetch] = {}


def current() -> Fetch | None:
    """None on any thread but the one that fetches."""
    fetch = _running.get(None)
    return fetch if fetch and fetch.thread == get_ident() and not fetch.is_over else None


def is_private_call(fetch: Fetch) -> bool:
    """For a patched function: its caller is ImageFolder, in a private fetch. It could also be a
    signal handler or a finaliser of the program's."""
    frame = sys._getframe(2) if fetch.is_private else None
    while frame and frame.f_globals.get("__name__") == "torchvision.datasets.folder":
        frame = frame.f_back
    return (
        frame is not None
        and frame.f_globals.get("__package__") == __package__
        and frame.f_code.co_name == "get_sample"
    )


def run_alone(fetch: Fetch, action: Callable[[], _Result]) -> _Result | None:
    """None, with no call, if another fetch is running: on another thread, or around this one."""
    try:
        other = _running.get(None)
        if other and other.is_over and other.thread == fetch.thread:  # Ctrl-C cut its leaving short
            _leave(other)
        return action() if _running.setdefault(None, fetch) is fetch else None
    finally:
        fetch.is_over = True
        _leave(fetch)


def _leave(fetch: Fetch | None) -> None:
    """Harmless if it has not entered, or has left."""
    if fetch and _running.get(None) is fetch:
        for patch in fetch.patches:
            patch.remove()
        _running.pop(None, None)


os.register_at_fork(after_in_child=lambda: _leave(_running.get(None)))


def references(table: Any, name: Any) -> int:
    return sys.getrefcount(table.get(name))


_ONLY_IN_TABLE = references({None: object()}, None)


class Patch:
    """Replaces a function of a module or a class, or one in a dictionary; unless another has.

    `wrap` gets the library's function. What it returns may outlive the fetch, or be called by
    another thread, so it asks `current` first.

    A function with more than its usual references is left alone. The program keeps it, and would
    find that it neither pickles nor is the one of that name.
    """

    def __init__(
        self,
        owner: Any,
        name: Any,
        wrap: Callable[[Any], Any],
        usual_references: float = _ONLY_IN_TABLE,
    ) -> None:
        is_table = type(owner) is dict
        self._table, self._name = owner if is_table else vars(owner), name
        self._set = owner.__setitem__ if is_table else functools.partial(setattr, owner)
        self._owner, self._wrap, self._usual_references = owner, wrap, usual_references
        self._stock: Any = None
        self._own: Any = None

    def _make(self, found: Any) -> None:
        is_built_in = type(found) is BuiltinFunctionType and found.__name__ == self._name
        if is_built_in or (is_library_function(found) and not hasattr(found, "__wrapped__")):
            own = self._wrap(found)
            if isinstance(self._owner, ModuleType):
                own = StandIn(f"{self._owner.__name__}:{self._name}", own)
            self._stock, self._own = found, functools.update_wrapper(own, found)
            replacements[found] = own

    def apply(self) -> None:
        table, name = self._table, self._name
        count = references(table, name)
        is_kept = count > self._usual_references
        if self._own is None:
            self._make(table.get(name))
            self._usual_references += references(table, name) - count
        if not is_kept and self._own is not None and table.get(name) is self._stock:
            self._set(name, self._own)

    def remove(self) -> None:
        if self._table.get(self._name) is self._own is not None:
            self._set(self._name, self._stock)

"""The fetch that is running, and the patches of other libraries that last only as long as it does.

So between fetches the program finds every library as it was, to pickle, trace or patch it.
"""

from __future__ import annotations

import functools
import os
import sys
from collections import defaultdict
from threading import get_ident
from types import BuiltinFunctionType
from typing import Any, Callable

from .proof import is_library_function


class Fetch:
    """What the patched functions need to know of it."""

    def __init__(self, read_ahead: Any, batches: Any) -> None:
        self.thread: int | None = get_ident()  # None once it is over
        self.read_ahead, self.batches = read_ahead, batches  # its loader's ReadAhead and Batches
        self.counts: dict[bytes, int] = defaultdict(int)  # by the shortcut's key in the report
        self.is_private = False  # no code of the program's sees a sample: see folders.py
        self.patches: list[Patch] = []

    def apply(self, patches: list[Patch]) -> None:
        self.patches += patches
        for patch in patches:
            patch.apply()


# One fetch at a time has the shortcuts. A dictionary, since setdefault claims it in one step.
_running: dict[None, Fetch] = {}


def current() -> Fetch | None:
    """None on any thread but the one that fetches."""
    fetch = _running.get(None)
    return fetch if fetch and fetch.thread == get_ident() else None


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


def enter(fetch: Fetch) -> bool:
    if (other := _running.get(None)) and other.thread is None:  # a Ctrl-C cut its leaving short
        leave(other)
    return _running.setdefault(None, fetch) is fetch


def leave(fetch: Fetch | None) -> None:
    """Harmless if it has not entered, or has left."""
    if fetch and _running.get(None) is fetch:
        for patch in fetch.patches:
            patch.remove()
        _running.pop(None, None)


os.register_at_fork(after_in_child=lambda: leave(_running.get(None)))


class StandIn:
    """For a built-in function, which does not turn into a method when it is put in a class."""

    def __init__(self, owner: Any, name: str, call: Callable[..., Any]) -> None:
        functools.update_wrapper(self, getattr(owner, name))
        self._place, self._call = (owner.__name__, name), call

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._call(*arguments, **options)

    def __repr__(self) -> str:
        return repr(vars(self)["__wrapped__"])

    def __reduce__(self) -> Any:
        return eval, ("__import__({!r}).{}".format(*self._place),)


class Patch:
    """Replaces a function of a module or a class, or one in a dictionary; unless another has.

    `wrap` gets the library's function. What it returns may outlive the fetch, or be called by
    another thread, so it asks `current` first.
    """

    def __init__(self, owner: Any, name: Any, wrap: Callable[[Any], Any]) -> None:
        is_table = type(owner) is dict
        self._table, self._name = owner if is_table else vars(owner), name
        self._set = owner.__setitem__ if is_table else functools.partial(setattr, owner)
        self._owner, self._wrap = owner, wrap
        self._stock: Any = None
        self._own: Any = None

    def apply(self) -> None:
        found = self._table.get(self._name)
        if self._own is None:
            self._stock = found
            if type(found) is BuiltinFunctionType and found.__name__ == self._name:
                self._own = StandIn(self._owner, self._name, self._wrap(found))
            elif is_library_function(found) and not hasattr(found, "__wrapped__"):
                self._own = functools.wraps(found)(self._wrap(found))
        if found is self._stock and self._own is not None:
            self._set(self._name, self._own)

    def remove(self) -> None:
        if self._table.get(self._name) is self._own is not None:
            self._set(self._name, self._stock)

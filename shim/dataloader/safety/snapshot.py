"""Shallow copies of some containers and variables, and whether they still hold.

It calls no method of the program's but `==`, on a replaced value.
"""

from __future__ import annotations

import functools
import os
import re
from collections import deque
from typing import Any, Callable

from ..signals import is_from_signal_handler
from .code import is_users
from .generators import as_generator
from .inherited import is_handle

# Such as pandas' indexes of its own data, and Hugging Face's notes of what it has printed.
_LIBRARY_BOOKKEEPING = re.compile(r"^_.*cache|logged$|warned|warnings$")
_MISSING = object()

# Given a variable's old and new value: whether that change does not count.
IgnoreRule = Callable[[Any, Any], bool]


def is_bookkeeping(owner: type, name: object) -> bool:
    """Whether this attribute changes as its object is read, with no effect on a result."""
    if not isinstance(name, str):
        return False
    if any(isinstance(vars(base).get(name), functools.cached_property) for base in owner.__mro__):
        return True
    return bool(_LIBRARY_BOOKKEEPING.search(name)) and not is_users(owner)


def _is_equal(first: Any, second: Any) -> bool:
    try:
        return first is second or bool(first == second)
    except Exception as error:  # arrays, which were not the same object
        if is_from_signal_handler(error):
            raise
        return False


def never(old: Any, new: Any) -> bool:
    return False


def is_only_set_up(old: Any, new: Any) -> bool:
    """What a worker_init_fn is for. Generators are seeded again for each batch."""
    return as_generator(new) is not None or is_only_opened(old, new)


def is_only_opened(old: Any, new: Any) -> bool:
    """Opening a file on first use, once in each process, is the advised way to use workers."""
    was_empty = old is None or old is _MISSING or is_handle(old)
    if type(new) is int:
        return new == os.getpid()
    if type(new) in (dict, list, tuple) and new and (was_empty or _is_equal(old, type(new)())):
        return all(map(is_handle, new.values() if type(new) is dict else new))
    return was_empty and (new is None or is_handle(new))


def _copy_of(container: Any) -> Any:
    kind = next(kind for kind in (dict, list, set, deque) if isinstance(container, kind))
    return kind(container)


def _as_table(container: Any) -> dict[Any, Any]:
    if isinstance(container, set):
        return dict.fromkeys(container, True)
    return dict(container if isinstance(container, dict) else enumerate(container))


def _changed_key(live: Any, copy: Any, owner: type | None, ignore: IgnoreRule) -> Any:
    new, old = _as_table(live), _as_table(copy)
    for key in {**old, **new}:
        before, after = old.get(key, _MISSING), new.get(key, _MISSING)
        if _is_equal(before, after) or ignore(before, after):
            continue
        if not (owner and is_bookkeeping(owner, key)):
            return key
    return _MISSING


class Snapshot:
    def __init__(self) -> None:
        self._paths: list[tuple[str, type | None]] = []
        self._containers: list[Any] = []
        self._copies: list[Any] = []
        self.probes: list[tuple[str, Callable[[], Any], Any]] = []

    def add_container(self, path: str, container: Any, owner: type | None) -> None:
        """`owner`: the class of the object whose attributes these are, if they are."""
        self._paths.append((path, owner))
        self._containers.append(container)
        self._copies.append(_copy_of(container))

    def add_probe(self, path: str, read: Callable[[], Any]) -> None:
        self.probes.append((path, read, read()))

    def find_change(self, ignore: IgnoreRule) -> str | None:
        if not _is_equal(self._containers, self._copies):  # one call, at the speed of C
            for index, live in enumerate(self._containers):
                if _is_equal(live, self._copies[index]):
                    continue
                path, owner = self._paths[index]
                key = _changed_key(live, self._copies[index], owner, ignore)
                if key is not _MISSING:
                    return f"{path}.{key}" if owner else path
                self._copies[index] = _copy_of(live)
        for path, read, value in self.probes:
            if not _is_equal(now := read(), value) and not ignore(value, now):
                return path
        return None

"""Notices when a dataset, or anything that it can reach, has changed.

It walks attributes, containers, closures, and the globals that the user's own functions name, and
keeps a shallow copy of each. It calls no method of the program's but `==`, on a replaced value.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import enum
import functools
import io
import itertools
import os
import pathlib
import sys
import time
import types
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Callable

import torch

from ..frames import is_library
from .generators import as_generator
from .handles import is_handle

_MAX_OBJECTS = 5000
_SMALL = 256  # elements: such containers and arrays are compared at every check
_SAMPLED = 16  # of a larger container of records, so many are walked
_MAX_COPIED_LIST, _MAX_COPIED_TABLE = 4_000_000, 100_000  # beyond these, only the length counts
_MAX_HASHED = 1 << 18  # elements of an array, evenly spread
_MAX_QUICK_PROBES = 64
_SLOW_SHARE = 100  # the slow comparisons get one part in so many of the time

_VALUES = (type(None), int, float, complex, str, bytes, range, enum.Enum, pathlib.PurePath)
_CTYPES = (ctypes._SimpleCData, ctypes.Array, ctypes.Structure)
_BOOKKEEPING = {"deprecation_warnings"}  # a Hugging Face tokeniser's note of what it has printed
_MISSING = object()


def _is_equal(first: Any, second: Any) -> bool:
    try:
        return first is second or bool(first == second)
    except Exception:  # arrays, which were not the same object
        return False


def _is_only_opened(old: Any, new: Any) -> bool:
    """Opening a file on first use, once in each process, is the advised way to use workers."""
    was_empty = old is None or old is _MISSING or is_handle(old)
    if type(new) is int:
        return new == os.getpid()
    if type(new) in (dict, list, tuple) and new and (was_empty or _is_equal(old, type(new)())):
        return all(map(is_handle, new.values() if type(new) is dict else new))
    return was_empty and (new is None or is_handle(new))


def _as_table(container: Any) -> dict[Any, Any]:
    if isinstance(container, (dict, types.MappingProxyType)):
        return dict(container)
    return (
        dict.fromkeys(container, True) if isinstance(container, set) else dict(enumerate(container))
    )


def _changed_key(live: Any, copy: Any) -> Any:
    new, old = _as_table(live), _as_table(copy)
    for key in {**old, **new}:
        before, after = old.get(key, _MISSING), new.get(key, _MISSING)
        if not _is_equal(before, after) and not _is_only_opened(before, after):
            return key
    return _MISSING


def _is_users(thing: Any) -> bool:
    module = sys.modules.get(getattr(thing, "__module__", None) or "")
    file = getattr(module, "__file__", None)
    return not is_library(file) if file else getattr(module, "__name__", "") == "__main__"


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


class _Tier:
    """Things that are compared together."""

    def __init__(self) -> None:
        self.paths: list[tuple[str, bool]] = []  # with whether the keys are attributes
        self.containers: list[Any] = []
        self.copies: list[Any] = []
        self.probes: list[tuple[str, Callable[[], Any], Any]] = []

    def find_change(self) -> str | None:
        if not _is_equal(self.containers, self.copies):  # one call, at the speed of C
            for index, live in enumerate(self.containers):
                if _is_equal(live, self.copies[index]):
                    continue
                path, has_attributes = self.paths[index]
                key = _changed_key(live, self.copies[index])
                if key is not _MISSING:
                    return f"{path}.{key}" if has_attributes else path
                self.copies[index] = _copy_of(live)
        for path, probe, value in self.probes:
            if not _is_equal(now := probe(), value) and not _is_only_opened(value, now):
                return path
        return None


def _copy_of(container: Any) -> Any:
    kind = next(kind for kind in (dict, list, set, deque) if isinstance(container, kind))
    return kind(container)


class Watch:
    def __init__(self, roots: dict[str, object]) -> None:
        self.generators: list[Any] = []  # in an order that repeats from run to run
        self.obstacle: str | None = None  # something that no forked worker can use
        self._quick, self._slow = _Tier(), _Tier()
        self._slow_due = 0.0
        seen: dict[int, object] = {}
        pending = deque(roots.items())
        while pending and len(seen) < _MAX_OBJECTS:
            path, thing = pending.popleft()
            if id(thing) not in seen and not issubclass(type(thing), _VALUES):
                seen[id(thing)] = thing
                pending.extend(self._visit(path, thing))

    def find_change(self, is_thorough: bool = False) -> str | None:
        """The path of something that has changed. Large things are looked at only now and then."""
        change = self._quick.find_change()
        start = time.perf_counter()
        if change is None and (is_thorough or start >= self._slow_due):
            change = self._slow.find_change()
            self._slow_due = start + (time.perf_counter() - start) * _SLOW_SHARE
        return change

    def _probe(self, path: str, probe: Callable[[], Any], is_small: bool = True) -> None:
        is_quick = is_small and len(self._quick.probes) < _MAX_QUICK_PROBES
        (self._quick if is_quick else self._slow).probes.append((path, probe, probe()))

    def _copy(self, path: str, container: Any, has_attributes: bool = False) -> None:
        is_small = len(container) <= _SMALL
        if not is_small:
            self._probe(path, container.__len__)
        if len(container) <= (_MAX_COPIED_LIST if type(container) is list else _MAX_COPIED_TABLE):
            tier = self._quick if is_small else self._slow
            tier.paths.append((path, has_attributes))
            tier.containers.append(container)
            tier.copies.append(_copy_of(container))

    def _visit(self, path: str, thing: Any) -> Iterable[tuple[str, object]]:
        kind, numpy = type(thing), sys.modules.get("numpy")
        if (generator := as_generator(thing)) is not None:
            self.generators.append(generator)
        elif issubclass(kind, torch.Tensor):
            self._visit_tensor(path, thing)
        elif is_handle(thing):
            self._visit_handle(path, thing)
        elif numpy and issubclass(kind, numpy.ndarray):
            step = thing.size // _MAX_HASHED + 1
            self._probe(
                path, lambda: zlib.crc32(thing.flat[::step].tobytes()), thing.size <= _SMALL
            )
        elif issubclass(kind, (bytearray, array.array, *_CTYPES)):
            self._probe(path, lambda: zlib.crc32(thing), memoryview(thing).nbytes <= 8 * _SMALL)
        elif issubclass(kind, (dict, list, set, deque, tuple)):
            return itertools.chain(
                self._visit_container(path, thing), self._visit_object(path, thing)
            )
        elif kind is types.FunctionType:
            return self._visit_function(path, thing)
        elif kind is types.MethodType:
            return (path, thing.__self__), (path, thing.__func__)
        elif kind is types.BuiltinMethodType:  # such as a generator's `random`
            return ((path, thing.__self__),)
        elif kind in (staticmethod, classmethod, property):
            return ((path, thing.fget if kind is property else thing.__func__),)
        elif issubclass(kind, functools.partial):
            return (path, thing.func), (path, thing.args), (path, thing.keywords)
        elif issubclass(kind, (type, types.ModuleType)):
            return self._visit_class(thing) if issubclass(kind, type) else ()
        else:
            return self._visit_object(path, thing)
        return ()

    def _visit_tensor(self, path: str, tensor: Any) -> None:
        if tensor.is_cuda:
            self.obstacle = f"{path} is on the GPU, which a forked worker cannot use"
        elif not tensor.is_inference():
            self._probe(path, lambda: tensor._version)

    def _visit_handle(self, path: str, handle: Any) -> None:
        is_file = isinstance(handle, (io.BufferedIOBase, io.TextIOBase, io.RawIOBase))
        with contextlib.suppress(ValueError):  # closed
            if is_file and handle.writable() and handle not in (sys.stdout, sys.stderr):
                self.obstacle = f"{path} is open for writing; open it inside __getitem__"

    def _visit_container(self, path: str, container: Any) -> Iterator[tuple[str, object]]:
        if not isinstance(container, tuple):
            self._copy(path, container)
        if isinstance(container, set):
            return
        items = iter(container.items()) if isinstance(container, dict) else enumerate(container)
        for count, (key, value) in enumerate(itertools.islice(items, _MAX_OBJECTS)):
            # Many objects may each be a dataset with a generator; many records are all alike.
            if count >= _SAMPLED and len(container) > _SMALL and not hasattr(value, "__dict__"):
                break
            yield f"{path}[{key!r}]" if type(key) in (int, str) else f"{path}[...]", value

    def _visit_object(self, path: str, thing: Any) -> Iterator[tuple[str, object]]:
        kind = type(thing)
        attributes = object.__getattribute__(thing, "__dict__") if kind.__dictoffset__ else {}
        if kind.__dictoffset__:
            self._copy(path, attributes, has_attributes=True)
        for name, value in list(attributes.items()):
            if name not in _BOOKKEEPING:
                yield f"{path}.{name}", value
        for base in kind.__mro__:
            for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
                if type(slot) is types.MemberDescriptorType:
                    yield from self._follow(f"{path}.{name}", functools.partial(_read, slot, thing))
        if hasattr(kind, "cache_info"):  # functools.lru_cache
            self._probe(f"the cache of {path}", lambda: thing.cache_info().currsize)
        yield path, kind

    def _visit_class(self, kind: type) -> Iterator[tuple[str, object]]:
        if _is_users(kind):
            for name in list(vars(kind)):
                path, value = f"{kind.__name__}.{name}", vars(kind)[name]
                if callable(value) or hasattr(type(value), "__get__"):
                    if name != "__init__":  # no fetch runs it, and it may name the whole program
                        yield path, value
                elif not name.startswith(("__", "_abc_")):
                    yield from self._follow(path, functools.partial(vars(kind).get, name))
        for base in kind.__bases__:
            yield base.__name__, base

    def _visit_function(self, path: str, function: Any) -> Iterator[tuple[str, object]]:
        code, scope = function.__code__, function.__globals__
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            contents = types.CellType.cell_contents
            yield from self._follow(name, functools.partial(_read, contents, cell))
        if is_library(code.co_filename):
            return
        yield f"a default argument of {path}", function.__defaults__
        names = list(dict.fromkeys(_names_in(code)))
        modules = [scope[name] for name in names if type(scope.get(name)) is types.ModuleType]
        files = [(vars(module), vars(module).get("__file__")) for module in modules]
        for table in [scope, *(table for table, file in files if file and not is_library(file))]:
            for name in names:
                if name in table and type(table[name]) is not types.ModuleType:
                    yield from self._follow(name, functools.partial(table.get, name))

    def _follow(self, path: str, read: Callable[[], Any]) -> Iterator[tuple[str, object]]:
        """A variable that is not in a container of its own."""
        self._probe(path, read)
        yield path, read()


def _read(slot: Any, owner: object) -> Any:
    try:
        return slot.__get__(owner)
    except (AttributeError, ValueError):  # not set yet
        return None

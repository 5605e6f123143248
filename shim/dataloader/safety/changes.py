"""Notices when a dataset, or anything that it can reach, has changed.

It walks attributes, containers, closures, and the globals that the user's own functions name, and
keeps a shallow copy of each.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import enum
import functools
import io
import itertools
import pathlib
import sys
import time
import types
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Callable

import torch
from torch.utils.data import Dataset

from ..frames import is_library
from .code import all_names, attributes_used, global_names, is_users
from .generators import as_generator
from .inherited import is_handle
from .snapshot import IgnoreRule, Snapshot, is_bookkeeping, never

_MAX_OBJECTS = 5000
_SMALL = 256  # elements: such containers and arrays are compared at every check
_SAMPLED = 16  # of a larger container of records, so many are walked
_MAX_COPIED_LIST, _MAX_COPIED_TABLE = 4_000_000, 100_000  # beyond these, only the length counts
# Arrays are hashed whole up to these sizes; beyond them, only so many elements, evenly spread.
_MAX_HASHED_ARRAY, _MAX_HASHED_IN_ALL, _SAMPLED_ELEMENTS = 1 << 20, 4 << 20, 1024
_MAX_QUICK_PROBES = 256
_SLOW_SHARE = 200  # the slow comparisons get one part in so many of the time

_VALUES = (type(None), int, float, complex, str, bytes, range, enum.Enum, pathlib.PurePath)
_CONTAINERS = (dict, list, set, deque, tuple)
_CTYPES = (ctypes._SimpleCData, ctypes.Array, ctypes.Structure)


class ChangeDetector:
    def __init__(self, roots: dict[str, object], ignored: object = None) -> None:
        self.generators: list[Any] = []  # in an order that repeats from run to run
        self.obstacle: str | None = None  # something that no forked worker can use
        self._quick, self._slow = Snapshot(), Snapshot()
        self._slow_due = 0.0
        self._hashed_bytes = 0
        seen = {id(ignored): ignored}
        pending = deque(roots.items())
        while pending and len(seen) < _MAX_OBJECTS:
            path, thing = pending.popleft()
            if id(thing) not in seen and not issubclass(type(thing), _VALUES):
                seen[id(thing)] = thing
                pending.extend(self._visit(path, thing))

    def find_change(self, is_thorough: bool = False, ignore: IgnoreRule = never) -> str | None:
        """The path of something that has changed. Large things are looked at only now and then."""
        change = self._quick.find_change(ignore)
        start = time.perf_counter()
        if change is None and (is_thorough or start >= self._slow_due):
            change = self._slow.find_change(ignore)
            self._slow_due = start + (time.perf_counter() - start) * _SLOW_SHARE
        return change

    def _probe(self, path: str, probe: Callable[[], Any], is_small: bool = True) -> None:
        is_quick = is_small and len(self._quick.probes) < _MAX_QUICK_PROBES
        (self._quick if is_quick else self._slow).add_probe(path, probe)

    def _copy(self, path: str, container: Any, owner: type | None = None) -> None:
        is_small = len(container) <= _SMALL
        if not is_small:
            self._probe(path, container.__len__)
        if len(container) <= (_MAX_COPIED_LIST if type(container) is list else _MAX_COPIED_TABLE):
            (self._quick if is_small else self._slow).add_container(path, container, owner)

    def _visit(self, path: str, thing: Any) -> Iterable[tuple[str, object]]:
        kind, numpy = type(thing), sys.modules.get("numpy")
        if (generator := as_generator(thing)) is not None:
            self.generators.append(generator)
        elif issubclass(kind, torch.Tensor):
            self._visit_tensor(path, thing)
        elif is_handle(thing):
            self._visit_handle(path, thing)
        elif numpy and issubclass(kind, numpy.ndarray):
            self._visit_array(path, numpy.ndarray.view(thing, numpy.ndarray))
        elif issubclass(kind, (bytearray, array.array, *_CTYPES)):
            self._probe(path, lambda: zlib.crc32(thing), memoryview(thing).nbytes <= 8 * _SMALL)
        elif issubclass(kind, _CONTAINERS):
            return itertools.chain(
                self._visit_container(path, thing), self._visit_object(path, thing)
            )
        elif kind is types.FunctionType:
            return self._visit_function(path, thing)
        elif kind is types.MethodType:
            return (
                *self._visit_owner(path, thing.__self__, thing.__func__),
                (path, thing.__func__),
            )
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

    def _visit_array(self, path: str, values: Any) -> None:
        owner = values
        while hasattr(owner, "base") and owner.base is not None:
            owner = owner.base
        if is_handle(getattr(owner, "obj", owner)) or not values.flags.writeable:
            return  # a mapped file, which hashing would read from storage
        step = values.size // _SAMPLED_ELEMENTS | 1
        if values.nbytes <= min(_MAX_HASHED_ARRAY, _MAX_HASHED_IN_ALL - self._hashed_bytes):
            self._hashed_bytes += values.nbytes
            self._probe(path, lambda: zlib.crc32(values.tobytes()), values.size <= _SMALL)
        else:
            self._probe(path, lambda: zlib.crc32(values.flat[::step].tobytes()), is_small=False)

    def _visit_handle(self, path: str, handle: Any) -> None:
        if type(handle).__module__ == "sqlite3" and hasattr(handle, "in_transaction"):
            self._probe(path, functools.partial(_rows_changed, handle))
        is_file = isinstance(handle, (io.BufferedIOBase, io.TextIOBase, io.RawIOBase))
        if is_file and not isinstance(handle, io.BytesIO):
            with contextlib.suppress(ValueError):  # closed
                if handle.writable() and handle not in (sys.stdout, sys.stderr):
                    self.obstacle = f"{path} is open for writing; open it inside __getitem__"

    def _visit_container(self, path: str, container: Any) -> Iterator[tuple[str, object]]:
        if not isinstance(container, tuple):
            self._copy(path, container)
        if isinstance(container, set):
            return
        items = iter(container.items()) if isinstance(container, dict) else enumerate(container)
        for count, (key, value) in enumerate(itertools.islice(items, _MAX_OBJECTS)):
            # Many datasets may each have a generator; many records are all alike.
            if count >= _SAMPLED and len(container) > _SMALL and Dataset not in type(value).__mro__:
                break
            yield f"{path}[{key!r}]" if type(key) in (int, str) else f"{path}[...]", value

    def _visit_object(self, path: str, thing: Any) -> Iterator[tuple[str, object]]:
        kind = type(thing)
        attributes = _attributes_of(thing)
        if kind.__dictoffset__:
            self._copy(path, attributes, kind)
        for name, value in list(attributes.items()):
            if not (issubclass(type(value), _CONTAINERS) and is_bookkeeping(kind, name)):
                yield f"{path}.{name}", value
        for base in kind.__mro__:
            for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
                if type(slot) is types.MemberDescriptorType:
                    yield from self._follow(f"{path}.{name}", functools.partial(_read, slot, thing))
        if hasattr(kind, "cache_info"):  # functools.lru_cache
            self._probe(f"the cache of {path}", lambda: thing.cache_info().currsize)
        yield path, kind

    def _visit_class(self, kind: type) -> Iterator[tuple[str, object]]:
        if is_users(kind):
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
            read = functools.partial(_read, types.CellType.cell_contents, cell)
            if name == "self":
                yield from self._visit_owner(name, read(), function)
            else:
                yield from self._follow(name, read)
        if is_library(code.co_filename):
            return
        yield f"a default argument of {path}", function.__defaults__
        for name in filter(scope.__contains__, global_names(code)):
            module = scope[name]
            if not issubclass(type(module), types.ModuleType):
                yield from self._follow(name, functools.partial(scope.get, name))
            elif not is_library(vars(module).get("__file__") or "<frozen >"):  # `config.SIZE`
                yield from self._follow_some(name, vars(module), all_names(code))

    def _visit_owner(self, path: str, owner: Any, function: Any) -> Iterator[tuple[str, object]]:
        """The `self` of a method or lambda. That may be a LightningModule, which leads to the whole
        program, so only the attributes that the user's code names count."""
        kind = type(owner)
        is_plain = is_users(kind) and not issubclass(kind, (type, *_CONTAINERS))
        is_readable = is_plain and type(function) is types.FunctionType
        names = attributes_used(function, kind) if is_readable else None
        table = _attributes_of(owner)
        if names is None or not table:
            yield path, owner
            return
        yield from self._follow_some(path, table, names)
        # Once set, such an attribute hides a default of the class's, or of getattr()'s.
        unset = {name for name in names if name not in table and not is_bookkeeping(kind, name)}
        self._probe(path, lambda: {name: table.get(name) for name in unset.intersection(table)})
        if issubclass(kind, torch.nn.Module):
            for part in ("_parameters", "_buffers", "_modules"):
                yield from self._follow_some(path, table.get(part, {}), names)
        for base in filter(is_users, kind.__mro__):
            yield from self._follow_some(base.__name__, vars(base), names)

    def _follow_some(self, path: str, table: Any, names: list[str]) -> Iterator[tuple[str, object]]:
        for name in names:
            if name in table:
                yield from self._follow(f"{path}.{name}", functools.partial(table.get, name))

    def _follow(self, path: str, read: Callable[[], Any]) -> Iterator[tuple[str, object]]:
        """A variable that is not in a container of its own."""
        self._probe(path, read)
        yield path, read()


def _attributes_of(thing: object) -> dict[str, Any]:
    try:
        table = object.__getattribute__(thing, "__dict__")
    except AttributeError:
        return {}
    return table if isinstance(table, dict) else {}


def _rows_changed(connection: Any) -> Any:
    """A worker has its own copy of a database that is in memory."""
    with contextlib.suppress(connection.ProgrammingError):  # closed
        return connection.total_changes


def _read(slot: Any, owner: object) -> Any:
    try:
        return slot.__get__(owner)
    except (AttributeError, ValueError):  # not set yet
        return None

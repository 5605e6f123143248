"""The cheap check: shallow copies of a dataset's contents, and whether they still hold.

It calls no method of the program's but `==`, on a replaced value.
"""

from __future__ import annotations

import array
import ctypes
import functools
import itertools
import os
import time
import types
import zlib
from typing import Any, Callable, NamedTuple

import torch

from ..code import is_librarys
from ..signals import suppress_own
from .contents import CONTAINERS, SMALL, Contents, Part, is_handle
from .digest import checksum, is_array

_MAX_COPIED_LIST, _MAX_COPIED_TABLE = 4_000_000, 100_000  # beyond these, only the length counts
_MAX_HASHED_ARRAY, _MAX_HASHED_IN_ALL = 1 << 20, 4 << 20  # bytes
_QUICK_BYTES = 2048  # the first few arrays of up to this size are hashed at every call
_SLOW_SHARE = 200  # the slow comparisons get one part in so many of the time
_BUFFERS = (bytearray, array.array, ctypes._SimpleCData, ctypes.Array, ctypes.Structure)


def _is_equal(first: Any, second: Any) -> bool:
    with suppress_own(Exception):  # arrays, which were not the same object
        return first is second or bool(first == second)
    return False


def _is_only_opened(old: Any, new: Any) -> bool:
    """Opening a file or importing a module on first use, once in each process."""
    was_empty = old is None or is_handle(old)
    if type(new) is int:
        return new == os.getpid()
    if type(new) in (dict, list, tuple) and new and (was_empty or _is_equal(old, type(new)())):
        return all(map(is_handle, new.values() if type(new) is dict else new))
    is_imported = type(old).__name__ == "lazy_import" or type(new) is types.ModuleType
    return is_imported or (was_empty and (new is None or is_handle(new)))


def _as_table(container: Any) -> dict[Any, Any]:
    if isinstance(container, set):
        return dict.fromkeys(container, True)
    return dict(container if isinstance(container, dict) else enumerate(container))


def _copy_of(value: Any) -> Any:
    return next((kind(value) for kind in CONTAINERS if isinstance(value, kind)), value)


class _Probe(NamedTuple):
    part: Part
    read: Callable[[], Any]
    copies: bool = False  # `read` gives a container, whose elements count
    owner: Any = None  # the class whose attributes those are, if they are

    def find_change(self, old: Any, new: Any, is_fetch: bool) -> str | None:
        """A fetch may open files, and keep scratch state and caches in an installed library."""
        if is_fetch and self.part.is_librarys:
            return None
        old, new = (_as_table(each) if self.copies else {"": each} for each in (old, new))
        for key in {**old, **new}:
            if key in old and key in new and _is_equal(old[key], new[key]):
                continue
            is_cached = type(getattr(self.owner, str(key), None)) is functools.cached_property
            is_scratch = self.owner and is_librarys(self.owner, key)
            if not (
                is_fetch
                and (is_cached or is_scratch or _is_only_opened(old.get(key), new.get(key)))
            ):
                return f"{self.part.path}.{key}" if self.owner else self.part.path
        return None


class _Snapshot:
    def __init__(self) -> None:
        self._probes: list[_Probe] = []
        self._values: list[Any] = []

    def add(self, probe: _Probe) -> None:
        self._probes.append(probe)
        self._values.append(_copy_of(probe.read()) if probe.copies else probe.read())

    def find_change(self, is_fetch: bool) -> str | None:
        values = [probe.read() for probe in self._probes]
        if _is_equal(values, self._values):  # one call, at the speed of C
            return None
        for index, (probe, old, new) in enumerate(zip(self._probes, self._values, values)):
            if not _is_equal(old, new):
                if path := probe.find_change(old, new, is_fetch):
                    return path
                self._values[index] = _copy_of(new) if probe.copies else new
        return None


class ChangeDetector:
    def __init__(self, contents: Contents) -> None:
        self.late_by = 0  # at most so many calls have missed the change that was found
        self._quick, self._slow = _Snapshot(), _Snapshot()
        self._slow_due, self._slow_skips, self._hashed_bytes = 0.0, 0, 0
        for part in contents.variables:
            self._quick.add(_Probe(part, part.thing))
        for part, owner in contents.tables:
            self._copy(part, owner)
        for part in (*contents.objects, *contents.tensors):
            self._watch(part, part.thing)

    def find_change(self, is_fetch: bool = False, is_thorough: bool = False) -> str | None:
        """The path of something that has changed. Large things are looked at only now and then."""
        change, start = self._quick.find_change(is_fetch), time.perf_counter()
        self._slow_skips += 1
        if change is None and (is_thorough or start >= self._slow_due):
            cpu_s = time.thread_time()  # the clock would also count a wait for a core
            change = self._slow.find_change(is_fetch)
            self.late_by, self._slow_skips = self._slow_skips - 1 if change else 0, 0
            self._slow_due = start + (time.thread_time() - cpu_s) * _SLOW_SHARE
        return change

    def _copy(self, part: Part, owner: type | None = None) -> None:
        length = len(part.thing)
        probe = _Probe(part, itertools.repeat(part.thing).__next__, True, owner)
        self._quick.add(probe if length <= SMALL else _Probe(part, part.thing.__len__))
        if SMALL < length <= (_MAX_COPIED_LIST if type(part.thing) is list else _MAX_COPIED_TABLE):
            self._slow.add(probe)

    def _hash(self, part: Part, read: Callable[[], Any], size: int) -> None:
        if size <= min(_MAX_HASHED_ARRAY, _MAX_HASHED_IN_ALL - self._hashed_bytes):
            self._hashed_bytes += max(size, _QUICK_BYTES)
            is_quick = size <= _QUICK_BYTES and self._hashed_bytes < _MAX_HASHED_IN_ALL // 32
            (self._quick if is_quick else self._slow).add(_Probe(part, read))

    def _watch(self, part: Part, thing: Any) -> None:
        kind = type(thing)
        if issubclass(kind, CONTAINERS):
            self._copy(part)
        elif issubclass(kind, torch.Tensor):  # its version misses writes through .data or NumPy
            self._hash(part, lambda: checksum(thing), thing.numel() * thing.element_size())
            if not thing.is_inference():
                self._quick.add(_Probe(part, lambda: thing._version))
        elif is_array(thing):
            self._hash(part, lambda: zlib.crc32(thing.tobytes()), thing.nbytes)
        elif issubclass(kind, _BUFFERS):
            self._hash(part, lambda: zlib.crc32(thing), memoryview(thing).nbytes)
        elif kind is itertools.count:
            self._quick.add(_Probe(part, thing.__repr__))
        elif hasattr(kind, "cache_info"):  # functools.lru_cache
            cache = part._replace(path=f"the cache of {part.path}")
            self._quick.add(_Probe(cache, lambda: thing.cache_info().currsize))

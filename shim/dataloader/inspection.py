"""Finds what would go wrong if a loader had more workers, for the report's advice.

This runs by default, once for each entry of the report. So it only reads, and only briefly.
"""

from __future__ import annotations

import contextlib
import dis
import io
import mmap
import random
import sys
import time
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

from .bridge import library
from .code import all_names, is_users
from .native import attributes_of
from .safety import refusals
from .safety.contents import Contents, Part
from .state import Entry

_BUDGET_NS = 30_000_000  # of CPU time; an ImageFolder can take over 5 ms on a slow CPU
_NAMED = 2  # of several generators or handles
_OWN_ITERATOR = "it has an iterator of its own; set num_workers yourself"

# Each process has its own position in these, or the library reopens them after a fork.
_HARMLESS_HANDLES = (mmap.mmap, io.BytesIO, io.StringIO)
_HARMLESS_NAMES = {"_thread", "logging", "zarr", "fsspec", "memmap", "safe_open"}
# A stream that shards itself names one of these, or comes from a library that does it out of sight.
_SHARDING_NAMES = {"get_worker_info", "pytorch_worker_info", "pytorch_worker_seed"}
_SHARDING_PACKAGES = {"litdata", "streaming", "megatron"}


class _OutOfTime(Exception):
    pass


class _BriefContents(Contents):
    """Stops at the budget, and leaves out what has a metaclass of the user's: even its class's
    name, or whether it is a subclass, might be asked of that."""

    def __init__(self, dataset: object, collate: object) -> None:
        self._end_ns = time.thread_time_ns() + _BUDGET_NS
        self.is_whole = self._has_left_out = False
        with contextlib.suppress(_OutOfTime):
            super().__init__(dataset, collate)
        self.is_whole &= not self._has_left_out

    def _may_enter(self, thing: object) -> bool:
        meta = type(thing) if issubclass(type(thing), type) else type(type(thing))
        if meta is not type and is_users(meta):
            self._has_left_out = True
            return False
        return super()._may_enter(thing)

    def _visit(self, part: Part) -> Iterable[Part]:
        if time.thread_time_ns() > self._end_ns:
            raise _OutOfTime
        return super()._visit(part)


def _package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def _is_seeded_by_pytorch(generator: Any) -> bool:
    numpy = attributes_of(sys.modules.get("numpy.random.mtrand")).get("_rand")
    return any(
        generator is each for each in (torch.default_generator, vars(random)["_inst"], numpy)
    )


def _is_shared_by_a_fork(handle: Any) -> bool:
    kind = type(handle)
    if kind in (io.FileIO, io.BufferedReader, io.TextIOWrapper) and _is_closed(handle):
        return False
    return not (
        issubclass(kind, _HARMLESS_HANDLES)
        or _HARMLESS_NAMES & {_package_of(kind), kind.__name__}
        or any(handle is each for each in (sys.stdout, sys.stderr))
    )


def _is_closed(file: Any) -> bool:
    """A buffer would ask the file under it, which may be of the program's own class."""
    for layer, inner in (io.TextIOWrapper, "buffer"), (io.BufferedReader, "raw"):
        file = getattr(file, inner) if type(file) is layer else file
    return type(file) is io.FileIO and file.closed


def _listed(parts: Iterable[Part], set_up: set[str]) -> str:
    """Without those that the worker_init_fn names."""
    paths = [part.path for part in parts if part.path.rpartition(".")[2] not in set_up]
    if len(paths) > _NAMED:
        return f"{paths[0]} and {len(paths) - 1} like it"
    return " and ".join(paths)


def _methods_of(kinds: Iterable[type]) -> Iterator[Any]:
    for base in {base for kind in kinds for base in kind.__mro__}:
        yield from (each for each in vars(base).values() if type(each) is types.FunctionType)


def _shards(contents: Contents, set_up: set[str]) -> bool:
    kinds = {type(part.thing) for part in contents.objects}
    functions = [part.thing for part in contents.objects if type(part.thing) is types.FunctionType]
    functions += _methods_of(kinds)
    return bool(
        _SHARDING_NAMES & set_up
        or _SHARDING_PACKAGES & set(map(_package_of, kinds))
        or not all(_SHARDING_NAMES.isdisjoint(each.__code__.co_names) for each in functions)
    )


def _assigned_attributes(method: types.CodeType, table: dict[str, Any]) -> list[str]:
    """Those of `self`, whose attributes are `table`, that a method sets or sets an item of. One
    that is still unset and that the method tests is taken to be opened on first use."""
    steps = list(dis.get_instructions(method))
    read = {step.argval for step in steps if step.opname == "LOAD_ATTR"} | {*method.co_consts}
    names = []
    for earlier, last, step in zip(steps, steps[1:], steps[2:]):
        if step.opname == "STORE_SUBSCR" and earlier.opname == "LOAD_ATTR":
            names += [earlier.argval] * (earlier.argval in table)
        elif step.opname == "STORE_ATTR" and ("self" in last.argrepr or step.argval in table):
            names += [step.argval] * (table.get(step.argval) is not None or step.argval not in read)
    return list(dict.fromkeys(names))


def _assigned_in_a_fetch(contents: Contents) -> Iterator[Part]:
    for part in contents.objects:
        kind = type(part.thing)
        if part.path == "dataset" or Dataset in kind.__mro__:
            for method in _methods_of([kind] if is_users(kind) else []):
                if method.__name__ in ("__getitem__", "__getitems__"):
                    names = _assigned_attributes(method.__code__, attributes_of(part.thing))
                    yield from (Part(f"{part.path}.{name}", None) for name in names)


def _on_the_gpu(contents: Contents) -> list[Part]:
    with torch._C.DisableTorchFunction():
        return [part for part in contents.tensors if torch.Tensor.is_cuda.__get__(part.thing)]


def _find_refusal(loader: Any) -> str | None:
    if getattr(type(loader), "_get_iterator", None) is not DataLoader._get_iterator:
        return _OWN_ITERATOR
    return refusals.find_in_settings(loader, is_auto=True)


def inspect(loader: Any, entry: Entry, obstacle: str | None) -> None:
    """Before its first fetch, when the dataset is as workers would inherit it."""
    refusal = obstacle or _find_refusal(loader) or ""
    entry.set_text(b"auto_refusal", refusal)
    if refusal == _OWN_ITERATOR and library.workers_to_add():  # added/ never sees it
        entry.leave_alone(refusal)
    contents = _BriefContents(loader.dataset, getattr(loader, "collate_fn", None))
    init = getattr(loader, "worker_init_fn", None)
    set_up = set(all_names(init.__code__)) if type(init) is types.FunctionType else set()
    is_stream = issubclass(type(loader.dataset), IterableDataset)
    # A library's stream shuffles its shards alike in all workers, on purpose.
    own = (part for part in contents.generators if not (is_stream and part.is_librarys))
    generators = (part for part in own if not _is_seeded_by_pytorch(part.thing))
    handles = (part for part in contents.handles if _is_shared_by_a_fork(part.thing))
    entry.set_text(b"generator_at", _listed(generators, set_up))
    entry.set_text(b"handle_at", _listed(handles, set_up))
    if not loader.num_workers:
        entry.set_text(b"cuda_at", _listed(_on_the_gpu(contents), set()))
        entry.set_text(b"state_at", _listed(_assigned_in_a_fetch(contents), set()))
    if contents.is_whole:
        entry.set(b"unsharded", is_stream and not _shards(contents, set_up))
        entry.set(b"inspected", True)

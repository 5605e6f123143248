"""One bounded walk of all that a dataset can reach. It runs none of the dataset's code.

It follows attributes, containers, closures, and the globals that the user's own functions name.
Its order repeats from run to run.
"""

from __future__ import annotations

import enum
import gc
import io
import itertools
import mmap
import pathlib
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, Callable, NamedTuple

import torch
from torch.utils.data import Dataset

from ..code import all_names, attributes_used, function_behind, global_names, is_librarys, is_users
from ..frames import is_library
from ..native import attributes_of

CONTAINERS = (dict, list, set, deque)
VALUES = (type(None), int, float, complex, str, bytes, range, enum.Enum, pathlib.PurePath)
SMALL = 256  # elements

_MAX_OBJECTS = 5000
_SAMPLED = 16  # of a container of records that is not small, so many are walked
_MAX_PATH = 60  # characters, so that the report has room for the rest of a reason
_MAPPINGS = (dict, vars(sys.modules["builtins"]).get("frozendict", dict))
_WALKED = (*_MAPPINGS, list, tuple, deque)

# Libraries whose objects stand for something open. What is inside them changes as they are read.
_HANDLE_PACKAGES = {
    *("_thread", "logging", "socket", "ssl", "tarfile", "zipfile"),
    *("h5py", "netCDF4", "tables", "zarr", "adios2", "lmdb"),
    *("av", "decord", "openslide", "rasterio", "tifffile"),
    *("sqlite3", "psycopg", "psycopg2", "pymongo", "redis"),
    *("boto3", "botocore", "fsspec", "requests", "urllib3"),
}
_HANDLE_CLASSES = {"memmap", "NpzFile", "safe_open", "Environment", "Transaction", "Connection"}


class Part(NamedTuple):
    path: str  # as in "dataset.transform.transforms[0]"
    thing: Any
    is_librarys: bool = False  # only an installed library's code leads to it


def is_handle(thing: object) -> bool:
    kind = type(thing)
    return (
        issubclass(kind, (io.IOBase, mmap.mmap))
        or str(kind.__module__).partition(".")[0] in _HANDLE_PACKAGES
        or (kind.__name__ in _HANDLE_CLASSES and not is_users(kind))
    )


def _as_generator(thing: Any) -> Any:
    """The object that holds the state, if `thing` is a generator that can be seeded; else None."""
    kind, numpy = type(thing), sys.modules.get("numpy.random")
    if issubclass(kind, (torch.Generator, random.Random)):
        return None if issubclass(kind, random.SystemRandom) else thing
    if numpy and issubclass(kind, numpy.Generator):
        return thing.bit_generator
    return thing if numpy and issubclass(kind, (numpy.RandomState, numpy.BitGenerator)) else None


def _read(slot: Any, owner: object) -> Any:
    try:
        return slot.__get__(owner)
    except (AttributeError, ValueError):  # not set yet
        return None


def _is_users_module(module: Any) -> bool:
    table = attributes_of(module)
    return not is_library(table.get("__file__") or ("<frozen >" if table.get("__spec__") else ""))


class Contents:
    def __init__(self, dataset: object, collate: object) -> None:
        self.generators: list[Part] = []  # of PyTorch, NumPy and Python
        self.handles: list[Part] = []  # open files, connections, locks and the like
        self.tensors: list[Part] = []  # on any device
        self.objects: list[Part] = []  # all other containers, arrays, functions and instances
        self.tables: list[tuple[Part, type]] = []  # each instance's attributes, and its class
        self.variables: list[Part] = []  # functions that read globals, cells and slots
        seen: dict[int, object] = {}
        pending = deque([Part("dataset", dataset), Part("collate_fn", collate)])
        while pending and len(seen) < _MAX_OBJECTS:
            path, thing, is_theirs = pending.popleft()
            if id(thing) not in seen and self._may_enter(thing):
                seen[id(thing)] = thing
                path = path if len(path) <= _MAX_PATH else f"...{path[3 - _MAX_PATH :]}"
                pending.extend(self._visit(Part(path, thing, is_theirs)))
        self.is_whole = not pending  # else it was too large

    def _may_enter(self, thing: object) -> bool:
        return not issubclass(type(thing), VALUES)

    def _visit(self, part: Part) -> Iterable[Part]:
        thing, kind = part.thing, type(part.thing)
        if (generator := _as_generator(thing)) is not None:
            self.generators.append(part._replace(thing=generator))
        elif issubclass(kind, torch.Tensor):
            self.tensors.append(part)
        elif is_handle(thing):
            self.handles.append(part)
        elif kind is types.FunctionType:
            self.objects.append(part)
            return self._visit_function(part)
        elif kind is types.MethodType:
            owner = self._visit_owner(part._replace(thing=thing.__self__), thing.__func__)
            return *owner, part._replace(thing=thing.__func__)
        elif kind is types.BuiltinMethodType:  # such as a generator's `random`
            owner_is_module = type(thing.__self__) is types.ModuleType
            return () if owner_is_module else (part._replace(thing=thing.__self__),)
        elif issubclass(kind, type):
            return self._visit_class(thing)
        elif not issubclass(kind, types.ModuleType) or _is_users_module(thing):
            self.objects.append(part)
            return itertools.chain(self._visit_items(part), self._visit_attributes(part))
        return ()

    def _visit_items(self, part: Part) -> Iterator[Part]:
        path, thing, is_theirs = part
        thing = gc.get_referents(thing)[0] if type(thing) is types.MappingProxyType else thing
        # By the built-in class's methods, which the user's may override.
        base: Any = next((each for each in _WALKED if issubclass(type(thing), each)), None)
        if base:
            items = base.items(thing) if base in _MAPPINGS else enumerate(base.__iter__(thing))
            is_small = base.__len__(thing) <= SMALL
            for count, (key, value) in enumerate(itertools.islice(items, _MAX_OBJECTS)):
                # Many datasets may each have a generator; many records are all alike.
                if count >= _SAMPLED and not is_small and Dataset not in type(value).__mro__:
                    break
                name = repr(key) if type(key) in (int, str) else "..."
                yield Part(f"{path}[{name}]", value, is_theirs)

    def _visit_attributes(self, part: Part) -> Iterator[Part]:
        kind: Any = type(part.thing)
        if kind.__dictoffset__:
            self.tables.append((part._replace(thing=attributes_of(part.thing)), kind))
        for name, value in list(dict.items(attributes_of(part.thing))):
            if name not in ("__builtins__", "__spec__", "__loader__"):
                is_theirs = is_librarys(kind, name) or (part.is_librarys and not is_users(kind))
                yield Part(f"{part.path}.{name}", value, is_theirs)
        for name, slot in _slots_of(kind):
            read = partial(_read, slot, part.thing)
            yield self._follow(f"{part.path}.{name}", read, is_librarys(kind, name))
        yield Part(part.path, kind)

    def _visit_class(self, kind: type) -> Iterator[Part]:
        is_own = is_users(kind)
        for name, value in list(vars(kind).items()):
            path = f"{kind.__name__}.{name}"
            if not is_own:
                if _as_generator(value) is not None:  # MONAI's transforms share one
                    yield Part(path, value)
            elif callable(value) or hasattr(type(value), "__get__"):
                if name != "__init__":  # no fetch runs it, and it may name the whole program
                    yield Part(path, function_behind(value))
            elif not name.startswith(("__", "_abc_")):
                yield self._follow(path, partial(vars(kind).get, name))
        yield from (Part(base.__name__, base) for base in kind.__bases__)

    def _visit_function(self, part: Part) -> Iterator[Part]:
        path, function, _ = part
        code, scope = function.__code__, function.__globals__
        is_theirs = is_library(code.co_filename)
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            read = partial(_read, types.CellType.cell_contents, cell)
            if name == "self":
                yield from self._visit_owner(Part(name, read(), is_theirs), function)
            else:
                yield self._follow(name, read, is_theirs)
        if is_theirs:
            return
        yield Part(f"a default argument of {path}", function.__defaults__)
        for name in filter(scope.__contains__, global_names(code)):
            if not issubclass(type(scope[name]), types.ModuleType):
                yield self._follow(name, partial(scope.get, name))
            elif _is_users_module(scope[name]):  # as in `config.SIZE`
                yield from self._follow_some(name, attributes_of(scope[name]), all_names(code))

    def _visit_owner(self, part: Part, function: Any) -> Iterator[Part]:
        """The `self` of a method or lambda. That may be a LightningModule, which leads to the whole
        program, so only the attributes that the code names count."""
        kind, table = type(part.thing), attributes_of(part.thing)
        if not (table and is_users(kind)) or issubclass(kind, CONTAINERS):
            yield part
            return
        # Also those that are not set yet, which would hide a default of the class's.
        yield from self._follow_some(part.path, table, names := attributes_used(function, kind))
        of_module = [table.get(name, {}) for name in ("_parameters", "_buffers", "_modules")]
        for each in (*of_module, *map(vars, filter(is_users, kind.__mro__))):
            yield from self._follow_some(part.path, each, filter(each.__contains__, names))

    def _follow_some(self, path: str, table: Any, names: Iterable[str]) -> Iterator[Part]:
        return (self._follow(f"{path}.{name}", partial(table.get, name)) for name in names)

    def _follow(self, path: str, read: Callable[[], Any], is_theirs: bool = False) -> Part:
        """A variable that is not in a container of its own."""
        self.variables.append(Part(path, read, is_theirs))
        return Part(path, read(), is_theirs)


@lru_cache(_MAX_OBJECTS)
def _slots_of(kind: type) -> list[tuple[str, Any]]:
    bases = [base for base in kind.__mro__ if "__slots__" in vars(base) or base is partial]
    members = (pair for base in bases for pair in vars(base).items())
    return [pair for pair in members if type(pair[1]) is types.MemberDescriptorType]

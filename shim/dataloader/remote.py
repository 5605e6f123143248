"""Rebuilds the layer's objects in a process that may not have the layer: a spawned worker, or one
that the program sends a batch to. This file's text travels in their pickles, and runs there.

Such a process gets the layer from the library, which it has nearly always inherited.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
import sys
from typing import Any, Callable


@functools.cache
def _library_path() -> str:
    """LD_PRELOAD may be relative to a folder that the program has left."""
    from . import exports

    rows = []
    with contextlib.suppress(FileNotFoundError), open("/proc/self/maps", "rb") as maps:
        rows = [os.fsdecode(line).rstrip("\n").split(None, 5) for line in maps]
    address = exports["leases_has"][0]
    return next((row[-1] for row in rows if address < int(row[0].partition("-")[2], 16)), "")


def reduce_to(function: Callable[..., Any], *arguments: Any) -> Any:
    """What __reduce__ returns to have one of the functions below called."""
    from . import exports, sources

    # Compiling the text takes a millisecond, so a process that has this module calls that instead.
    loaded = f"__import__('sys').modules.get('{__name__}')"
    call = f"{function.__name__}(*arguments)"
    scope = {
        "text": sources["remote.py"],
        "arguments": ((exports["version"], _library_path()), *arguments),
    }
    return eval, (f"{loaded}.{call} if {loaded} else exec(text, globals()) or {call}", scope)


def _import(library: tuple[bytes, str], module: str) -> Any:
    version, path = library
    if getattr(sys.modules.get("_feedshim"), "exports", {}).get("version") != version:
        preloaded = getattr(ctypes.PyDLL(None), "feedshim_load_python", None)
        if not (preloaded or ctypes.PyDLL(path).feedshim_load_python)(version):
            raise OSError(f"{path} has been replaced by another version of feedshim")
    return importlib.import_module(f"_feedshim.{module}")


def rebuild_collate(library: tuple[bytes, str], collate: Any, config: tuple[Any, ...]) -> Any:
    try:
        fetcher = _import(library, "fetcher")
    except (OSError, AttributeError):  # its batches go PyTorch's way
        return collate
    return fetcher.CollateWithConfig(collate, fetcher.FetchConfig(*config))


def rebuild_function(library: tuple[bytes, str], module: str, name: str) -> Any:
    return getattr(_import(library, module), name)


def rebuild_storage(library: tuple[bytes, str], place: tuple[int, ...], size: int) -> Any:
    return _import(library, "transport.leases").adopt(place, size)

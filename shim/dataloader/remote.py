"""Rebuilds the layer's objects in a process that may not have the layer: a spawned worker, or one
that the program sends a batch to. This file's text travels in their pickles, and runs there.

Such a process has nearly always inherited the library, and gets the layer from it.
"""

from __future__ import annotations

import ctypes
import importlib
import mmap
import os
import sys
from typing import Any, Callable

import torch


def reduce_to(function: Callable[..., Any], *arguments: Any) -> Any:
    """What __reduce__ returns to have one of the functions below called."""
    from . import exports, sources

    # Compiling the text takes a millisecond, so a process that has this module calls that instead.
    loaded = f"__import__('sys').modules.get('{__name__}')"
    call = f"{function.__name__}(*arguments)"
    scope = {"text": sources["remote.py"], "arguments": (exports["version"], *arguments)}
    return eval, (f"{loaded}.{call} if {loaded} else exec(text, globals()) or {call}", scope)


def _import(version: bytes, module: str) -> Any:
    if getattr(sys.modules.get("_feedshim"), "exports", {}).get("version") != version:
        load = getattr(ctypes.PyDLL(None), "feedshim_load_python", None)
        if not (load and load(version)):
            return None
    return importlib.import_module(f"_feedshim.{module}")


def rebuild_collate(version: bytes, collate: Any, config: tuple[Any, ...]) -> Any:
    fetcher = _import(version, "fetcher")
    return fetcher.CollateWithConfig(collate, fetcher.FetchConfig(*config)) if fetcher else collate


def rebuild_function(version: bytes, module: str, name: str) -> Any:
    return getattr(_import(version, module), name)


def rebuild_storage(version: bytes, ticket: Any, offset: int, size: int, spare: Any) -> Any:
    """`spare` is a copy, for a sender that has ended; or None."""
    try:
        holder = ticket.detach()
    except (OSError, EOFError):
        if spare is None:
            raise
        return spare
    try:
        leases = _import(version, "transport.leases")
        storage = leases.adopt(holder, offset, size) if leases else None
        if storage is None:
            memory = mmap.mmap(holder, size, offset=offset)
            storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
        return storage
    finally:
        os.close(holder)

"""Rebuilds the layer's objects in a process that may not have the layer: a spawned worker, or one
that the program sends a batch to. It gets the layer from the library, which it has nearly always
inherited.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
from typing import Any

from . import exports

# Loads the layer unless it is there, and runs `call`. It is terse since each storage that is sent
# on carries it, and a program may count on a pipe to hold its unread messages.
_CALL = (
    "['_feedshim'in I('sys').modules or(getattr(L(None),n,0)or getattr(L(p),n))(a[0]),"
    "I('_feedshim.remote').call(*a)][1]"
)
_CALL_OR_FALL_BACK = f"try: result = {_CALL}\nexcept (OSError, AttributeError, ImportError): pass"


@functools.cache
def _library_path() -> str:
    """LD_PRELOAD may be relative to a folder that the program has left."""
    rows = []
    with contextlib.suppress(FileNotFoundError), open("/proc/self/maps", "rb") as maps:
        rows = [os.fsdecode(line).rstrip("\n").split(None, 5) for line in maps]
    address = exports["leases_has"][0]
    return next((row[-1] for row in rows if address < int(row[0].partition("-")[2], 16)), "")


def _scope(*arguments: Any) -> dict[str, Any]:
    tools = {"I": importlib.import_module, "L": ctypes.PyDLL, "n": "feedshim_load_python"}
    return tools | {"p": _library_path(), "a": (exports["version"], *arguments)}


def reduce_to(module: str, function: str, *arguments: Any) -> Any:
    """What __reduce__ returns to have that function of the layer called."""
    return eval, (_CALL, _scope(module, function, *arguments))


def reduce_to_or(fallback: Any, module: str, function: str, *arguments: Any) -> Any:
    """The same, but a process that cannot have the layer gets `fallback`."""
    scope = _scope(module, function, *arguments) | {"result": fallback, "text": _CALL_OR_FALL_BACK}
    return eval, ("exec(text, globals()) or result", scope)


def call(version: bytes, module: str, function: str, *arguments: Any) -> Any:
    if version != exports["version"]:
        raise OSError("the other process has another version of feedshim")
    return getattr(importlib.import_module(f"_feedshim.{module}"), function)(*arguments)

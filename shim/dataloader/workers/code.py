"""What the program's functions can reach, judged by the names in their bytecode."""

from __future__ import annotations

import dis
import functools
import sys
import types
from collections.abc import Iterator
from typing import Any

from ..frames import is_library

_MAX_REMEMBERED = 1024


def is_users(thing: Any) -> bool:
    module = sys.modules.get(getattr(thing, "__module__", None) or "")
    file = getattr(module, "__file__", None)
    return not is_library(file) if file else getattr(module, "__name__", "") == "__main__"


def _with_nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_nested(constant)


def all_names(code: types.CodeType) -> list[str]:
    """Of globals and attributes alike, and the strings that getattr() might be given."""
    parts = [(*each.co_names, *each.co_consts) for each in _with_nested(code)]
    return list(dict.fromkeys(name for part in parts for name in part if type(name) is str))


@functools.lru_cache(_MAX_REMEMBERED)
def global_names(code: types.CodeType) -> list[str]:
    """`self.data` does not name the variable `data` of a loop at module level."""
    steps = (step for each in _with_nested(code) for step in dis.get_instructions(each))
    return list(dict.fromkeys(step.argval for step in steps if step.opname.endswith("_GLOBAL")))


def attributes_used(function: types.FunctionType, owner: type) -> list[str]:
    """By a function that has an instance of `owner`, and by the methods that it may call."""
    names = all_names(function.__code__)
    for name in names:  # which grows
        for base in owner.__mro__:
            member = vars(base).get(name)
            member = member.fget if isinstance(member, property) else member
            member = getattr(member, "__wrapped__", member) if callable(member) else member
            if type(member) is types.FunctionType:
                names += [each for each in all_names(member.__code__) if each not in names]
    return names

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


@functools.lru_cache(_MAX_REMEMBERED)
def _passes_self_on(code: types.CodeType) -> bool:
    """As in `self(x)` or `helper(self)`."""
    for each in _with_nested(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for step, following in zip(steps, steps[1:]):
            if "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF":
                *others, last = step.argval if type(step.argval) is tuple else (step.argval,)
                is_attribute = following.opname in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")
                if "self" in others or (last == "self" and not is_attribute):
                    return True
    return False


def attributes_used(function: types.FunctionType, owner: type) -> list[str] | None:
    """Of its `self`, by a function and the methods that it may call. None if it may use any."""
    for base in filter(is_users, owner.__mro__):
        if "__getattr__" in vars(base) or "__getattribute__" in vars(base):
            return None
    functions, names = [function], []
    for each in functions:  # which grows
        code = each.__code__
        has_self = "self" in (*code.co_varnames[:1], *code.co_freevars)  # a decorator has *args
        if not has_self or _passes_self_on(code):
            return None
        added = [name for name in all_names(code) if name not in names]
        names += added
        for member in (vars(base).get(name) for name in added for base in owner.__mro__):
            member = member.fget if isinstance(member, property) else member
            if type(member) is types.FunctionType:
                functions.append(getattr(member, "__wrapped__", member))
            elif hasattr(type(member), "__get__") and type(member) is not staticmethod:
                return None
    return names

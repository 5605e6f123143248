"""Whose code a class is, and what its functions can reach, by the names in their bytecode."""

from __future__ import annotations

import dis
import functools
import sys
import types
from typing import Any

from .frames import is_library
from .native import attributes_of

_MAX_REMEMBERED = 1024


def function_behind(member: Any) -> Any:
    """Of a property, a static method or a class method; anything else as it is."""
    for kind, slot in (property, "fget"), (staticmethod, "__func__"), (classmethod, "__func__"):
        if issubclass(type(member), kind):
            member = vars(kind)[slot].__get__(member)
    return member.__func__ if type(member) is types.MethodType else member


def _file_of(kind: type) -> str:
    return attributes_of(sys.modules.get(kind.__module__)).get("__file__") or ""


def is_users(kind: type) -> bool:
    file = _file_of(kind)
    return not is_library(file) if file else kind.__module__ == "__main__"


@functools.lru_cache(_MAX_REMEMBERED)
def is_librarys(owner: Any, name: object) -> bool:
    """Whether an attribute belongs to an installed library: the class has a base from one, and the
    user's own methods do not name it. PyTorch's classes only hold what the user gave them."""
    bases = [base for base in owner.__mro__ if not base.__module__.startswith("torch.")]
    members = (each for base in filter(is_users, bases) for each in vars(base).values())
    codes = (each.__code__ for each in members if type(each) is types.FunctionType)
    is_installed = any("-packages/" in _file_of(base) for base in bases)
    return is_installed and not any(name in all_names(code) for code in codes)


def _with_nested(code: types.CodeType) -> list[types.CodeType]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [code, *(nested for each in inner for nested in _with_nested(each))]


def all_names(code: types.CodeType) -> list[str]:
    """Of globals and attributes alike, and the strings that getattr() might be given."""
    parts = [(*each.co_names, *each.co_consts) for each in _with_nested(code)]
    return list(dict.fromkeys(name for part in parts for name in part if type(name) is str))


@functools.lru_cache(_MAX_REMEMBERED)
def global_names(code: types.CodeType) -> list[str]:
    """`self.data` does not name the variable `data` of a loop at module level."""
    steps = (step for each in _with_nested(code) for step in dis.get_instructions(each))
    return list(dict.fromkeys(step.argval for step in steps if step.opname.endswith("_GLOBAL")))


def attributes_used(function: Any, owner: type) -> list[str]:
    """Of its `self`, by a function and the methods and properties that it names in turn."""
    members = [function]
    members += (vars(base).get("__getattr__") for base in filter(is_users, owner.__mro__))
    names: list[str] = []
    for member in members:  # which grows
        member = function_behind(member)
        member = attributes_of(member).get("__wrapped__", member)
        if type(member) is types.FunctionType:
            added = [name for name in all_names(member.__code__) if name not in names]
            names += added
            found = (vars(base).get(name) for name in added for base in owner.__mro__)
            members += [each for each in found if hasattr(type(each), "__get__")]
    return names

"""When a shortcut may be trusted: the library is a known one, unpatched, and has given the same."""

from __future__ import annotations

import operator
import pkgutil
import re
from types import FunctionType
from typing import Any, Callable

import torch

from ..bridge import library

# The releases whose code has been read, and which the tests have passed on.
_KNOWN_VERSIONS = {
    "PIL": ((10, 0), (13, 1)),
    "torchvision": ((0, 15), (0, 29)),
    "timm": ((0, 9), (1, 99)),
    "cv2": ((4, 6), (5, 99)),
}
_LIBRARIES = {"torch", "torchvision", "PIL", "timm", __name__.partition(".")[0]}
_FIRST_CHECKS, _CHECK_PERIOD = 2, 1024
_function_modes, _dispatch_modes = (
    torch._C._len_torch_function_stack,
    torch._C._len_torch_dispatch_stack,
)
_tracing_state = torch._C._get_tracing_state

doubts: list[str] = []  # why shortcuts are off in this process, for the report
replacements: dict[Any, Any] = {}  # feedshim's for a fetch, by the library's function


def doubt(reason: str) -> None:
    if reason not in doubts:
        doubts.append(reason)
        library.log_fetch(f"a shortcut is off: {reason}".encode())


def known_version(package: Any) -> tuple[int, ...] | None:
    text = str(getattr(package, "__version__", ""))
    version = tuple(map(int, re.findall(r"\d+", text)[:2]))
    oldest, newest = _KNOWN_VERSIONS[package.__name__]
    if oldest <= version <= newest:
        return version
    doubt(f"feedshim does not know {package.__name__} {text}")
    return None


class StandIn:
    """For a module's function, in a fetch. The program may keep it: it pickles as the library's,
    and like a built-in function does not turn into a method when it is put in a class."""

    def __init__(self, name: str, call: Callable[..., Any]) -> None:
        self._name, self._call = name, call

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._call(*arguments, **options)

    def __repr__(self) -> str:
        return repr(vars(self)["__wrapped__"])

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (self._name,)


def is_library_function(function: Any) -> bool:
    """By its globals, which functools.wraps does not copy."""
    if type(function) is not FunctionType:
        return type(function) is StandIn
    return str(function.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES


class Unpatched:
    """Call it to learn whether these functions of a module or class are still the library's own."""

    def __init__(self, owner: Any, names: str) -> None:
        present = [
            name for name in names.split() if any(name in vars(each) for each in _bases(owner))
        ]
        self._owner, self._get = owner, operator.attrgetter("__name__", *present)
        self._trusted: object = None

    def __call__(self) -> bool:
        found = self._get(self._owner)
        if found == self._trusted:
            return True
        if all(map(is_library_function, found[1:])):
            # Some fetches do without a replacement. Keeping the library's would make all do so.
            found = tuple(replacements.get(each, each) for each in found)
            self._trusted = self._trusted or found
            if found == self._trusted:
                return True
        doubt(f"a function of {found[0]} has been replaced")
        return False


def _bases(owner: Any) -> Any:
    return owner.__mro__[:-1] if isinstance(owner, type) else [owner]


def is_torch_plain() -> bool:
    """No mode or tracer is there to see or change the tensor operations that a shortcut skips."""
    return not (_function_modes() or _dispatch_modes() or _tracing_state())


class Proof:
    """Has a shortcut compared with the library's call at its first uses, and now and then."""

    def __init__(self, what: str) -> None:
        self.holds = True
        self._what, self._uses = what, 0

    def is_due(self) -> bool:
        self._uses += 1
        return self._uses <= _FIRST_CHECKS or self._uses % _CHECK_PERIOD == 0

    def check(self, is_same: bool) -> None:
        if not is_same:
            self.holds = False
            doubt(f"{self._what} differs from feedshim's")

"""The library's C functions, under their own names. bridge.c lists them."""

from __future__ import annotations

import ctypes
from typing import Any

from . import exports

_TYPES = {
    "v": None,
    "b": ctypes.c_bool,
    "i": ctypes.c_int,
    "u": ctypes.c_uint,
    "q": ctypes.c_uint64,
    "f": ctypes.c_float,
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
}


class _Functions:
    def __init__(self, make_prototype: Any) -> None:
        self._make_prototype = make_prototype

    def __getattr__(self, name: str) -> Any:
        if name not in exports:
            raise AttributeError(name)
        address, types = exports[name]
        function = vars(self)[name] = self._make_prototype(*map(_TYPES.get, types))(address)
        return function


# Short calls keep the GIL: beside a busy thread, getting it back takes 5 ms.
library = _Functions(ctypes.PYFUNCTYPE)
without_gil = _Functions(ctypes.CFUNCTYPE)

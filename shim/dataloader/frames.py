"""Tells the user's code from libraries'."""

from __future__ import annotations

import functools
import sys

from .bridge import library


@functools.lru_cache(1024)
def is_library(file: str) -> bool:
    return bool(library.python_frames_is_library(file.encode(errors="backslashreplace")))


def users_line() -> str:
    """The innermost line of the user's on this thread; in an installed program, the outermost."""
    frame = sys._getframe()
    while frame.f_back and is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"

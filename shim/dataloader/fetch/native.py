"""The structures of shim/fetch/, as Python packs and reads them."""

from __future__ import annotations

import atexit
import ctypes
import functools
import operator
import os
import struct
from collections.abc import Sequence
from ctypes import c_int, c_int32, c_size_t, c_uint16, c_void_p
from typing import Any

from ..bridge import library, without_gil

RENDER = struct.Struct("4P8f16i")  # struct render
BLEND, RGB_TO_HSV, HSV_TO_RGB = range(3)  # enum recolor
OTHER, JPEG, PNG = range(3)  # enum format
OTHER_BYTES = -2
_SIGNAL_PERIOD_NS = 50_000_000  # Python runs signal handlers between two waits

Axis = Sequence[int]  # struct axis


def whole(length: int) -> list[int]:
    """An axis along which nothing happens."""
    return [0, length, length, 0, length, 0]


class _Facts(ctypes.Structure):
    """The start of `struct file`."""

    _fields_ = (
        *((name, c_size_t) for name in ("bytes", "capacity", "pixels", "pixel_capacity", "size")),
        *((name, c_int32) for name in ("format", "width", "height", "channels")),
        *((name, c_uint16) for name in ("has_palette", "is_progressive")),
        ("has_succeeded", c_int32),
        ("is_busy", c_int),
    )


class File:
    """A `struct file`, and the Python objects that its task uses."""

    def __init__(self) -> None:
        self.handle: int = library.file_new()
        if not self.handle:
            raise MemoryError
        self._free = functools.partial(without_gil.file_free, self.handle)
        self.facts = _Facts.from_address(self.handle)
        self.path = ""
        self.sample = 0  # its place among all that the loader has been asked for
        self.flags: int | None = None  # for cv2.imread; None: for Pillow
        self.decoding: Any = None  # see decoders.py
        self.rendering: Any = None  # see folders.py

    # It waits for the task, before those objects go. No Python code runs in it, because a Ctrl-C
    # there would be lost, and the wait with it.
    __del__ = property(operator.attrgetter("_free"))

    def wait(self) -> None:
        while not without_gil.file_wait(self.handle, _SIGNAL_PERIOD_NS):
            pass


# A thread in the middle of a decode would leave OpenCV's locks held in a child, and would abort
# the process if it asked an ended interpreter for the GIL.
os.register_at_fork(before=without_gil.tasks_pause, after_in_parent=library.tasks_resume)
atexit.register(without_gil.tasks_pause)

PYTHON_CALLS = struct.pack(  # struct python_calls
    "5P",
    *(
        ctypes.cast(ctypes.pythonapi[name], c_void_p).value
        for name in (
            "PyGILState_Ensure",
            "PyGILState_Release",
            "PyObject_CallNoArgs",
            "Py_DecRef",
            "PyErr_Clear",
        )
    ),
)

"""The library's settings and functions, as bridge.c offers them to the training process."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_bool, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

from . import bridge_address

AUTO = 2**64 - 1


class Bridge(ctypes.Structure):
    """The twin of `struct bridge`. Only CFUNCTYPE calls give up the GIL."""

    _fields_ = (
        ("only_observes", c_bool),
        ("workers", c_uint64),
        ("cpu_share", PYFUNCTYPE(c_uint)),
        ("count_forks_in", PYFUNCTYPE(None, c_void_p)),
        ("copy", CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)),
        ("open_record", PYFUNCTYPE(c_uint)),
        ("add", PYFUNCTYPE(None, c_uint, c_char_p, c_uint64)),
        ("set", PYFUNCTYPE(None, c_uint, c_char_p, c_uint64)),
        ("set_text", PYFUNCTYPE(None, c_uint, c_char_p, c_char_p)),
        ("add_function", PYFUNCTYPE(None, c_uint, c_char_p, c_uint64)),
        ("wait_begin", ctypes.py_object),
        ("wait_end", ctypes.py_object),
    )


bridge = Bridge.from_address(bridge_address)

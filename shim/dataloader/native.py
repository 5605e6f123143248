"""Raw memory, objects and system calls, through ctypes, which PyTorch has already imported."""

from __future__ import annotations

import ctypes
import mmap
import os
import signal
import struct
from ctypes import c_char_p, c_int, c_long, c_size_t, c_ssize_t, c_uint, c_void_p
from typing import Any, Callable

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_PR_SET_CHILD_SUBREAPER = 36
_PYBUF_WRITE = 0x200
_SYS_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # glibc has no function for it before 2.41

# Prototypes of our own: setting argtypes on ctypes' shared functions would change the program's.
_libc = ctypes.CDLL(None)
_getpeername = ctypes.CFUNCTYPE(c_int, c_int, c_void_p, c_void_p)(("getpeername", _libc))
_mallopt = ctypes.CFUNCTYPE(c_int, c_int, c_int)(("mallopt", _libc))
_mprotect = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_int)(("mprotect", _libc))
_prctl = ctypes.CFUNCTYPE(c_int, c_int, c_long)(("prctl", _libc))
_signal = ctypes.CFUNCTYPE(c_void_p, c_int, c_void_p)(("signal", _libc))
_syscall = ctypes.CFUNCTYPE(c_long, c_long, c_long, c_char_p, c_long)(("syscall", _libc))
_view = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_ssize_t, c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_generic_dict = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, c_void_p)(
    ("PyObject_GenericGetDict", ctypes.pythonapi)
)
_callbacks: list[object] = []  # which C code holds


def view(address: int, size: int) -> memoryview:
    """The caller keeps the memory alive for as long as it uses the view."""
    result: memoryview = _view(address, size, _PYBUF_WRITE)
    return result


def attributes_of(thing: object) -> dict[str, Any]:
    """Its own __dict__. A proxy or a lazy module would run code if it were asked for that."""
    if not type(thing).__dictoffset__:
        return {}
    table = _generic_dict(ctypes.py_object(thing), None)
    return table if issubclass(type(table), dict) else {}


def peer_address(descriptor: int) -> bytes:
    """Empty unless it is a connected socket. socket.socket(fileno=) may make it non-blocking."""
    address = ctypes.create_string_buffer(128)
    _getpeername(descriptor, address, ctypes.byref(c_uint(len(address))))
    return address.raw.rstrip(b"\0")


def keep_freed_heap(size: int) -> None:
    """Else malloc returns each batch's samples to the kernel, and faults the next ones in anew."""
    _mallopt(_M_MMAP_MAX, 0)
    _mallopt(_M_TRIM_THRESHOLD, size)


def schedule_as_batch(slice_ns: int) -> None:
    """For the calling thread, which keeps its nice value. Linux takes the slice from 6.12."""
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    nice = os.getpriority(os.PRIO_PROCESS, 0)
    sched_attr = struct.pack("IIQiIQQQ", 48, os.SCHED_BATCH, 0, nice, 0, slice_ns, 0, 0)
    if number := _SYS_SCHED_SETATTR.get(os.uname().machine):
        _syscall(number, 0, sched_attr, 0)


def make_read_only(start: int, end: int) -> None:
    _mprotect(start, end - start, mmap.PROT_READ)


def on_segmentation_fault(handler: Callable[[int], None]) -> None:
    """The handler must not return. One of the signal module's would never get to run."""
    callback = ctypes.CFUNCTYPE(None, c_int)(handler)
    _callbacks.append(callback)
    _signal(signal.SIGSEGV, callback)


def adopt_orphans() -> None:
    """A container may have no init process that would reap them."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)

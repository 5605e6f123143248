"""Open files and connections, which a forked worker would share with the training process."""

from __future__ import annotations

import contextlib
import fcntl
import io
import logging
import mmap
import os
import stat

from .. import native

# Libraries whose objects stand for something open. What is inside them changes as they are read.
_HANDLE_PACKAGES = {
    *("_thread", "threading", "logging", "socket", "ssl", "tarfile", "zipfile"),
    *("h5py", "netCDF4", "tables", "zarr", "adios2", "lmdb"),
    *("av", "decord", "openslide", "rasterio", "tifffile"),
    *("sqlite3", "psycopg", "psycopg2", "pymongo", "redis"),
    *("boto3", "botocore", "fsspec", "requests", "urllib3"),
}
_HANDLE_CLASSES = frozenset(("memmap", "NpzFile", "safe_open", "Environment", "Transaction"))


def is_handle(thing: object) -> bool:
    kind = type(thing)
    return (
        issubclass(kind, (io.IOBase, mmap.mmap))
        or str(kind.__module__).partition(".")[0] in _HANDLE_PACKAGES
        or (kind.__name__ in _HANDLE_CLASSES and kind.__module__ != "__main__")
    )


def open_descriptors() -> list[int]:
    listed = map(int, os.listdir("/proc/self/fd"))
    return [each for each in listed if each > 2 and os.path.lexists(f"/proc/self/fd/{each}")]


def _logging_descriptors() -> set[int]:
    """Logging flushes each line, so processes can share its files."""
    found = set()
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            with contextlib.suppress(AttributeError, ValueError):  # it has no open file
                found.add(handler.stream.fileno())
    return found


def part_from_parent(inherited: list[int]) -> None:
    """In a new worker. A read-only file gets an offset of its own. Any use of a pipe, a socket or
    a file that may be written fails from now on, and so cannot disturb the training process."""
    useless = os.open("/", os.O_PATH)
    for descriptor in set(inherited) - _logging_descriptors():
        path = f"/proc/self/fd/{descriptor}"
        try:
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            mode, target = os.fstat(descriptor).st_mode, os.readlink(path)
        except OSError:
            continue  # closed since
        is_file = stat.S_ISREG(mode) or stat.S_ISBLK(mode)
        is_log = flags & os.O_APPEND and flags & os.O_ACCMODE == os.O_WRONLY
        is_tensor = target.startswith(("/dev/shm/torch_", "/memfd:feedshim"))
        # PyTorch's own workers, too, share the connection by which it tracks named shared memory.
        is_tensor |= b"/torch-shm-dir-" in native.peer_address(descriptor)
        if descriptor == useless or is_log or is_tensor or stat.S_ISCHR(mode) or stat.S_ISDIR(mode):
            continue
        if not (is_file and flags & os.O_ACCMODE == os.O_RDONLY and _reopen(descriptor, flags)):
            os.dup2(useless, descriptor, inheritable=False)
    os.close(useless)


def _reopen(descriptor: int, flags: int) -> bool:
    try:
        own = os.open(f"/proc/self/fd/{descriptor}", flags & ~os.O_NOFOLLOW)
    except OSError:
        return False
    with contextlib.suppress(OSError):  # not every file in /proc has an offset
        os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(own, descriptor, inheritable=False)
    os.close(own)
    return True

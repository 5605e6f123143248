"""Files, connections and memory that a forked worker would share with the training process."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import logging
import os
import re
import stat

from .. import native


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


def part_from_parent(inherited: set[int], may_share: bool) -> None:
    """In a new process. A read-only file gets an offset of its own. Unless it `may_share` them, any
    use of a pipe, a socket or a file that may be written fails from now on."""
    useless = os.open("/", os.O_PATH)
    for descriptor in inherited - _logging_descriptors():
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
        is_read_only = is_file and flags & os.O_ACCMODE == os.O_RDONLY
        if not (is_read_only and _reopen(descriptor, flags)) and not may_share:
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


@functools.cache  # this process's own forks inherit the protection
def protect_shared_memory() -> None:
    """A write, as to LMDB's table of readers or a multiprocessing.Value, now raises SIGSEGV."""
    with open("/proc/self/maps", "rb") as file:
        for start, end in re.findall(rb"^(\w+)-(\w+) rw-s (?!.*memfd:feedshim)", file.read(), re.M):
            native.make_read_only(int(start, 16), int(end, 16))

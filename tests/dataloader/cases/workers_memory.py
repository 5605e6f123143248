"""A dataset that grows in each worker, under a limit that only this process tree can see."""

import ctypes
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from case_support import start_cuda
from torch.utils.data import DataLoader
from workers_common import descendants, is_in_worker

MIB = 1 << 20
LIMIT = 160 * MIB
BATCHES = 60
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000

# The line of /proc/self/cgroup; the folder that has the limit, above the process's own; its files.
LAYOUTS = {
    "v1": ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "memory.usage_in_bytes"),
    "high": ("0::/job/step", "job", "memory.high", "memory.current"),
    "v2": ("0::/job/step", "job", "memory.max", "memory.current"),
}
PAGE_CACHE = 100 * MIB  # counts as used, but can be reclaimed


def show_limit(version):
    """Returns the file of the usage, or None where there are no private mount namespaces."""
    line, folder, limit, usage = LAYOUTS[version]
    group = Path("cgroups", folder)
    group.mkdir(parents=True)
    Path("membership").write_text(line + "\n")
    (group / limit).write_text(str(LIMIT))
    key = {"v1": "total_inactive_file", "v2": "inactive_file", "high": "slab_reclaimable"}[version]
    (group / "memory.stat").write_text(f"{key} {PAGE_CACHE}\n")
    (group / usage).write_text(str(PAGE_CACHE))
    libc = ctypes.CDLL(None)
    has_failed = (
        libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if os.geteuid() else 0))
        or libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None)
        or libc.mount(b"cgroups", b"/sys/fs/cgroup", None, MS_BIND, None)
        or libc.mount(b"membership", b"/proc/self/cgroup", None, MS_BIND, None)
    )
    return None if has_failed else group / usage


class Growing:
    """Leaks where no other guard looks, as reference counts do by copying pages."""

    def __init__(self, size):
        self.size = size

    def __len__(self):
        return BATCHES

    def __getitem__(self, index):
        if is_in_worker():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(b"x" * self.size))
        return index


def anonymous_bytes(pid):
    with suppress(OSError, TypeError):  # it has ended
        return 1024 * int(
            re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
        )
    return 0


def grow(version, size, **settings):
    usage = show_limit(version)
    if usage is None:
        return None
    start_cuda()
    seen, peak = [], 0
    for batch in DataLoader(Growing(size), **settings):
        seen.append(batch.item())
        own = anonymous_bytes("self")
        used = sum(max(0, anonymous_bytes(pid) - own) for pid in descendants())
        usage.write_text(str(PAGE_CACHE + used))
        peak = max(peak, used)
        time.sleep(0.03 if used and size else 0.003)  # bounds the growth between two looks
    return {"is_in_order": seen == list(range(BATCHES)), "peak_share": peak / LIMIT}

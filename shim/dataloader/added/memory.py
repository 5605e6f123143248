"""How much more memory this process and its workers may take."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..signals import suppress_own
from ..worker_memory import read_table

# Kept free: this share of the tightest limit, within these bounds.
_RESERVE_SHARE, _MIN_RESERVE, _MAX_RESERVE = 8, 128 << 20, 8 << 30


class _Cgroup(NamedTuple):
    mount: str
    limits: tuple[str, ...]
    usage: str
    reclaimable: tuple[str, ...]  # keys of memory.stat


_V1 = _Cgroup(
    "/sys/fs/cgroup/memory",
    ("memory.limit_in_bytes",),
    "memory.usage_in_bytes",
    ("total_inactive_file", "total_active_file"),
)
_V2 = _Cgroup(
    "/sys/fs/cgroup",
    ("memory.max", "memory.high"),  # above the second, the kernel throttles the group
    "memory.current",
    ("inactive_file", "active_file", "slab_reclaimable"),
)


def _limited_groups(machine_bytes: int) -> Iterator[tuple[_Cgroup, Path, int]]:
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            kind = _V1 if controllers else _V2
            # A container may be told the host's path while its own group is mounted at the top.
            for ancestor, name in product((Path(group), *Path(group).parents), kind.limits):
                folder = Path(kind.mount + str(ancestor))
                with suppress_own(OSError, ValueError):  # ValueError: "max"
                    if (limit := int((folder / name).read_text())) < machine_bytes:
                        yield kind, folder, limit


def _reserve(limit: int) -> int:
    return min(max(limit // _RESERVE_SHARE, _MIN_RESERVE), _MAX_RESERVE)


class Memory:
    def __init__(self) -> None:
        self._groups = list(_limited_groups(read_table("/proc/meminfo")["MemTotal"]))

    def spare_bytes(self) -> int:
        """Beyond the reserve; negative once that is being used up."""
        machine = read_table("/proc/meminfo")
        spare = machine["MemAvailable"] - _reserve(machine["MemTotal"])
        for kind, folder, limit in self._groups:
            table = read_table(folder / "memory.stat")
            used = int((folder / kind.usage).read_text())
            used -= sum(table.get(key, 0) for key in kind.reclaimable)
            spare = min(spare, limit - used - _reserve(limit))
        return spare


def own_private_bytes() -> int:
    """What this worker has cost so far. Takes milliseconds in a large process."""
    try:
        return read_table("/proc/self/smaps_rollup")["Private_Dirty"]
    except OSError:
        return 0

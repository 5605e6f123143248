"""How much memory a worker takes for itself, from /proc."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

_FIRST_LOOK_S = 0.5
_REST_FACTOR = 200  # a look walks the page tables, which takes milliseconds for each GiB
_LOADED_IN = os.getpid()  # a worker that was spawned loads this module itself


def read_table(path: Path | str) -> dict[str, int]:
    """For files of lines such as "MemFree: 12 kB" or "anon 4096"."""
    rows = (line.split() for line in Path(path).read_bytes().decode(errors="replace").splitlines())
    return {
        row[0].rstrip(":"): int(row[1]) * (1024 if row[-1] == "kB" else 1)
        for row in rows
        if len(row) > 1 and row[1].isdigit()
    }


class MemoryMeter:
    """Made as the worker starts. One thread looks, and another takes the figures."""

    def __init__(self) -> None:
        self._figures: list[tuple[int, int]] = []
        self._started = time.monotonic()
        self._due = float("inf")
        with contextlib.suppress(OSError, KeyError):
            is_forked = os.getpid() != _LOADED_IN
            self._inherited = read_table("/proc/self/status")["RssAnon"] if is_forked else 0
            self._due = self._started + _FIRST_LOOK_S

    def look_if_due(self) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due, cpu_s = float("inf"), time.thread_time()
        with contextlib.suppress(OSError, KeyError):
            pages, status = read_table("/proc/self/smaps_rollup"), read_table("/proc/self/status")
            # A batch's pages are private too, until the training process has mapped them.
            unsent = max(0, 2 * pages.get("Pss_Shmem", 0) - status["RssShmem"])
            private = max(0, pages["Private_Dirty"] - unsent)
            # A page that is copied on writing becomes private, but is not a page more.
            grown = max(0, status["RssAnon"] - self._inherited)
            self._figures = [(private, max(0, private - grown))]
            rest_s = _REST_FACTOR * (time.thread_time() - cpu_s)
            self._due = now + max(rest_s, (now - self._started) / 2)

    def take(self) -> tuple[int, ...]:
        """Its private bytes, and those of them that are copies of inherited pages; or nothing."""
        return self._figures.pop() if self._figures else ()

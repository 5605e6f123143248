"""Measures fetches, in the worker that runs them."""

from __future__ import annotations

import contextlib
import time
from typing import Any, NamedTuple, Union

from .frames import FetchSampler

# A shorter fetch is not worth the three system calls that read the scheduler's figure.
_LONG_FETCH_NS = 1_000_000

# What the shortcuts of one fetch add to the loader's entry, or set there, by its keys.
Figures = tuple[tuple[bytes, Union[int, str]], ...]


class FetchCost(NamedTuple):
    wall_ns: int = 0
    cpu_ns: int = 0
    no_core_ns: int = 0  # ready to run, but every core was taken
    functions: tuple[tuple[str, int], ...] = ()  # with their samples
    shortcuts: Figures = ()


def _no_core_ns() -> int:
    path = "/proc/thread-self/schedstat"
    with contextlib.suppress(OSError, IndexError, ValueError), open(path, "rb", 0) as file:
        return int(file.read().split()[1])
    return 0


class FetchMeter:
    def __init__(self, samples_functions: bool) -> None:
        self.cost = FetchCost()  # of the latest fetch
        self._no_core_ns = _no_core_ns()
        self._sampler = None
        if samples_functions:
            with contextlib.suppress(RuntimeError):  # no thread to be had
                self._sampler = FetchSampler()

    def __enter__(self) -> None:
        self._start = time.perf_counter_ns(), time.thread_time_ns()
        if self._sampler:
            self._sampler.is_fetching = True

    def __exit__(self, *exception: Any) -> None:
        cpu_ns = time.thread_time_ns() - self._start[1]
        wall_ns = time.perf_counter_ns() - self._start[0]
        functions, no_core_ns = [], 0
        if self._sampler:
            self._sampler.is_fetching = False
            functions = self._sampler.take()
        if wall_ns > _LONG_FETCH_NS:
            before, self._no_core_ns = self._no_core_ns, _no_core_ns()
            no_core_ns = max(0, min(self._no_core_ns - before, wall_ns - cpu_ns))
        self.cost = FetchCost(wall_ns, cpu_ns, no_core_ns, tuple(functions))

"""Measures fetches, in the worker that runs them."""

from __future__ import annotations

import contextlib
import ctypes
import threading
import time
from typing import Any, NamedTuple, Union

from torch.utils.data import get_worker_info

from .bridge import library
from .function_sampler import FunctionSampler
from .worker_memory import MemoryMeter

_SAMPLE_PERIOD_S = 0.023  # a prime number of milliseconds, so as not to keep step with a loop

# What the shortcuts of one fetch add to the loader's entry, or set there, by its keys.
Figures = tuple[tuple[bytes, Union[int, str]], ...]


class FetchCost(NamedTuple):
    """The four times are those of `struct fetch_cost`."""

    wall_ns: int = 0
    cpu_ns: int = 0
    no_core_ns: int = 0
    helper_cpu_ns: int = 0
    worker: int = 0  # its id
    functions: tuple[tuple[str, int], ...] = ()  # with their samples
    memory: tuple[int, ...] = ()  # MemoryMeter's figures, if there are new ones
    shortcuts: Figures = ()


class FetchMeter:
    """One in each worker. The first worker's also has a thread, for functions and memory."""

    def __init__(self, samples_functions: bool) -> None:
        self.cost = FetchCost()  # of the latest fetch
        self._times = (ctypes.c_uint64 * 4)()
        self._is_fetching = False
        self._functions = FunctionSampler()
        self._memory = MemoryMeter() if samples_functions else None
        if samples_functions:
            name = "feedshim-fetch-sampler"
            with contextlib.suppress(RuntimeError):  # no thread to be had
                threading.Thread(target=self._watch, name=name, daemon=True).start()

    def _watch(self) -> None:
        while self._memory:
            time.sleep(_SAMPLE_PERIOD_S)
            if self._is_fetching:
                self._functions.sample()
            self._memory.look_if_due()

    def __enter__(self) -> None:
        self._is_fetching = True
        library.fetch_timer_start_in_worker()

    def __exit__(self, *exception: Any) -> None:
        library.fetch_timer_stop_in_worker(self._times)
        self._is_fetching = False
        wall_ns, cpu_ns, no_core_ns, helper_cpu_ns = self._times
        worker = getattr(get_worker_info(), "id", 0)
        seen = (self._functions.take(), self._memory.take()) if self._memory else ((), ())
        self.cost = FetchCost(wall_ns, cpu_ns, no_core_ns, helper_cpu_ns, worker, *seen)

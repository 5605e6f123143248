"""A script's view of the harness: its settings, the starting signal and the stopwatch."""

from __future__ import annotations

import ctypes
import hashlib
import os
import statistics
import sys
import time
from itertools import accumulate
from multiprocessing.connection import Connection
from typing import Any, Callable, NoReturn, TypeVar

import torch

from . import steps
from .job import Job, Steps

Size = TypeVar("Size")
Result = TypeVar("Result")
PREFETCHED_ROUNDS = 2
TIMED_ROUNDS = 2
TIMED_CALLS = 3


class Trial:
    """A script sets up, and then either hands an action to `repeat`, or calls `ready` and after
    each step `step_done`. The process ends in `repeat` or `step_done`."""

    def __init__(self, job: Job, harness: Connection) -> None:
        self.job = job
        self.dry = job.dry
        self.device = "cpu" if job.dry else "cuda"
        self.cuda: Any = getattr(torch, self.device)  # torch.cpu has stand-ins for streams
        self.feed = job.variant.feed
        self.tuned = self.feed == "tuned"
        self.prefetches = self.feed in ("tuned", "prefetch")
        self.on_gpu = self.feed in ("gpu", "gpu-sync")
        self._harness = harness
        self._workers = 0
        self._period = 0
        self._times: list[float] = []  # the host's, from `ready` on: they decide when to stop
        self._events: list[Any] = []  # the GPU's: they give the figures
        self._settling = 0  # the steps in which `auto` looked for its count
        self._round = 1  # the steps in a round, as last seen in the warm-up
        self._warm = 0
        self._warm_cpu_s = 0.0
        self._kept: list[tuple[torch.Tensor, ...]] = []

    def size(self, usual: Size, dry: Size, **others: Size) -> Size:
        """`others` are `small` and `large`. A row that names its size has it in a dry run too."""
        if self.job.script.size:
            return others.get(self.job.script.size, usual)
        return dry if self.dry else usual

    def workers(self, written: int, tuned: int = 14) -> int:
        """The script's num_workers. Tuning leaves a core to the loop."""
        if self.job.variant.tuned_workers is not None:
            self._workers = self.job.variant.tuned_workers
        elif self.tuned:
            self._workers = min(tuned, max(len(os.sched_getaffinity(0)) - 1, 2))
        else:
            self._workers = 0 if self.on_gpu else min(written, self.size(written, 2))
        return self._workers

    def loader_options(self, workers: int, pinned: bool = False) -> dict[str, Any]:
        """A DataLoader's arguments as the script wrote them, or as the variant rewrites them."""
        return {
            "num_workers": workers,
            "pin_memory": pinned or self.prefetches,
            "persistent_workers": workers > 0 and self.feed in ("tuned", "persistent"),
        }

    def ready(self, epoch_steps: int = 0) -> None:
        """Returns when this script has the machine. With `epoch_steps`, whole epochs are timed."""
        self._period = epoch_steps
        self.cuda.synchronize()
        self._await_turn()
        self._mark()

    def step_done(self) -> None:
        self._mark()
        if not self._warm:
            self._warm = len(self._times) - 1 if self._is_warm() else 0
            self._warm_cpu_s = time.process_time()
        elif self._has_enough():
            cpu_s = (time.process_time() - self._warm_cpu_s) / (len(self._times) - 1 - self._warm)
            self.finish(Steps(self._ends(), self._warm - 1, self._period, self._workers, cpu_s))

    def repeat(
        self,
        action: Callable[[], Result],
        check: Callable[[Result], bool],
        steps: int = 1,
        tidy: Callable[[], object] = lambda: None,
    ) -> NoReturn:
        """Times `action`, which does so many `steps` and waits for the GPU. Outside the clock, its
        result is checked and dropped, and then `tidy` runs. The first call is the warm-up."""

        def call() -> tuple[float, float]:
            cpu, start = time.process_time(), time.perf_counter()
            result = action()
            spent = (time.perf_counter() - start) / steps, (time.process_time() - cpu) / steps
            if not check(result):
                raise RuntimeError("wrong bytes")
            del result
            tidy()
            return spent

        self._await_turn()
        calls = [call()]
        deadline = time.monotonic() + self.job.budget.timed_s
        while len(calls) <= TIMED_CALLS or time.monotonic() < deadline:
            calls.append(call())
        seconds, cpu = zip(*calls)
        self.finish(Steps(list(accumulate(seconds)), warm=0, cpu_s=statistics.fmean(cpu[1:])))

    def keep(self, *tensors: torch.Tensor) -> None:
        """For a check. They are read only at the end, so the loop gains no wait."""
        self._kept.append(tuple(tensor.detach().clone() for tensor in tensors))

    def digests(self) -> list[list[str]]:
        def digest(tensor: torch.Tensor) -> str:
            data = tensor.cpu().reshape(-1).view(torch.uint8).numpy()
            return hashlib.sha256(data).hexdigest()[:16]

        return [[digest(tensor) for tensor in step] for step in self._kept]

    def finish(self, answer: object) -> NoReturn:
        """Leaves through the C library: feedshim reports, and no worker is waited for."""
        self._harness.send(answer)
        sys.stdout.flush()
        ctypes.PyDLL(None).exit(0)
        raise AssertionError("exit returned")

    def _await_turn(self) -> None:
        self._harness.send("PyTorch " + torch.__version__)
        self._harness.recv()

    def _mark(self) -> None:
        self._times.append(time.perf_counter())
        if not self.dry:
            self._events.append(torch.cuda.Event(enable_timing=True))
            self._events[-1].record()

    def _ends(self) -> list[float]:
        if self.dry:
            return [end - self._times[0] for end in self._times[1:]]
        torch.cuda.synchronize()
        return [self._events[0].elapsed_time(event) / 1000 for event in self._events[1:]]

    def _round_steps(self) -> int:
        added = self.job.variant.added_workers or "0"
        if added == "auto":
            added = steps.busiest_loader(steps.read_report(self.job.report)).get("workers_used", 0)
        return self._period or max(self._workers, int(added) if str(added).isdecimal() else 0, 1)

    def _is_warm(self) -> bool:
        now, budget = self._times[-1], self.job.budget
        if self.job.variant.added_workers == "auto" and now - self._times[1] < budget.settle_s:
            self._settling = len(self._times) - 1
            return False
        # The workers that `auto` has just added deliver a backlog of their own.
        self._round = self._round_steps()
        backlog = self._settling + PREFETCHED_ROUNDS * self._round
        return len(self._times) > backlog and now - self._times[backlog] >= budget.warm_up_s

    def _has_enough(self) -> bool:
        if self._times[-1] - self._times[self._warm] < self.job.budget.timed_s:
            return False
        timed = len(self._times) - 1 - self._warm
        return timed >= TIMED_ROUNDS * self._round and timed % self._round == 0

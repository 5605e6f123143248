"""A script's view of the harness: its settings, the starting signal and the stopwatch."""

from __future__ import annotations

import ctypes
import hashlib
import os
import sys
import time
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar

import torch

from . import steps
from .job import Job, Steps

Size = TypeVar("Size")
PREFETCHED_ROUNDS = 2
TIMED_ROUNDS = 2


class Trial:
    """A script sets up, calls `ready`, and then calls `step_done` until the process ends in it."""

    def __init__(self, job: Job, harness: Connection) -> None:
        self.job = job
        self.dry = job.dry
        self.device = "cpu" if job.dry else "cuda"
        self.tuned = job.variant.feed == "tuned"
        self.on_gpu = job.variant.feed == "gpu"
        self._harness = harness
        self._workers = 0
        self._period = 0
        self._times: list[float] = []  # the host's, from `ready` on: they decide when to stop
        self._events: list[Any] = []  # the GPU's: they give the figures
        self._settling = 0  # the steps in which `auto` looked for its count
        self._warm = 0
        self._kept: list[tuple[torch.Tensor, ...]] = []

    def size(self, real: Size, dry: Size) -> Size:
        return dry if self.dry else real

    def workers(self, written: int, tuned: int = 14) -> int:
        """The script's num_workers. Tuning leaves two cores to the loop and the pinning thread."""
        if self.job.variant.tuned_workers is not None:
            self._workers = self.job.variant.tuned_workers
        elif self.tuned:
            self._workers = min(tuned, max(len(os.sched_getaffinity(0)) - 2, 2))
        else:
            self._workers = 0 if self.on_gpu else min(written, self.size(written, 2))
        return self._workers

    def ready(self, epoch_steps: int = 0) -> None:
        """Returns when this script has the machine. With `epoch_steps`, whole epochs are timed."""
        self._period = epoch_steps
        if not self.dry:
            torch.cuda.synchronize()
        self._harness.send("PyTorch " + torch.__version__)
        self._harness.recv()
        self._mark()

    def step_done(self) -> None:
        self._mark()
        if not self._warm:
            self._warm = len(self._times) - 1 if self._is_warm() else 0
        elif self._has_enough():
            self.finish(Steps(self._ends(), self._warm - 1, self._period, self._workers))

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
        backlog = self._settling + PREFETCHED_ROUNDS * self._round_steps()
        return len(self._times) > backlog and now - self._times[backlog] >= budget.warm_up_s

    def _has_enough(self) -> bool:
        if self._times[-1] - self._times[self._warm] < self.job.budget.timed_s:
            return False
        timed, round_steps = len(self._times) - 1 - self._warm, self._round_steps()
        return timed >= TIMED_ROUNDS * round_steps and timed % round_steps == 0

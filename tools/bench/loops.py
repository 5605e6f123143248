"""Training loops, each fed in the plain way, in the hand-tuned way, or from the GPU itself.

workload = WORKLOADS["slices"]()
for inputs, labels in workload.batches("plain", steps=50):
    workload.step(inputs, labels)
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Callable

import torch
import torchvision

DEVICE = "cuda"
IMAGE = (3, 224, 224)
CLASSES = 1000
LOADER_WORKERS = 8
# Rotating through this much data keeps every batch out of the CPU's caches.
DATA_BYTES = 900 * 2**20

Batch = tuple[torch.Tensor, torch.Tensor]


def upload_plainly(batches: Iterable[Batch]) -> Iterator[Batch]:
    for inputs, labels in batches:
        yield inputs.to(DEVICE), labels.to(DEVICE)


def prefetch(batches: Iterable[Batch], stream: torch.cuda.Stream) -> Iterator[Batch]:
    """The usual recipe: pinned batch N+1 is uploaded on its own stream while N computes."""
    ready = None
    for inputs, labels in batches:
        with torch.cuda.stream(stream):
            coming = inputs.to(DEVICE, non_blocking=True), labels.to(DEVICE, non_blocking=True)
        if ready is not None:
            yield ready
        torch.cuda.current_stream().wait_stream(stream)
        for tensor in coming:
            tensor.record_stream(torch.cuda.current_stream())
        ready = coming
    if ready is not None:
        yield ready


def synchronize_each(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Waits where a plain .to() does: the best that any loop with such a call can reach."""
    for batch in batches:
        torch.cuda.current_stream().synchronize()
        yield batch


class Workload:
    """A model trained on batches sliced from one host tensor."""

    def __init__(
        self, make_model: Callable[[], torch.nn.Module], sample: tuple[int, ...], batch: int
    ) -> None:
        torch.manual_seed(0)
        self.batch = batch
        self.layout = torch.channels_last if len(sample) == 3 else torch.contiguous_format
        self.model = make_model().to(DEVICE, memory_format=self.layout)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)
        self.upload_stream = torch.cuda.Stream()
        rows = DATA_BYTES // (4 * batch * torch.Size(sample).numel()) * batch
        self.resident = (
            torch.randn(rows, *sample, device=DEVICE),
            torch.randint(CLASSES, (rows,), device=DEVICE),
        )
        self.pageable = self.resident[0].cpu(), self.resident[1].cpu()

    @cached_property
    def pinned(self) -> Batch:
        return self.pageable[0].pin_memory(), self.pageable[1].pin_memory()

    def slices(self, data: Batch, steps: int) -> Iterator[Batch]:
        inputs, labels = data
        for step in range(steps):
            start = step * self.batch % len(inputs)
            yield inputs[start : start + self.batch], labels[start : start + self.batch]

    def host_batches(self, pinned: bool, steps: int) -> Iterable[Batch]:
        return self.slices(self.pinned if pinned else self.pageable, steps)

    def batches(self, feed: str, steps: int) -> Iterator[Batch]:
        """Batches on the GPU; `feed` is "plain", "hand-tuned", "resident" or "resident-sync"."""
        if feed == "plain":
            return upload_plainly(self.host_batches(False, steps))
        if feed == "hand-tuned":
            return prefetch(self.host_batches(True, steps), self.upload_stream)
        if feed == "resident":
            return self.slices(self.resident, steps)
        if feed == "resident-sync":
            return synchronize_each(self.slices(self.resident, steps))
        raise ValueError(f"unknown feed {feed!r}")

    def step(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE, dtype=torch.bfloat16):
            outputs = self.model(inputs.contiguous(memory_format=self.layout))
            loss = torch.nn.functional.cross_entropy(outputs, labels)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()


class LoaderWorkload(Workload):
    """The same data, collated by DataLoader workers."""

    def host_batches(self, pinned: bool, steps: int) -> Iterable[Batch]:
        dataset = torch.utils.data.TensorDataset(*self.pageable)
        loader: Iterable[Batch] = torch.utils.data.DataLoader(
            dataset,
            batch_size=self.batch,
            sampler=[index % len(dataset) for index in range(steps * self.batch)],
            num_workers=LOADER_WORKERS,
            pin_memory=pinned,
        )
        return loader


def make_mlp() -> torch.nn.Module:
    return torch.nn.Sequential(
        torch.nn.Linear(2048, 4096),
        torch.nn.ReLU(),
        torch.nn.Linear(4096, 4096),
        torch.nn.ReLU(),
        torch.nn.Linear(4096, CLASSES),
    )


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "slices": partial(Workload, torchvision.models.resnet18, IMAGE, 256),
    "loader": partial(LoaderWorkload, torchvision.models.resnet18, IMAGE, 256),
    "loader-64": partial(LoaderWorkload, torchvision.models.resnet18, IMAGE, 64),
    "mlp": partial(Workload, make_mlp, (2048,), 8192),
}


def time_steps(
    workload: Workload, feed: str, warm_up: int, window: int, windows: int
) -> tuple[list[float], float]:
    """Seconds a step in each window of one unbroken run, and this process's CPU seconds a step.

    Events mark the windows, so timing adds no wait to the loop. The run goes on past the last
    window, since a prefetcher's final step has nothing to fetch.
    """
    timed = window * windows
    marks, cpu_marks = [], []
    for step, batch in enumerate(workload.batches(feed, warm_up + timed + 1), start=1):
        workload.step(*batch)
        if warm_up <= step <= warm_up + timed and (step - warm_up) % window == 0:
            marks.append(torch.cuda.Event(enable_timing=True))
            marks[-1].record()
            cpu_marks.append(time.process_time())
    torch.cuda.synchronize()
    seconds = [start.elapsed_time(end) / 1000 / window for start, end in zip(marks, marks[1:])]
    return seconds, (cpu_marks[-1] - cpu_marks[0]) / timed


def deterministic_losses(name: str, steps: int) -> list[float]:
    """Trains a new model; losses are read at the end, so uploads still meet a busy stream."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        workload = WORKLOADS[name]()
        losses = [workload.step(*batch) for batch in workload.batches("plain", steps)]
        return [loss.item() for loss in losses]
    finally:
        torch.use_deterministic_algorithms(False)

# mypy: allow-subclassing-any
"""Small loops around matrix products, of which `main` runs one."""

from __future__ import annotations

import gc
import importlib
import itertools
import time
from collections.abc import Iterator

import torch
from harness.trial import Trial
from torch.utils.data import DataLoader, Dataset

from .. import slices
from ..parts import plain

MIB = 1 << 20
PRODUCTS_A_STEP = 25  # about 5 ms on an H100


class Work:
    def __init__(self, trial: Trial) -> None:
        side = trial.size(4096, 32)
        self.trial = trial
        self.matrix = torch.zeros(side, side, dtype=torch.bfloat16, device=trial.device)
        self.matrix.normal_()
        self.compute(1)[0, 0].item()

    def compute(self, products: int = PRODUCTS_A_STEP) -> torch.Tensor:
        for _ in range(products):
            result = self.matrix @ self.matrix
        return result

    def host_tensors(self, count: int, mib: int) -> list[torch.Tensor]:
        return [torch.ones(self.trial.size(mib * MIB, 64), dtype=torch.uint8) for _ in range(count)]

    def steps(self, period: int = 0) -> Iterator[int]:
        self.trial.ready(period)
        for step in itertools.count():
            yield step
            self.trial.step_done()


class Slow(Dataset[int]):
    def __init__(self, additions: int, sleep_s: float) -> None:
        self.additions, self.sleep_s = additions, sleep_s

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> int:
        time.sleep(self.sleep_s)
        return sum(range(self.additions)) % 7


def train_on(work: Work, dataset: Slow, workers: int) -> None:
    loader = DataLoader(dataset, num_workers=work.trial.workers(workers))
    for _ in zip(work.steps(), iter_later(loader)):
        work.compute()[0, 0].item()


def iter_later(loader: DataLoader[int]) -> Iterator[object]:
    """Starts the workers only when the script has the machine."""
    yield from loader


def storage(work: Work) -> None:
    train_on(work, Slow(10_000, 0.03), workers=2)


def cores(work: Work) -> None:
    train_on(work, Slow(2_000_000, 0), workers=4)


def item(work: Work) -> None:
    for _ in work.steps():
        sum(range(250_000))
        result = work.compute()
        if not work.trial.tuned:
            result[0, 0].item()


def garbage(work: Work) -> None:
    gc.collect()
    if work.trial.tuned:
        gc.freeze()
    for step in work.steps(period=10):
        work.compute()[0, 0].item()
        if step % 10 == 0:
            gc.collect()


def allocation(work: Work) -> None:
    def allocate() -> list[torch.Tensor]:
        size = work.trial.size(64 * MIB, 64)
        return [torch.empty(size, dtype=torch.uint8, device=work.trial.device) for _ in range(16)]

    buffers = allocate()
    for _ in work.steps():
        if not work.trial.tuned:
            buffers.clear()
            torch.cuda.empty_cache()
            buffers = allocate()
        work.compute()[0, 0].item()


def upload_and_compute(work: Work, mib: int, products: int, pinned: bool) -> None:
    sources = work.host_tensors(3, mib)
    # No upload yet: feedshim would time the driver while other scripts are still setting up.
    targets = [torch.empty_like(sources[0], device=work.trial.device) for _ in range(2)]
    if (pinned or work.trial.tuned) and not work.trial.dry:
        sources = [source.pin_memory() for source in sources]
    side = torch.cuda.Stream() if work.trial.tuned and not work.trial.dry else None
    for step in work.steps():
        source, target = sources[step % 3], targets[step % 2]
        if side is None:
            target.copy_(source, non_blocking=pinned)
        else:  # the next step's input comes while this one computes
            torch.cuda.current_stream().wait_stream(side)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                target.copy_(source, non_blocking=True)
        work.compute(products)


def uploads(work: Work) -> None:
    upload_and_compute(work, 128, PRODUCTS_A_STEP, pinned=False)


def pinned_uploads(work: Work) -> None:
    upload_and_compute(work, 192, PRODUCTS_A_STEP, pinned=True)


def offload(work: Work) -> None:
    """Each layer's weights are uploaded for its turn."""
    upload_and_compute(work, 256, 5, pinned=False)


def model_loading(work: Work) -> None:
    """Each tensor is read into fresh memory, uploaded, converted and kept."""
    [stored] = work.host_tensors(1, 32)
    stored[:8].to(work.trial.device).to(torch.bfloat16)
    weights = []
    for _ in work.steps():
        weights.append(stored.clone().to(work.trial.device).to(torch.bfloat16))


def round_trip(work: Work) -> None:
    cupy = importlib.import_module("cupy")
    array = work.host_tensors(1, 64)[0].numpy()
    (cupy.asarray(array) + 1).get()
    for _ in work.steps():
        (cupy.asarray(array) + 1).get()


def hand_tuned(work: Work) -> None:
    """The `slices` loop as an expert writes it. Its set-up and warm-up are part of the run."""
    trial = work.trial
    trial.ready()
    trial.prefetches = True
    loop, (batches, _) = plain.Loop(trial, plain.resnet(trial, 18)), slices.images(trial)
    for batch in batches:
        loop.step(*batch)
        trial.step_done()


def main(trial: Trial, loop: str) -> None:
    globals()[loop](Work(trial))

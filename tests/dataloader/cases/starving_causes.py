"""Loops that wait for their loader for less obvious reasons."""

import fcntl
import itertools
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from starving import Gpu, Samples
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info


def run(library, batches, epochs=1, kernel_us=3000):
    gpu = Gpu(library)
    for _ in range(epochs):
        for _ in batches():
            gpu.step(kernel_us)


class Shards(IterableDataset):
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        worker = get_worker_info()
        for _ in range(worker.id, self.count, worker.num_workers):
            for index in range(30):
                time.sleep(0.02)
                yield index


def one_shard(library):
    run(library, lambda: DataLoader(Shards(1), num_workers=3))


class Uneven(Samples):
    def __getitem__(self, index):
        time.sleep(0.12 if index % 20 == 19 else 0.002)
        return index


def slow_samples(library):
    run(library, lambda: DataLoader(Uneven(100, 0, 0), num_workers=3))


class SlowToShuffle:
    def __iter__(self):
        time.sleep(0.25)
        yield from range(12)


def slow_sampler(library, workers):
    loader = DataLoader(Samples(12, 0, 0.002), sampler=SlowToShuffle(), num_workers=workers)
    run(library, lambda: loader, epochs=3)


def compress_on_a_helper(samples):
    with ThreadPoolExecutor(1) as helper:
        return len(helper.submit(zlib.compress, np.random.bytes(1 << 19)).result())


def helper_threads(library, workers):
    run(
        library, lambda: DataLoader(range(30), collate_fn=compress_on_a_helper, num_workers=workers)
    )


class OneDisk(Samples):
    def __getitem__(self, index):
        with open("disk", "w") as disk:
            fcntl.flock(disk, fcntl.LOCK_EX)
            return super().__getitem__(index)


def saturated_disk(library, count):
    run(library, lambda: DataLoader(OneDisk(count, 0, 0.012), num_workers=2))


def needless_workers(library):
    run(library, lambda: DataLoader(range(40), num_workers=2), epochs=8, kernel_us=1000)


def new_iterators(library):
    loader = DataLoader(Samples(100, 0, 0.002), num_workers=1)
    run(library, lambda: (next(iter(loader)) for _ in range(10)))


def numpy_batches(library):
    batch = np.ones(8 << 20, np.uint8)
    run(
        library,
        lambda: DataLoader(Samples(150, 0, 0.003), collate_fn=lambda _: batch, num_workers=2),
        1,
        200,
    )


def table(library):
    rows = TensorDataset(torch.rand(60 * 2048, 4), torch.rand(60 * 2048))
    run(library, lambda: DataLoader(rows, 2048), kernel_us=200)


class Records:
    """Reading an object counts a reference to it, which is a write to its page."""

    def __init__(self):
        self.records = [bytes(4000) + b"%d" % index for index in range(50_000)]

    def __len__(self):
        return 60

    def __getitem__(self, index):
        time.sleep(0.03)
        return sum(map(len, self.records))


def copied_records(library):
    run(library, lambda: DataLoader(Records(), num_workers=2))


def train_and_validate(library):
    """As a framework runs them: from one line, and validation stops early, within an epoch."""
    gpu = Gpu(library)

    def steps(loader, kernel_us, limit=None, after=lambda index: None):
        for index, _ in enumerate(itertools.islice(loader, limit)):
            gpu.step(kernel_us)
            after(index)

    def validate(index):
        if index % 15 == 14:
            with torch.no_grad():
                steps(DataLoader(Samples(99, 0, 0.03)), 2000, limit=3)

    steps(DataLoader(Samples(75, 0, 0)), 10_000, after=validate)


def lightning_with_limited_validation(library):
    import lightning

    gpu = Gpu(library)

    class Model(lightning.LightningModule):
        def training_step(self, batch):
            gpu.step(10_000)

        def validation_step(self, batch):
            gpu.step(10_000)

        def configure_optimizers(self):
            return None

    options = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=4, limit_val_batches=3, accelerator="cpu", **options)
    trainer.fit(Model(), DataLoader(range(25)), DataLoader(range(25)))

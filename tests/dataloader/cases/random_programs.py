"""A seed picks a dataset, a batch structure, the loader's settings and what the loop does."""

import os
import random

import numpy as np
import pinning_stand_in
import torch
from case_support import describe, seed_everything
from structures import DTYPES, Box, Pair
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate, get_worker_info

# Elements in a sample: on both sides of the limits for the pickle, a block and the copy threads.
SIZES = (0, 1, 7, 500, 2048, 2049, 8192, 8193, 30000, 70000, 150000)
KINDS = ("fresh", "fresh", "numpy", "transposed", "slice", "number")
WRAPPERS = (list, tuple, lambda parts: dict(enumerate(parts)), lambda parts: Pair(parts, "text"))
ACTIONS = ("drop", "drop", "drop", "keep", "slice", "numpy", "change", "release", "fork")


class Samples(Dataset):
    def __init__(self, choose):
        self.length = choose.randint(1, 50)
        self.batch_size = choose.choice([None, 1, 2, 3, 4])
        self.is_ragged = choose.random() < 0.4
        self.wrap = choose.choice(WRAPPERS)
        self.fields = [
            (choose.choice(KINDS), choose.choice(SIZES), choose.choice(DTYPES))
            for _ in range(choose.randint(1, 3))
        ]
        self.table = torch.rand(self.length, 300).share_memory_()

    def __len__(self):
        return self.length

    def _field(self, index, kind, size, dtype):
        if self.is_ragged:
            size = int(size * random.uniform(0.1, 2))
        if kind == "numpy":
            return np.random.rand(size)
        if kind == "transposed":
            return (torch.rand(size // 2, 2) * 100).to(dtype).t()
        if kind == "slice":
            return self.table[index]
        return (torch.rand(size) * 100).to(dtype) if kind == "fresh" else random.random()

    def __getitem__(self, index):
        return self.wrap([self._field(index, *field) for field in self.fields])


class Stream(IterableDataset):
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        worker = get_worker_info()
        return map(self.samples.__getitem__, range(worker.id, len(self.samples), worker.id + 1))


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, (dict, Box)):
        value = list(value.values()) if isinstance(value, dict) else value.content
    is_container = isinstance(value, (list, tuple))
    return [tensor for each in value for tensor in tensors_in(each)] if is_container else []


def make_loader(choose):
    samples = Samples(choose)
    collates = [list, Box]
    if not samples.is_ragged:
        collates += [default_collate] * 3 + [lambda batch: [default_collate(batch), batch[0]]]
    is_stream = choose.random() < 0.3
    return DataLoader(
        Stream(samples) if is_stream else samples,
        samples.batch_size,
        shuffle=not is_stream and choose.random() < 0.5,
        num_workers=choose.randint(1, 3),
        collate_fn=choose.choice(collates) if samples.batch_size else None,
        pin_memory=choose.random() < 0.3,
        prefetch_factor=choose.choice([1, 2, 2, 5, 16]),
        persistent_workers=choose.random() < 0.5,
    )


def consume(batch, kept, seen, choose):
    seen.append(describe(batch))
    # Whether a write to the dataset's own table comes before a later fetch is a race, on stock too.
    tensors = [each for each in tensors_in(batch) if each.numel() and each.shape[-1:] != (300,)]
    action = choose.choice(ACTIONS)
    if action == "keep":
        kept.append(batch)
    elif action == "release":
        seen.append(describe(kept))
        del kept[: choose.randint(0, len(kept))]
    elif action == "fork" and choose.random() < 0.2:
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
    elif tensors:
        tensor = choose.choice(tensors)
        if action == "slice":
            kept.append(tensor[..., -1:])
        elif action == "numpy" and tensor.dtype is not torch.bfloat16:
            kept.append(tensor.numpy())
        elif action == "change":
            kept.append(tensor.fill_(1))


def program(seed):
    choose = random.Random(seed)
    seed_everything(seed)
    torch.multiprocessing.set_sharing_strategy(
        choose.choice(["file_descriptor"] * 3 + ["file_system"])
    )
    loader = make_loader(choose)
    kept, seen = [], []
    for _ in range(choose.randint(1, 3)):
        # Persistent workers that are cut short have drawn as many numbers as time allowed.
        stop_at = -1 if loader.persistent_workers else choose.choice([-1, -1, 0, 5])
        for number, batch in enumerate(loader):
            consume(batch, kept, seen, choose)
            if number == stop_at:
                break
    del loader
    return [seen, describe(kept), torch.rand(1).item()]


def programs(seeds):
    pinning_stand_in.install()
    return [program(seed) for seed in seeds]

"""A seed picks a dataset, a batch structure, the loader's settings and what the loop does."""

import multiprocessing
import random

import numpy as np
import pinning_stand_in
import torch
from case_support import describe, seed_everything
from structures import DTYPES, Box, Pair, tagged
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate, get_worker_info

# Elements in a sample: on both sides of the limits for a page, and for the copy threads.
SIZES = (0, 1, 7, 500, 2048, 2049, 8192, 8193, 30000, 70000, 150000)
KINDS = ("fresh", "subclass", "numpy", "transposed", "slice", "number")
WRAPPERS = (list, tuple, lambda parts: dict(enumerate(parts)), lambda parts: Pair(parts, "text"))
ACTIONS = ("drop", "drop", "drop", "keep", "slice", "numpy", "change", "release", "fork", "send")


class Samples(Dataset):
    def __init__(self, choose):
        self.batch_size = choose.choice([None, 1, 2, 3, 4])
        self.length = choose.randint(24, 40) * (self.batch_size or 1) + choose.randint(0, 3)
        self.is_ragged = choose.random() < 0.4
        self.wrap = choose.choice(WRAPPERS)
        self.fields = [
            (choose.choice(KINDS), choose.choice(SIZES), choose.choice(DTYPES))
            for _ in range(choose.randint(0, 2))
        ]
        self.fields.append(
            (choose.choice(KINDS[:2]), choose.choice(SIZES[2:]), choose.choice(DTYPES))
        )
        self.table = torch.rand(self.length, 300).share_memory_()

    def __len__(self):
        return self.length

    def _field(self, index, kind, size, dtype):
        if self.is_ragged:
            size = int(size * random.uniform(0.2, 2))
        if kind == "numpy":
            return np.random.rand(size)
        if kind == "transposed":
            return (torch.rand(size // 2, 2) * 100).to(dtype).t()
        if kind == "slice":
            return self.table[index]
        if kind == "number":
            return random.random()
        tensor = (torch.rand(size) * 100).to(dtype)
        return tagged(tensor) if kind == "subclass" else tensor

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
    is_stream, workers = choose.random() < 0.3, choose.randint(1, 3)
    return DataLoader(
        Stream(samples) if is_stream else samples,
        samples.batch_size,
        shuffle=not is_stream and choose.random() < 0.5,
        num_workers=workers,
        collate_fn=choose.choice(collates) if samples.batch_size else None,
        pin_memory=choose.random() < 0.3,
        prefetch_factor=choose.choice([1, 2, 2, 12 // workers]),
        persistent_workers=choose.random() < 0.5,
    )


def _write_and_keep(link, kept):
    """What another process does with tensors: writes to them, keeps them, and reports on them."""
    while (request := link.recv()) is not None:
        kept += request
        for tensor in request:
            tensor[..., 0] = 1
        link.send(describe(kept))
        del kept[:-3]


class Consumer:
    def __init__(self, choose):
        self.choose, self.kept, self.seen = choose, [], []
        self.links = []
        self._fork([])

    def _fork(self, inherited):
        link, far_end = multiprocessing.Pipe()
        multiprocessing.Process(target=_write_and_keep, args=(far_end, inherited)).start()
        self.links.append(link)

    def _ask(self, link, tensors):
        link.send(tensors)
        self.seen.append([link.recv(), describe(tensors)])

    def take(self, batch):
        choose, kept = self.choose, self.kept
        self.seen.append(describe(batch))
        # Whether a write to the dataset's own table precedes a later fetch is a race, on stock too.
        tensors = [each for each in tensors_in(batch) if each.numel() and each.shape[-1] != 300]
        action, tensor = choose.choice(ACTIONS), choose.choice(tensors)
        if action == "keep":
            kept.append(batch)
        elif action == "release":
            self.seen.append(describe(kept))
            del kept[: choose.randint(0, len(kept))]
        elif action == "fork" and len(self.links) < 4:
            self._fork([tensor])
            tensor.fill_(2)
        elif action == "send":
            self._ask(choose.choice(self.links), [tensor])
            tensor[..., -1] = 3
        elif action == "slice":
            kept.append(tensor[..., -1:])
        elif action == "numpy" and tensor.dtype is not torch.bfloat16:
            kept.append(tensor.numpy())
        elif action == "change":
            kept.append(tensor.fill_(1))

    def finish(self):
        for link in self.links:
            self._ask(link, [])
            link.send(None)
        return [self.seen, describe(self.kept)]


def program(seed):
    pinning_stand_in.install()
    choose = random.Random(seed)
    seed_everything(seed)
    torch.multiprocessing.set_sharing_strategy(choose.choice(["file_descriptor", "file_system"]))
    loader, consumer = make_loader(choose), Consumer(choose)
    # Persistent workers that are cut short have drawn as many numbers as time allowed.
    stops = [-1] if loader.persistent_workers else [-1, 0, 5]
    for stop_at in [*choose.choices(stops, k=choose.randint(0, 2)), -1]:
        for number, batch in enumerate(loader):
            consumer.take(batch)
            if number == stop_at:
                break
    del loader
    return [consumer.finish(), torch.rand(1).item()]

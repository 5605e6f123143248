"""Starved loops that more workers would harm. Given the report's advice, each does as it says."""

import collections
import re
import time
import types

import numpy as np
import torch
from starving import Gpu
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

COUNT = 24


class Slow:
    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        time.sleep(0.012)
        return self.load(index)

    def load(self, index):
        return index


class Augmented(Slow):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def load(self, index):
        return self.rng.random()


class Records(Slow):
    def __init__(self):
        with open("records", "wb") as file:
            file.write(bytes(range(COUNT)))
        self.file = open("records", "rb", 0)  # noqa: SIM115

    def __getitem__(self, index):
        self.file.seek(index)
        time.sleep(0.012)
        return int.from_bytes(self.file.read(1), "little")


class Stream(IterableDataset):
    def __iter__(self):
        return map(Slow().__getitem__, range(COUNT))


class ShardedStream(IterableDataset):
    def __iter__(self):
        worker = get_worker_info() or types.SimpleNamespace(id=0, num_workers=1)
        return map(Slow().__getitem__, range(worker.id, COUNT, worker.num_workers))


class OnDevice(Slow):
    def __init__(self, gpu):
        self.step = gpu.step

    def load(self, index):
        self.step(20)
        return index


class Counting(Slow):
    def __getitem__(self, index):
        self.last = index
        return super().__getitem__(index)


def follow(advice, dataset):
    """Returns the dataset and the DataLoader's options."""
    seeded = re.search(
        r"[Ss]eed dataset\.(\w+) from torch.initial_seed\(\) in worker_init_fn", advice
    )
    opened = re.search(r"[Oo]pen dataset\.(\w+) anew in worker_init_fn", advice)

    def start_worker(_):
        own = get_worker_info().dataset
        if seeded:
            setattr(own, seeded[1], np.random.default_rng(torch.initial_seed()))
        if opened:
            setattr(own, opened[1], open("records", "rb", 0))  # noqa: SIM115

    if "Shard the dataset by get_worker_info()" in advice:
        dataset = ShardedStream()
    if "Keep CUDA out of the dataset" in advice:
        dataset = Slow()
    workers = int(re.search(r"num_workers=(\d+)", advice)[1])
    return dataset, {"num_workers": workers, "worker_init_fn": start_worker}


def train(library, kind, advice="", stateful=False, **options):
    """Returns the samples."""
    gpu = Gpu(library)
    dataset = OnDevice(gpu) if kind == "OnDevice" else globals()[kind]()
    if advice:
        dataset, options = follow(advice, dataset)
    make = DataLoader
    if stateful:
        from torchdata.stateful_dataloader import StatefulDataLoader as make
    samples = []
    for batch in make(dataset, **options):
        gpu.step(1000)
        samples += batch.tolist()
    return samples


def webdataset_stream():
    import webdataset

    iter(DataLoader(webdataset.WebDataset("shard-{0..3}.tar", shardshuffle=False)))


def spied_on():
    """Returns the program's own methods that iter() runs, on a dataset full of traps."""
    calls = []

    def trap(name, base):
        def method(self, *arguments):
            calls.append(name)
            return getattr(base, name)(self, *arguments)

        return method

    def trapped(base, *names):
        names += ("__getattribute__", "__eq__", "__repr__")
        return type("Trapped", (base,), {name: trap(name, base) for name in names})

    class Meta(type):
        __getattribute__ = trap("__getattribute__", type)

    class Lazy:
        __dict__ = __class__ = property(lambda self: calls.append("property"))

        def __getattr__(self, name):
            calls.append(name)

        def __call__(self):
            pass

    class Tensor(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *_, **__):
            calls.append("__torch_function__")

    class Holder(Slow):
        transform = Lazy()

    dataset = Holder()
    dataset.parts = [
        trapped(dict, "items", "__len__", "__iter__")(a=[]),
        trapped(list, "__len__", "__iter__")([[]] * 300),
        types.MappingProxyType(trapped(collections.UserDict, "items")()),
        trapped(types.ModuleType)("lazy"),
        Meta("WithMeta", (), {"__module__": __name__})(),
        torch.Tensor._make_subclass(Tensor, torch.ones(1)),
        Lazy(),
    ]
    loader = DataLoader(dataset)
    calls.clear()
    iter(loader)
    return calls


def vast():
    """A small dataset, and one that has too much to read."""
    iter(DataLoader(Slow()))
    dataset = Slow()
    dataset.tree = [
        [[[[] for _ in range(20)] for _ in range(20)] for _ in range(20)] for _ in range(20)
    ]
    iter(DataLoader(dataset))

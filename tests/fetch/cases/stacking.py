"""Batches of large tensors, and of a TensorDataset."""

import os
import resource
import warnings
import weakref
from unittest import mock

import numpy as np
import torch
from case_support import describe
from fetch_support import Calls, attempt, run
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset, default_collate

SHAPE = 4, 256, 256  # eight make the smallest batch that is worth it


def _noise():
    return torch.rand(SHAPE[-1]).expand(SHAPE).contiguous()


def _samples():
    """Each gives a sample, and many keep a way to change it afterwards."""
    buffer, array, kept, shared = torch.zeros(SHAPE), np.zeros(SHAPE, np.float32), [], {}

    def keeping(way_to, change):
        def get(index):
            for each in kept[-3:]:
                change(each)
            tensor = _noise()
            kept.append(way_to(tensor))
            return tensor, index

        return get

    def in_array(index):
        array[:] = index
        return torch.from_numpy(array)

    def in_one_dictionary(index):
        shared["image"] = _noise()
        return shared

    def warning(index):
        warnings.warn("from a dataset", stacklevel=2)
        return _noise()

    return {
        "bare": lambda index: _noise(),
        "tuple": lambda index: (_noise(), index, torch.randint(9, SHAPE), "text"),
        "dictionary": lambda index: {"image": _noise(), "label": torch.tensor(index)},
        "warning": warning,
        "twice": lambda index: (_noise(),) * 2,
        "buffer": lambda index: (buffer.fill_(index),),
        "array": in_array,
        "one dictionary": in_one_dictionary,
        "kept": keeping(lambda tensor: tensor, torch.Tensor.zero_),
        "kept view": keeping(lambda tensor: tensor[0], torch.Tensor.zero_),
        "kept array": keeping(torch.Tensor.numpy, lambda each: each.fill(0)),
        "kept storage": keeping(torch.Tensor.untyped_storage, lambda each: each.fill_(0)),
        "kept weakly": keeping(weakref.ref, lambda each: each() is None or each().zero_()),
        "permuted": lambda index: torch.rand(256, 256, 4).permute(2, 0, 1),
        "channels last": lambda i: torch.rand(2, *SHAPE).to(memory_format=torch.channels_last),
        "conjugate": lambda index: torch.rand(SHAPE, dtype=torch.complex64).conj(),
        "no memory": lambda index: torch._efficientzerotensor(SHAPE) if index == 11 else _noise(),
        "gradient": lambda index: torch.rand(SHAPE, requires_grad=True),
        "other type": lambda index: torch.rand(SHAPE, dtype=torch.float64 if index == 11 else None),
        "other shape": lambda index: torch.rand(4, 256, 255 if index == 11 else 256),
    }


def samples(names=None, **options):
    chosen = {name: get for name, get in _samples().items() if not names or name in names}
    return {
        name: attempt(lambda get: repr(run(Subset(Calls(16, get), range(16)), **options)), get)
        for name, get in chosen.items()
    }


def with_a_patched_stack():
    stack = torch.stack
    with mock.patch("torch.stack", lambda *arguments, **options: -stack(*arguments, **options)):
        return samples(["array", "tuple"], num_workers=1)


class Stream(IterableDataset):
    def __iter__(self):
        return (_noise() for _ in range(32))


def stream():
    return run(Stream(), collate_fn=lambda samples: default_collate(samples) + 1)


def batches_are_the_loops_own():
    torch.manual_seed(0)
    uses = [
        lambda batch: batch,
        lambda batch: batch[1:],
        lambda batch: batch.numpy(),
        lambda batch: batch.untyped_storage(),
        lambda batch: batch.resize_(9, *SHAPE)[8].zero_().sum(),
        lambda batch: batch.share_memory_().sum(),
        lambda batch: batch.numpy().sum(),
        lambda batch: [batch.is_shared(), batch._base, batch.resize_(2 * batch.numel()).shape],
    ]
    loader = DataLoader(Calls(8 * 16, lambda index: _noise()), 8)
    kept = [uses[step % len(uses)](batch) for step, batch in enumerate(loader)]
    as_tensor = torch.empty(0, dtype=torch.uint8).set_
    return [
        describe(as_tensor(each) if type(each) is torch.UntypedStorage else each) for each in kept
    ]


def most_batches_in_memory():
    """The loop keeps none. One that NumPy has seen cannot be reused."""
    storages, counts = [], []
    for batch in DataLoader(Calls(8 * 8, lambda index: _noise()), 8):
        storages.append(StorageWeakRef(batch.untyped_storage()))
        batch.numpy()
        counts.append(sum(not each.expired() for each in storages))
    return max(counts)


def page_faults_in_a_late_batch():
    if not hasattr(torch._C, "_storage_Use_Count"):
        return None
    faults = []
    for _ in DataLoader(Calls(6 * 64, lambda index: torch.ones(3, 256, 256)), 64):
        faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
    return faults[-1] - faults[-2]


def threads_that_a_gather_starts():
    torch.set_num_threads(2)
    loader = DataLoader(TensorDataset(torch.from_numpy(np.ones((2048, 100), np.float32))), 1024)
    next(iter(DataLoader(range(1))))
    before = len(os.listdir("/proc/self/task"))
    assert len([*loader]) == 2
    return len(os.listdir("/proc/self/task")) - before


class Doubled(TensorDataset):
    def __getitem__(self, index):
        return tuple(2 * each for each in super().__getitem__(index))


def tables(name, **options):
    torch.manual_seed(0)
    rows, labels, images = torch.rand(50, 7), torch.arange(50), torch.rand(50, 3, 4, 5)
    plain = TensorDataset(rows, labels)
    dataset, more = {
        "plain": (TensorDataset(rows, labels, images, labels > 9, rows.half()), {}),
        "in pieces": (TensorDataset(torch.rand(50, 2, 5000), torch.rand(10_000, 50).T), {}),
        "large": (TensorDataset(torch.rand(50, 300_000)), {}),
        "strided": (
            TensorDataset(rows.T.contiguous().T, labels[:1].expand(50), images[:, 0].mT),
            {},
        ),
        "subsets": (Subset(Subset(Subset(plain, labels.flip(0)), np.arange(45)), [*range(40)]), {}),
        "channels last": (TensorDataset(images.to(memory_format=torch.channels_last)), {}),
        "gradient": (TensorDataset(rows.requires_grad_(name == "gradient")), {}),
        "subclass": (Doubled(rows, labels), {}),
        "collate": (plain, {"collate_fn": list}),
        "negative": (plain, {"sampler": range(-1, -50, -1), "shuffle": False}),
        "booleans": (plain, {"sampler": [True, False] * 8, "shuffle": False}),
        "beyond": (plain, {"sampler": range(3, 60), "shuffle": False}),
    }[name]
    options = (
        {
            "shuffle": True,
            "between": lambda step: options.get("num_workers") or rows.detach().add_(1),
        }
        | options
        | more
    )
    return attempt(lambda: repr(run(dataset, 7, **options)))

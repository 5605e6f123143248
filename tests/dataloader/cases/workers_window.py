"""Loops that are slower than their workers, so that fetched batches wait."""

import os
import resource
import time

import pinning_stand_in
import torch
from workers_common import make_loader, set_constants

LIMIT = 1024  # descriptors


class Images:
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.full([10_000], float(index))


def open_files(count):
    return len([os.open(os.devnull, os.O_RDONLY) for _ in range(count)])


def slow_loop(batches, width, step_s, epochs=1, **settings):
    """Each batch's first number, and the most descriptors that were open."""
    pinning_stand_in.install()
    resource.setrlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT))
    loader = make_loader(Images(batches * width), batch_size=width, collate_fn=list, **settings)
    firsts, most = [], 0
    for _ in range(epochs):
        for batch in loader:
            time.sleep(step_s)
            firsts.append(int(batch[0][0]))
            most = max(most, len(os.listdir("/proc/self/fd")))
    return {"firsts": firsts, "share_of_limit": most / LIMIT}


class SlowToCheck(Images):
    def __getitem__(self, index):
        is_check = os.readlink("/proc/self/fd/1") == os.devnull
        time.sleep(0.2 * is_check * (index > 0))
        return super().__getitem__(index)


def under_a_long_check():
    set_constants("checks", _PERIOD_S=0.2, _FORK_SHARE=0)
    for _ in make_loader(SlowToCheck(80), batch_size=1):
        time.sleep(0.01)


def beside_other_descriptors(loaders, files):
    """Ordinary loaders, all alive at once, in a program that has many files open."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT))
    open_files(files)
    iterators = [
        iter(make_loader(Images(240), batch_size=size, num_workers=2))
        for size in range(2, 2 + loaders)
    ]
    return [sum(len(batch) for batch in each) for each in iterators]


def keeps_every_batch(batches, **settings):
    """As a script that caches its validation set, trains, and then opens files."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT))
    kept = list(make_loader(Images(batches), batch_size=1, **settings))
    trained = sum(len(batch) for batch in make_loader(Images(600), batch_size=2))
    firsts = [int(batch[0, 0]) for batch in kept]
    return {"firsts": firsts, "trained": trained, "opened": open_files(LIMIT // 2)}


def many_workers(loaders, limit):
    """The batches need no descriptor, but each worker does."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    datasets = [range(99 + each) for each in range(loaders)]
    iterators = [iter(make_loader(dataset, batch_size=1)) for dataset in datasets]
    firsts = [int(next(iterator)) for iterator in iterators * 3]
    return {"firsts": firsts, "opened": open_files(limit // 5)}


def use_named_shared_memory():
    """Sharing a tensor connects the training process to PyTorch's manager of shared memory."""
    torch.multiprocessing.set_sharing_strategy("file_system")
    torch.zeros(1).share_memory_()


def own_tensors_by_name():
    use_named_shared_memory()
    dataset = [torch.full([10_000], float(index)) for index in range(24)]
    return [int(each[0]) for each in make_loader(dataset, batch_size=None, num_workers=2)]

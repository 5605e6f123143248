"""Loops over datasets that draw random numbers, with any of the loader's settings."""

import multiprocessing
import random
import threading
from multiprocessing import resource_tracker
from multiprocessing.context import ForkContext
from multiprocessing.reduction import ForkingPickler

import numpy as np
import torch
from case_support import Numbered, describe, drain, outcome, seed_everything
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info


class Augmented(Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, index):
        noise = torch.rand(3, 48, 48) + np.random.rand() + random.random()
        return {"image": noise + index, "label": index, "boxes": np.arange(5) * index}


class Stream(IterableDataset):
    """Its workers run out at different times."""

    def __iter__(self):
        for index in range(18 + 13 * get_worker_info().id):
            yield Augmented()[index]


def epochs(dataset="map", strategy="file_descriptor", **settings):
    seed_everything()
    torch.multiprocessing.set_sharing_strategy(strategy)
    multiprocessing.set_forkserver_preload(["torch"])
    if dataset == "map":
        loader = DataLoader(Augmented(), **{"batch_size": 4, "shuffle": True} | settings)
    else:
        loader = DataLoader(Stream(), **{"batch_size": 4} | settings)
    return [drain(loader), drain(loader), torch.rand(1).item()]


class Counted(Augmented):
    def __init__(self):
        self.fetches = multiprocessing.Semaphore(0)

    def __getitem__(self, index):
        self.fetches.release()
        return super().__getitem__(index)


def behind_a_long_queue(depth):
    """The loop lets the worker refill the queue. Drained in bursts, its blocks would be freed."""
    seed_everything()
    dataset, seen = Counted(), []
    loader = DataLoader(dataset, shuffle=True, num_workers=1, prefetch_factor=depth)
    for _ in range(2):
        awaited = 0
        for taken, batch in enumerate(loader, 1):
            seen.append(describe(batch))
            while awaited < min(taken + depth, len(dataset)):
                awaited += dataset.fetches.acquire()
    return [seen, torch.rand(1).item()]


def what_frameworks_look_at():
    loader = DataLoader(Numbered(), 2, num_workers=1, persistent_workers=True)
    before = dict(vars(loader))
    iterator = loader._get_iterator()
    first = describe(next(iterator))
    iterator._reset(loader)
    again = drain(iterator)
    iterator._shutdown_workers()
    return {
        "batches": [first, again],
        "loader_is_unchanged": vars(loader) == before,
        "type": type(iterator).__name__,
        "is_stock": isinstance(
            iterator, torch.utils.data.dataloader._MultiProcessingDataLoaderIter
        ),
        "collate": iterator._collate_fn is loader.collate_fn,
        "length": len(iterator),
        "alive": [worker.is_alive() for worker in iterator._workers],
    }


def worker_dies_before_it_reads_its_arguments():
    """As it does in a script that lacks `if __name__ == "__main__"`."""
    resource_tracker.ensure_running()
    multiprocessing.set_executable("/bin/false")
    loader = DataLoader(Numbered(), num_workers=1, multiprocessing_context="spawn")
    return outcome(lambda: drain(loader))


class ThreadAsProcess(threading.Thread):
    pid = 1 << 30

    def terminate(self):
        pass


class ThreadContext(ForkContext):
    Process = ThreadAsProcess


def workers_are_threads():
    """As in MONAI's ThreadDataLoader."""
    loader = DataLoader(Numbered(), 2, num_workers=1, multiprocessing_context=ThreadContext())
    return [drain(loader), drain(loader)]


def storages_are_pickled_by_value():
    """A well-known way round a small /dev/shm."""
    for storage_type in torch._storage_classes:
        ForkingPickler._extra_reducers.pop(storage_type, None)
    return drain(DataLoader(Numbered(), 2, num_workers=1, timeout=20))


def loaders_on_several_threads():
    results = [None] * 3
    iterators = [iter(DataLoader(Numbered(60, 4000 * n), 2, num_workers=1)) for n in (1, 2, 3)]

    def consume(number):
        results[number] = drain(iterators[number])

    threads = [threading.Thread(target=consume, args=(number,)) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(results)
    return results

"""Memory, mappings and descriptors: how many a job needs, and what it does when they are scarce."""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import random
import resource
import threading
import time
from pathlib import Path

import torch
from case_support import Numbered, describe, drain, outcome, start_cuda
from torch.utils.data import DataLoader, default_collate

MIB = 1 << 20
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000


def _is_batch_memory(name):
    return "memfd:feedshim" in name or "/dev/shm/torch_" in name


def held():
    """By this process, once its queues' threads have ended."""
    gc.collect()
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread" and not multiprocessing.active_children():
            thread.join(1)
    maps = Path("/proc/self/maps").read_text().splitlines()
    return {
        "descriptors": _count_descriptors(),
        "shared_maps": sum(map(_is_batch_memory, maps)),
        "maps": len(maps),
        "bytes": int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize(),
    }


def batch_files(pids):
    """The bytes in each file of batch memory that these processes have open."""
    sizes = {}
    for pid in pids:
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if _is_batch_memory(os.readlink(link)):
                    status = link.stat()
                    sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return list(sizes.values())


def _job():
    return [os.getpid(), *(child.pid for child in multiprocessing.active_children())]


class Sized(Numbered):
    def __init__(self, sizes):
        super().__init__(len(sizes))
        self.sizes = sizes

    def __getitem__(self, index):
        return torch.full((self.sizes[index],), index, dtype=torch.uint8)


def _size_plan(name):
    steps = range(36)
    choose = random.Random(0)
    return {
        "steady": [MIB for _ in steps],
        "growing": [MIB * (step + 1) // 36 for step in steps],
        "shrinking": [MIB * (36 - step) // 36 for step in steps],
        "random": [choose.randint(MIB // 16, MIB) for _ in steps],
    }[name]


def peak_memory(plan, keeps):
    """The loop lets the workers fill their queues at each step, which is when memory peaks."""
    fetched = multiprocessing.Semaphore(0)

    def collate(samples):
        batch = default_collate(samples)
        fetched.release()
        return batch

    sizes, kept, peak = _size_plan(plan), [], 0
    iterator = iter(DataLoader(Sized(sizes), 1, num_workers=2, collate_fn=collate))
    for _ in range(4):
        fetched.acquire()
    for _ in range(len(sizes) - 4):
        kept.append(next(iterator))
        fetched.acquire()
        peak = max(peak, sum(batch_files(_job())))
        del kept[: 0 if keeps else -1]  # a `for` loop holds one batch while it gets the next
    return {"peak": peak, "batches": describe(kept)}


def memory_of_resting_workers():
    loader = DataLoader(Sized([MIB] * 20), 1, num_workers=2, persistent_workers=True)
    for _ in map(len, loader):
        pass
    return sum(batch_files(_job()))


def many_epochs(count, persistent):
    loader = DataLoader(Numbered(8), 2, num_workers=1, persistent_workers=persistent)
    snapshots = []
    for epochs in (10, count):
        for _ in range(epochs):
            total = sum(batch[1, 0].item() for batch in loader)
            assert total == 16
        snapshots.append(held() | {"job_files": len(batch_files(_job()))})
    return snapshots


def shrink_dev_shm():
    """To Docker's default, for this process, which must have one thread. False if it may not."""
    libc = ctypes.CDLL(None)
    user, group = os.getuid(), os.getgid()
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0:
        return False
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    return libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), b"size=64m") == 0


def small_dev_shm():
    if not shrink_dev_shm():
        return "no namespace"
    start_cuda()
    loader = DataLoader(Sized([50_000_000] * 12), 3, num_workers=1, prefetch_factor=1)
    seen = []
    error = outcome(lambda: seen.extend([b.numel(), b[:, -1].tolist()] for b in loader))
    return [error, seen]


def _count_descriptors():
    return len(os.listdir("/proc/self/fd"))


def descriptors_for_wide_batches():
    """The most that a loop over lists of 64 tensors had open, beyond what it began with."""
    before = _count_descriptors()
    loader = DataLoader(Numbered(64 * 24, 9000), 64, num_workers=4, collate_fn=list)
    return max(_count_descriptors() for _ in loader) - before


def keeps_batches(epochs, batches):
    """Of 50 KiB, under ulimit -n 1024."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    before = _count_descriptors()
    loader = DataLoader(Numbered(batches, 12800), num_workers=2)
    kept = [batch for _ in range(epochs) for batch in loader]
    return [[int(batch.mean()) for batch in kept], held()["descriptors"] - before]


def memory_of_dropped_batches(persistent, who_else):
    """The MiB of batch memory while a list has an epoch's batches, and then with one batch left."""
    link, far_end = multiprocessing.Pipe()

    def keep_for_a_while():
        batches = far_end.recv()
        far_end.send("has them")
        far_end.recv()
        del batches
        far_end.send("dropped them")
        far_end.recv()

    other = multiprocessing.Process(target=keep_for_a_while, daemon=True)
    if who_else == "receiver":
        other.start()
    loader = DataLoader(Sized([MIB] * 40), num_workers=1, persistent_workers=persistent)
    last, *batches = loader
    if who_else == "child":
        other.start()
    if who_else:
        link.send(batches if who_else == "receiver" else None)
        link.recv()
    del batches[: 39 if who_else else 0]
    sizes = [sum(batch_files(_job())) // MIB]
    del batches
    if who_else:
        link.send("drop them")
        link.recv()
    if who_else == "child":
        link.send("end")
        other.join()
        drain(DataLoader(Sized([8]), num_workers=1))  # nothing else tells of the child's end
    time.sleep(0.1)  # for the thread that has handed out the last descriptor
    return [*sizes, sum(batch_files(_job())) // MIB, int(last.sum())]


def _address_space():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def limited_address_space():
    """Returns the batches, and the MiB that stay mapped once the loop has dropped them all."""
    drain(DataLoader(Numbered(4), num_workers=4))
    start = _address_space()
    resource.setrlimit(resource.RLIMIT_AS, (start + 800 * MIB, resource.RLIM_INFINITY))
    loader = DataLoader(Sized([32 * MIB] * 16), num_workers=4, prefetch_factor=1)
    iterator = iter(loader)
    seen = [int(next(iterator)[0, -1]) for _ in range(16)]
    maps = filter(_is_batch_memory, Path("/proc/self/maps").read_text().splitlines())
    ranges = [line.split()[0].split("-") for line in maps]
    return [seen, sum(int(end, 16) - int(start, 16) for start, end in ranges) // MIB]


def more_storages_than_blocks():
    torch.multiprocessing.set_sharing_strategy("file_system")
    kept = list(DataLoader(Numbered(16500, 1), 100, num_workers=1, collate_fn=list))
    return [int(each) for batch in kept for each in batch] == list(range(16500))


def _limit_descriptors(spare):
    limit = _count_descriptors() + spare
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


def few_descriptors(strategy, spare, loaders, keeps):
    torch.multiprocessing.set_sharing_strategy(strategy)
    _limit_descriptors(spare)
    loader = DataLoader(
        Numbered(48 if loaders > 1 else 144, 8200), 12, num_workers=1, collate_fn=list
    )
    steps = zip(*(iter(loader) for _ in range(loaders)))
    return drain(list(steps) if keeps else steps)


def _collate_with_no_descriptor_left(samples):
    taken = []
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.dup(0))
    outcome(lambda: default_collate(samples))
    for descriptor in taken:
        os.close(descriptor)
    return default_collate(samples)


def worker_runs_out_of_descriptors():
    _limit_descriptors(200)
    collate = _collate_with_no_descriptor_left
    return drain(DataLoader(Numbered(2), 2, num_workers=1, collate_fn=collate, timeout=20))


def cache_is_read_in_part():
    """Its rows are on their way back from a worker at the `break`. Returns the MiB that stay."""
    cache = list(DataLoader(Sized([MIB] * 8), num_workers=1))
    iterator = iter(DataLoader(cache, None, num_workers=1, prefetch_factor=6))
    next(iterator)
    time.sleep(0.2)
    del iterator, cache
    return [sum(batch_files(_job())) // MIB, held()["shared_maps"]]

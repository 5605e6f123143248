"""Memory, mappings and descriptors: how many a job needs, and what it does when they are scarce."""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import random
import resource
import threading
from pathlib import Path

import torch
from case_support import Numbered, describe, drain, outcome, start_cuda
from torch.utils.data import DataLoader, IterableDataset, default_collate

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
        "descriptors": len(os.listdir("/proc/self/fd")),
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


class CollatesByItself(IterableDataset):
    def __iter__(self):
        while True:
            batch = default_collate([torch.zeros(16384)] * 2)
            yield batch, len(batch_files([os.getpid()]))


def files_of_a_worker_that_holds_each_batch_a_while():
    torch.multiprocessing.set_sharing_strategy("file_system")
    loader = DataLoader(CollatesByItself(), batch_size=None, num_workers=1)
    return max(files for _, (_, files) in zip(range(60), loader))


def small_dev_shm():
    libc = ctypes.CDLL(None)
    user, group = os.getuid(), os.getgid()
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0:
        return "no namespace"
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    if libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), b"size=64m") != 0:
        return "no namespace"
    start_cuda()
    loader = DataLoader(Sized([50_000_000] * 12), 3, num_workers=1, prefetch_factor=1)
    seen = []
    error = outcome(lambda: seen.extend([b.numel(), b[:, -1].tolist()] for b in loader))
    return [error, seen]


def _limit_descriptors(spare):
    limit = len(os.listdir("/proc/self/fd")) + spare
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

"""Loops whose entries in the report are known beforehand."""

import time

from case_support import Numbered, drain
from starving import compute
from torch.utils.data import DataLoader


class Sleepy(Numbered):
    def __getitem__(self, index):
        time.sleep(0.01)
        return super().__getitem__(index)


def train_and_validate():
    start = time.perf_counter()
    for _ in range(2):
        for _ in DataLoader(Sleepy(12), 3, shuffle=True, num_workers=1):  # tag: training
            pass
        for _ in DataLoader(Numbered(5), 2):  # tag: validation
            pass
    return time.perf_counter() - start


def many_loaders(count):
    for batch_size in range(1, count + 1):
        drain(DataLoader(range(2 * batch_size), batch_size))


def odd_name(name):
    drain(DataLoader(type(name, (Numbered,), {})(2)))


class Quick:
    """Computes for `cpu_s`, and then sleeps for the next of `sleeps_s`."""

    def __init__(self, cpu_s, sleeps_s):
        self.cpu_s, self.sleeps_s = cpu_s, sleeps_s

    def __len__(self):
        return 1000

    def __getitem__(self, index):
        compute(self.cpu_s)
        if sleep_s := self.sleeps_s[index % len(self.sleeps_s)]:
            time.sleep(sleep_s)
        return index


def quick_fetches(cpu_s, sleeps_s):
    """Returns the CPU time of the whole loop, which only fetches."""
    loader = iter(DataLoader(Quick(cpu_s, sleeps_s), batch_size=None))
    start = time.thread_time()
    list(loader)
    return time.thread_time() - start


def fetches_between_busy_steps(sleeps_s, step_cpu_s, batches, pause_s):
    """Returns the CPU time inside next(). Each epoch has `batches`, and follows a pause."""
    drain(DataLoader(range(1)))  # a process's first fetch is a long one
    loader, total_s = DataLoader(Quick(0.0002, sleeps_s), batch_size=None), 0
    for _ in range(200 // batches):
        time.sleep(pause_s)
        iterator = iter(loader)
        for _ in range(batches):
            start = time.thread_time()
            next(iterator)
            total_s += time.thread_time() - start
            compute(step_cpu_s)
    return total_s

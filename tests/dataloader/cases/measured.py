"""Loops whose entries in the report are known beforehand."""

import time

from case_support import Numbered, drain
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
        until = time.thread_time() + self.cpu_s
        while time.thread_time() < until:
            pass
        if sleep_s := self.sleeps_s[index % len(self.sleeps_s)]:
            time.sleep(sleep_s)
        return index


def quick_fetches(cpu_s, sleeps_s):
    """Returns the CPU time of the whole loop, which only fetches."""
    loader = iter(DataLoader(Quick(cpu_s, sleeps_s), batch_size=None))
    start = time.thread_time()
    list(loader)
    return time.thread_time() - start

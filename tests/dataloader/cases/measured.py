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

"""What the cases of FEEDSHIM_LOADER_WORKERS share."""

import contextlib
import importlib
import multiprocessing
import random
import time
from pathlib import Path

import numpy as np
import torch
from case_support import describe, seed_everything
from torch.utils.data import DataLoader, Dataset

SIZE = 48


class Numbers(Dataset):
    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        return index


def is_in_worker():
    return multiprocessing.parent_process() is not None


def is_added_worker():
    """The script's own workers, which take over, run PyTorch's loop."""
    target = is_in_worker() and multiprocessing.current_process()._target
    return bool(target) and target.__module__.startswith("_feedshim")


def descendants(pid="self"):
    """Workers, checks and templates. Those that have ended count until they are reaped."""
    found = []
    with contextlib.suppress(OSError):  # it has ended
        for path in Path(f"/proc/{pid}/task").glob("*/children"):
            found += map(int, path.read_text().split())
    return found + [each for child in found for each in descendants(child)]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)


def set_constants(module, **values):
    with contextlib.suppress(ImportError):  # on stock
        table = vars(importlib.import_module(f"_feedshim.added.{module}"))
        assert values.keys() <= table.keys()
        table.update(values)


def make_loader(dataset, **settings):
    seed_everything()
    return DataLoader(dataset, **{"batch_size": 4} | settings)


def global_states():
    """By the next number of each."""
    return [torch.rand(1).item(), np.random.rand(), random.random()]


def record_epochs(loader, count=2, step=lambda number: None):
    """Each batch, and the generators as the loop finds them beside it and at the end."""
    seen = []
    for _ in range(count):
        for number, batch in enumerate(loader):
            seen.append([describe(batch), torch.rand(1).item()])
            step(number)
    return [seen, global_states()]

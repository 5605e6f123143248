"""What the cases of FEEDSHIM_LOADER_WORKERS share."""

import multiprocessing
import random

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

"""One loop over a dataset that draws random numbers, with any of the loader's settings."""

import random

import numpy as np
import torch
from case_support import describe, seed_everything
from torch.utils.data import DataLoader, Dataset


class Augmented(Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, index):
        noise = torch.rand(3, 48, 48) + np.random.rand() + random.random()
        return {"image": noise + index, "label": index, "boxes": np.arange(5) * index}


def epochs(count=2, **settings):
    seed_everything()
    loader = DataLoader(Augmented(), **{"batch_size": 4, "shuffle": True} | settings)
    return [[describe(batch) for _ in range(count) for batch in loader], torch.rand(1).item()]

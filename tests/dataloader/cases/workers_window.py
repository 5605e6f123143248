"""Loops that are slower than their workers, so that fetched batches wait."""

import os
import resource
import time

import pinning_stand_in
import torch
from workers_common import make_loader

LIMIT = 1024  # descriptors


class Images:
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.full([10_000], float(index))  # too large to travel with the pickle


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

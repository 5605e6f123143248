"""A script for torchrun. The second rank's dataset changes itself in the middle of an epoch."""

import json
import time
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from case_support import start_cuda
from torch.utils.data import DataLoader, DistributedSampler


class Counted:
    def __init__(self, limit):
        self.limit, self.fetches = limit, 0

    def __len__(self):
        return 64

    def __getitem__(self, index):
        if index == self.limit:
            self.fetches += 1
        return index


class Patches:
    def __getitem__(self, index):
        time.sleep(0.05)  # so that workers are faster on a busy machine too, and get recommended
        return np.random.randint(10**12)


def main():
    start_cuda()
    dist.init_process_group("gloo")
    sampler = DistributedSampler(range(64))
    dataset = Counted(list(sampler)[20] if dist.get_rank() == 1 else None)
    loader = DataLoader(dataset, 4, sampler=sampler)
    sums, seen, expected = [], [], []
    # It outlives the group. PyTorch 2.0 deadlocks, also without feedshim, if one of Gloo's threads
    # frees a tensor while the group is destroyed.
    total = torch.tensor(0)
    for epoch in range(2):
        sampler.set_epoch(epoch)
        expected += sampler
        sums.append(0)
        for batch in loader:
            seen += batch.tolist()
            dist.all_reduce(total.copy_(batch.sum()))
            sums[-1] += total.item()
    torch.manual_seed(0)  # as on every rank, so that their models start equal
    np.random.seed(dist.get_rank())
    patches = torch.cat(list(DataLoader(Patches(), 4, sampler=sampler))).tolist()
    result = {"is_in_order": seen == expected, "sums": sums, "patches": patches}
    Path(f"result{dist.get_rank()}").write_text(json.dumps(result))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

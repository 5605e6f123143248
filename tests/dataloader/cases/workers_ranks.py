"""A script for torchrun. The second rank's dataset changes itself in the middle of an epoch."""

import json
from pathlib import Path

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
    result = {"is_in_order": seen == expected, "sums": sums}
    Path(f"result{dist.get_rank()}").write_text(json.dumps(result))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

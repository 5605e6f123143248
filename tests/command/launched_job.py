"""A data-parallel job on the CPU whose ranks also launch kernels on the fake driver.

Usage: launched_job.py LIBSTEPS LAUNCHER SLOW_RANK. No rank sets a variable of its own.
"""

import ctypes
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEPS = 20
RANKS = 2
steps = ctypes.CDLL(sys.argv[1])
launcher = sys.argv[2]


def start_cuda():
    steps.steps_init()
    steps.steps_load()


def work(rank):
    if rank == int(sys.argv[3]):
        time.sleep(0.15)
    steps.steps_launch(30_000)
    steps.steps_download(4)


def spawned(rank):
    if launcher == "spawn":  # as after torch.cuda.set_device(rank)
        start_cuda()
    dist.init_process_group("gloo", Path("meeting").resolve().as_uri(), rank=rank, world_size=RANKS)
    if launcher != "spawn":
        start_cuda()
    token = torch.zeros(1)  # older PyTorch can deadlock if Gloo frees a tensor as the group ends
    for _ in range(STEPS):
        work(rank)
        dist.all_reduce(token)
    dist.destroy_process_group()


def train_with_lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch):
            work(self.global_rank)
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    start_cuda()  # as torch.cuda.is_available() does: before the first rank has its variables
    trainer = lightning.Trainer(
        accelerator="cpu", devices=RANKS, strategy="ddp", max_steps=STEPS, barebones=True
    )
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.zeros(RANKS * STEPS, 4)))


if __name__ == "__main__":
    if launcher == "lightning":
        train_with_lightning()
    elif launcher == "spawn":
        torch.multiprocessing.spawn(spawned, nprocs=RANKS)
    else:
        torch.multiprocessing.start_processes(spawned, nprocs=RANKS, start_method="fork")

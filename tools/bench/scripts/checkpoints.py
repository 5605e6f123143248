"""ResNet-50 at batch 64 that saves itself and Adam's state, 300 MB, after every 20 steps.

The tuned script copies them to the host, and writes the file on another thread.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor

import torch
from harness.trial import Trial
from torch.utils._pytree import tree_map_only
from torch.utils.data import RandomSampler, TensorDataset

from . import from_memory
from .parts import plain

STEPS_BETWEEN = 20


def main(trial: Trial) -> None:
    batch = trial.size(64, 4)
    tensors, example = from_memory.images(trial, 8 * batch, batch)
    dataset = TensorDataset(*tensors)
    sampler = RandomSampler(dataset, replacement=True, num_samples=10_000 * batch)
    loop = plain.Loop(trial, plain.resnet(trial, 50), pinned=True, adam=True)
    loader = loop.loader(dataset, batch, trial.workers(4, tuned=4), sampler=sampler)
    writer = ThreadPoolExecutor(1)
    writing = writer.submit(lambda: None)
    loop.start(example, epoch_steps=STEPS_BETWEEN)
    for step, pair in zip(itertools.count(1), loop.epoch(loader, example)):
        loop.step(*loop.upload_pair(pair))
        if step % STEPS_BETWEEN == 0:
            state = {"model": loop.model.state_dict(), "optimizer": loop.optimizer.state_dict()}
            if trial.tuned:
                writing.result()
                state = tree_map_only(
                    torch.Tensor, lambda part: part.to("cpu", non_blocking=True, copy=True), state
                )
                trial.cuda.synchronize()
                writing = writer.submit(torch.save, state, "checkpoint.pt")
            else:
                torch.save(state, "checkpoint.pt")
        trial.step_done()

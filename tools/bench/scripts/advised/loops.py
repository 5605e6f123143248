"""Loops without a DataLoader, whose gain the report cannot predict. Tuned, each takes its remedy.

Most never wait for the GPU, or the first advice would be to stop that.
"""

from __future__ import annotations

import gc
import itertools
import multiprocessing
import os
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from harness.trial import Trial

from ..parts import plain
from .planted import MIB, Work


def launches(work: Work) -> None:
    trial = work.trial
    model = plain.mlp(trial, *[256] * 40).requires_grad_(False)
    inputs = torch.ones(64, 256, device=trial.device)
    model(inputs)
    graph = torch.cuda.CUDAGraph() if trial.tuned and not trial.dry else None
    if graph:
        with torch.cuda.graph(graph):
            model(inputs)
    for _ in work.steps():
        if graph:
            graph.replay()
        else:
            model(inputs)


def cpu_work(work: Work) -> None:
    angles = np.random.default_rng(0).random(work.trial.size(2 * MIB, 64)) * 100
    on_gpu = torch.from_numpy(angles).to(work.trial.device)
    on_gpu.sin()
    for _ in work.steps():
        if work.trial.tuned:
            on_gpu.sin()
        else:
            np.sin(angles)
        work.compute()


def conversion(work: Work) -> None:
    """A blocking .to() that changes the type as well converts on the CPU."""
    [pixels], device = work.host_tensors(1, 32), work.trial.device
    pixels[:8].to(device).to(torch.float32)
    for _ in work.steps():
        if work.trial.tuned:
            pixels.to(device).to(torch.float32)
        else:
            pixels.to(device, torch.float32)
        work.compute(5)


def waits(work: Work) -> None:
    def read() -> None:
        time.sleep(0.012)

    pool = ThreadPoolExecutor(2)
    ahead = deque(pool.submit(read) for _ in range(4))
    for _ in work.steps():
        if work.trial.tuned:
            ahead.append(pool.submit(read))
            ahead.popleft().result()
        else:
            read()
        work.compute(10)


def offload(work: Work) -> None:
    """Four layers go to the GPU for their turn, and back. Tuned, two of them stay there."""
    layers = work.host_tensors(4, 64)
    on_gpu = torch.empty_like(layers[0], device=work.trial.device)
    for _ in work.steps():
        for index, layer in enumerate(layers):
            moves = index < 2 or not work.trial.tuned
            if moves:
                on_gpu.copy_(layer)
            work.compute(2)
            if moves:
                layer.copy_(on_gpu)


def loading(work: Work) -> None:
    torch.save(work.host_tensors(2, 40), "weights.pt")
    work.matrix[0, :8].to(torch.uint8).add_(1)
    for _ in work.steps():
        for tensor in torch.load("weights.pt", mmap=work.trial.tuned):
            tensor.to(work.trial.device).add_(1)


def checkpoints(work: Work) -> None:
    state = {"weights": work.matrix, "moments": work.matrix.clone()}
    for step in work.steps(period=12):
        work.compute()
        if step % (12 if work.trial.tuned else 4) == 0:
            torch.save(state, "checkpoint.pt")


def recompiling(work: Work) -> None:
    """Each batch has a length of its own."""
    for limit in ("cache_size_limit", "accumulated_cache_size_limit"):
        setattr(torch._dynamo.config, limit, 10_000)
    layer = torch.compile(lambda x: (x + 1).relu() * 2, backend="eager", dynamic=work.trial.tuned)
    values = torch.ones(100_000, device=work.trial.device)
    lengths = itertools.count(2)
    layer(values[: next(lengths)].clone())
    gc.freeze()
    for _ in work.steps():
        layer(values[: next(lengths)].clone())
        work.compute(15)


def compute_for_ever() -> None:
    while True:
        sum(range(1_000_000))  # one call, so it keeps the GIL throughout


def gil(work: Work) -> None:
    fork = multiprocessing.get_context("fork")
    for step in work.steps():
        if step == 0:  # now that the script has the machine
            kind = fork.Process if work.trial.tuned else threading.Thread
            kind(target=compute_for_ever, daemon=True).start()
        work.compute(10)[0, 0].item()  # the wait lets the other thread in


def join_as(rank: int) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    store = f"file://{Path.cwd()}/store"
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)


def be_slow_rank(step_s: float) -> None:
    join_as(1)
    while True:
        time.sleep(step_s)
        dist.all_reduce(torch.ones(1))


def ranks(trial: Trial) -> None:
    """The other rank has more to do, and no GPU. It is forked before this one starts CUDA."""
    fork = multiprocessing.get_context("fork")
    fork.Process(target=be_slow_rank, args=(0.005 if trial.tuned else 0.012,), daemon=True).start()
    join_as(0)
    work = Work(trial)
    gc.freeze()
    for _ in work.steps():
        work.compute(10)
        dist.all_reduce(torch.ones(1))


def main(trial: Trial, loop: str) -> None:
    work = Work(trial)
    gc.freeze()  # one full collection would be a good part of so short a run
    globals()[loop](work)

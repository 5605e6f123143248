"""A long-lived PyTorch process: answers each line of JSON on stdin with one on stdout."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any, Callable

import loops
import torch
import transfers
from serving import serve

Samples = dict[str, Any]


@lru_cache(maxsize=1)
def workload(name: str) -> loops.Workload:
    return loops.WORKLOADS[name]()


def start(cores: int) -> str:
    # Confined after the slow imports, but before the library first sees a CUDA call.
    if cores:
        cpus = sorted(os.sched_getaffinity(0))[:cores]
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), cpus)
        torch.set_num_threads(cores)
    torch.zeros(1, device=loops.DEVICE)
    return f"PyTorch {torch.__version__}"


def prepare(name: str) -> None:
    """Builds the workload and loads its kernels."""
    loops.time_steps(workload(name), "resident", warm_up=1, window=1, windows=1)


def train(name: str, feed: str, warm_up: int, window: int, windows: int) -> Samples:
    seconds, cpu = loops.time_steps(workload(name), feed, warm_up, window, windows)
    return {"seconds": seconds, "cpu_s": cpu, "right": True}


def transfer(action: Callable[..., transfers.Timing]) -> Callable[..., Samples]:
    def run(**arguments: Any) -> Samples:
        seconds, cpu, right = action(**arguments)
        return {"seconds": [seconds], "cpu_s": cpu, "right": right}

    return run


COMMANDS: dict[str, Callable[..., object]] = {
    "start": start,
    "prepare": prepare,
    "train": train,
    "losses": loops.deterministic_losses,
    "download": transfer(transfers.download),
    "save_weights": transfers.save_weights,
    "load_weights": transfer(transfers.load_weights),
}


if __name__ == "__main__":
    serve(COMMANDS)

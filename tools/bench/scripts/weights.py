"""Loading a safetensors file from the page cache."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from harness.trial import Trial
from safetensors.torch import load_file, save_file

from .parts import files, patterns


def write_weights(folder: Path, count: int, size: int, _: int) -> None:
    tensors = {str(index): torch.empty(size // 4) for index in range(count)}
    patterns.fill(tensors.items())
    save_file(tensors, folder / "weights")


def weights_file(trial: Trial, count: int, mib: int) -> Path:
    size = trial.size(mib * patterns.MIB, 4096)
    folder = files.generated(trial, write_weights, 1, count, size)
    torch.zeros(1, device=trial.device)  # starts CUDA
    return folder / "weights"


def mapped(trial: Trial, count: int, mib: int, threads: int) -> None:
    """Mapped on the CPU, and moved with .to() by so many threads; 0: by the script's own."""
    path = weights_file(trial, count, mib)

    def load() -> tuple[Any, list[torch.Tensor]]:
        host = load_file(path)
        with ThreadPoolExecutor(threads or 1) as pool:
            for_each: Any = pool.map if threads else map
            moved = list(for_each(lambda tensor: tensor.to(trial.device), host.values()))
        trial.cuda.synchronize()
        return host, moved  # both, so that the file is unmapped after the clock has stopped

    trial.repeat(load, lambda loaded: patterns.hold(trial, zip(*loaded)))


def to_gpu(trial: Trial, count: int, mib: int) -> None:
    path = weights_file(trial, count, mib)

    def load() -> Any:
        tensors = load_file(path, device=trial.device)
        trial.cuda.synchronize()
        return tensors

    trial.repeat(load, lambda tensors: patterns.hold(trial, tensors.items()))

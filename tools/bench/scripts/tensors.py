"""Single transfers as PyTorch programs make them."""

from __future__ import annotations

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import torch
from harness.trial import Trial

from .parts import patterns
from .parts.patterns import MIB


def download(trial: Trial) -> None:
    """.cpu() into fresh memory. The tuned script copies into a pinned tensor that it keeps."""
    source = patterns.floats(trial, 256 * MIB, trial.device)
    name = "first"
    patterns.fill([(name, source)])
    kept = torch.empty(source.shape, pin_memory=not trial.dry) if trial.tuned else None

    def check(result: torch.Tensor) -> bool:
        nonlocal name
        right = patterns.hold(trial, [(name, result)])
        name += " again"  # so that reused memory does not hold the next answer
        patterns.fill([(name, source)])
        trial.cuda.synchronize()
        return right

    trial.repeat(lambda: source.cpu() if kept is None else kept.copy_(source), check)


def bound_thread(trial: Trial) -> None:
    """The process's first large copy, which starts the copy workers, is on a bound thread."""
    source = patterns.floats(trial, 64 * MIB, "cpu")
    patterns.fill([("", source)])
    torch.zeros(1, device=trial.device)

    def upload() -> None:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        trial.repeat(lambda: source.to(trial.device), lambda to: patterns.hold(trial, [("", to)]))

    ThreadPoolExecutor(1).submit(upload).result()


def small_tensors(trial: Trial) -> torch.nn.Module:
    """384 of 64 KiB to 2 MiB, on the host."""
    sizes = [MIB // 16 << index % 6 for index in range(384)]
    model = torch.nn.ParameterList(patterns.floats(trial, size, trial.device) for size in sizes)
    patterns.fill(model.named_parameters())
    return model.cpu()


def offload_small(trial: Trial) -> None:
    model = small_tensors(trial)

    def there_and_back() -> None:
        model.to(trial.device)
        # Else it is chance, and differs between processes, whether malloc keeps their pages.
        ctypes.CDLL(None).malloc_trim(0)
        model.cpu()

    trial.repeat(there_and_back, lambda _: patterns.hold(trial, model.named_parameters()))


def offload_to_kept(trial: Trial) -> None:
    sources = small_tensors(trial).state_dict()
    kept = {name: torch.zeros_like(tensor) for name, tensor in sources.items()}

    def there_and_back() -> None:
        on_gpu = {name: tensor.to(trial.device) for name, tensor in sources.items()}
        for name, tensor in on_gpu.items():
            kept[name].copy_(tensor)

    trial.repeat(there_and_back, lambda _: patterns.hold(trial, kept.items()))

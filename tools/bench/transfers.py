"""Single transfers as PyTorch programs make them. Each gives (seconds, CPU seconds, right)."""

from __future__ import annotations

import time
from functools import cache
from typing import Callable, TypeVar

import torch

DEVICE = "cuda"
RESULT_BYTES = 256 * 2**20
WEIGHT_BYTES = 64 * 2**20
WEIGHT_COUNT = 32

Result = TypeVar("Result")
Timing = tuple[float, float, bool]


def timed(action: Callable[[], Result]) -> tuple[float, float, Result]:
    torch.cuda.synchronize()
    cpu, start = time.process_time(), time.perf_counter()
    result = action()
    torch.cuda.synchronize()
    return time.perf_counter() - start, time.process_time() - cpu, result


@cache
def pinned_result() -> torch.Tensor:
    return torch.empty(RESULT_BYTES // 4, pin_memory=True)


def download(pinned: bool) -> Timing:
    """.cpu() into fresh memory, or a copy into a pinned tensor that is kept."""
    source = torch.randn(RESULT_BYTES // 4, device=DEVICE)
    kept = pinned_result() if pinned else None
    seconds, cpu, result = timed(lambda: source.cpu() if kept is None else kept.copy_(source))
    return seconds, cpu, torch.equal(result.to(DEVICE), source)


def weight(index: int) -> torch.Tensor:
    generator = torch.Generator(DEVICE).manual_seed(index)
    return torch.randn(WEIGHT_BYTES // 4, device=DEVICE, generator=generator)


def save_weights(path: str) -> None:
    from safetensors.torch import save_file

    save_file({str(index): weight(index).cpu() for index in range(WEIGHT_COUNT)}, path)


def load_weights(path: str, mapped: bool) -> Timing:
    """From the page cache: mapped on the CPU and moved with .to(), or loaded by safetensors."""
    from safetensors.torch import load_file

    def load() -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
        # Both are returned, so that unmapping the file comes after the clock has stopped.
        loaded = load_file(path, device="cpu" if mapped else DEVICE)
        return loaded, {name: tensor.to(DEVICE) for name, tensor in loaded.items()}

    seconds, cpu, (_, weights) = timed(load)
    right = all(torch.equal(weights[str(index)], weight(index)) for index in range(WEIGHT_COUNT))
    # The allocator hands the same blocks to the next round, which must not find its answer there.
    for tensor in weights.values():
        tensor.zero_()
    return seconds, cpu, right

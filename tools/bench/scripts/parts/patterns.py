"""Contents for named tensors that are quick to make and to check. Every float is finite."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

import torch
from harness.trial import Trial

MIB = 2**20
PERIOD = 16_381  # a prime, so that a piece of a copy differs from its neighbours

Named = Iterable[tuple[str, torch.Tensor]]


def floats(trial: Trial, size: int, device: str) -> torch.Tensor:
    return torch.empty(trial.size(size // 4, 1024), device=device)


def words(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().view(-1).view(torch.int16)


def pattern(name: str, like: torch.Tensor) -> torch.Tensor:
    period = torch.arange(PERIOD, dtype=torch.int16, device=like.device)
    return period.roll(zlib.crc32(name.encode()) % PERIOD).repeat(len(like) // PERIOD + 1)[
        : len(like)
    ]


def fill(tensors: Named) -> None:
    for name, tensor in tensors:
        words(tensor).copy_(pattern(name, words(tensor)))


def hold(trial: Trial, tensors: Named) -> bool:
    """Compares on the GPU, and wipes what is there: the allocator hands the same blocks to the
    next call, which must not find its answer in them."""
    right = True
    for name, tensor in tensors:
        found = words(tensor).to(trial.device, copy=trial.dry)
        right &= torch.equal(found, pattern(name, found))
        found.zero_()
    trial.cuda.synchronize()
    return right

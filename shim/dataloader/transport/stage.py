"""For pin_memory=True: the library's copy threads fill PyTorch's own pinned memory.

PyTorch still walks the batch, and calls any pin_memory() method that it finds there. A function
mode, which holds for the pinning thread alone, catches each Tensor.pin_memory() on the way.
"""

from __future__ import annotations

import time
from typing import Any, Callable

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.data._utils import pin_memory as stock_pinning

from ..bridge import bridge
from ..state import LoaderState
from .collate import is_plain
from .sender import SMALL_STORAGE


def _fills_its_memory(tensor: Any) -> bool:
    """Whether the elements, in some order of the dimensions, lie end to end."""
    step = 1
    for stride, length in sorted(zip(tensor.stride(), tensor.shape)):
        if length > 1 and stride != step:
            return False
        step *= length
    return True


def _is_plain_bytes(tensor: Any) -> bool:
    return bool(
        is_plain(tensor)
        and tensor.numel() * tensor.element_size() > SMALL_STORAGE
        and not (tensor.is_conj() or tensor.is_neg() or any(getattr(tensor, "names", ())))
        and _fills_its_memory(tensor)
        and tensor.is_shared()  # so it is a worker's, and not filled on demand
        and not tensor.is_pinned()  # a dataset may register its shared memory with CUDA
    )


def allocate_pinned(like: Any) -> Any:
    return torch.empty_strided(
        like.shape, like.stride(), dtype=like.dtype, device="cpu", pin_memory=True
    )


class _ThreadedPinning(TorchFunctionMode):
    def __init__(self, state: LoaderState) -> None:
        super().__init__()
        self._state = state

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        is_pinning = getattr(function, "__name__", "") == "pin_memory" and arguments
        devices = [*arguments[1:], *options.values()] if is_pinning else []
        if not (is_pinning and devices in ([], [None], ["cuda"]) and _is_plain_bytes(arguments[0])):
            return function(*arguments, **options)
        tensor = arguments[0]
        size = tensor.numel() * tensor.element_size()
        pinned = allocate_pinned(tensor)
        bridge.copy(pinned.data_ptr(), tensor.data_ptr(), size)
        self._state.add(b"pinned_bytes", size)
        return pinned


class Pinnable:
    """What PyTorch's pinning thread gets in place of a batch. It calls pin_memory() on it."""

    def __init__(
        self, batch: Any, is_large: bool, state: LoaderState, on_pinned: Callable[[], None]
    ) -> None:
        self._holder = [batch]
        self._is_large, self._state, self._on_pinned = is_large, state, on_pinned

    def pin_memory(self) -> Any:
        start_ns = time.perf_counter_ns()
        if self._is_large:
            with _ThreadedPinning(self._state):
                pinned = stock_pinning.pin_memory(self._holder.pop())
        else:
            pinned = stock_pinning.pin_memory(self._holder.pop())
        self._state.add(b"pin_s", time.perf_counter_ns() - start_ns)
        self._on_pinned()
        return pinned

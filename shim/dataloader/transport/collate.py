"""Has PyTorch's default_collate stack tensors straight into blocks, in a worker."""

from __future__ import annotations

import threading
from typing import Any

import torch
from torch.utils.data._utils.collate import default_collate_fn_map

from .sender import Sender


def is_plain(tensor: Any) -> bool:
    """A dense tensor in host memory, with no behaviour of its own."""
    return (
        type(tensor) is torch.Tensor
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.requires_grad)
    )


def _has_row_major_strides(batch: Any) -> bool:
    strides: list[int] = []
    step = 1
    for length in reversed(batch[0].shape):
        strides.insert(0, step)
        step *= length
    expected = tuple(strides)
    return all(tensor.stride() == expected for tensor in batch)


def _gives_stocks_result(batch: Any) -> bool:
    first = batch[0]
    if not is_plain(first) or first.numel() == 0:
        return False
    dtype, shape = first.dtype, first.shape
    if not all(type(t) is torch.Tensor and t.dtype is dtype and t.shape == shape for t in batch):
        return False
    # In a worker, PyTorch stacks into a row-major tensor too. Where the script has no workers it
    # lets torch.stack choose the strides, which then follow those of the samples.
    if torch.utils.data.get_worker_info() is not None:
        return True
    return _has_row_major_strides(batch) and not any(t.requires_grad for t in batch)


def collate_into_blocks(sender: Sender) -> None:
    """For the calling thread, which fetches."""
    stock = default_collate_fn_map[torch.Tensor]
    if stock.__module__ != "torch.utils.data._utils.collate":
        return
    fetching_thread = threading.get_ident()

    def collate_tensors(batch: Any, **options: Any) -> Any:
        if threading.get_ident() == fetching_thread and _gives_stocks_result(batch):
            first = batch[0]
            storage = sender.new_storage(len(batch) * first.numel() * first.element_size())
            if storage is not None:
                out = first.new_empty(0).set_(storage).view(len(batch), *first.shape)
                return torch.stack(batch, 0, out=out)
        return stock(batch, **options)

    default_collate_fn_map[torch.Tensor] = collate_tensors

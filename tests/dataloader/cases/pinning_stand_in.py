"""Lets a DataLoader pin without a GPU. Only the allocation is made up: PyTorch's pinning thread,
its walk through the batch and Tensor.pin_memory() are the real ones."""

import warnings

import torch
from torch.multiprocessing.reductions import StorageWeakRef

_empty = torch.empty
_pinned = set()  # each weak reference reserves its storage's address
_registrations = []


def is_pinned(tensor):
    return StorageWeakRef(tensor.untyped_storage()) in _pinned or tensor.is_pinned()


def _note_pinned(tensor):
    _pinned.add(StorageWeakRef(tensor.untyped_storage()))
    return tensor


def _allocate(*arguments, pin_memory=False, **options):
    tensor = _empty(*arguments, **options)
    return _note_pinned(tensor) if pin_memory else tensor


def _pin(tensor, device=None):
    with torch._C.DisableTorchFunction():  # as in PyTorch's C++
        pinned = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
        return _note_pinned(pinned).copy_(tensor)


def install():
    torch.empty = _allocate
    _registrations.append(torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _registrations[0].impl("pin_memory", _pin, "CPU")
    torch.cuda.is_available = lambda: True
    torch.cuda.current_device = lambda: 0
    torch.cuda.set_device = lambda device: None
    if accelerator := getattr(torch, "accelerator", None):
        accelerator.is_available = lambda: True
        accelerator.current_accelerator = lambda **_: torch.device("cuda")
        accelerator.current_device_index = lambda: 0
        accelerator.set_device_index = lambda index: None

"""Stacks large samples into memory that is reused, and as early as nobody can tell.

Stock keeps every sample until the batch is complete, and then stacks them into new memory. So each
byte is faulted in twice, and has left the cache before it is copied.
"""

from __future__ import annotations

import ctypes
import math
import operator
import sys
import weakref
from types import BuiltinFunctionType
from typing import Any, Callable

import torch
from torch.utils.data._utils import collate

from ..bridge import without_gil
from . import scope
from .proof import is_torch_plain

NewStorage = Callable[[int], Any]  # of that many bytes, or None

# Less stays in the cache and in malloc's heap, and the checks would cost more than they save.
_MIN_BATCH_BYTES, _MIN_SAMPLE_BYTES = 8 << 20, 128 << 10
_MAX_SPARES, _MAX_KINDS = 6, 16
_storage_uses = getattr(torch._C, "_storage_Use_Count", None)  # from PyTorch 2.1


def is_plain(tensor: Any) -> bool:
    """A dense tensor in host memory whose bytes are its values, with no behaviour of its own."""
    return (
        type(tensor) is torch.Tensor
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.requires_grad)
        and not (tensor.is_conj() or tensor.is_neg() or any(getattr(tensor, "names", ())))
        and not tensor._is_zerotensor()  # it has no memory
    )


def is_row_major(tensor: Any) -> bool:
    """Stricter than is_contiguous, which ignores the strides of dimensions of length 1."""
    shape = tensor.shape
    return bool(
        tensor.stride() == tuple(math.prod(shape[after + 1 :]) for after in range(len(shape)))
    )


def values_of(tensor: Any) -> bytes:
    """Of a dense tensor, as they lie in memory."""
    return ctypes.string_at(tensor.data_ptr(), tensor.numel() * tensor.element_size())


def _ownership(tensor: Any) -> object:
    """All that shows another way to its memory. Only memory of PyTorch's own is resizable."""
    storage = tensor.untyped_storage()
    return (
        tensor._use_count(),
        _storage_uses(storage._cdata),  # type: ignore[misc]
        sys.getrefcount(storage),
        weakref.getweakrefcount(tensor) + weakref.getweakrefcount(storage),
        len(vars(tensor)) + len(vars(storage)),
        storage.resizable() and not storage.is_shared(),
    )


_SOLE_OWNER = _ownership(torch.empty(1, device="cpu")) if _storage_uses else None
_ONLY_IN_SAMPLE = next(map(sys.getrefcount, (object(),)))


def _owns_its_memory(tensor: Any) -> bool:
    return _SOLE_OWNER is not None and _ownership(tensor) == _SOLE_OWNER


class _Stack:
    """One tensor of the batch. Its `places` stand in for the samples that are in it."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.places = tensor, tensor.unbind()
        self.kind = tensor.shape[1:], tensor.dtype


class Batches:
    def __init__(self, new_storage: NewStorage | None) -> None:
        self.stacks_early = False  # once a batch would have gained by it
        self._worker_storage = new_storage  # None in the training process
        # Byte tensors, which may share memory with the loop's batches, and their ages in fetches.
        self._spares: dict[Any, int] = {}
        self._row_major: dict[object, bool] = {}  # whether stock stacks such samples so
        self._stacks: dict[object, _Stack | None] = {}  # by their key or index in a sample
        self._length = self._position = 0

    def _reused_storage(self, size: int) -> Any:
        fitting = (each for each in self._spares if each.untyped_storage().nbytes() == size)
        spare = next(filter(_owns_its_memory, fitting), None)
        if spare is None:
            spare = torch.empty(size, dtype=torch.uint8, device="cpu")
        if _SOLE_OWNER and (spare in self._spares or len(self._spares) < _MAX_SPARES):
            self._spares[spare] = 0
        return spare.untyped_storage()

    def new_tensor(self, shape: Any, dtype: Any) -> Any:
        """Row-major, and where a batch belongs in this process; or None."""
        empty = torch.empty(0, dtype=dtype, device="cpu")
        new_storage = self._worker_storage or self._reused_storage
        storage = new_storage(math.prod(shape) * empty.element_size())
        return None if storage is None else empty.set_(storage, 0, shape)

    def memory_for_rows(self, tensor: Any, count: int) -> Any:
        """None where PyTorch's own allocation is as good."""
        size = tensor.numel() // len(tensor) * count * tensor.element_size()
        is_needed = size >= _MIN_BATCH_BYTES or (size and self._worker_storage)
        return self.new_tensor((count, *tensor.shape[1:]), tensor.dtype) if is_needed else None

    def free_spares(self) -> None:
        self._spares = {}

    def begin(self, length: int) -> None:
        self._stacks, self._length, self._position = {}, length, 0

    def end(self) -> None:
        """Only the memory of this batch and of the one before stays."""
        self.begin(0)
        self._spares = {spare: age + 1 for spare, age in self._spares.items() if age < 2}

    def place(self, key: object, shape: Any, dtype: Any) -> Any:
        """Where this part of the present sample goes; or None."""
        if self._position == 0 and key not in self._stacks:
            tensor = self.new_tensor((self._length, *shape), dtype)
            self._stacks[key] = None if tensor is None else _Stack(tensor)
        stack = self._stacks.get(key)
        return stack.places[self._position] if stack and stack.kind == (shape, dtype) else None

    def _move(self, key: object, tensor: Any) -> Any:
        size = tensor.numel() * tensor.element_size()
        if (
            (size >= _MIN_SAMPLE_BYTES or key in self._stacks)
            and is_plain(tensor)
            and _owns_its_memory(tensor)
        ):
            place = self.place(key, tensor.shape, tensor.dtype)
            if place is not None and place.stride() == tensor.stride():
                without_gil.memory_stream(place.data_ptr(), tensor.data_ptr(), size)
                return place
        return tensor

    def get_sample(self, dataset: Any, index: Any) -> Any:
        """dataset[index], with its large tensors moved into the batch if nothing else refers to
        them. The next sample then gets their memory, while it is still in the cache."""
        sample, unshared = dataset[index], object()
        if is_bare := type(sample) is torch.Tensor:
            sample = (sample,)
        is_dict = type(sample) is dict
        is_unshared = sys.getrefcount(sample) == sys.getrefcount(unshared)
        if is_unshared and (is_dict or type(sample) is tuple):
            references = [*map(sys.getrefcount, sample.values() if is_dict else sample)]
            parts = dict(sample if is_dict else enumerate(sample))
            for (key, part), count in zip(parts.items(), references):
                if count == _ONLY_IN_SAMPLE and type(part) is torch.Tensor and is_torch_plain():
                    parts[key] = self._move(key, part)
            sample = parts if is_dict else tuple(parts.values())
        self._position += 1
        return sample[0] if is_bare else sample

    def _stream(self, samples: Any) -> Any:
        """In a worker, whose batch is next read by another process, and so need not be cached."""
        first = samples[0]
        tensor = self.new_tensor((len(samples), *first.shape), first.dtype)
        size = first.numel() * first.element_size()
        for place, sample in zip(() if tensor is None else tensor.unbind(), samples):
            without_gil.memory_stream(place.data_ptr(), sample.data_ptr(), size)
        return tensor

    def stack(self, samples: Any, stock: Callable[[], Any]) -> tuple[Any, bool]:
        """The batch, and whether a shortcut made it."""
        for stack in filter(None, self._stacks.values()):
            if len(samples) == self._length and all(map(operator.is_, samples, stack.places)):
                self.stacks_early = True
                return stack.tensor, True
        first = samples[0]
        is_tensor = type(first) is torch.Tensor and is_torch_plain()
        size = first.numel() * first.element_size() if is_tensor else 0
        is_large = size >= _MIN_SAMPLE_BYTES and size * len(samples) >= _MIN_BATCH_BYTES
        if not (is_large and all(map(is_plain, samples))):
            return stock(), False
        kinds = {(each.shape, each.dtype, each.stride()) for each in samples}
        self.stacks_early |= not self._length and is_row_major(first)
        kind = len(samples), kinds.pop()
        if kinds:
            return stock(), False
        if torch.utils.data.get_worker_info():
            is_simple = is_row_major(first) and type(torch.stack) is BuiltinFunctionType
            tensor = self._stream(samples) if is_simple and self._worker_storage else None
            return (stock(), False) if tensor is None else (tensor, True)
        if self._row_major.get(kind):
            tensor = self.new_tensor((len(samples), *first.shape), first.dtype)
            if tensor is not None:
                return torch.stack(samples, 0, out=tensor), True
        batch = stock()
        if len(self._row_major) < _MAX_KINDS:
            self._row_major[kind] = is_row_major(batch)
        return batch, False


def _wrap_collate(stock: Any) -> Any:
    def collate_tensors(batch: Any, **options: Any) -> Any:
        fetch = scope.current()
        if not fetch or type(batch) not in (list, tuple):
            return stock(batch, **options)
        tensor, is_own = fetch.batches.stack(batch, lambda: stock(batch, **options))
        if is_own:
            fetch.counts[b"samples_stack"] += len(batch)
        return tensor

    return collate_tensors


PATCHES = [scope.Patch(collate.default_collate_fn_map, torch.Tensor, _wrap_collate, math.inf)]

"""PyTorch's and torchvision's own datasets, as far as shortcuts rely on how they work."""

from __future__ import annotations

import array
import sys
from types import FunctionType
from typing import Any

import torch
from torch.utils.data import Dataset, Subset, TensorDataset

from ..code import attributes_of, is_users
from ..frames import is_library
from ..signals import suppress_own
from .batches import Batches, is_plain, is_row_major, values_of
from .proof import Unpatched, is_torch_plain

_is_subset_unpatched = Unpatched(Subset, "__getitem__ __getitems__")
_is_tensor_dataset_unpatched = Unpatched(TensorDataset, "__getitem__")
_INTEGERS = {("builtins", "int"), ("numpy", "int64"), ("numpy", "int32")}
_GRAIN_VALUES, _MAX_PIECES = 32768, 16  # the first is at::internal::GRAIN_SIZE
_MAX_VISITS, _MAX_ENTRIES = 200, 64


def are_integers(indices: Any) -> bool:
    return type(indices) is list and all(
        (kind.__module__, kind.__name__) in _INTEGERS for kind in {*map(type, indices)}
    )


def is_subset(dataset: Any) -> bool:
    return (
        type(dataset) is Subset and _is_subset_unpatched() and "__getitems__" not in vars(dataset)
    )


def innermost(dataset: Any) -> Any:
    while is_subset(dataset):
        dataset = dataset.dataset
    return dataset


def inner_indices(subset: Any, indices: list[Any]) -> list[Any]:
    """Raises TypeError rather than run code of the program's."""
    chosen = subset.indices
    if type(chosen) in (list, tuple, range):
        return [chosen[index] for index in indices]
    if (type(chosen).__module__, type(chosen).__name__) in (
        ("numpy", "ndarray"),
        ("torch", "Tensor"),
    ):
        found: list[Any] = chosen[indices].tolist()
        return found
    raise TypeError


def _parts(node: Any, seen: set[int]) -> list[Any]:
    """Of a small container, a dataset, or a function or an object of the program's. `seen` has the
    classes and modules whose parts have been given."""
    kind = type(node)
    if kind is dict or kind is list or kind is tuple:  # `in` would ask its metaclass
        if len(node) > _MAX_ENTRIES:  # fewer than `builtins` has
            return []
        return [*node, *node.values()] if kind is dict else [*node]
    if kind is FunctionType:
        is_own = not is_library(node.__code__.co_filename)
        return [*filter(None, (node.__defaults__, node.__kwdefaults__))] if is_own else []
    is_searched = issubclass(kind, Dataset) or (is_users(kind) and not issubclass(kind, type))
    return _attributes(node, seen) if is_searched else []


def _attributes(node: Any, seen: set[int]) -> list[Any]:
    """Its own, and those of its classes and its module."""
    kind = type(node)
    found = [*dict.values(attributes_of(node))]
    for base in kind.__mro__:
        found += () if id(base) in seen else vars(base).values()
        seen.add(id(base))
    if id(module := sys.modules.get(kind.__module__)) not in seen:
        found += attributes_of(module).values()
        seen.add(id(module))
    return found


def holds(dataset: Any, wanted: object) -> bool:
    """As far as a short search shows, which runs no code of the program's. In doubt, it does."""
    tables: set[int] = set()
    seen, visits = set(), 0
    with suppress_own(Exception):  # a class of SWIG's, for one, has no module
        nodes = [dataset, *_attributes(dataset, tables)]
        for node in nodes:  # which grows
            if node is wanted:
                return True
            if visits < _MAX_VISITS and id(node) not in seen:
                seen.add(id(node))
                nodes += (parts := _parts(node, tables))
                visits += bool(parts)
        return False
    return True


def has_batched_getter(dataset: Any) -> bool:
    """Or might have, by a __getattr__."""
    names = "__getitems__", "__getattr__"
    return any(hasattr(type(dataset), name) for name in names) or names[0] in getattr(
        dataset, "__dict__", ()
    )


def can_gather(dataset: Any) -> bool:
    inner = innermost(dataset)
    return (
        type(inner) is TensorDataset
        and _is_tensor_dataset_unpatched()
        and not has_batched_getter(inner)
        and type(inner.tensors) in (tuple, list)
        and all(map(is_plain, inner.tensors))
        and is_torch_plain()
    )


def gather(dataset: Any, indices: Any, batches: Batches) -> list[Any] | None:
    """A TensorDataset's batch, with one call for each tensor. Where it raises, stock is to try."""
    while is_subset(dataset) and are_integers(indices):
        dataset, indices = dataset.dataset, inner_indices(dataset, indices)
    # torch.stack lays some images out channels-last, if they are so in the dataset.
    if not are_integers(indices) or not all(
        each.dim() <= 3 or is_row_major(each) for each in dataset.tensors
    ):
        return None
    rows = torch.frombuffer(array.array("q", indices), dtype=torch.int64)
    return [_select(each, rows, batches) for each in dataset.tensors]


def _select(tensor: Any, rows: Any, batches: Batches) -> Any:
    """A small batch goes in pieces, for each of which PyTorch does not wake its threads. They would
    spin for longer than the whole step takes."""
    batch, count = batches.memory_for_rows(tensor, len(rows)), len(rows)
    row_values = tensor.numel() // len(tensor)
    if not row_values <= _GRAIN_VALUES < row_values * count <= _MAX_PIECES * _GRAIN_VALUES:
        return torch.index_select(tensor, 0, rows, out=batch)
    if batch is None:
        batch = tensor.new_empty((count, *tensor.shape[1:]))
    step = _GRAIN_VALUES // row_values
    for start in range(0, count, step):
        torch.index_select(tensor, 0, rows[start : start + step], out=batch[start : start + step])
    return batch


def describe(batch: Any) -> object:
    """Equal for two batches of a TensorDataset only if all their bytes are."""
    return type(batch), [(each.dtype, each.shape, each.stride(), values_of(each)) for each in batch]

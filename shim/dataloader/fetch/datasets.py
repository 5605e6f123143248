"""PyTorch's and torchvision's own datasets, as far as shortcuts rely on how they work."""

from __future__ import annotations

import array
import gc
import sys
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

import torch
from torch.utils.data import Dataset, Subset, TensorDataset

from ..code import is_users
from ..frames import is_library
from ..native import attributes_of
from ..signals import suppress_own
from .batches import Batches, is_plain, is_row_major, values_of
from .proof import Unpatched, is_torch_plain

_is_subset_unpatched = Unpatched(Subset, "__getitem__ __getitems__")
_is_tensor_dataset_unpatched = Unpatched(TensorDataset, "__getitem__")
_INTEGERS = {("builtins", "int"), ("numpy", "int64"), ("numpy", "int32")}
_GRAIN_VALUES, _MAX_PIECES = 32768, 16  # the first is at::internal::GRAIN_SIZE
_MAX_VISITS = 200
_MAX_ENTRIES = 64  # fewer than `builtins` has, which every module refers to
_CONTAINERS = {*map(id, (dict, list, tuple, set, frozenset))}
_HOLDERS = {*map(id, (CellType, MethodType, partial))}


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
    """What a small container, a dataset, or a function or an object of the program's refers to.
    `seen` has the classes and modules whose parts have been given."""
    kind = type(node)
    if id(kind) in _CONTAINERS:  # by id, since `==` would ask its metaclass
        return gc.get_referents(node) if len(node) <= _MAX_ENTRIES else []
    if id(kind) in _HOLDERS:
        return gc.get_referents(node)
    if kind is FunctionType:
        is_own = not is_library(node.__code__.co_filename)
        return [node.__defaults__, node.__kwdefaults__, node.__closure__] if is_own else []
    if issubclass(kind, Dataset) or (is_users(kind) and not issubclass(kind, type)):
        has_slots = any("__slots__" in vars(base) for base in filter(is_users, kind.__mro__))
        return _attributes(node, seen) + (gc.get_referents(node) if has_slots else [])
    return []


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
    """Whether a short search finds `wanted` in the dataset; also True if the search fails. It runs
    no code of the program's."""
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

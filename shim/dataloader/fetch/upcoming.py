"""Which indices a sampler will give next, found without advancing it or running any of its code.

PyTorch's samplers make an epoch's list or range and then iterate over it. So the iterator is among
the variables of their suspended generators, and tells its place as it would for pickling.
"""

from __future__ import annotations

import gc
from types import CellType, FrameType, GeneratorType
from typing import Any

from torch.utils.data import SubsetRandomSampler

from .datasets import are_integers, inner_indices

_LIST_ITERATOR, _RANGE_ITERATOR = type(iter([0])), type(iter(range(0)))
_MAX_DEPTH = 8


def _variables(iterator: Any) -> list[Any]:
    found, level = [iterator], [iterator]
    for _ in range(_MAX_DEPTH):
        level = gc.get_referents(
            *(each for each in level if type(each) in (GeneratorType, FrameType, CellType))
        )
        found += level
    return found


def next_indices(sampler_iterator: Any, indices: list[Any], given: int) -> list[Any]:
    """Those of the batch after `indices`; none if it does not show. The sampler has given so many
    indices in all, these included."""
    values: Any
    variables, count = _variables(sampler_iterator), len(indices)
    for each in variables:
        if (
            type(each) is list and len(each) > count
        ):  # from Python 3.15, a loop over a list has no iterator
            values, position = each, given % len(each)
        elif type(each) in (_LIST_ITERATOR, _RANGE_ITERATOR) and each.__length_hint__():
            _, (values,), position = each.__reduce__()
        else:
            continue
        if type(values) is range:
            rest = values[position or 0 :]
            if rest.start - rest.step == indices[-1]:
                return [*rest[:count]]
        elif type(values) is list and position:
            if values is not each and values[position - 1] is indices:  # a list of batches
                return values[position] if are_integers(values[position]) else []
            both = values[max(0, position - count) : position + count]
            for sampler in variables:
                if type(sampler) is SubsetRandomSampler and are_integers(both):
                    both = inner_indices(sampler, both)
            if are_integers(both) and both[:count] == indices:
                return both[count:]
    return []

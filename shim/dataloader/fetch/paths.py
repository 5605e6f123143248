"""Learns from a few samples how a dataset gets from an index to a file's path.

It looks through the dataset's lists, arrays, tables and attributes for values that spell the paths
which were opened. It runs no code of the program's. What it predicts is only a hint.
"""

from __future__ import annotations

import bisect
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, Callable, NamedTuple, Union

from torch.utils.data import ConcatDataset, Dataset, Subset

from ..native import attributes_of
from ..signals import suppress_own
from .datasets import inner_indices

# The way from a dataset to a value: attributes, keys and positions, and one of these two.
Route = tuple[object, ...]
_ROW, _INDEX = object(), object()  # the entry at the sample's index; that index itself

_MAX_DEPTH, _MAX_CHILDREN, _MAX_VISITS = 6, 64, 400
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    os.path.basename,
    lambda text: os.path.splitext(text)[0],
    lambda text: os.path.splitext(os.path.basename(text))[0],
)


class Field(NamedTuple):
    route: Route
    spell: Callable[[str], str]
    digits: int  # it is padded with zeros to so many


Rule = list[Union[str, Field]]


def _kind(node: Any) -> str:
    """Exact types only: a subclass may have code of its own."""
    kind = type(node)
    package = kind.__module__.partition(".")[0]
    if issubclass(kind, PurePath) or kind in (str, int):
        return "value" if package in ("builtins", "pathlib") else ""
    if package == "numpy" and re.fullmatch(r"str_|u?int\d+", kind.__name__):
        return "value"
    if package in ("builtins", "numpy", "pandas", "torch") and not issubclass(kind, Dataset):
        return kind.__name__
    return "tuple" if issubclass(kind, tuple) and hasattr(kind, "_fields") else "object"


def _child(node: Any, step: Any) -> Any:
    kind = _kind(node)
    if kind == "object":
        return attributes_of(node)[step]
    if kind == "tuple":
        return tuple.__getitem__(node, step)
    if kind == "DataFrame":  # by position, since a lookup by name changes the frame's cache
        return node.iloc[:, step]
    if kind not in ("list", "dict", "ndarray"):
        raise TypeError
    return node[step]


def _values(node: Any, indices: list[Any], route: Route) -> list[Any]:
    if type(node) is Subset:
        return _values(node.dataset, inner_indices(node, indices), route)
    if type(node) is ConcatDataset:
        ends = [0, *node.cumulative_sizes]
        parts = [bisect.bisect_right(ends, index) - 1 for index in indices]
        return [
            _values(node.datasets[part], [index - ends[part]], route)[0]
            for part, index in zip(parts, indices)
        ]
    if not route:
        return [node] * len(indices)
    if route[0] is _INDEX:
        return indices
    if route[0] is not _ROW:
        return _values(_child(node, route[0]), indices, route[1:])
    kind = _kind(node)
    if kind not in ("list", "tuple", "dict", "ndarray", "Series"):
        raise TypeError
    table = node.array if kind == "Series" else node
    rows = [table[index] for index in indices]
    for step in route[1:]:
        rows = [
            row[step] if type(row) in (tuple, list, dict) else _child(row, step) for row in rows
        ]
    return rows


def _steps_from(node: Any, has_row: bool) -> list[object]:
    kind = _kind(node)
    steps: list[object] = []
    if kind == "object" and not callable(node):  # a transform holds no paths
        steps = [*attributes_of(node)] if has_row else [_INDEX, *attributes_of(node)]
    elif kind == "DataFrame":
        steps = [*range(min(node.shape[1], _MAX_CHILDREN))]
    elif kind == "dict":
        steps = [key for key in itertools.islice(node, _MAX_CHILDREN) if type(key) is str]
    elif kind in ("list", "tuple", "ndarray") and has_row:
        steps = [*range(min(len(node), _MAX_CHILDREN))]
    if kind in ("list", "tuple", "ndarray", "Series", "dict") and not has_row:
        steps.insert(0, _ROW)
    return steps[:_MAX_CHILDREN]


def _columns(dataset: Any, indices: list[Any]) -> Iterator[tuple[Route, list[str]]]:
    """Each route that leads to a text or a number for all these samples; short ones first."""
    routes: list[Route] = [()]
    for route in itertools.islice(routes, _MAX_VISITS):
        with suppress_own(Exception):
            values = _values(dataset, indices, route)
            if all(_kind(each) == "value" for each in values):
                yield route, [*map(str, values)]
            elif len(route) < _MAX_DEPTH:
                routes += [(*route, step) for step in _steps_from(values[0], _ROW in route)]


def _match(
    field: Field, texts: list[str], rests: list[str], before: str
) -> tuple[Field, list[str]] | None:
    """If the field spells the start of what is left of each path."""
    padded = [re.match(r"0\d+", rest) for rest in rests if texts[0].isdigit()]
    field = field._replace(digits=max((each.end() for each in padded if each), default=0))
    texts = [text.zfill(field.digits) for text in texts]
    if not all(map(str.startswith, rests, texts)):
        return None
    # A value that the samples share may match by chance. Trust it only as a whole folder's name.
    is_folder = before[-1:] in ("", "/") and "/" in rests[0][len(texts[0]) - 1 : len(texts[0]) + 1]
    return (field, texts) if is_folder or len(set(texts)) > 1 else None


def _spell(columns: list[tuple[Route, list[str]]], paths: list[str]) -> Rule | None:
    fields = [
        (Field(route, spell, 0), [*map(spell, values)])
        for route, values in columns
        for spell in _SPELLINGS
    ]
    fields = [
        each for each in fields if all(text and text in path for text, path in zip(each[1], paths))
    ]
    rule: Rule = []
    rests = paths
    while any(rests):
        before = paths[0][: len(paths[0]) - len(rests[0])]
        matches = [match for each in fields if (match := _match(*each, rests, before))]
        if matches:
            field, texts = max(matches, key=lambda match: sum(map(len, match[1])))
            rule.append(field)
        else:
            texts = [rest[:1] for rest in rests]
            if len(set(texts)) > 1:
                return None
            rule.append((rule.pop() if rule and type(rule[-1]) is str else "") + texts[0])  # type: ignore[operator]
        rests = [rest[len(text) :] for rest, text in zip(rests, texts)]
    return rule


def learn(dataset: Any, indices: list[Any], paths: list[list[str]]) -> list[Rule | None]:
    """A rule, if there is one, for each list of these samples' paths."""
    columns = [*_columns(dataset, indices)]
    return [_spell(columns, each) if len(set(each)) > 1 else None for each in paths]


def predict(dataset: Any, indices: list[Any], rule: Rule) -> list[str]:
    """May raise anything, if the dataset has changed."""
    parts: list[Any] = []
    for part in rule:
        if isinstance(part, str):
            parts.append([part] * len(indices))
            continue
        values = _values(dataset, indices, part.route)
        if any(_kind(each) != "value" for each in {type(each): each for each in values}.values()):
            raise TypeError
        parts.append([part.spell(str(each)).zfill(part.digits) for each in values])
    return [*map("".join, zip(*parts))]

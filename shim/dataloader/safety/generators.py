"""Random number generators of PyTorch, NumPy and Python, handled alike."""

from __future__ import annotations

import pickle
import random
import sys
from collections.abc import Sequence
from typing import Any

import torch


def _numpy_random() -> Any:
    """NumPy 2 loads it on first use, which in a worker would come after the seeding."""
    return getattr(sys.modules.get("numpy"), "random", None)


def as_generator(thing: object) -> Any:
    """The object that holds the state, if `thing` is a generator that can be seeded; else None."""
    kind = type(thing)
    if issubclass(kind, (torch.Generator, random.Random)):
        return None if issubclass(kind, random.SystemRandom) else thing
    numpy = _numpy_random()
    if numpy and issubclass(kind, numpy.Generator):
        return thing.bit_generator  # type: ignore[attr-defined]
    return thing if numpy and issubclass(kind, (numpy.RandomState, numpy.BitGenerator)) else None


def with_global(generators: Sequence[Any]) -> list[Any]:
    """The process's own first, in an order that does not depend on what is imported."""
    numpy = _numpy_random()
    own = [torch.default_generator, random, numpy.mtrand._rand if numpy else random.Random(0)]
    return own + [each for each in generators if not any(each is other for other in own)]


def get_state(generator: Any) -> Any:
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if isinstance(generator, torch.Generator):
        return generator.get_state()
    return generator.state if hasattr(generator, "state") else generator.get_state(legacy=False)


def set_state(generator: Any, state: Any) -> None:
    if hasattr(generator, "setstate"):
        generator.setstate(state)
    elif hasattr(generator, "set_state"):
        generator.set_state(state)
    else:
        generator.state = state


def _is_same_state(first: Any, second: Any) -> bool:
    if isinstance(first, torch.Tensor):
        return bool(torch.equal(first, second))
    if isinstance(first, dict):  # NumPy's, with arrays in it
        return pickle.dumps(first) == pickle.dumps(second)
    return bool(first == second)


class States:
    """Some generators as they were at one moment."""

    def __init__(self, generators: Sequence[Any]) -> None:
        self._saved = [(generator, get_state(generator)) for generator in generators]

    def drawn_from(self) -> list[Any]:
        return [each for each, state in self._saved if not _is_same_state(state, get_state(each))]

    def keep_only(self, generators: Sequence[Any]) -> None:
        self._saved = [pair for pair in self._saved if any(pair[0] is each for each in generators)]

    def restore(self) -> None:
        for generator, state in self._saved:
            set_state(generator, state)

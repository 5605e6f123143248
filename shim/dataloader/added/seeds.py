"""Gives each batch random numbers of its own, and keeps what the script has set up.

A generator's root is a hash of its state, as the first fetch would have found it on stock. Its
state for a batch depends on that root and the batch's place alone. So generators that were equal
stay equal, those that differed stay different, and it does not matter which worker fetches.
"""

from __future__ import annotations

import hashlib
import pickle
import random
import sys
import weakref
from collections.abc import Iterable
from typing import Any

import torch

from .. import native

# Where the Mersenne Twister's words are in the state of PyTorch's generator. Checkpoints fix that.
_TORCH_WORDS_START, _TORCH_WORDS_BYTES = 24, 624 * 8

_live: weakref.WeakSet[Seeds] = weakref.WeakSet()


def all_generators(*held: Any) -> list[Any]:
    """The process's own, and those of a dataset's Contents. NumPy 2 loads `random` on first use,
    and an import here could hang another thread's fork."""
    numpy = getattr(sys.modules.get("numpy.random"), "mtrand", None)
    return [
        torch.default_generator,
        random,
        *([numpy._rand] if numpy else []),
        *(each.thing for each in held),
    ]


def _hash_state(generator: Any) -> bytes:
    if isinstance(generator, torch.Generator):
        state = generator.get_state()
        return hashlib.sha256(native.view(state.data_ptr(), len(state))).digest()
    if hasattr(generator, "getstate"):
        state = generator.getstate()
    else:
        state = generator.state if hasattr(generator, "state") else generator.get_state(False)
    return hashlib.sha256(pickle.dumps(state)).digest()


def _seed(generator: Any, name: bytes) -> None:
    source = hashlib.shake_128(name)
    if isinstance(generator, torch.Generator):
        # manual_seed would keep only 32 bits, and change what torch.initial_seed() says.
        state = torch.Generator().manual_seed(generator.initial_seed()).get_state()
        words = native.view(state.data_ptr() + _TORCH_WORDS_START, _TORCH_WORDS_BYTES)
        words[:] = source.digest(_TORCH_WORDS_BYTES)
        generator.set_state(state)
    elif hasattr(generator, "state"):  # one of NumPy's bit generators
        generator.state = type(generator)(list(source.digest(16))).state
    elif hasattr(generator, "getstate"):
        generator.seed(int.from_bytes(source.digest(16), "little"))
    else:
        generator.seed(list(source.digest(16)))


class Seeds:
    """The roots of some generators, by their id(), which a fork keeps."""

    def __init__(self, entropy: bytes) -> None:
        self._roots: dict[int, tuple[Any, bytes]] = {}
        self._unused: dict[int, bytes] = {}  # the states of those that no fetch has drawn from
        self._entropy = entropy

    def add(self, generators: Iterable[Any]) -> None:
        for generator in generators:
            self._roots[id(generator)] = generator, _hash_state(generator)

    def add_for_epoch(self, generators: Iterable[Any]) -> None:
        """In the training process, where loaders that run side by side would take turns at a
        generator, and so get different numbers from it."""
        _live.add(self)
        for generator in generators:
            if (key := id(generator)) not in self._roots:
                state = _hash_state(generator)
                sharers = sum(each._unused.get(key) == state for each in list(_live))
                self._roots[key], self._unused[key] = (generator, state + bytes(sharers)), state

    def add_unseeded(self, generators: Iterable[Any]) -> None:
        """In a worker. Any that has no root yet gets the same one in every worker."""
        for generator in generators:
            self._roots.setdefault(id(generator), (generator, self._entropy))

    def move_on(self, drawn: Iterable[int]) -> None:
        """In the training process. A generator that fetches draw from moves on there too, as on
        stock. So the next epoch has another root, unless the script seeds it again."""
        for key in drawn:
            if self._unused.pop(key, None):
                generator = self._roots[key][0]
                _seed(generator, _hash_state(generator))

    def end_epoch(self) -> None:
        _live.discard(self)

    def seed_batch(self, epoch: int, number: int) -> None:
        for generator, root in self._roots.values():
            _seed(generator, root + b"%d/%d" % (epoch, number))

    def states(self) -> dict[int, bytes]:
        return {key: _hash_state(generator) for key, (generator, _) in self._roots.items()}

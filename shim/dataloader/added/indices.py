"""The sampler's indices. It is read just when PyTorch would read it, since it may draw random
numbers, count its position or change the dataset. What it will give later is guessed by running it
ahead in a fork, and each guess is checked when its index is due."""

from __future__ import annotations

import os
import pickle
import random
import select
import socket
from collections import deque
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from torch.utils import data

from .. import native
from ..safety.digest import Digest
from ..signals import is_from_signal_handler
from . import processes
from .messages import LONGEST, poll, socket_pair
from .pool import Pool

END = b""  # in place of a batch's pickled indices
_GUESS_PATIENCE_S = 1.0


@cache
def _keeps_batch_size() -> bool:
    """With drop_last, for the epoch. An older PyTorch does not, and so cannot be read early: the
    indices that it has dropped might make a batch of the new size."""
    batches = iter(sampler := data.BatchSampler(range(3), 1, drop_last=True))
    next(batches)
    sampler.batch_size = 2
    return len(next(batches)) == 1


def _is_plain(sampler: Any) -> bool:
    """PyTorch's own, where reading has no effect once it has given its first index."""
    kind = type(sampler)
    if kind is data.BatchSampler:
        return _is_plain(sampler.sampler) and (not sampler.drop_last or _keeps_batch_size())
    if kind in (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler):
        return sampler.generator is None
    return kind in (data.SequentialSampler, data.DistributedSampler, range)


def _is_same(*pair: bytes) -> bool:
    """A tensor's pickle has its address in it."""
    digests = (each and Digest(pickle.loads(each)).value for each in pair)
    return pair[0] == pair[1] or len(set(digests)) == 1


def _grouped(sampler: Any, indices: Iterator[Any]) -> Iterator[Any]:
    return iter(lambda: list(islice(indices, sampler.batch_size)), [])


def _run_ahead(source: Iterator[Any], random_state: Any, end: socket.socket) -> None:
    processes.keep_out_of_sight()
    native.on_segmentation_fault(os._exit)
    random.setstate(random_state)  # a fork seeds it anew
    for index in source:
        poll(end, select.POLLOUT, 1e6)  # keeps it from filling the socket's buffer
        end.send(pickle.dumps(index), socket.MSG_NOSIGNAL)


class Indices:
    """Also an iterator over all that has not been taken, for PyTorch to go on with."""

    def __init__(self, sampler: Any, source: Iterator[Any]) -> None:
        self.source, self._is_plain = source, _is_plain(sampler)
        self.read: deque[Any] = deque()  # from the sampler itself; an Exception is its last
        self._guesses: deque[bytes] = deque()  # for those that follow
        self._guesser: socket.socket | None = None
        self.is_stuck = False  # the last guesser gave no answer, as when it waits for other ranks
        self._sampler = sampler
        self._batch_size = sampler.batch_size if type(sampler) is data.BatchSampler else None

    def follow_batch_size(self, due: int) -> bool:
        """A loop may ramp it up. Then all after the `due` batches is grouped anew, on time."""
        sampler = self._sampler
        if not (self._is_plain and self._batch_size) or sampler.batch_size == self._batch_size:
            return False
        self._is_plain = False
        if sampler.drop_last:  # PyTorch then keeps the size for the epoch
            return False
        read = [self.read.popleft() for _ in range(len(self.read))]
        self.read.extend(read[:due])
        early = [each for each in read[due:] if not isinstance(each, Exception)]
        self.source = _grouped(sampler, chain.from_iterable(chain(early, self.source)))
        return True

    def _has_ended(self) -> bool:
        return bool(self.read) and isinstance(self.read[-1], Exception)

    def make_due(self, count: int) -> int | None:
        """Reads until so many wait. Returns the position from which guesses were wrong, if any."""
        wrong_from = None
        while len(self.read) < count and not self._has_ended():
            try:
                index = next(self.source, StopIteration())
            except Exception as error:
                if is_from_signal_handler(error):
                    raise
                index = error
            self.read.append(index.copy() if type(index) is list else index)
            if self._guesser:
                self._guess(self._guesser, 0)
                if not _is_same(self._guesses.popleft(), self.peek(len(self.read) - 1)):
                    wrong_from = len(self.read) - 1
                    self.stop_guessing()
        return wrong_from

    def peek(self, position: int, pool: Pool | None = None) -> bytes:
        """A batch's pickled indices; END if there is none, or it needs a guess and so a pool."""
        if self._is_plain:
            self.make_due(position + 1)
        if position < len(self.read) - self._has_ended():
            return pickle.dumps(self.read[position])
        if self._has_ended() or not pool:
            return END
        if not self._guesser:
            self._guesser, far = socket_pair()
            with far:
                main = partial(_run_ahead, self.source, random.getstate(), far)
                self._process, self.is_stuck = pool.start_process("fork", 0, main, [far]), False
        return self._guess(self._guesser, position - len(self.read))

    def _guess(self, guesser: socket.socket, position: int) -> bytes:
        while len(self._guesses) <= position:
            if not (self.is_stuck or poll(guesser, select.POLLIN, _GUESS_PATIENCE_S)):
                self.is_stuck = True
                self._process.kill()
            self._guesses.append(END if self.is_stuck else guesser.recv(LONGEST))
        return self._guesses[position]

    def stop_guessing(self) -> None:
        if self._guesser:
            self._guesser.close()
        self._guesser, self._guesses = None, deque()

    def __iter__(self) -> Indices:
        return self

    def __next__(self) -> Any:
        if self._has_ended() and len(self.read) == 1:
            raise self.read.pop()
        return self.read.popleft() if self.read else next(self.source)

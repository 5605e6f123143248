"""The files of one loader that are being read and decoded ahead, in the order of their use."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from ..bridge import library, without_gil
from ..signals import suppress_own
from .native import File

_FIRST_GUESS_BYTES = 8 << 20
_POLL_NS = 500_000


def _off_cpu_ns() -> int:
    return time.perf_counter_ns() - time.thread_time_ns()


class Request(NamedTuple):
    sample: int
    path: str
    encoded_path: bytes
    flags: int | None  # as in File
    decode: Callable[[File], None] | None  # None: it is only read, into the page cache


class Window:
    def __init__(self, budget: int) -> None:
        self.most_files = 0
        self.budget = budget  # bytes
        self.end_sample = 0  # the first of the next batch
        self.read_wait_ns = 0
        self._requests: deque[Request] = deque()
        self._files: deque[File] = deque()
        self._reading: deque[tuple[File, Request]] = deque()  # of those; their decode is to start
        self._lent: deque[File] = deque()
        self._borrowed: File | None = None  # for the present sample
        self._own_sample = -1  # the latest that is left to the fetching thread
        self._spares: list[File] = []
        self._file_bytes = _FIRST_GUESS_BYTES  # a running mean
        self._is_changing = False  # a signal handler or a finaliser that loads an image gets none

    def move_on(self, sample: float, requests: Sequence[Request] = ()) -> None:
        """Drops the files of the samples before that one, and starts further ones."""
        try:
            self._is_changing = True
            self._drop_before(sample)
            self._requests += requests
            self._advance()
        finally:
            self._is_changing = False

    def _drop_before(self, sample: float) -> None:
        while self._requests and self._requests[0].sample < sample:
            self._requests.popleft()
        while self._reading and self._reading[0][0].sample < sample:
            self._reading.popleft()
        while self._files and self._files[0].sample < sample:
            file = self._files.popleft()
            if library.file_withdraw(file.handle):
                self.reuse(file)

    def reuse(self, file: File) -> None:
        """Its task is idle."""
        file.decoding = file.rendering = None
        if len(self._spares) + len(self._files) + len(self._lent) < self._size():
            self._spares.append(file)

    def _size(self) -> int:
        """With room for buffers that once held a larger image."""
        return max(2, min(self.most_files, self.budget // (2 * self._file_bytes)))

    def _advance(self) -> None:
        """Starts what can be started. Reads start in groups, since waking a thread takes time."""
        size = self._size()
        room = size - len(self._files) - len(self._lent)
        if room >= max(1, size // 4):
            with suppress_own(MemoryError):
                for _ in range(min(len(self._requests), room)):
                    self._read(self._requests.popleft())
        while self._reading and not self._reading[0][0].facts.is_busy:
            self._decode_next()

    def _read(self, request: Request) -> None:
        file = self._spares.pop() if self._spares else File()
        file.sample, file.path, encoded_path, file.flags, decode = request
        budget = self.budget if decode else self.budget // self.most_files
        library.file_read(file.handle, encoded_path, bool(decode), budget)
        self._files.append(file)
        self._reading.append((file, request))

    def _decode_next(self) -> None:
        file, request = self._reading.popleft()
        library.file_withdraw(file.handle)  # its lock makes the reading thread's writes visible
        facts = file.facts
        used = facts.size + 4 * facts.width * facts.height if request.decode else 0
        self._file_bytes += (used - self._file_bytes) // 8 + 1
        if request.decode and facts.format:
            with suppress_own(Exception):  # stock's call will meet it, if it is the file's
                request.decode(file)

    def take(self, is_wanted: Callable[[File], Any]) -> File | None:
        """The first such file of this batch, once it is decoded. Earlier samples' are dropped."""
        if self._is_changing:
            return None
        try:
            self._is_changing = True
            return self._take(is_wanted)
        finally:
            self._is_changing = False

    def _take(self, is_wanted: Callable[[File], Any]) -> File | None:
        for file in self._files:
            if file.sample >= self.end_sample:
                break
            if self._reading and self._reading[0][0] is file:
                if not self._reading[0][1].decode:
                    self._reading.popleft()
                    continue
                if file.facts.is_busy:  # meanwhile this thread may decode, which is no wait
                    start_ns = _off_cpu_ns()
                    file.wait()
                    self.read_wait_ns += _off_cpu_ns() - start_ns
                self._decode_next()
            if file.decoding and is_wanted(file):
                self._files.remove(file)
                self._drop_before(file.sample)
                self._advance()
                # Reads that end meanwhile must not wait long for their decodes to start.
                while not without_gil.file_wait(file.handle, _POLL_NS):
                    self._advance()
                    if file.flags is not None and file.sample > self._own_sample:
                        self._leave_one_undecoded()
                    elif not self._reading:
                        file.wait()
                return file
        return None

    def _leave_one_undecoded(self) -> None:
        """A waiting thread cannot run OpenCV ahead: its warnings would show out of turn. So it
        takes its share by decoding a later file when that is due, while the others go on."""
        for file in self._files:
            if file.decoding and file.facts.is_busy and library.file_withdraw(file.handle):
                self._own_sample = file.sample
                return

    # In a private fetch, a sample is made from the decoded pixels where they lie: see folders.py.

    def lend(self, file: File) -> None:
        self._borrowed = file
        self._lent.append(file)
        while not self._lent[0].facts.is_busy and self._lent[0] is not file:
            self._take_back()

    def render(self, job: bytes, redo: Callable[[], None]) -> None:
        """On another thread, if the sample has a file. `redo` keeps the job's memory alive, and
        does the work if the C cannot."""
        file, self._borrowed = self._borrowed, None
        if file:
            file.rendering = redo
            library.file_render(file.handle, job)
        elif not without_gil.render(job):
            redo()

    def _take_back(self) -> None:
        file = self._lent.popleft()
        file.wait()
        if file.rendering and not file.facts.has_succeeded:
            file.rendering()
        self.reuse(file)

    def finish_renders(self) -> None:
        self._borrowed = None
        while self._lent:
            self._take_back()

    def abandon_renders(self) -> None:
        """Else each file and its image would keep each other until a garbage collection."""
        for file in self._lent:
            file.wait()
            file.rendering = None

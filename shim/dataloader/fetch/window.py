"""The files of one loader that are being read and decoded ahead, in the order of their use."""

from __future__ import annotations

import time
from collections import deque
from typing import Any, Callable, NamedTuple

from ..bridge import library, without_gil
from ..signals import is_from_signal_handler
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
    def __init__(self) -> None:
        self.most_files = 0
        self.budget = 0  # bytes
        self.end_sample = 0  # the first of the next batch
        self.read_wait_ns = 0
        self._requests: deque[Request] = deque()
        self._files: deque[File] = deque()
        self._reading: deque[tuple[File, Request]] = deque()  # of those; their decode is to start
        self._lent: deque[File] = deque()
        self._borrowed: File | None = None  # for the present sample
        self._spares: list[File] = []
        self._file_bytes = _FIRST_GUESS_BYTES  # a running mean

    def add(self, requests: list[Request]) -> None:
        self._requests += requests

    def drop_before(self, sample: float) -> None:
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

    def advance(self) -> None:
        """Starts what can be started. Reads start in groups, since waking a thread takes time."""
        size = self._size()
        room = size - len(self._files) - len(self._lent)
        if room >= max(1, size // 4):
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
        try:
            if request.decode and facts.format:
                request.decode(file)
        except Exception as error:  # stock's call will meet it, if it is the file's
            if is_from_signal_handler(error):
                raise

    def take(self, is_wanted: Callable[[File], Any]) -> File | None:
        """The first such file of this batch, once it is decoded. Earlier samples' are dropped."""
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
                self.drop_before(file.sample)
                self.advance()
                # Reads that end meanwhile must not wait long for their decodes to start.
                while self._reading and not without_gil.file_wait(file.handle, _POLL_NS):
                    self.advance()
                file.wait()
                return file
        return None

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

"""Pins added workers' batches on a thread, no further ahead than the script's own loader would.

PyTorch rounds pinned memory up to a power of two and keeps it, and launches stall while it is
allocated. So later batches wait in their workers' blocks. Any thread may call: the table changes
only by single operations, so there is no lock.
"""

from __future__ import annotations

import queue
import threading
from typing import Callable

import torch

from ..state import Entry
from ..transport import stage
from .worker import Reply


class Pinner:
    def __init__(self, lead: int, entry: Entry, deliver: Callable[[Reply], None]) -> None:
        self._lead, self._entry = lead, entry
        self._device = torch.cuda.current_device()
        self._front = -1  # the serial that the loop asked for last
        self._replies: dict[int, Reply] = {}  # each stays until it has been delivered
        self._wakes: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._is_closed = False
        self.thread = threading.Thread(target=self._run, args=(deliver,), name="feedshim-pinner")
        self.thread.daemon = True

    def add(self, reply: Reply) -> None:
        self._replies[reply.serial] = reply
        self._wake()

    def holds(self, serial: int) -> bool:
        return serial in self._replies and self.thread.is_alive()

    def move_to(self, serial: int) -> None:
        """Batches before it are dropped."""
        self._front = serial
        self._wake()

    def close(self) -> None:
        self._is_closed = True
        self._wake()

    def _wake(self) -> None:
        if self._wakes.empty():
            self._wakes.put(None)

    def _run(self, deliver: Callable[[Reply], None]) -> None:
        while not self._is_closed:
            serial = min(self._replies.copy(), default=None)
            if serial is None or serial > self._front + self._lead:
                self._wakes.get()
                continue
            if serial >= self._front:
                deliver(self._pin(self._replies[serial]))
            del self._replies[serial]
        self._replies.clear()

    def _pin(self, reply: Reply) -> Reply:
        try:
            torch.cuda.set_device(self._device)
            return reply._replace(batch=stage.pin(reply.batch, self._entry))
        except BaseException as error:  # the loop will meet it for itself
            return Reply(reply.serial, f"a batch could not be pinned: {error!r}")

"""Tells the user's code from libraries', and finds the functions that a fetch spends time in."""

from __future__ import annotations

import gc
import operator
import os
import sys
import threading
import time
from collections import Counter
from types import FrameType
from typing import Any, cast

_LIBRARY_MARKS = (
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3.",
    "/lib64/python3.",
    "<frozen ",
    "<feedshim>",
)
_SAMPLE_PERIOD_S = 0.023  # a prime number of milliseconds, so as not to keep step with a loop


def is_library(file: str) -> bool:
    return any(mark in file for mark in _LIBRARY_MARKS)


def users_line() -> str:
    """The innermost line of the user's on this thread; in an installed program, the outermost."""
    frame = sys._getframe()
    while frame.f_back and is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _name_of(frame: FrameType) -> str:
    code = frame.f_code
    return f"{getattr(code, 'co_qualname', code.co_name)} ({os.path.basename(code.co_filename)})"


def _current_frames() -> dict[int, FrameType]:
    if sys.version_info[:2] != (3, 11) or not gc.isenabled():
        return sys._current_frames()
    # A collection inside the call can deadlock Python 3.11 (CPython's gh-106883). No bytecode runs
    # between these three steps, so no other thread finds the collector off.
    steps: Any = gc.disable, sys._current_frames, gc.enable
    # The result holds this frame, so in a variable here it would be a cycle that holds the batch.
    return cast("dict[int, FrameType]", list(map(operator.methodcaller("__call__"), steps))[1])


class FetchSampler:
    """A thread in a worker that notes the innermost function of the thread that made it."""

    def __init__(self) -> None:
        self.is_fetching = False
        self._thread_id = threading.get_ident()
        self._samples: list[str] = []
        threading.Thread(target=self._run, name="feedshim-fetch-sampler", daemon=True).start()

    def _run(self) -> None:
        while True:
            time.sleep(_SAMPLE_PERIOD_S)
            if self.is_fetching:
                self._sample()

    def _sample(self) -> None:
        # In a call of its own, so that no frame, and no batch with it, is held through the sleep.
        frame = _current_frames().get(self._thread_id)
        if frame and not frame.f_code.co_filename.startswith("<feedshim>"):
            self._samples.append(_name_of(frame))

    def take(self) -> list[tuple[str, int]]:
        """The functions that were seen most since the last call, and how often."""
        samples, self._samples = self._samples, []
        return Counter(samples).most_common(8) if samples else []

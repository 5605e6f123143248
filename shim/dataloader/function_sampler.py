"""Finds the functions that a worker's fetch spends its time in."""

from __future__ import annotations

import gc
import operator
import os
import sys
import threading
from collections import Counter
from types import FrameType
from typing import Any, cast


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


class FunctionSampler:
    """Another thread notes the innermost function of the thread that made it."""

    def __init__(self) -> None:
        self._thread_id = threading.get_ident()
        self._samples: list[str] = []

    def sample(self) -> None:
        frame = _current_frames().get(self._thread_id)
        if frame and not frame.f_code.co_filename.startswith("<feedshim>"):
            self._samples.append(_name_of(frame))

    def take(self) -> tuple[tuple[str, int], ...]:
        """The functions that were seen most since the last call, and how often."""
        samples, self._samples = self._samples, []
        return tuple(Counter(samples).most_common(8)) if samples else ()

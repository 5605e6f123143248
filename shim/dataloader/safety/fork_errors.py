"""The errors that a fetch meets only because it runs in a forked worker.

Many datasets catch every error and return another sample, so these are noticed as they are raised.
"""

from __future__ import annotations

import errno
import os
import sys
from types import FrameType
from typing import Any

import torch

_INHERITED_HANDLE = (
    "a fetch uses a file or connection that was opened before it, and that processes cannot share; "
    "open it inside __getitem__, on first use"
)
_HANDLE_SIGNS = (os.strerror(errno.EBADF), os.strerror(errno.ENOTSOCK), "disk I/O error")  # SQLite
_CUDA = "a fetch uses CUDA, which an added worker cannot; move that into the loop"
_MONITORING_TOOL = 4  # one that Python has not reserved


def explain(error: BaseException) -> str | None:
    """By its text, since libraries pass these on in any class: h5py as a KeyError."""
    text = " ".join(each for each in error.args if type(each) is str)
    if any(sign in text for sign in _HANDLE_SIGNS):
        return _INHERITED_HANDLE
    return _CUDA if isinstance(error, RuntimeError) and "cuda" in text.lower() else None


class CaughtErrors:
    """From Python 3.12 it sees every fetch at no cost. Before, it must trace, which is slow."""

    def __init__(self, may_trace: bool) -> None:
        self._reason: str | None = None
        monitoring = getattr(sys, "monitoring", None)
        if monitoring and monitoring.get_tool(_MONITORING_TOOL) is None:
            monitoring.use_tool_id(_MONITORING_TOOL, "feedshim")
            monitoring.register_callback(_MONITORING_TOOL, monitoring.events.RAISE, self._note)
            monitoring.set_events(_MONITORING_TOOL, monitoring.events.RAISE)
        elif may_trace:
            sys.settrace(self._trace)

    def _note(self, code: object, offset: int, error: BaseException) -> None:
        self._reason = self._reason or explain(error)

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        frame.f_trace_lines = False
        if event == "exception":
            self._note(frame.f_code, frame.f_lasti, argument[1])
        return self._trace

    def find_reason(self) -> str | None:
        """In a spawned worker CUDA works, but each would take GPU memory for a context."""
        return self._reason or (_CUDA if torch.cuda.is_initialized() else None)

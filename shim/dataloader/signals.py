"""Tells the errors that the program's signal handlers raise from feedshim's own."""

from __future__ import annotations

import signal
from typing import Any


def _handlers_code() -> list[object]:
    found = []
    for number in signal.valid_signals():
        handler: Any = signal.getsignal(number)
        handler = getattr(handler, "func", handler)  # a functools.partial
        found += [getattr(each, "__code__", None) for each in (handler, type(handler).__call__)]
    return found


def is_from_signal_handler(error: BaseException) -> bool:
    """Such an error is the program's, though it surfaces here, and must reach the loop.

    A handler shows by its code or, if it has been replaced since, by its argument: the frame that
    it interrupted.
    """
    step, handlers = error.__traceback__, _handlers_code()
    while step and step.tb_next:
        callee = step.tb_next.tb_frame
        values = [each if type(each) is tuple else (each,) for each in callee.f_locals.values()]
        if callee.f_code in handlers or any(each is step.tb_frame for v in values for each in v):
            return True
        step = step.tb_next
    return False


class suppress_own:
    """As contextlib.suppress, but lets through what a signal handler raised. The TimeoutError of
    an alarm's handler, for one, is an OSError.

    Not a generator: on Python 3.12, throwing into one makes a cycle that holds the frame of every
    caller, and so a batch, until the next garbage collection.
    """

    def __init__(self, *kinds: type[Exception]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, self._kinds) and not is_from_signal_handler(error)

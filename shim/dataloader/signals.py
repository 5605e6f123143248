"""Tells the errors that the program's signal handlers raise from feedshim's own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


def is_from_signal_handler(error: BaseException) -> bool:
    """Such an error is the program's, though it surfaces here, and must reach the loop.

    A handler shows by its argument: the frame that it interrupted.
    """
    step = error.__traceback__
    while step and step.tb_next:
        for value in step.tb_next.tb_frame.f_locals.values():
            if any(each is step.tb_frame for each in (value if type(value) is tuple else (value,))):
                return True
        step = step.tb_next
    return False


@contextlib.contextmanager
def suppress_own(*kinds: type[Exception]) -> Iterator[None]:
    """As contextlib.suppress, but lets through what a signal handler raised. The TimeoutError of
    an alarm's handler, for one, is an OSError."""
    try:
        yield
    except kinds as error:
        if is_from_signal_handler(error):
            raise

"""cv2.imread, run ahead on a copy of the file's bytes. cv2.imdecode would not do: it returns an
image for some damaged files for which imread returns None."""

from __future__ import annotations

import functools
import itertools
import os
from typing import Any

import cv2

from ..bridge import library, without_gil
from ..signals import suppress_own
from . import scope
from .native import PYTHON_CALLS, File
from .proof import Proof

_COPY_PATH = "/proc/thread-self/fd/0"  # see file_call

proof = Proof("an image that OpenCV decoded ahead")
_imread: Any = None  # OpenCV's, in a holder, so that the files add no references: see scope.Patch


def start(file: File) -> None:
    """The file has been read, and is an image."""
    if proof.holds and _imread:
        arguments = _COPY_PATH, file.flags
        results: list[Any] = []
        # All in C, so the other thread runs no bytecode, and with it no garbage collection.
        call = functools.partial(results.extend, itertools.starmap(_imread, [arguments]))
        file.decoding = results, call, arguments
        library.file_call(file.handle, id(call), PYTHON_CALLS)


def _is_unchanged(file: File) -> bool:
    with suppress_own(OSError):
        descriptor = os.open(file.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return bool(without_gil.file_equals(file.handle, descriptor))
        finally:
            os.close(descriptor)
    return False


def _facts(image: Any) -> object:
    return image is not None and (image.dtype, image.shape, image.strides, image.tobytes())


def _wrap_imread(stock: Any) -> Any:
    global _imread
    _imread = functools.partial(stock)

    def imread(*arguments: Any, **options: Any) -> Any:
        fetch = scope.current()
        is_plain = arguments and len(arguments) + len(options) <= 2 and options.keys() <= {"flags"}
        path, flags = (
            [*arguments, *options.values(), cv2.IMREAD_COLOR][:2] if is_plain else (None, 0)
        )
        if not fetch or type(path) is not str or type(flags) is not int:
            return stock(*arguments, **options)
        fetch.read_ahead.note_open(path, flags)
        file = fetch.read_ahead.window.take(lambda file: file.path == path and file.flags == flags)
        if file is None:
            if (image := stock(*arguments, **options)) is not None:
                fetch.read_ahead.note_decode(*image.shape[:2])
            return image
        is_usable = proof.holds and file.facts.has_succeeded and _is_unchanged(file)
        image = file.decoding[0].pop() if is_usable else None
        fetch.read_ahead.window.reuse(file)
        if image is None:
            return stock(*arguments, **options)
        fetch.counts[b"samples_decode_ahead"] += 1
        if proof.is_due():
            expected = stock(*arguments, **options)
            proof.check(_facts(image) == _facts(expected))
            return expected
        return image

    return imread


# OpenCV itself refers to each of its functions several times. imreadmulti, which programs seldom
# keep, shows how many.
PATCHES = [scope.Patch(cv2, "imread", _wrap_imread, scope.references(vars(cv2), "imreadmulti"))]

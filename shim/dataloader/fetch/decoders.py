"""Has Pillow's own decoder run ahead, on another thread and with no GIL, and replays its answers.

Pillow still opens the file, reads it and handles its errors on the program's thread. Only the C
decoder is stood in for, and only while it is given the very bytes that it was given ahead.
"""

from __future__ import annotations

import ctypes
import functools
import io
import struct
import sys
from types import BuiltinFunctionType
from typing import Any, NamedTuple

from PIL import Image, ImageFile

from ..bridge import library, without_gil
from ..native import view
from . import pixels, scope
from .native import JPEG, OTHER_BYTES, File
from .proof import Proof, Unpatched

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
# In Pillow's decoder: its state, as in struct pillow_decoder; the size and address of its row.
_STATE_OFFSET, _ROW_BYTES_OFFSET, _ROW_OFFSET = 32, 84, 88
_HAS_ROW = pixels.VERSION < (13,)  # these versions allocate the row in setimage

proof = Proof("an image that Pillow decoded ahead")
_borrowing = Proof("a JPEG that Pillow decoded ahead")
_is_lookup_unpatched = Unpatched(Image, "_getdecoder")


@functools.cache
def _loading_of(kind: type) -> Unpatched:
    return Unpatched(kind, "load load_prepare load_read load_end")


class Decoding(NamedTuple):
    request: tuple[Any, ...]  # the decoder's name, its arguments, and the image's size
    core: Any  # over the file's memory, so the program never gets it
    decoder: Any


def _is_pillows(decoder: Any) -> bool:
    """Only then may its memory be used. A program can replace the function that makes it."""
    return (type(decoder).__module__, type(decoder).__name__) == ("builtins", "ImagingDecoder")


def _has_known_layout() -> bool:
    if not _is_pillows(decoder := Image.core.zip_decoder("L", "L")):
        return False
    decoder.setimage(Image.core.new("L", (37, 23)), (0, 0, 37, 23))
    state = struct.unpack("10i8x2i", ctypes.string_at(id(decoder) + _STATE_OFFSET, 56))
    return state == (0, 0, 0, 0, 0, 0, 37, 23, 0, 0, 8, 37)


proof.check(hasattr(Image.core, "jpeg_decoder") and _has_known_layout())


def _usual_arguments(name: str, mode: str) -> tuple[str, ...]:
    return (mode, mode, "") if name == "jpeg" else (mode, mode)


def _set_image(decoder: Any, core: Any, extents: Any) -> None:
    """libjpeg-turbo writes a row past the caches if its address is a multiple of 32. Pillow's next
    step is to copy that row, and would wait for memory."""
    decoder.setimage(core, extents)
    if _HAS_ROW:
        row_bytes = ctypes.c_int.from_address(id(decoder) + _ROW_BYTES_OFFSET).value
        library.memory_misalign(id(decoder) + _ROW_OFFSET, row_bytes)


def start(file: File) -> None:
    """The file has been read, and is an image."""
    facts = file.facts
    mode, size = "P" if facts.has_palette else _MODES[facts.channels], (facts.width, facts.height)
    name = "jpeg" if facts.format == JPEG else "zip"
    arguments = _usual_arguments(name, mode)
    block = ImageFile.MAXBLOCK
    make = getattr(Image.core, f"{name}_decoder")
    if proof.holds and type(block) is int and block > 0 and type(make) is BuiltinFunctionType:
        core = pixels.over_memory(view(facts.pixels, facts.pixel_capacity), mode, size)
        decoder = make(*arguments)
        _set_image(decoder, core, (0, 0, *size))
        file.decoding = Decoding((name, arguments, size), core, decoder)
        library.file_decode(file.handle, id(decoder), pixels.address_of(core), block)


class _Replay:
    """Stands in for `decoder` in ImageFile.load."""

    pulls_fd = False

    def __init__(self, fetch: scope.Fetch, decoder: Any, name: str, arguments: Any) -> None:
        self._fetch, self._decoder, self._name, self._arguments = fetch, decoder, name, arguments
        self._file: File | None = None
        self._held: list[bytes] = []  # what the real decoder has not been given
        self._request: object = None  # until the first call

    def setimage(self, core: Any, extents: Any) -> None:
        _set_image(self._decoder, core, extents)
        if not self._fetch.read_ahead.decodes:
            return
        self._core = core
        is_usual = self._arguments == _usual_arguments(self._name, core.mode)
        if is_usual and extents in (None, (0, 0, *core.size)):  # both mean the whole image
            self._request = self._name, self._arguments, core.size
            self._fetch.read_ahead.note_decode(*core.size)

    def decode(self, data: Any) -> Any:
        if self._request and type(data) is bytes:
            self._file = self._fetch.read_ahead.window.take(
                lambda file: (
                    type(file.decoding) is Decoding
                    and file.decoding.request == self._request
                    and library.file_starts_with(file.handle, data, len(data))
                )
            )
        self._request = None
        file, answer = self._file, OTHER_BYTES
        if file and type(data) is bytes:
            answer = library.file_replay(file.handle, len(self._held), data, len(data))
        if answer >= 0:
            self._held.append(data)
            return answer, 0
        if file is None or answer == OTHER_BYTES:
            self._catch_up()
            return self._decoder.decode(data)
        self._fetch.counts[b"samples_decode_ahead"] += 1
        if proof.is_due():
            self._catch_up()
            result = self._decoder.decode(data)
            is_same = pixels.contents(self._core) == pixels.contents(file.decoding.core)
            proof.check(is_same and result == (answer, 0))
        else:
            without_gil.file_copy_pixels(file.handle, pixels.rows_of(self._core))
            self._held, self._file, result = [], None, (answer, 0)
        self._fetch.read_ahead.window.reuse(file)
        return result

    def _catch_up(self) -> None:
        held, self._held, self._file = self._held, [], None
        for data in held:
            self._decoder.decode(data)

    def cleanup(self) -> None:
        self._catch_up()  # the file has ended early, and the program may want what there is
        self._decoder.cleanup()


def _wrap_get_decoder(stock: Any) -> Any:
    def _getdecoder(mode: Any, decoder_name: Any, args: Any, extra: Any = ()) -> Any:
        decoder = stock(mode, decoder_name, args, extra)
        fetch = scope.current()
        if (
            fetch
            and decoder_name in ("jpeg", "zip")
            and (fetch.read_ahead.decodes or (_HAS_ROW and decoder_name == "jpeg"))
            and decoder_name not in Image.DECODERS
            and proof.holds
            and _is_pillows(decoder)
            and sys._getframe(2).f_globals is vars(ImageFile)  # beyond the StandIn
        ):
            arguments = mode, *(args if isinstance(args, tuple) else (args,)), *extra
            return _Replay(fetch, decoder, decoder_name, arguments)
        return decoder

    return _getdecoder


def _is_plain_jpeg(image: Any) -> bool:
    kind: Any = type(image)
    return bool(
        type(getattr(image, "fp", None)) is io.BufferedReader
        and image.format == "JPEG"
        and "jpeg" not in Image.DECODERS
        and _loading_of(kind)()
        and _is_lookup_unpatched()
    )


def borrow(fetch: scope.Fetch, image: Any) -> Any:
    """An image that has just been opened, loaded. It may lie in the memory in which it was decoded
    ahead, so this is only for a private fetch. Loading a JPEG changes nothing but its pixels."""
    window, file = fetch.read_ahead.window, None
    if fetch.read_ahead.decodes and _borrowing.holds and _is_plain_jpeg(image):
        file = window.take(lambda file: file.path == image.fp.name and file.flags is None)
    if not (
        file
        and file.facts.has_succeeded
        and file.decoding.request == ("jpeg", (image.mode, *image.tile[0][3]), image.size)
        and without_gil.file_equals(file.handle, image.fp.fileno())
    ):
        image.load()
        return image
    fetch.counts[b"samples_decode_ahead"] += 1
    window.lend(file)
    if _borrowing.is_due():
        image.load()
        _borrowing.check(pixels.contents(image.im) == pixels.contents(file.decoding.core))
        return image
    borrowed = image._new(file.decoding.core)
    borrowed._feedshim = file  # its memory: an error's traceback keeps the image beyond the fetch
    return borrowed


PATCHES = [scope.Patch(Image, "_getdecoder", _wrap_get_decoder)]

"""Runs the C kernels on Pillow's own memory, once they have matched this Pillow on test images.

A `core` is the C object that holds an image's pixels: Pillow's ImagingCore.
"""

from __future__ import annotations

import ctypes
import random
import struct
from typing import Any

import PIL
from PIL import Image

from ..bridge import without_gil
from .native import BLEND, HSV_TO_RGB, RENDER, RGB_TO_HSV, Axis
from .proof import Proof, doubt, known_version

MAX_SIDE = 32767
FILTERS = BILINEAR, BICUBIC = 2, 3
_NO_FORMULA = (0.0,) * 8
VERSION = known_version(PIL) or (0,)
# In Pillow's C structures, after an image's width and height and three other pointers.
_ROWS_OFFSET = 48 if VERSION >= (12,) else 56
_MAY_RESIZE_Y_FIRST = VERSION >= (13,)
_BLEND_BIAS = 0.5 if VERSION >= (13, 1) else 0.0  # earlier releases truncate
_IMAGE_OFFSET = object.__basicsize__

_word_at = ctypes.c_size_t.from_address
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

resizing, blending = Proof("Pillow's resize"), Proof("Pillow's blend")
converting = Proof("Pillow's conversion to or from HSV")


def address_of(core: Any) -> int:
    return _word_at(id(core) + _IMAGE_OFFSET).value


def rows_of(core: Any) -> int:
    """The address of an array that points to each row. The caller keeps the core alive."""
    return _word_at(_word_at(id(core) + _IMAGE_OFFSET).value + _ROWS_OFFSET).value


def pixel_size(mode: str) -> int:
    return 1 if mode in ("L", "P") else 4


def _each_row(core: Any) -> list[int]:
    return list((ctypes.c_size_t * core.size[1]).from_address(rows_of(core)))


def contents(core: Any) -> tuple[object, ...]:
    """Equal for two cores only if every byte is, padding included."""
    length = core.size[0] * pixel_size(core.mode)
    return core.mode, [ctypes.string_at(row, length) for row in _each_row(core)]


def over_memory(memory: Any, mode: str, size: tuple[int, int]) -> Any:
    return Image.core.map_buffer(memory, size, "raw", 0, (mode, size[0] * pixel_size(mode), 1))


def can_resize(size: tuple[int, int], new_size: tuple[int, int]) -> bool:
    """Some releases resize very tall images in an order of their own."""
    return (
        min(*size, *new_size) > 0 and max(*size, *new_size) <= MAX_SIDE and size[1] <= 100 * size[0]
    )


def describe(core: Any, x: Axis, y: Axis, resample: int, to: Any, interleaves: bool) -> bytes:
    """A `struct render`. `to` has its members `to_rows`, `to_values` and `formula`."""
    is_y_first = _MAY_RESIZE_Y_FIRST and y[1] - y[2] > max(0, 2 * (x[1] - x[2]))
    size = pixel_size(core.mode)
    return RENDER.pack(rows_of(core), 0, *to, *x, *y, size, resample, is_y_first, interleaves)


def resize(core: Any, x: Axis, y: Axis, resample: int) -> Any:
    """A new core, or None. At least one axis changes its scale."""
    new = Image.core.new(core.mode, (x[4], y[4]))
    job = describe(core, x, y, resample, (rows_of(new), 0, *_NO_FORMULA), False)
    return new if without_gil.render(job) else None


def scaled(length: int, new_length: int) -> Axis:
    return [0, length, new_length, 0, new_length, 0]


def recolor(operation: int, mode: str, first: Any, second: Any = None, alpha: float = 0) -> Any:
    new = Image.core.new(mode, first.size)
    rows = rows_of(new), rows_of(first), 0 if second is None else rows_of(second)
    without_gil.render_colors(
        operation, *rows, first.size[1], first.size[0] * pixel_size(mode), alpha, _BLEND_BIAS
    )
    return new


def _has_known_layout() -> bool:
    """Follows no pointer before Pillow has vouched for what leads to it."""
    memory = ctypes.create_string_buffer(4 * 5 * 3)
    core = over_memory(memory, "RGB", (5, 3))
    name = b"Pillow Imaging" if b"Pillow Imaging" in repr(core.ptr).encode() else b"PIL Imaging"
    if address_of(core) != _capsule_pointer(core.ptr, name):
        return False
    fields = ctypes.string_at(address_of(core) + _ROWS_OFFSET - 36, 44)
    *sizes, _palette, rows8, rows32, rows = struct.unpack("=3i4Q", fields)
    is_plausible = sizes in ([5, 3, 0], [3, 5, 3]) and not rows8 and rows32 == rows != 0
    return is_plausible and _each_row(core) == [ctypes.addressof(memory) + 20 * y for y in range(3)]


def _compare_on_test_images() -> None:
    draw = random.Random(0)
    noise = draw.randbytes(4 * 96 * 96)
    for case in range(96):
        size, new_size = ((draw.randint(8, 96), draw.randint(8, 96)) for _ in range(2))
        core, resample = over_memory(noise, "RGB" if case % 3 else "L", size), FILTERS[case % 2]
        x, y = map(scaled, size, new_size)
        own = resize(core, x, y, resample)
        if own is not None and size != new_size:
            resizing.check(contents(own) == contents(core.resize(new_size, resample)))
    first, second = (over_memory(noise[start:], "RGB", (512, 16)) for start in (0, 999))
    for alpha in (0.1, 0.3, 0.6, 0.7, 0.9, 1.1, 1.3, 1.7):  # a fused multiply-add shows at these
        own = recolor(BLEND, "RGB", first, second, alpha)
        blending.check(contents(own) == contents(Image.core.blend(first, second, alpha)))
    for operation, before, after in ((RGB_TO_HSV, "RGB", "HSV"), (HSV_TO_RGB, "HSV", "RGB")):
        core = over_memory(noise, before, (512, 16))
        converting.check(contents(recolor(operation, after, core)) == contents(core.convert(after)))


def prove() -> bool:
    """Whether anything in this module may be used."""
    if VERSION == (0,):
        return False
    if not _has_known_layout():
        doubt("this Pillow keeps its pixels in another way")
        return False
    _compare_on_test_images()
    return True

"""An image that notes crops, a resize and flips, so that one pass can do them all.

Only known transforms get one. They run unchanged, so they draw stock's random numbers, and raise
stock's errors. Whatever else they ask of it, Pillow calls `load` first, which catches up.
"""

from __future__ import annotations

from typing import Any

from PIL import Image

from . import pillow, pixels, scope
from .native import whole

_FLIP_LEFT_RIGHT, _FLIP_TOP_BOTTOM = 0, 1
_START, _LENGTH, _SCALED, _KEPT_START, _KEPT_LENGTH, _IS_FLIPPED = range(6)  # struct axis
_ATTRIBUTES = {
    mode: vars(Image.Image()._new(Image.core.new(mode, (0, 0)))) for mode in pillow.MODES
}


def _crop(axis: list[int], start: int, end: int, is_resized: bool) -> None:
    offset = axis[_KEPT_LENGTH] - end if axis[_IS_FLIPPED] else start
    axis[_KEPT_LENGTH] = end - start
    if is_resized:
        axis[_KEPT_START] += offset
    else:
        axis[_START] += offset
        axis[_LENGTH] = axis[_SCALED] = end - start


class Deferred(Image.Image):
    def __init__(self, source: Any) -> None:
        self.__dict__ = _ATTRIBUTES[source.mode].copy()
        self._begin(source)

    def _begin(self, source: Any) -> None:
        self.source, self.info = source, source.info
        self._size: tuple[int, int] = source.size
        self.x, self.y = whole(self._size[0]), whole(self._size[1])
        self.filter_number = 0  # until it is resized
        self.core: Any = None  # of the source, once a step has loaded it
        self.steps: list[tuple[Any, ...]] = []  # a method's name, and its arguments

    def has_core(self) -> bool:
        """A damaged file raises its error here, and so in the call in which stock raises it."""
        if self.core is None:
            self.core = pillow.core_of(self.source)
        return self.core is not None

    def crop(self, box: Any = None) -> Any:
        width, height = self._size
        limit = Image.MAX_IMAGE_PIXELS
        if (
            type(box) is tuple
            and [*map(type, box)] == [int] * 4
            and 0 <= box[0] < box[2] <= width
            and 0 <= box[1] < box[3] <= height
            and (limit is None or width * height <= limit)
            and self.has_core()
        ):
            _crop(self.x, box[0], box[2], bool(self.filter_number))
            _crop(self.y, box[1], box[3], bool(self.filter_number))
            self._size = box[2] - box[0], box[3] - box[1]
            self.steps.append(("crop", box))
            return self
        return self.finish().crop(box)

    def resize(self, size: Any, resample: Any = None, *others: Any, **options: Any) -> Any:
        number = 0 if others or options else pillow.filter_of(size, resample)
        if (
            number
            and not (self.filter_number or self.x[_IS_FLIPPED] or self.y[_IS_FLIPPED])
            and pixels.resizing.holds
            and self._size != tuple(size)
            and pixels.can_resize(self._size, size)
            and self.has_core()
        ):
            self.filter_number, self._size = number, tuple(size)
            for axis, length in zip((self.x, self.y), size):
                axis[_SCALED] = axis[_KEPT_LENGTH] = length
            self.steps.append(("resize", size, resample))
            return self
        return self.finish().resize(size, resample, *others, **options)

    def transpose(self, method: Any) -> Any:
        if method in (_FLIP_LEFT_RIGHT, _FLIP_TOP_BOTTOM) and self.has_core():
            (self.x if method == _FLIP_LEFT_RIGHT else self.y)[_IS_FLIPPED] ^= 1
            self.steps.append(("transpose", method))
            return self
        return self.finish().transpose(method)

    def load(self) -> Any:
        self._begin(self.finish())
        access = self.source.load()
        self.im = self.source.im
        return access

    def finish_as_stock(self) -> Any:
        image = self.source
        for name, *arguments in self.steps:
            method = getattr(type(image), name)
            image = getattr(method, "__wrapped__", method)(image, *arguments)
        return image

    def finish(self) -> Any:
        """The real image."""
        fetch = scope.current()
        if fetch and self.filter_number:
            core = pixels.resize(self.core, self.x, self.y, self.filter_number)
            if core is not None:
                fetch.counts[b"samples_resize"] += 1
                return pillow.checked(pixels.resizing, self.source._new(core), self.finish_as_stock)
        return self.finish_as_stock()


def defer(image: Any) -> Any:
    return Deferred(image) if pillow.is_plain(image) and image.mode in pillow.MODES else image


def finish(image: Any) -> Any:
    return image.finish() if type(image) is Deferred else image

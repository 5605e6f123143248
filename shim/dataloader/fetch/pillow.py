"""Pillow's resize, blend and HSV conversions, done by the C kernels. Colour jitter, in torchvision
and in timm, is made of the last two."""

from __future__ import annotations

from typing import Any, Callable

from PIL import Image

from . import decoders, pixels, scope
from .native import BLEND, HSV_TO_RGB, RGB_TO_HSV
from .proof import Proof, Unpatched

MODES = "RGB", "L"
_MIN_PIXELS = 1024  # Pillow is as fast for fewer
_FILE_CLASSES = {("PIL.JpegImagePlugin", "JpegImageFile"), ("PIL.PngImagePlugin", "PngImageFile")}
_CONVERSIONS = {("RGB", "HSV"): RGB_TO_HSV, ("HSV", "RGB"): HSV_TO_RGB}

is_unpatched = Unpatched(
    Image.Image, "_new load copy crop _crop resize transpose convert paste tobytes"
)


def is_plain(image: Any) -> bool:
    """Its class changes neither its mode nor its size as it loads, and overrides nothing else."""
    kind = type(image)
    return (
        kind is Image.Image or (kind.__module__, kind.__name__) in _FILE_CLASSES
    ) and not image.palette


def core_of(image: Any) -> Any:
    """Loads it, as each of Pillow's operations does first. None if the core is not as described."""
    if type(image) is not Image.Image:
        image.load()
    core = image.im
    return core if core is not None and (core.mode, core.size) == (image.mode, image.size) else None


def filter_of(size: Any, resample: Any) -> int:
    """For the arguments of a resize; 0 unless they are of the plainest kind."""
    if (
        type(size) not in (tuple, list)
        or len(size) != 2
        or not type(size[0]) is type(size[1]) is int
    ):
        return 0
    if resample is None:
        return pixels.BICUBIC
    return int(resample) if isinstance(resample, int) and resample in pixels.FILTERS else 0


def facts(image: Any) -> object:
    return type(image), image.info, pixels.contents(image.im)


def checked(proof: Proof, image: Any, stock: Callable[[], Any]) -> Any:
    if not proof.is_due():
        return image
    expected = stock()
    proof.check(facts(image) == facts(expected))
    return expected


def _is_worthwhile(image: Any, new_size: Any = (0, 0)) -> bool:
    return (
        is_plain(image)
        and image.size[0] * image.size[1] + new_size[0] * new_size[1] >= _MIN_PIXELS
        and is_unpatched()
    )


def _wrap_resize(stock: Any) -> Any:
    def resize(
        self: Any, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
    ) -> Any:
        fetch = scope.current()
        if (
            fetch
            and box is reducing_gap is None
            and pixels.resizing.holds
            and (number := filter_of(size, resample))
            and _is_worthwhile(self, size)
            and self.mode in MODES
            and self.size != tuple(size)
            and pixels.can_resize(self.size, size)
            and (core := core_of(self)) is not None
        ):
            x, y = map(pixels.scaled, core.size, size)
            if (new := pixels.resize(core, x, y, number)) is not None:
                fetch.counts[b"samples_resize"] += 1
                return checked(pixels.resizing, self._new(new), lambda: stock(self, size, resample))
        return stock(self, size, resample, box, reducing_gap)

    return resize


def _wrap_blend(stock: Any) -> Any:
    def blend(im1: Any, im2: Any, alpha: Any) -> Any:
        fetch = scope.current()
        if (
            fetch
            and pixels.blending.holds
            and isinstance(alpha, float)
            and -16 < alpha < 16
            and _is_worthwhile(im1)
            and is_plain(im2)
            and im1.mode in MODES
            and (im1.mode, im1.size) == (im2.mode, im2.size)
            and (first := core_of(im1)) is not None
            and (second := core_of(im2)) is not None
        ):
            fetch.counts[b"samples_color"] += 1
            new = im1._new(pixels.recolor(BLEND, first.mode, first, second, alpha))
            return checked(pixels.blending, new, lambda: stock(im1, im2, alpha))
        return stock(im1, im2, alpha)

    return blend


def _wrap_convert(stock: Any) -> Any:
    def convert(self: Any, *arguments: Any, **options: Any) -> Any:
        fetch = scope.current()
        mode = arguments[0] if len(arguments) == 1 and not options else None
        if fetch and type(mode) is str and is_plain(self):
            if self.mode == mode and scope.is_private_call(fetch):  # the caller drops the original
                return decoders.borrow(fetch, self)
            operation = _CONVERSIONS.get((self.mode, mode))
            if (
                operation
                and pixels.converting.holds
                and _is_worthwhile(self)
                and (core := core_of(self)) is not None
                and "transparency" not in self.info
            ):
                fetch.counts[b"samples_color"] += 1
                new = self._new(pixels.recolor(operation, mode, core))
                return checked(pixels.converting, new, lambda: stock(self, mode))
        return stock(self, *arguments, **options)

    return convert


PATCHES = [
    scope.Patch(Image.Image, "resize", _wrap_resize),
    scope.Patch(Image.Image, "convert", _wrap_convert),
    scope.Patch(Image, "blend", _wrap_blend),
]

"""RandomResizedCrop; and for a small image, as in CIFAR-10, RandomCrop and RandomHorizontalFlip.

Nearly all of their time is Python. These make the same draws and the same C calls, with less of it.
Each gets the transform and the image, and returns None before any draw if it cannot. Only the first
may get a Deferred image.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from PIL import Image, ImageOps
from torchvision import transforms

from ..signals import suppress_own
from . import pillow, pixels
from .deferred import Deferred, finish
from .proof import Proof, Unpatched, is_torch_plain
from .scope import Fetch

_MAX_PADDING = 100
_PADDING_KEEPS_INFO = pixels.VERSION >= (13, 1)
_FLIP_LEFT_RIGHT = 0
_CROP_TRIES = 10
_FILTERS = {
    transforms.InterpolationMode.BILINEAR: pixels.BILINEAR,
    transforms.InterpolationMode.BICUBIC: pixels.BICUBIC,
}
_is_expand_unpatched, _is_new_unpatched = Unpatched(ImageOps, "expand"), Unpatched(Image, "new")


@functools.lru_cache
def _logarithms(*numbers: float) -> Any:
    return torch.tensor(numbers).log().tolist()


def _draw_box(crop: Any, width: int, height: int, draw: Any, **generator: Any) -> tuple[int, ...]:
    """Its left, top, width and height. `draw` is a tensor for one number."""
    logarithms = _logarithms(*crop.ratio)
    for _ in range(_CROP_TRIES):
        area = width * height * draw.uniform_(*crop.scale, **generator).item()
        ratio = draw.uniform_(*logarithms, **generator).exp_().item()
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < across <= width and 0 < down <= height:
            top = torch.randint(0, height - down + 1, size=(1,), **generator).item()
            left = torch.randint(0, width - across + 1, size=(1,), **generator).item()
            return left, top, across, down
    least, most = crop.ratio  # the largest box within them, in the middle
    across = round(height * most) if width / height > most else width
    down = round(width / least) if width / height < least else height
    return (width - across) // 2, (height - down) // 2, across, down


def _resized_crop(crop: Any, image: Any, **generator: Any) -> Any:
    scale, ratio, size, draw = crop.scale, crop.ratio, crop.size, torch.empty(1)
    width, height = image.size
    if not (
        {type(scale), type(ratio), type(size)} <= {tuple, list}
        and len(scale) == len(ratio) == len(size) == 2
        and {*map(type, (*scale, *ratio))} <= {int, float}
        and type(size[0]) is type(size[1]) is int
        and 0 < ratio[0] <= ratio[1]
        and type(crop.interpolation) is transforms.InterpolationMode
        and (number := _FILTERS.get(crop.interpolation))
        and crop.antialias is not False  # that gets a warning
        and 0 < width * height <= (Image.MAX_IMAGE_PIXELS or math.inf)
        and draw.is_cpu
        and draw.dtype is torch.float32
    ):
        return None
    left, top, across, down = _draw_box(crop, width, height, draw, **generator)
    return image.crop((left, top, left + across, top + down)).resize((size[1], size[0]), number)


def _crop(crop: Any, image: Any, **generator: Any) -> Any:
    padding, fill, (height, width), core = crop.padding, crop.fill, crop.size, image.im
    if not (
        type(padding) is type(fill) is type(height) is type(width) is int
        and 0 < padding <= _MAX_PADDING
        and 0 <= fill <= 255
        and crop.padding_mode == "constant"
        and "transparency" not in image.info  # Pillow 13.0's padding keeps only this key
        and 0 < width <= core.size[0]
        and 0 < height <= core.size[1]
        and (Image.MAX_IMAGE_PIXELS is None or width * height <= Image.MAX_IMAGE_PIXELS)
        and _is_expand_unpatched()
        and _is_new_unpatched()
    ):
        return None
    right, bottom = core.size[0] + padding, core.size[1] + padding
    color = fill if core.mode == "L" else (fill, fill, fill)
    padded = Image.core.fill(core.mode, (right + padding, bottom + padding), color)
    padded.paste(core, (padding, padding, right, bottom))
    top = torch.randint(0, bottom + padding - height + 1, size=(1,), **generator).item()
    left = torch.randint(0, right + padding - width + 1, size=(1,), **generator).item()
    result = image._new(padded.crop((left, top, left + width, top + height)))
    if not _PADDING_KEEPS_INFO:
        result.info = {}
    return result


def _flip(flip: Any, image: Any, **generator: Any) -> Any:
    if flip.p != 0.5:  # stock rounds it to the draw's precision
        return None
    is_flipped = torch.rand(1, **generator).item() < 0.5
    return image._new(image.im.transpose(_FLIP_LEFT_RIGHT)) if is_flipped else image


STEPS: dict[Any, tuple[Any, Proof]] = {
    transforms.RandomResizedCrop: (_resized_crop, Proof("torchvision's RandomResizedCrop")),
    transforms.RandomCrop: (_crop, Proof("torchvision's RandomCrop")),
    transforms.RandomHorizontalFlip: (_flip, Proof("torchvision's RandomHorizontalFlip")),
}


def apply(fetch: Fetch, transform: Any, image: Any) -> Any:
    step, proof = STEPS[type(transform)]
    is_fit = type(image) is Deferred or (
        type(image) is Image.Image
        and image.mode in pillow.MODES
        and not image.palette
        and pillow.core_of(image) is not None
    )
    if not (is_fit and proof.holds and is_torch_plain()):
        return transform(image)
    if proof.is_due():
        image = finish(image)
        # The check draws from a copy, so that the program's generator moves only as on stock.
        twin = torch.Generator()
        twin.set_state(torch.get_rng_state())
        expected, is_same = transform(image), False
        with suppress_own(Exception):  # as where draws are made on the GPU by default
            result = step(transform, image, generator=twin)
            is_same = result is None or (
                pillow.facts(result) == pillow.facts(expected)
                and torch.equal(twin.get_state(), torch.get_rng_state())
            )
        proof.check(is_same)
        return expected
    result = step(transform, image)
    if result is None:
        return transform(image)
    if step is _crop:
        fetch.counts[b"samples_crop"] += 1
    return result

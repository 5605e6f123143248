"""RandomCrop and RandomHorizontalFlip of a small image, as in CIFAR-10's usual recipe.

Nearly all of their time is Python. These make the same draws and the same C calls, with less of it.
Each gets the transform, the image and its core, and returns None before any draw if it cannot.
"""

from __future__ import annotations

from typing import Any

import torch
from PIL import Image, ImageOps
from torchvision import transforms

from ..signals import suppress_own
from . import pillow
from .proof import Proof, Unpatched, is_torch_plain
from .scope import Fetch

_MAX_PADDING = 100
_FLIP_LEFT_RIGHT = 0
_is_expand_unpatched, _is_new_unpatched = Unpatched(ImageOps, "expand"), Unpatched(Image, "new")


def _crop(crop: Any, image: Any, core: Any, **generator: Any) -> Any:
    padding, fill, (height, width) = crop.padding, crop.fill, crop.size
    if not (
        type(padding) is type(fill) is type(height) is type(width) is int
        and 0 < padding <= _MAX_PADDING
        and 0 <= fill <= 255
        and crop.padding_mode == "constant"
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
    result.info = {}
    return result


def _flip(flip: Any, image: Any, core: Any, **generator: Any) -> Any:
    if flip.p != 0.5:  # stock rounds it to the draw's precision
        return None
    is_flipped = torch.rand(1, **generator).item() < 0.5
    return image._new(core.transpose(_FLIP_LEFT_RIGHT)) if is_flipped else image


STEPS: dict[Any, tuple[Any, Proof]] = {
    transforms.RandomCrop: (_crop, Proof("torchvision's RandomCrop")),
    transforms.RandomHorizontalFlip: (_flip, Proof("torchvision's RandomHorizontalFlip")),
}


def apply(fetch: Fetch, transform: Any, image: Any) -> Any:
    step, proof = STEPS[type(transform)]
    is_fit = type(image) is Image.Image and image.mode in pillow.MODES and not image.palette
    core = pillow.core_of(image) if is_fit and proof.holds and is_torch_plain() else None
    if core is None:
        return transform(image)
    if proof.is_due():
        # The check draws from a copy, so that the program's generator moves only as on stock.
        twin = torch.Generator()
        twin.set_state(torch.get_rng_state())
        expected, is_same = transform(image), False
        with suppress_own(Exception):  # as where draws are made on the GPU by default
            result = step(transform, image, core, generator=twin)
            is_same = result is None or (
                pillow.facts(result) == pillow.facts(expected)
                and torch.equal(twin.get_state(), torch.get_rng_state())
            )
        proof.check(is_same)
        return expected
    result = step(transform, image, core)
    if result is None:
        return transform(image)
    if step is _crop:
        fetch.counts[b"samples_crop"] += 1
    return result

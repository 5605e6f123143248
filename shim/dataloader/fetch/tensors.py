"""From an image to a normalised tensor in one pass.

What a run of transforms such as ToTensor and Normalize does is learnt from the transforms
themselves: they are given an image with every value in every channel, and the C has to match them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from ..bridge import without_gil
from ..signals import suppress_own
from . import pillow, pixels
from .batches import values_of
from .deferred import Deferred, finish
from .native import RENDER, whole
from .proof import Proof, is_torch_plain
from .scope import Fetch

Run = Sequence[Any]  # of transforms
Shape = tuple[int, int, int]  # channels, height, width

_MAX_CONVERSIONS = 64  # a program that normalises each sample by other numbers gains nothing
# 257 / 65536 times a byte is exact, so these two parts give v1's division by 255. v2 multiplies.
_SCALES = (257 / 65536, 1 / 255 - 257 / 65536), (1 / 255, 0.0)
_NUMBERS = frozenset((float, int, np.float32, np.float64))
_CPU = torch.device("cpu")


class Conversion(NamedTuple):
    formula: tuple[float, ...]  # struct formula
    is_interleaved: bool  # the channels' stride is 1
    kind: type
    proof: Proof

    def describe(self, image: Any, shape: Shape, address: int) -> bytes:
        """A `struct render`."""
        channels, height, width = shape
        to = 0, address, *self.formula
        interleaves = self.is_interleaved and channels == 3
        if type(image) is Deferred:
            return pixels.describe(
                image.core, image.x, image.y, image.filter_number, to, interleaves
            )
        x, y = whole(width), whole(height)
        if type(image) is np.ndarray:
            return RENDER.pack(0, image.ctypes.data, *to, *x, *y, channels, 0, 0, interleaves)
        return pixels.describe(image.im, x, y, 0, to, interleaves)

    def apply(self, image: Any, shape: Shape) -> Any:
        """None if the C cannot do it."""
        channels, height, width = shape
        strides = (
            (1, width * channels, channels) if self.is_interleaved else (height * width, width, 1)
        )
        tensor = torch.empty_strided(shape, strides, dtype=torch.float32, device=_CPU)
        if not without_gil.render(self.describe(image, shape, tensor.data_ptr())):
            return None
        return tensor if self.kind is torch.Tensor else tensor.as_subclass(self.kind)


_conversions: dict[object, Conversion | None] = {}
is_running_stock = False  # then the patched to_tensor takes no shortcut


def _shape_of(image: Any) -> Shape | None:
    """Of the tensor, if the C can read the image."""
    if type(image) is np.ndarray:
        is_image = image.ndim == 2 or image.shape[2:] == (3,)
        if not (is_image and image.dtype == np.uint8 and image.flags.carray):
            return None
        return 3 if image.ndim == 3 else 1, image.shape[0], image.shape[1]
    if type(image) is Deferred:
        core = image.core if image.has_core() else None
    else:
        core = (
            pillow.core_of(image) if pillow.is_plain(image) and image.mode in pillow.MODES else None
        )
    if core is None:
        return None
    width, height = image.size
    return 1 if core.mode == "L" else 3, height, width


def _numbers(values: Any) -> tuple[Any, ...]:
    kind = type(values)
    if kind is not list and kind is not tuple:
        is_array = kind is np.ndarray or (kind is torch.Tensor and not values.requires_grad)
        values = values.tolist() if is_array and values.ndim == 1 else (values,)
    return tuple(values) if _NUMBERS.issuperset(map(type, values)) else ()


def _settings(transform: Any) -> object:
    """All that decides its result's values and strides."""
    found = transform.__dict__
    if "mean" in found:
        mean, std, is_in_place = found["mean"], found.get("std"), bool(found.get("inplace"))
        return type(transform), type(mean), type(std), _numbers(mean), _numbers(std), is_in_place
    if "dtype" in found:
        return type(transform), found["dtype"] is torch.float32, bool(found.get("scale"))
    return type(transform)


def _as_stock(run: Run, image: Any) -> Any:
    global is_running_stock
    try:
        is_running_stock = True
        for transform in run:
            image = transform(image)
        return image
    finally:
        is_running_stock = False


def _facts(tensor: Any) -> object:
    return type(tensor), tensor.dtype, tensor.shape, tensor.stride(), values_of(tensor)


def _learn(run: Run, is_array: bool, channels: int) -> Conversion | None:
    mean, deviation = (0.0,) * 3, (1.0,) * 3
    for transform in run:
        if vars(transform).get("dtype", torch.float32) is not torch.float32:
            return None
        if type(run[0]).__name__ == "ToImage" and ".v2." not in transform.__module__:
            return None  # the result's type would follow tv_tensors.set_return_type
        if "mean" in vars(transform):
            mean, deviation = (_numbers(transform.mean) * 3)[:3], (_numbers(transform.std) * 3)[:3]
    every_value = (np.arange(256)[:, None] + np.arange(channels) * 85).astype(np.uint8)
    array = every_value.reshape(8, 32, channels).squeeze()
    image = array if is_array else Image.fromarray(array)
    expected = _as_stock(run, image)
    for scale in _SCALES:
        proof = Proof("torchvision's conversion to a tensor")
        conversion = Conversion(
            (*scale, *mean, *deviation), expected.stride(0) == 1, type(expected), proof
        )
        if _facts(conversion.apply(image, (channels, 8, 32))) == _facts(expected):
            return conversion
    return None


def convert(fetch: Fetch, run: Run, is_private: bool, image: Any) -> Any:
    """What the transforms of `run` return. If it is private, it goes straight to collating."""
    shape = _shape_of(image) if is_torch_plain() else None
    if shape is None or shape[1] < 2 or shape[2] < 2:  # a side of 1 leaves its stride open
        return _as_stock(run, finish(image))
    is_array, is_deferred = type(image) is np.ndarray, type(image) is Deferred
    key = is_array, shape[0], torch.get_default_dtype(), *map(_settings, run)
    conversion = _conversions.get(key)
    if conversion is None or not conversion.proof.holds:
        expected = _as_stock(run, finish(image))  # first, for its errors
        if conversion is None and len(_conversions) < _MAX_CONVERSIONS and key not in _conversions:
            _conversions[key] = None
            with suppress_own(Exception):
                _conversions[key] = _learn(run, is_array, shape[0])
        return expected

    is_due, tensor = conversion.proof.is_due(), None
    if is_private and is_deferred and not is_due:
        tensor = _into_batch(fetch, conversion, run, image, shape)
    if tensor is None and (tensor := conversion.apply(image, shape)) is None:
        return _as_stock(run, finish(image))
    fetch.counts[b"samples_to_tensor"] += 1
    if is_deferred and image.filter_number:
        fetch.counts[b"samples_resize"] += 1
    if is_due:
        expected = _as_stock(run, image.finish_as_stock() if is_deferred else image)
        conversion.proof.check(_facts(tensor) == _facts(expected))
        return expected
    return tensor


def _into_batch(
    fetch: Fetch, conversion: Conversion, run: Run, image: Deferred, shape: Shape
) -> Any:
    """The sample's place in the batch, which may be filled only later: see folders.py."""
    is_row_major = conversion.kind is torch.Tensor and not conversion.is_interleaved
    place = fetch.batches.place(0, shape, torch.float32) if is_row_major else None
    if place is not None:

        def redo() -> None:
            place.copy_(_as_stock(run, image.finish_as_stock()))

        fetch.read_ahead.window.render(conversion.describe(image, shape, place.data_ptr()), redo)
    return place

"""torchvision's Compose, v1 and v2, with neighbouring transforms done in one pass.

Compose's own loop runs, over other steps. A transform that is not known gets a real image.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, Callable

import torch
from PIL import Image
from torch.nn.modules import module as modules
from torchvision.transforms import functional, transforms

from . import draws, pillow, scope, tensors
from .deferred import defer, finish
from .proof import Unpatched, known_version

# What a transform does: only crops, resizes, flips or pads; makes a tensor; changes each value.
GEOMETRY, TO_TENSOR, VALUES = range(1, 4)
_V1, _V2 = "torchvision.transforms.transforms", "torchvision.transforms.v2."
_CROPS = "Resize CenterCrop RandomResizedCrop RandomHorizontalFlip RandomVerticalFlip"
_ROLES = {
    (module, name): role
    for module, role, names in (
        (_V1, GEOMETRY, _CROPS + " RandomCrop"),  # v2's chooses its fill by the image's class
        (_V1, TO_TENSOR, "ToTensor PILToTensor"),
        (_V1, VALUES, "ConvertImageDtype Normalize"),
        (_V2 + "_geometry", GEOMETRY, _CROPS),
        (_V2 + "_type_conversion", TO_TENSOR, "ToImage PILToTensor"),
        (_V2 + "_deprecated", TO_TENSOR, "ToTensor"),
        (_V2 + "_misc", VALUES, "ToDtype ConvertImageDtype Normalize"),
        ("timm.data.transforms", GEOMETRY, "RandomResizedCropAndInterpolation"),
        ("timm.data.transforms", TO_TENSOR, "MaybeToTensor"),
    )
    for name in names.split()
}
_MAX_SMALL_PIXELS = 64 * 64  # up to here, Pillow's own passes cost less than deferring them
_METHODS = "__call__ _call_impl forward get_params make_params _get_params transform _transform"
_OVERRIDES = (*_METHODS.split()[1:], "_compiled_call_impl")
_FUNCTIONS = (
    "get_dimensions get_image_size crop center_crop resize resized_crop pad hflip vflip "
    "horizontal_flip vertical_flip to_tensor pil_to_tensor to_image to_dtype convert_image_dtype "
    "normalize"
)

_are_unpatched = [
    pillow.is_unpatched,
    Unpatched(functional, _FUNCTIONS),
    Unpatched(functional.F_pil, _FUNCTIONS),
    Unpatched(functional.F_t, "normalize convert_image_dtype"),
]
_known: dict[type, tuple[int, Unpatched]] = {}
_is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)


def _role_of(transform: Any) -> int:
    """0 if it is unknown, or if anyone would notice that it is skipped."""
    kind = type(transform)
    if kind not in _known:
        role = _ROLES.get((kind.__module__, kind.__name__))
        if not role or not known_version(sys.modules[kind.__module__.partition(".")[0]]):
            return 0
        _known[kind] = role, Unpatched(kind, _METHODS)
    role, is_unpatched = _known[kind]
    found = transform.__dict__
    is_hooked = found.get("_forward_hooks") or found.get("_forward_pre_hooks")
    return role if not is_hooked and found.keys().isdisjoint(_OVERRIDES) and is_unpatched() else 0


def _are_libraries_plain() -> bool:
    for is_unpatched in _are_unpatched:
        if not is_unpatched():
            return False
    return not (modules._global_forward_hooks or modules._global_forward_pre_hooks)


def is_all_known(compose: Any) -> bool:
    """Whether it runs only library code, and ends with a tensor."""
    if type(compose) is not transforms.Compose or type(compose.transforms) is not list:
        return False
    roles = [*map(_role_of, compose.transforms)]
    return (
        all(roles)
        and roles == sorted(roles)
        and roles.count(TO_TENSOR) == 1
        and _are_libraries_plain()
    )


def _steps(
    fetch: scope.Fetch, given: Any, is_small: bool, is_private: bool
) -> Iterator[Callable[[Any], Any]]:
    """Looks at each transform only when its turn has come: one before it may change it."""
    index, is_checked, may_be_deferred = 0, False, False
    while index < len(given):
        transform, start = given[index], index
        index += 1
        role = _role_of(transform)
        is_checked = role in (GEOMETRY, TO_TENSOR) and (is_checked or _are_libraries_plain())
        if not is_checked:
            yield from (finish, transform) if may_be_deferred else (transform,)
            may_be_deferred = False
        elif role == TO_TENSOR:
            while index < len(given) and _role_of(given[index]) == VALUES:
                index += 1
            run = given[start:index]
            yield partial(tensors.convert, fetch, run, is_private and index == len(given))
            may_be_deferred = False
        elif is_small:
            has_step = type(transform) in draws.STEPS
            yield partial(draws.apply, fetch, transform) if has_step else transform
        else:
            may_be_deferred = True
            yield defer
            if type(transform) is transforms.RandomResizedCrop:
                yield partial(draws.apply, fetch, transform)
            else:
                yield getattr(transform, "forward", transform)  # it has no hooks
    if may_be_deferred:
        yield finish


def _wrap_compose(stock: Any) -> Any:
    def compose(self: Any, *inputs: Any, **options: Any) -> Any:
        fetch = None if _is_compiling() or len(inputs) != 1 else scope.current()
        if fetch and type(given := vars(self).get("transforms")) in (list, tuple) and given:
            width, height = inputs[0].size if type(inputs[0]) is Image.Image else (0, 0)
            is_small = 0 < width * height <= _MAX_SMALL_PIXELS
            steps = _steps(fetch, given, is_small, scope.is_private_call(fetch))
            self = SimpleNamespace(transforms=steps)
        return stock(self, *inputs, **options)

    return compose


def _wrap_to_tensor(stock: Any) -> Any:
    def to_tensor(pic: Any) -> Any:
        fetch = None if _is_compiling() else scope.current()
        if fetch and not tensors.is_running_stock and _are_libraries_plain():
            return tensors.convert(fetch, (stock,), False, pic)
        return stock(pic)

    return to_tensor


# A further reference to a Compose's method means only that another thread is in it.
PATCHES = [
    scope.Patch(transforms.Compose, "__call__", _wrap_compose, math.inf),
    scope.Patch(functional, "to_tensor", _wrap_to_tensor),
]


def patches_for_v2(package: Any) -> list[scope.Patch]:
    _are_unpatched.append(Unpatched(package.functional, _FUNCTIONS))
    return [scope.Patch(package.Compose, "forward", _wrap_compose, math.inf)]

"""The shortcuts for the image libraries that the program has imported. None is imported for it."""

from __future__ import annotations

import sys
from typing import Any, Callable

from ..signals import suppress_own
from . import batches, read_ahead, scope
from .proof import known_version

patches: list[scope.Patch] = [*batches.PATCHES]
is_private: Callable[[Any], bool] = lambda dataset: False  # noqa: E731


def _add_pillow(_: Any) -> None:
    from . import pixels

    if pixels.prove():
        from . import decoders, pillow

        patches.extend(pillow.PATCHES + decoders.PATCHES)
        read_ahead.decoders[type(None)] = decoders.start
        _awaited["torchvision.datasets.folder"] = _add_torchvision


def _add_torchvision(_: Any) -> None:
    global is_private
    if known_version(sys.modules["torchvision"]):
        from . import compose, folders

        patches.extend(compose.PATCHES)
        is_private = folders.is_private
        _awaited["torchvision.transforms.v2"] = lambda v2: patches.extend(
            compose.patches_for_v2(v2)
        )


def _add_opencv(cv2: Any) -> None:
    if known_version(cv2):
        from . import opencv

        patches.extend(opencv.PATCHES)
        read_ahead.decoders[int] = opencv.start


_awaited: dict[str, Callable[[Any], None]] = {"PIL.Image": _add_pillow, "cv2": _add_opencv}


def _is_imported(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return spec is not None and not getattr(spec, "_initializing", False)


def look() -> None:
    """Also before workers are forked, so that they inherit the proofs."""
    while name := next(filter(_is_imported, filter(sys.modules.__contains__, [*_awaited])), None):
        with suppress_own(Exception):
            _awaited.pop(name)(sys.modules[name])

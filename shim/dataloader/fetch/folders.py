"""torchvision's ImageFolder with only known transforms, whose fetch is private.

No code of the program's runs between the opening of a file and the finished batch, so nobody can
see a sample. The decoded pixels are then used where they lie, and each tensor is written straight
into the batch, by another thread if there is one. `is_private` in scope.Fetch says so.
"""

from __future__ import annotations

from typing import Any

import torchvision
from PIL import Image
from torchvision.datasets import folder

from .compose import is_all_known
from .proof import Unpatched

_are_unpatched = (
    Unpatched(folder.ImageFolder, "__getitem__"),
    Unpatched(folder, "default_loader pil_loader"),
    Unpatched(Image, "open"),
    Unpatched(torchvision.transforms.Compose, "__call__"),
)


def is_private(dataset: Any) -> bool:
    return (
        type(dataset) is folder.ImageFolder
        and type(dataset.samples) is list
        and (dataset.loader is folder.default_loader or dataset.loader is folder.pil_loader)
        and torchvision.get_image_backend() == "PIL"
        and dataset.target_transform is None
        and is_all_known(dataset.transform)
        and all(is_unpatched() for is_unpatched in _are_unpatched)
    )

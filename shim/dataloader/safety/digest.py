"""Checksums by which batches are compared between fetches and between processes."""

from __future__ import annotations

import contextlib
import enum
import io
import sys
import zlib
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch

from .. import native
from ..code import is_users


def is_array(thing: object) -> bool:
    return issubclass(type(thing), getattr(sys.modules.get("numpy"), "ndarray", ()))


def checksum(tensor: Any) -> int:
    """Of its values; 0 if they are not plain bytes in host memory."""
    with torch._C.DisableTorchFunction():
        if not tensor.is_cpu or tensor.layout is not torch.strided or tensor.is_nested:
            return 0
        dense = tensor if tensor.is_contiguous() else tensor.detach().contiguous()
        size = dense.numel() * dense.element_size() if dense.data_ptr() else 0
        return zlib.crc32(native.view(dense.data_ptr(), size), hash(dense.shape)) if size else 0


class Digest(ForkingPickler):
    """Pickles as a worker would, but with checksums for what may or may not be one object."""

    def __init__(self, thing: object) -> None:
        file = io.BytesIO()
        super().__init__(file)
        self.changeable: dict[int, object] = {}  # the parts that a loop could change, by address
        self.dump(thing)
        self.value = zlib.crc32(file.getbuffer())

    def persistent_id(self, thing: Any) -> int | None:
        kind = type(thing)
        if kind is str or kind is bytes:
            return zlib.crc32(thing.encode(errors="surrogatepass") if kind is str else thing)
        if issubclass(kind, torch.Tensor):
            with contextlib.suppress(RuntimeError):  # it has no storage
                self.changeable[thing.untyped_storage()._cdata] = thing
            return checksum(thing)
        if is_array(thing) and thing.flags.writeable:
            owner = thing if thing.base is None else thing.base
            self.changeable[id(owner)] = owner
        elif kind in (dict, list, set) or (
            kind.__dictoffset__ and is_users(kind) and not issubclass(kind, enum.Enum)
        ):
            self.changeable[id(thing)] = thing
        return None

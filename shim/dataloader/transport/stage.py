"""The one place that pins a worker's batch: the copy threads fill PyTorch's pinned memory.

PyTorch still walks the batch, and calls any pin_memory() method that it finds there. A function
mode, which holds for the pinning thread alone, catches each Tensor.pin_memory() on the way.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, has_torch_function
from torch.utils.data._utils import pin_memory as stock_pinning

from ..bridge import without_gil
from ..code import is_users
from ..signals import suppress_own
from ..state import Entry
from . import ahead

_SMALL = 32 << 10  # bytes: PyTorch's own copy is as fast
_CALL = compile("function(*arguments, **options)", "<feedshim>/transport/stage.py", "eval")

_arrived = threading.local()
_pin_as_stock = stock_pinning.pin_memory


def _fills_its_memory(tensor: Any) -> bool:
    """Whether the elements, in some order of the dimensions, lie end to end."""
    step = 1
    for stride, length in sorted(zip(tensor.stride(), tensor.shape)):
        if length > 1 and stride != step:
            return False
        step *= length
    return True


def _is_plain_bytes(tensor: Any) -> bool:
    return bool(
        type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.requires_grad)
        and tensor.numel() * tensor.element_size() > _SMALL
        and not (tensor.is_conj() or tensor.is_neg() or any(getattr(tensor, "names", ())))
        and _fills_its_memory(tensor)
        and tensor.is_shared()  # so it is a worker's, and not filled on demand
        and not tensor.is_pinned()  # a dataset may register its shared memory with CUDA
    )


class _ThreadedPinning(TorchFunctionMode):
    def __init__(self, entry: Entry) -> None:
        super().__init__()
        self._entry = entry
        self.filled: list[Any] = []  # the pinned storages

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        if getattr(function, "__name__", "") == "pin_memory" and arguments:
            tensor, devices = arguments[0], [*arguments[1:], *options.values()]
            if has_torch_function((tensor,)):
                with self:  # a subclass has its say first, and then calls the function again
                    return tensor.__torch_function__(function, types, arguments, options)
            if devices in ([], [None], ["cuda"]) and _is_plain_bytes(tensor):
                return self._pin(tensor)
        # In the caller's module, by which a warning from PyTorch's C++ is filtered.
        scope = {"function": function, "arguments": arguments, "options": options}
        return eval(_CALL, sys._getframe(1).f_globals, scope)

    def _pin(self, tensor: Any) -> Any:
        size = tensor.numel() * tensor.element_size()
        pinned = torch.empty(0, dtype=tensor.dtype, device="cpu", pin_memory=True)
        # With deterministic algorithms, PyTorch fills a new tensor with NaN, but not a new storage.
        storage = pinned.untyped_storage().resize_(size)
        without_gil.ahead_fill(storage.data_ptr(), tensor.data_ptr(), size)
        self.filled.append(storage)
        self._entry.add(b"pinned_bytes", size)
        return pinned.set_(storage, 0, tensor.shape, tensor.stride())


def expect(entry: Entry, largest_storage: int) -> None:
    """The next batch that this thread pins has come from a worker."""
    _arrived.batch = entry, largest_storage


def pin(batch: Any, entry: Entry) -> Any:
    """For a batch that another thread has received."""
    expect(entry, sys.maxsize)
    try:
        return stock_pinning.pin_memory(batch)
    finally:
        vars(_arrived).clear()


def _keeps_to_itself(kind: type) -> bool:
    """The program's own code might show a pinned tensor to a kernel before the hand-over."""
    with suppress_own(Exception):
        is_named_tuple = kind.__bases__ == (tuple,) and "_fields" in vars(kind)
        is_rebuilt = issubclass(kind, (Mapping, Sequence)) and not is_named_tuple
        has_a_say = any({"pin_memory", "__getattr__"} & {*vars(base)} for base in kind.__mro__)
        return not ((is_rebuilt or has_a_say) and is_users(kind))
    return False


@functools.wraps(_pin_as_stock)
def _pin_memory(data: Any, *arguments: Any, **options: Any) -> Any:
    """PyTorch calls it for the batch, and then for each part."""
    entry, largest_storage = vars(_arrived).pop("batch", (None, 0))
    if entry is None:
        vars(_arrived).get("kinds", {})[id(type(data))] = type(data)
        return _pin_as_stock(data, *arguments, **options)
    start_ns = time.perf_counter_ns()
    kinds = _arrived.kinds = {id(type(data)): type(data)}
    mode = _ThreadedPinning(entry)
    with mode if largest_storage > _SMALL else contextlib.nullcontext():
        pinned = _pin_as_stock(data, *arguments, **options)
    is_unseen = mode.filled and all(map(_keeps_to_itself, kinds.values()))
    ahead.note(mode.filled if is_unseen else [], is_pinned=True)
    entry.add(b"pin_s", time.perf_counter_ns() - start_ns)
    return pinned


stock_pinning.pin_memory = _pin_memory

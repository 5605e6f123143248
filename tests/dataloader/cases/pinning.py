"""Loaders with pin_memory=True: on a GPU, or with a stand-in for the pinned allocation."""

import pinning_stand_in
import torch
from case_support import Numbered, describe, drain, seed_everything
from random_programs import tensors_in
from structures import Box, Pair, tagged
from torch.utils.data import DataLoader, default_collate
from torch.utils.data._utils import pin_memory as stock_pinning

SAMPLE = 300_001  # floats: two are enough for the copy threads, and end in no whole cache line


class PinsItself(Box):
    def pin_memory(self):
        self.content = [self.content[0].pin_memory(), self.content[1]]
        return self


class FailsToPin(Box):
    def pin_memory(self):
        raise KeyError("cannot pin")


class Unwraps(torch.Tensor):
    """As torchvision's images: an operation gives a plain tensor."""

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        with torch._C.DisableTorchFunctionSubclass():
            return function(*arguments, **options or {})


def layouts(samples):
    batch = default_collate(samples)
    images = torch.rand(2, 3, 200, 301).to(memory_format=torch.channels_last)
    return [batch.t(), batch[1], images, images.to(torch.bfloat16), batch > 3]


# With the bytes of a batch that the copy threads should pin.
COLLATES = {
    "default": (default_collate, 8 * SAMPLE),
    "nested": (lambda s: {"a": Pair(s[0], "text"), "b": [s[1], torch.arange(3)]}, 8 * SAMPLE),
    "own_method": (PinsItself, 4 * SAMPLE),
    "layouts": (layouts, 14 * SAMPLE + 6 * 361_200),
    "subclasses": (lambda s: [tagged(s[0]), s[1].as_subclass(Unwraps)], 8 * SAMPLE),
    "left_to_pytorch": (lambda s: [s[0][::2], torch.arange(9), Box(s[0])], 0),
}


def _start(on_gpu):
    if on_gpu:
        torch.cuda.init()
    else:
        pinning_stand_in.install()
    seed_everything()


def _look(batch):
    """Storages with gaps have no defined bytes there, so this takes the elements and strides."""
    return [
        type(batch).__name__,
        [
            [
                [type(each).__name__, describe(each.clone())],
                each.stride(),
                pinning_stand_in.is_pinned(each),
            ]
            for each in tensors_in(batch)
        ],
    ]


def pinned_batches(on_gpu):
    _start(on_gpu)
    seen, expected_bytes = {}, 0
    for name, (collate, size) in COLLATES.items():
        loader = DataLoader(
            Numbered(8, SAMPLE), 2, num_workers=1, collate_fn=collate, pin_memory=True
        )
        seen[name] = [_look(batch) for batch in loader]
        expected_bytes += size * len(loader)
    return {"seen": seen, "bytes": expected_bytes}


def fills_while_pinning(on_gpu):
    """With deterministic algorithms, PyTorch fills every new tensor. Returns the sizes of the
    pinned ones that Python asked for."""
    _start(on_gpu)
    torch.use_deterministic_algorithms(True)
    sizes = []

    def noting(make):
        def noted(*arguments, **options):
            tensor = make(*arguments, **options)
            sizes.extend([tensor.numel()] if options.get("pin_memory") else [])
            return tensor

        return noted

    torch.empty, torch.empty_strided = noting(torch.empty), noting(torch.empty_strided)
    loader = DataLoader(Numbered(4, SAMPLE), 2, num_workers=1, pin_memory=True)
    return [[batch.sum(1).tolist() for batch in loader], sizes]


def error_in_own_method():
    _start(False)
    loader = DataLoader(Numbered(4), 2, num_workers=1, collate_fn=FailsToPin, pin_memory=True)
    iterator, errors = iter(loader), []
    for _ in range(2):
        try:
            next(iterator)
        except KeyError as error:
            errors.append(str(error).strip().splitlines()[-1])
    return errors


def program_replaces_the_pinning_function():
    _start(False)
    stock_pinning.pin_memory = lambda data, *_: data + 1 if torch.is_tensor(data) else data
    return drain(DataLoader(Numbered(), 2, num_workers=1, pin_memory=True))


def uploads_behind_a_busy_gpu():
    """Each batch is dropped while its upload is still queued."""
    _start(True)
    loader = DataLoader(Numbered(200, 1 << 20), 4, num_workers=4, pin_memory=True)
    on_device = []
    for batch in loader:
        torch.cuda._sleep(20_000_000)
        on_device.append(batch.to("cuda", non_blocking=True))
    return [[each.amin(1).tolist(), each.amax(1).tolist()] for each in on_device]

"""Batches of every shape and kind, each made by a collate function of the program's."""

import collections
import dataclasses
import functools

import numpy as np
import torch
from case_support import Numbered, describe, drain, seed_everything
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import DataLoader, default_collate
from torch.utils.data._utils.collate import collate_tensor_fn, default_collate_fn_map

Pair = collections.namedtuple("Pair", "left right")
DTYPES = (torch.bool, torch.uint8, torch.int64, torch.bfloat16, torch.float64, torch.complex64)


class Tagged(torch.Tensor):
    pass


@dataclasses.dataclass
class Box:
    content: object


def tagged(tensor):
    result = tensor.as_subclass(Tagged)
    result.tag = "kept"
    return result


def two_views(samples):
    batch = default_collate(samples)
    return batch[0], batch.t()[3:], batch.view(torch.int32), batch, batch


def odd_samples(samples):
    cubes = [torch.rand(1, 4, 1, len(each) // 4) for each in samples]
    last = [
        torch.rand(2, 4, 2, len(each) // 16).to(memory_format=torch.channels_last)
        for each in samples
    ]
    columns = [each.view(4, -1).t() for each in samples]
    mixed = [samples[0], samples[1].double()]
    scalars = [each[0] for each in samples]
    return [default_collate(each) for each in (cubes, last, columns, mixed, scalars)]


COLLATES = {
    "samples": list,
    "dtypes": lambda s: [default_collate([each.to(dtype) for each in s]) for dtype in DTYPES],
    "strides": lambda s: [torch.stack(s).t(), s[0][5::3], s[1][:1].expand(4, 9)],
    "odd_samples": odd_samples,
    "two_views": two_views,
    "gradients": lambda s: [s[0].requires_grad_(), torch.nn.Parameter(s[1])],
    "subclass": lambda s: [tagged(s[0]), default_collate([tagged(each) for each in s])],
    "containers": lambda s: Box(collections.OrderedDict(a=Pair(s[0], [s[1], "text", None]))),
    "empty": lambda s: [torch.empty(0, 3), s[0][:0], default_collate([torch.empty(0)] * 2), ()],
    "numpy": lambda s: [s[0].numpy(), torch.from_numpy(np.arange(len(s[1]))), b"x" * len(s[0])],
    "sparse": lambda s: (s[0] % 2).to_sparse(),
    "packed": pack_sequence,
    "changed_in_place": lambda s: default_collate(s).mul_(torch.rand(1)),
    "collated_and_dropped": lambda s: default_collate(s) + default_collate(s).flip(0),
    "nothing": lambda s: None,
}
if torch.__version__ < "2.1":  # it cannot send one, and waits for ever
    del COLLATES["sparse"]


def _storages(batch):
    """Which of a flat batch's tensors share a storage, and which are one object."""
    tensors = [each for each in batch if isinstance(each, torch.Tensor) and each.numel()]
    addresses = [each.untyped_storage().data_ptr() for each in tensors]
    identities = [id(each) for each in tensors]
    return [list(map(addresses.index, addresses)), list(map(identities.index, identities))]


def every_structure(size):
    seed_everything()
    names = list(COLLATES) * 3
    upcoming = iter(names)
    loader = DataLoader(
        Numbered(2 * len(names), size),
        2,
        num_workers=1,
        collate_fn=lambda samples: COLLATES[next(upcoming)](samples),
    )
    return [
        [name, describe(batch), _storages(batch) if type(batch) in (list, tuple) else None]
        for name, batch in zip(names, loader)
    ]


def extended_default_collate():
    @functools.wraps(collate_tensor_fn)
    def collate_and_halve(batch, **options):
        return collate_tensor_fn(batch, **options) / 2

    default_collate_fn_map[torch.Tensor] = collate_and_halve
    return drain(DataLoader(Numbered(), 2, num_workers=1))


class TaggedSamples(Numbered):
    def __getitem__(self, index):
        return tagged(super().__getitem__(index))


def subclass_samples(length=24):
    return drain(DataLoader(TaggedSamples(length), 2, num_workers=1))

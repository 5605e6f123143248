"""What cases share. Everything in this folder runs in the Python that has PyTorch."""

import ctypes
import random
import traceback
import warnings
import zlib
from collections.abc import Mapping

import numpy as np
import torch
from torch.utils.data import Dataset

warnings.filterwarnings("ignore", "This DataLoader will create")


def start_cuda():
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0


def seed_everything(seed=0):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def describe_tensor(tensor):
    facts = [type(tensor).__name__, str(tensor.dtype), list(tensor.shape), tensor.requires_grad]
    facts.append(describe(vars(tensor)))
    if tensor.layout is not torch.strided:
        return [*facts, str(tensor.layout), describe(tensor.to_dense())]
    storage = tensor.untyped_storage()
    memory = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
    place = [list(tensor.stride()), tensor.storage_offset(), storage.nbytes()]
    return [*facts, *place, tensor.is_conj(), zlib.crc32(memory)]


def describe(value):
    """JSON that differs if two batches differ in a type, a stride or a bit of a storage."""
    kind = type(value).__name__
    if isinstance(value, torch.Tensor):
        return describe_tensor(value)
    if isinstance(value, np.ndarray):
        return [kind, str(value.dtype), list(value.shape), zlib.crc32(value.tobytes())]
    if isinstance(value, Mapping):
        return [kind, [[repr(key), describe(each)] for key, each in value.items()]]
    if isinstance(value, (list, tuple)):
        return [kind, [describe(each) for each in value]]
    if hasattr(value, "__dict__"):
        return [kind, describe(vars(value))]
    return repr(value)


class Numbered(Dataset):
    """Each sample is `size` floats that all equal its index."""

    def __init__(self, length=24, size=16384):
        self.length, self.size = length, size

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return torch.full((self.size,), float(index))


def drain(batches):
    return [describe(batch) for batch in batches]


def outcome(action):
    """The type of what the action raises, or None."""
    try:
        action()
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # they hold the iterator, in a cycle
        return type(error).__name__
    return None

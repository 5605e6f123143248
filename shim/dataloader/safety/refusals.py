"""Why a loader would get no added workers from the start. Each reason ends with what to do."""

from __future__ import annotations

import io
import multiprocessing
import sys
from typing import Any

from torch.utils.data import IterableDataset, MapDataPipe, dataloader

from ..bridge import library
from .contents import Contents

REPLACED = "another library has replaced PyTorch's iterators; set num_workers yourself"


def find_in_settings(loader: Any, is_auto: bool) -> str | None:
    kinds = dataloader._SingleProcessDataLoaderIter, dataloader._MultiProcessingDataLoaderIter
    if any(kind.__module__ != dataloader.__name__ for kind in kinds):
        return REPLACED
    if isinstance(loader.dataset, (IterableDataset, MapDataPipe)):
        return "it is an IterableDataset or DataPipe; if it shards itself, set num_workers"
    if multiprocessing.current_process().daemon:
        return "a daemonic process may not start workers; start it with daemon=False"
    if is_auto and library.cpu_share() < 2:
        return "the process has only one CPU to itself; give it more"
    return None


def find_in_contents(contents: Contents, has_workers: bool) -> str | None:
    for path, tensor, _ in contents.tensors:
        if tensor.is_cuda:
            return f"{path} is on the GPU; keep it on the CPU, and move the batch in the loop"
    for path, thing, _ in contents.handles:
        if type(thing).__module__ == "multiprocessing.connection":
            return f"a repeated fetch would show in the pipe {path}; set num_workers yourself"
        is_buffered = isinstance(thing, (io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper))
        is_own_file = is_buffered and not thing.closed and thing not in (sys.stdout, sys.stderr)
        if is_own_file and thing.writable() and not has_workers:
            return f"{path} is open for writing; open it inside __getitem__"
    return None

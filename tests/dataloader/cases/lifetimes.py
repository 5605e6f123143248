"""Programs that hold on to a batch, or share memory with the dataset, while more batches come."""

import ctypes
import os
import sys

import torch
from case_support import Numbered, describe, drain, outcome
from torch.utils import dlpack
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

# How to hold a batch without holding the tensor, and how to look at it later.
HOLDERS = {
    "view": (lambda batch: batch[1, 5:], describe),
    "numpy": (lambda batch: batch.numpy()[1], describe),
    "dlpack": (dlpack.to_dlpack, lambda capsule: describe(dlpack.from_dlpack(capsule))),
    "storage": (lambda batch: batch.untyped_storage(), lambda s: describe(torch.empty(0).set_(s))),
    "autograd": (
        lambda batch: (batch * torch.ones(1, requires_grad=True)).grad_fn,
        lambda node: describe(node._saved_self),
    ),
}


def batches(size=16384, **settings):
    return iter(DataLoader(Numbered(40, size), 2, num_workers=1, **settings))


def held_by_other_things():
    iterator = batches()
    held = {name: hold(next(iterator)) for name, (hold, _) in HOLDERS.items()}
    drain(iterator)
    del iterator
    return {name: look(held[name]) for name, (_, look) in HOLDERS.items()}


def forked_while_alive(how):
    iterator = batches(persistent_workers=True)
    batch = next(iterator)
    expected = describe(batch)
    reader, writer = os.pipe()
    child = os.fork() if how == "python" else ctypes.PyDLL(None).fork()
    if child == 0:
        os.read(reader, 1)
        os._exit(describe(batch) != expected)
    del batch
    drain(iterator)
    os.write(writer, b".")
    return os.waitpid(child, 0)[1]


class Rows(Dataset):
    def __init__(self, table):
        self.table = table

    def __len__(self):
        return len(self.table)

    def __getitem__(self, index):
        return self.table[index]


def writes_reach_a_shared_dataset(size):
    table = torch.zeros(6, size).share_memory_()
    for row in DataLoader(Rows(table), batch_size=None, num_workers=2):
        row += 1
    return table.unique().tolist()


def writes_reach_the_workers_dataset(size):
    rows = Rows(torch.zeros(6, size))
    loader = DataLoader(rows, batch_size=None, num_workers=1, persistent_workers=True)
    return [[row.add_(1)[0].item() for row in loader] for _ in range(2)]


def slices_of_a_large_tensor():
    rows = list(DataLoader(Rows(torch.arange(1e6).view(20, -1)), batch_size=None, num_workers=1))
    return [len({row.untyped_storage()._cdata for row in rows}), describe(rows)]


class LooksBack(IterableDataset):
    """Collates by itself, and still reads each batch after it has gone."""

    def __init__(self, size):
        self.size = size

    def __iter__(self):
        arrays = []
        for start in range(0, 24, 2):
            batch = default_collate([Numbered(size=self.size)[start + n] for n in range(2)])
            arrays.append(batch.numpy())
            yield batch, describe(arrays)


def worker_keeps_its_batches(strategy, size):
    torch.multiprocessing.set_sharing_strategy(strategy)
    return drain(DataLoader(LooksBack(size), batch_size=None, num_workers=1))


def _collate_and_fork(samples):
    child = os.fork()
    if child == 0:
        default_collate(samples)
        os._exit(0)
    os.waitpid(child, 0)
    return default_collate(samples)


def worker_forks():
    settings = {"num_workers": 1, "prefetch_factor": 1, "collate_fn": _collate_and_fork}
    return drain(DataLoader(Numbered(20), 2, **settings))


def batch_answers_as_shared(size):
    batch = next(batches(size))
    address = batch.data_ptr()
    return [
        batch.is_shared(),
        batch.share_memory_().data_ptr() == address,
        torch.from_numpy(batch.numpy()).is_shared(),
        outcome(lambda: batch.resize_(10 * size)),
    ]


def dataset_made_from_a_batch(size):
    """Read by collating, which copies it, and by rows, which go back as they are."""
    table = next(iter(DataLoader(Rows(torch.zeros(4, size)), 4, num_workers=1)))
    settings = {"num_workers": 1, "persistent_workers": True}
    loaders = [DataLoader(Rows(table), batch_size, **settings) for batch_size in (2, None)]
    seen = []
    for _ in range(3):
        seen.append([max(int(batch.max()) for batch in loader) for loader in loaders])
        table += 1
    return seen


class NamesItsBatch(IterableDataset):
    def __iter__(self):
        for number in range(20):
            batch = torch.full((8, 4096), number)
            yield batch, batch[1]


def generator_holds_its_batch():
    return drain(DataLoader(NamesItsBatch(), batch_size=None, num_workers=1))


def _pad(samples):
    padded = samples[0].new(samples[0]._typed_storage()._new_shared(2 * 5000)).view(2, -1)
    length = 5000 - 100 * int(samples[0][0])
    padded[:, :length] = torch.stack(samples)[:, :length]
    return padded


def collate_relies_on_zeros():
    return drain(batches(collate_fn=_pad))


def library_asks_for_the_file():
    """PyTorch then moves the storage. An older array must not see the block's next batch."""
    iterator = batches()
    batch = next(iterator)
    array, expected = batch.numpy(), batch.clone()
    descriptor, size = batch.untyped_storage()._share_fd_cpu_()
    drain(iterator)
    return [
        os.pread(descriptor, size, 0) == expected.numpy().tobytes(),
        bool((array == expected.numpy()).all()),
    ]


def finalisers_run_by_the_loop():
    """The files of those that are written in Python."""
    iterator, files = iter(DataLoader(Numbered(200), 1, num_workers=1)), set()

    def note(frame, event, argument):
        if frame.f_code.co_name == "__del__":
            files.add(os.path.basename(frame.f_code.co_filename))

    sys.setprofile(note)
    for _ in range(199):
        next(iterator)
    sys.setprofile(None)
    return sorted(files)

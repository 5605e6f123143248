"""Datasets over files and connections, opened before the fork or by the first fetch."""

import importlib.util
import io
import logging
import mmap
import multiprocessing
import os
import socket
import sqlite3
import sys
from pathlib import Path

import numpy as np
from workers_common import SIZE, Numbers, make_loader, record_epochs

ROW = 4096


class PlainFile:
    def __init__(self):
        Path("rows").write_bytes(b"".join(bytes([index]) * ROW for index in range(SIZE)))

    def open(self, is_writable):
        return open("rows", "r+b" if is_writable else "rb", buffering=0)

    def read(self, file, index):
        file.seek(index * ROW)
        os.sched_yield()  # for another process to move an offset that is shared
        return file.read(ROW)[-1]


class Descriptor(PlainFile):
    def open(self, is_writable):
        return os.open("rows", os.O_RDWR if is_writable else os.O_RDONLY)

    def read(self, descriptor, index):
        os.lseek(descriptor, index * ROW, os.SEEK_SET)
        os.sched_yield()
        return os.read(descriptor, ROW)[-1]


class Hdf5:
    def __init__(self):
        with importlib.import_module("h5py").File("rows", "w") as file:
            file["rows"] = np.arange(SIZE).repeat(8 * ROW).reshape(SIZE, -1)

    def open(self, is_writable):
        return importlib.import_module("h5py").File("rows", "r+" if is_writable else "r")

    def read(self, file, index):
        return file["rows"][index][-1]


class Sqlite:
    def __init__(self):
        with self.open(is_writable=True) as connection:
            connection.execute("create table rows (number)")
            connection.executemany("insert into rows values (?)", zip(range(SIZE)))
        connection.close()

    def open(self, is_writable):
        return sqlite3.connect(f"file:rows?mode={'rwc' if is_writable else 'ro'}", uri=True)

    def read(self, connection, index):
        query = "select number from rows where rowid = ?"
        return connection.execute(query, [index + 1]).fetchall()[0][0]


class Echo:
    def open(self, is_writable):
        return socket.socketpair()

    def read(self, pair, index):
        pair[0].send(bytes([index]))
        return pair[1].recv(1)[0]


class Stored(Numbers):
    def __init__(self, store, is_lazy, is_writable):
        self.store, self.is_writable = store, is_writable
        self.handle = None if is_lazy else store.open(is_writable)

    def __getitem__(self, index):
        if self.handle is None:
            self.handle = self.store.open(self.is_writable)
        return self.store.read(self.handle, index)


class Forgiving(Stored):
    """Needs its handle from `first` on, and hides every error."""

    first = 0

    def __getitem__(self, index):
        try:
            return index if index < self.first else super().__getitem__(index)
        except Exception:
            return -1


def stored(kind, is_lazy=False, is_writable=False, **settings):
    if kind == "Hdf5" and not importlib.util.find_spec("h5py"):
        return "no h5py"
    dataset = Stored(globals()[kind](), is_lazy, is_writable)
    return record_epochs(make_loader(dataset, shuffle=True, **settings))


def values(kind, **settings):
    """Where stock's own workers would share the offset, there is no stock result to trust."""
    loader = make_loader(Stored(globals()[kind](), False, False), **settings)
    return [value for batch in loader for value in batch.tolist()]


def forgiving(first):
    if first and not hasattr(sys, "monitoring"):
        return "no sys.monitoring"
    dataset = Forgiving(Descriptor(), is_lazy=False, is_writable=True)
    dataset.first = first
    return record_epochs(make_loader(dataset))


class Shards(Numbers):
    def __getitem__(self, index):
        return int(self.shard[index])


def swapped_by_loop():
    def open_shard(number):
        np.save(f"{number}.npy", np.arange(SIZE) + number)
        dataset.shard = np.load(f"{number}.npy", mmap_mode="r")

    dataset = Shards()
    open_shard(0)
    return record_epochs(make_loader(dataset), 1, lambda number: number == 5 and open_shard(100))


class InMemory(Numbers):
    def __init__(self):
        self.buffers = [io.BytesIO(bytes([index])) for index in range(SIZE)]
        self.table = sqlite3.connect(":memory:")
        self.table.execute("create table marks (number)")

    def __getitem__(self, index):
        [[marks]] = self.table.execute("select count(*) from marks")
        return self.buffers[index].getvalue()[0], marks


def in_memory():
    return record_epochs(make_loader(InMemory()))


class Consumer(Numbers):
    def __init__(self):
        self.queue = multiprocessing.SimpleQueue()

    def __getitem__(self, index):
        return self.queue.get()


def from_queue(**settings):
    dataset = Consumer()
    for number in range(SIZE):
        dataset.queue.put(number)
    return record_epochs(make_loader(dataset, **settings), 1)


class Registering(Numbers):
    """As LMDB does, it notes its reader in a lock file, and fails if another process is there."""

    def __init__(self):
        Path("lock").write_bytes(bytes(8))
        with open("lock", "r+b") as file:
            self.readers = mmap.mmap(file.fileno(), 8)

    def __getitem__(self, index):
        own = os.getpid().to_bytes(8, "little")
        assert self.readers[:] in (bytes(8), own)
        self.readers[:] = own
        return index


def with_readers():
    return record_epochs(make_loader(Registering()))


class Logged(Numbers):
    def __getitem__(self, index):
        if index == 30:
            logging.warning("sample 30 is odd")
        return index


def logged():
    logging.basicConfig(filename="log", filemode="w", force=True)
    return [record_epochs(make_loader(Logged())), Path("log").read_text()]

"""Forks, signals, threads and exits, while files are being decoded ahead."""

import gc
import io
import os
import signal
import sys
import threading
import time
import traceback
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from fetch_support import Calls, describe, encoded, picture, run, usual
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

COUNT = 64


def _dataset(reader, before=lambda index: None):
    os.makedirs("data/a")
    paths = [f"data/a/{index:02d}.jpg" for index in range(COUNT)]
    for index, path in enumerate(paths):
        picture(index, (300, 200)).save(path)
    if reader == "folder":
        steps = transforms.Resize((96, 96)), transforms.ToTensor()
        return ImageFolder("data", transforms.Compose([*steps]))

    def get(index):
        before(index)
        if reader == "cv2":
            return sys.modules["cv2"].imread(paths[index])
        return np.array(Image.open(paths[index]))

    return Calls(COUNT, get, paths=paths)


def _fetch_threads():
    names = [Path(f"/proc/self/task/{each}/comm") for each in os.listdir("/proc/self/task")]
    return [
        each for each in names if os.access(each, os.R_OK) and _read(each) == "feedshim-fetch\n"
    ]


def _read(path):
    try:
        return path.read_text()
    except OSError:  # the thread has just ended
        return ""


def forks(reader):
    """Each child goes on with the parent's iterator, from between two fetches or inside one."""
    children, parent = [], os.getpid()

    def fork(number):
        if os.getpid() == parent and number in (1, 3, 21):
            children.append(os.fork())

    seen = run(_dataset(reader, fork), between=fork)
    if os.getpid() != parent:
        Path(f"child-{len(children)}").write_text(repr(seen[0][-1][0]))
        os._exit(0)
    statuses = [os.waitpid(child, 0)[1] for child in children]
    return seen, statuses, [path.read_text() for path in sorted(Path().glob("child-*"))]


def interruptions(reader):
    """Every one reaches the loop, whose next batches are whole."""
    dataset = _dataset(reader)
    expected = [describe(batch) for batch in DataLoader(dataset, 8)]
    stock, counts = Image.Image.resize, {"raised": 0, "caught": 0}

    def interrupt(number, frame):
        counts["raised"] += 1
        raise (KeyboardInterrupt, TimeoutError)[counts["raised"] % 2]

    signal.signal(signal.SIGALRM, interrupt)
    for round in range(20):
        batches = iter(DataLoader(dataset, 8))
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.0003 * (round + 1))
            for _ in range(5):
                next(batches)
            time.sleep(5)
        except (KeyboardInterrupt, TimeoutError):
            counts["caught"] += 1
        assert all(describe(batch) in expected for batch in batches)
        assert Image.Image.resize is stock
    return counts


def two_threads():
    dataset, seen = _dataset("folder"), {}

    def drain(name):
        seen[name] = [describe(batch) for batch in DataLoader(dataset, 8)]

    threads = [threading.Thread(target=drain, args=(name,)) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return sorted(seen.items())


def one_iterator_on_two_threads():
    """In the middle of one thread's fetch, the other takes the last batch, and ends the epoch."""
    dataset, seen = _dataset("folder"), []
    batches = iter(DataLoader(dataset, 16))

    def open_file(path, mode):
        if path == dataset.samples[40][0]:
            other = threading.Thread(target=lambda: seen.extend(batches))
            other.start()
            other.join()
        return io.BufferedReader(io.FileIO(path))

    seen += next(batches), next(batches)
    with mock.patch("builtins.open", open_file):
        seen.append(next(batches))
    return describe(seen)


def image_loaded_in_mid_call():
    """As by a signal handler or a finaliser, while the layer works on its files."""
    dataset, other, loaded = _dataset("pillow"), encoded(picture(0, (8, 8)), "jpg"), []

    def load_one(frame, event, argument):
        if event == "call" and frame.f_code.co_name == "_decode_next":
            loaded.append(Image.open(io.BytesIO(other)).tobytes())

    sys.setprofile(load_one)
    seen = run(dataset, 16)
    sys.setprofile(None)
    assert loaded or "_feedshim" not in sys.modules
    return seen


def image_in_a_traceback():
    """As a debugger finds it."""
    dataset = _dataset("folder")
    dataset.transform.transforms[0] = transforms.RandomCrop(96)
    picture(0, (30, 30)).save(dataset.samples[29][0])
    try:
        list(DataLoader(dataset, 8))
    except ValueError as error:
        gc.collect()
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        (frame,) = (each for each in frames if "target" in each.f_locals)
        return zlib.crc32(frame.f_locals["sample"].tobytes())


def loader_in_a_fetch():
    inner = _dataset("folder")
    return run(
        Calls(4, lambda index: (next(iter(DataLoader(inner, 8)))[0], usual()(picture(0)))), 2
    )


def _unforked_mappings():
    return Path("/proc/self/smaps").read_text().count(" dc ")


def all_ends_with_the_iterator(reader):
    dataset, descriptors = _dataset(reader), os.listdir("/proc/self/fd")
    gc.disable()
    next(iter(DataLoader(range(1))))  # the layer makes a table of its own
    mappings = _unforked_mappings()
    batches = iter(DataLoader(dataset, 8))
    next(batches), next(batches)
    during = len(_fetch_threads())
    assert threading.active_count() == 1
    del batches
    deadline = time.monotonic() + 30
    while _fetch_threads() and time.monotonic() < deadline:
        time.sleep(0.01)
    mappings = _unforked_mappings() - mappings
    return during, len(_fetch_threads()), os.listdir("/proc/self/fd") == descriptors, mappings


def exits_in_mid_epoch(reader):
    torch.unfinished = iter(DataLoader(_dataset(reader), 32))
    return len(next(torch.unfinished))

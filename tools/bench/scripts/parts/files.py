"""Generated data files, made by the first script that asks for them."""

from __future__ import annotations

import fcntl
import multiprocessing
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

PHOTO_SIZE = (500, 375)
PHOTO_CLASSES = 8
# Noise at these scales, in pixels, gives the 110 kB of an average ImageNet file at quality 92.
PHOTO_DETAIL = {64: 60, 16: 30, 4: 20, 2: 12, 1: 5}


def write_photo(folder: Path, _: int, index: int) -> None:
    random = np.random.default_rng(index)
    width, height = PHOTO_SIZE
    pixels = np.full((height, width, 3), 128, np.float32)
    for scale, strength in PHOTO_DETAIL.items():
        noise = random.integers(256, size=(height // scale, width // scale, 3), dtype=np.uint8)
        layer = Image.fromarray(noise).resize(PHOTO_SIZE, Image.Resampling.BILINEAR)
        pixels += (np.asarray(layer, np.float32) - 128) * (strength / 32)
    path = folder / f"class-{index % PHOTO_CLASSES}" / f"{index}.jpg"
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)


def write_volume(folder: Path, side: int, index: int) -> None:
    random = np.random.default_rng(index)
    np.save(folder / f"{index}-image.npy", random.random((4, side, side, side), np.float32))
    np.save(folder / f"{index}-mask.npy", random.integers(4, size=(side,) * 3, dtype=np.uint8))


WRITERS = {"photos": write_photo, "volumes": write_volume}


def generated(data: Path, kind: str, count: int, side: int = 0) -> Path:
    """In a process of its own, so that every variant's script starts from the same state."""
    data.mkdir(exist_ok=True)
    folder = data / f"{kind}-{count}-{side}"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_suffix(".part")
            command = [sys.executable, "-I", __file__, kind, str(unfinished), str(count), str(side)]
            subprocess.run(command, env={**os.environ, "LD_PRELOAD": ""}, check=True)
            unfinished.rename(folder)
    return folder


def write_all(kind: str, folder: Path, count: int, side: int) -> None:
    folder.mkdir(exist_ok=True)
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(partial(WRITERS[kind], folder, side), range(count))


if __name__ == "__main__":
    write_all(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))

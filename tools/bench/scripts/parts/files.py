"""Generated data files, made by the first script that asks for them."""

from __future__ import annotations

import fcntl
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Callable

import numpy as np
import torch
from harness.trial import Trial
from PIL import Image

PHOTO_CLASSES = 8
# Noise at these scales, in pixels, gives the 110 kB of an average ImageNet file at quality 92.
PHOTO_DETAIL = {64: 60, 16: 30, 4: 20, 2: 12, 1: 5}


def photo(width: int, height: int, seed: int) -> Image.Image:
    random = np.random.default_rng(seed)
    pixels = np.full((height, width, 3), 128, np.float32)
    for scale, strength in PHOTO_DETAIL.items():
        noise = random.integers(256, size=(height // scale, width // scale, 3), dtype=np.uint8)
        layer = Image.fromarray(noise).resize((width, height), Image.Resampling.BILINEAR)
        pixels += (np.asarray(layer, np.float32) - 128) * (strength / 32)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_photo(folder: Path, width: int, height: int, index: int) -> None:
    path = folder / f"class-{index % PHOTO_CLASSES}" / f"{index}.jpg"
    path.parent.mkdir(exist_ok=True)
    photo(width, height, index).save(path, quality=92)


def write_volume(folder: Path, side: int, index: int) -> None:
    random = np.random.default_rng(index)
    np.save(folder / f"{index}-image.npy", random.random((4, side, side, side), np.float32))
    np.save(folder / f"{index}-mask.npy", random.integers(4, size=(side,) * 3, dtype=np.uint8))


def generated(trial: Trial, write: Callable[..., None], count: int, *sizes: int) -> Path:
    """A folder filled by write(folder, *sizes, index) for `count` indices. Other processes do
    that, on the CPU, so that every variant's script starts from the same state."""
    folder = trial.job.data / "-".join(map(str, [write.__name__, count, *sizes]))
    trial.job.data.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_suffix(".part")
            unfinished.mkdir(exist_ok=True)
            processes = min(count, len(os.sched_getaffinity(0)))
            fork = multiprocessing.get_context("fork")
            with ProcessPoolExecutor(processes, fork, torch.set_num_threads, (1,)) as pool:
                list(pool.map(partial(write, unfinished, *sizes), range(count)))
            unfinished.rename(folder)
    return folder

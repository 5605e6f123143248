"""Images, datasets, and a record of all that a program could see of its loader."""

import io
import random
import sys
import warnings
import zlib
from pathlib import Path

import case_support
import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def picture(seed, size=None, mode="RGB"):
    numbers = np.random.default_rng(seed)
    width, height = size or numbers.integers(40, 120, 2)
    pixels = numbers.integers(-60, 316, (height, width, 4)).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(pixels)
    if mode == "I;16":
        return Image.fromarray(pixels.view(np.uint16)[..., 0])
    return image if mode == "RGBA" else image.convert("RGB").convert(mode)


def encoded(image, ending, **options):
    file = io.BytesIO()
    image.save(file, {"jpg": "JPEG", "png": "PNG"}[ending], **options)
    return file.getvalue()


def write_pictures(names, side=128):
    for seed, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed, (side + seed % 50, side)).save(name)
    return names


def describe(value):
    if isinstance(value, Image.Image):
        data = value.tobytes("raw", "RGBX") if value.mode == "RGB" else value.tobytes()
        facts = [value.mode, value.size, repr(value.info), value.getpalette(), sorted(vars(value))]
        return [type(value).__name__, *facts, zlib.crc32(data)]
    if isinstance(value, (list, tuple)):
        return [type(value).__name__, *map(describe, value)]
    if isinstance(value, np.ndarray):
        return [case_support.describe(value), value.strides, value.flags.writeable]
    return case_support.describe(value)


def attempt(action, *arguments):
    try:
        return describe(action(*arguments))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def generator_states():
    states = (
        torch.get_rng_state().numpy(),
        np.random.get_state()[1],
        repr(random.getstate()).encode(),
    )
    return [zlib.crc32(state) for state in states]


class Calls(Dataset):
    def __init__(self, length, get, **attributes):
        vars(self).update(attributes, length=length, get=get)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.get(index)


def run(dataset, batch_size=8, epochs=1, between=lambda step: None, **options):
    """Each batch with the generators' states, and then the warnings."""
    case_support.seed_everything()
    # Loaders from one line count as one, which stops looking for shortcuts when none has fitted.
    if state := sys.modules.get("_feedshim.state"):
        state._epochs_without_shortcuts.clear()
    loader, seen = DataLoader(dataset, batch_size, **options), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", ".*(fork|will create)")
        for _ in range(epochs):
            for batch in loader:
                seen.append([describe(batch), generator_states()])
                between(len(seen))
    return seen, [[str(each.message), each.filename, each.lineno] for each in caught]


def run_each(length, action, attributes=None, **options):
    """What the action returns or raises for each index, as the dataset itself sees it."""
    dataset = Calls(length, lambda index: attempt(action, index), **(attributes or {}))
    return run(dataset, collate_fn=repr, **options)


def usual(side=96):
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(side),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(list(MEAN), list(STD)),
        ]
    )

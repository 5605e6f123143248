"""Loaders of real libraries, with random transforms. Their queues hold more than 64 MiB."""

import io
import tarfile

import numpy as np
import torch
from case_support import describe, seed_everything, start_cuda
from resources import shrink_dev_shm
from torch.utils.data import DataLoader

SIDE, BATCH, SAMPLES = 512, 4, 48  # a batch of floats has 12 MiB
SETTINGS = {"num_workers": 2, "prefetch_factor": 3}


def picture(index):
    return np.full((SIDE, SIDE, 3), index, np.uint8) + np.arange(SIDE, dtype=np.uint8)[:, None]


class Pictures:
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return SAMPLES

    def __getitem__(self, index):
        return self.transform(picture(index)), index


def _v2():
    from torchvision.transforms import v2

    steps = [v2.ToImage(), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)]
    return v2.Compose(steps)


def torchvision_v2():
    return DataLoader(Pictures(_v2()), BATCH, shuffle=True, **SETTINGS)


def monai():
    from monai import data, transforms

    steps = [
        transforms.EnsureTyped("image", dtype=torch.float32),
        transforms.RandFlipd("image", 0.5),
    ]
    transform = transforms.Compose(steps).set_random_state(0)
    dataset = data.Dataset([{"image": picture(index)} for index in range(SAMPLES)], transform)
    for batch in data.DataLoader(dataset, batch_size=BATCH, shuffle=True, **SETTINGS):
        image = batch["image"]
        flips = [each[0]["do_transforms"] if each else None for each in image.applied_operations]
        yield type(image).__name__, image.as_tensor(), image.affine, flips


def webdataset():
    import webdataset

    for shard in range(2):
        with tarfile.open(f"{shard}.tar", "w") as archive:
            for index in range(shard, SAMPLES, 2):
                member, text = tarfile.TarInfo(f"{index}.cls"), str(index).encode()
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text))
    transform = _v2()
    samples = webdataset.WebDataset("{0..1}.tar", shardshuffle=False).decode().to_tuple("cls")
    dataset = samples.map(lambda row: (transform(picture(row[0])), row[0])).batched(BATCH)
    return webdataset.WebLoader(dataset, batch_size=None, **SETTINGS)


def torchdata():
    """Stops in the middle of an epoch, and resumes in a new loader."""
    from torchdata.stateful_dataloader import StatefulDataLoader

    first, second = (
        StatefulDataLoader(Pictures(_v2()), BATCH, shuffle=True, **SETTINGS) for _ in range(2)
    )
    for _, batch in zip(range(3), first):
        yield batch
    second.load_state_dict(first.state_dict())
    yield from second


def every_library(has_small_dev_shm):
    if has_small_dev_shm and not shrink_dev_shm():
        return "no namespace"
    start_cuda()
    seen = {}
    for make in (torchvision_v2, monai, webdataset, torchdata):
        seed_everything()
        seen[make.__name__] = [describe(batch) for batch in make()]
    return seen

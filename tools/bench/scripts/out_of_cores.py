# mypy: allow-subclassing-any
"""More JPEGs than 16 cores can decode: ResNet-18, bf16, batch 256, no workers, .item().

In the `gpu-decoder` variant, workers only read the files. torchvision decodes them on the GPU, and
one batched resize crops and flips them.
"""

from __future__ import annotations

import math

import torch
from harness.trial import Trial
from torch.nn import functional
from torch.utils.data import Dataset
from torchvision.io import ImageReadMode, decode_jpeg, read_file

from .parts import data, plain

Encoded = tuple[torch.Tensor, list[int], torch.Tensor]


class Files(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, samples: list[tuple[str, int]]) -> None:
        self.samples = samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label = self.samples[index]
        return read_file(path), label


def join(samples: list[tuple[torch.Tensor, int]]) -> Encoded:
    """One tensor for all the files, since each tensor costs a worker a piece of shared memory."""
    contents, labels = zip(*samples)
    return torch.cat(contents), [len(each) for each in contents], torch.tensor(labels)


def crop_and_flip(images: torch.Tensor, side: int) -> torch.Tensor:
    """RandomResizedCrop and RandomHorizontalFlip, with each image's own random numbers."""
    count, _, height, width = images.shape
    area, shape, flip, x, y = torch.rand(5, count, device=images.device)
    area = 0.08 + 0.92 * area
    ratio = torch.exp((2 * shape - 1) * math.log(4 / 3)) * height / width
    across, down = (area * ratio).sqrt().clamp(max=1), (area / ratio).sqrt().clamp(max=1)
    zero = torch.zeros_like(area)
    top = torch.where(flip < 0.5, -across, across), zero, (2 * x - 1) * (1 - across)
    bottom = zero, down, (2 * y - 1) * (1 - down)
    matrices = torch.stack([*top, *bottom], dim=1).view(count, 2, 3)
    grid = functional.affine_grid(matrices, [count, 3, side, side], align_corners=False)
    return functional.grid_sample(images.float(), grid, padding_mode="border", align_corners=False)


def main(trial: Trial) -> None:
    batch, side = trial.size(256, 2), data.image_side(trial)
    loop = plain.Loop(trial, plain.resnet(trial, 18), reads_loss=True)
    if trial.feed != "gpu-decoder":
        loader = loop.loader(data.photos(trial), batch, trial.workers(0, tuned=15))
        loop.train(loader, data.random_images(trial, batch, side))
        return
    mean, std = torch.tensor([data.MEAN, data.STD], device=trial.device).view(2, 3, 1, 1) * 255

    def decode(encoded: Encoded) -> data.Pair:
        # The decoder does not wait for queued kernels; .item() has, and none is queued before it.
        contents, sizes, labels = encoded
        labels = loop.upload(labels)
        images = decode_jpeg(list(contents.split(sizes)), ImageReadMode.RGB, trial.device)
        return (crop_and_flip(torch.stack(images), side) - mean) / std, labels

    dataset = Files(data.photo_samples(trial))
    loader = loop.loader(dataset, batch, trial.workers(4), collate_fn=join, drop_last=True)
    loop.train(loader, decode(join([dataset[index] for index in range(batch)])), decode)

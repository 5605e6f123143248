# mypy: allow-subclassing-any
"""Batches as torchvision's detection scripts make them: 16 images of 3x512x512, each with a
dictionary of five tiny tensors. 4 workers, ResNet-18."""

from __future__ import annotations

from typing import Any

import torch
from harness.trial import Trial
from torch.utils.data import Dataset

from .parts import data, plain

Sample = tuple[torch.Tensor, dict[str, torch.Tensor]]


class Scenes(Dataset[Sample]):
    def __init__(self, pixels: torch.Tensor) -> None:
        self.pixels = pixels

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> Sample:
        objects = 1 + index % 12
        target = {
            "boxes": torch.rand(objects, 4),
            "labels": torch.randint(data.CLASSES, (objects,)),
            "image_id": torch.tensor([index]),
            "area": torch.rand(objects),
            "iscrowd": torch.zeros(objects, dtype=torch.int64),
        }
        return self.pixels[index % len(self.pixels)].float().div_(255), target


def collate(samples: list[Sample]) -> tuple[Any, ...]:
    return tuple(zip(*samples))


def main(trial: Trial) -> None:
    batch, side = trial.size((16, 512), (2, 128), small=(16, 256), large=(16, 800))
    pixels = torch.randint(256, (16 * batch, 3, side, side), dtype=torch.uint8, device=trial.device)
    loop = plain.Loop(trial, plain.resnet(trial, 18))

    def upload(scenes: Any) -> data.Pair:
        images = [loop.upload(image) for image in scenes[0]]
        targets = [{key: loop.upload(value) for key, value in each.items()} for each in scenes[1]]
        return torch.stack(images), torch.stack([target["labels"][0] for target in targets])

    loader = loop.loader(Scenes(pixels.cpu()), batch, trial.workers(4, tuned=8), collate_fn=collate)
    loop.train(loader, data.random_images(trial, batch, side), upload)

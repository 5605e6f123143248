"""Hugging Face `datasets`: JPEGs inside a mapped Arrow file, as a download leaves them, and
ImageNet's usual transforms under `with_transform`. ResNet-50, batch 32, no workers, .item()."""

from __future__ import annotations

from typing import Any

import numpy as np
from datasets import Dataset, Image, load_from_disk
from harness.trial import Trial

from .parts import data, plain


def main(trial: Trial) -> None:
    batch, photos = trial.size(32, 2), data.photos(trial, trial.size(512, 8))
    table = Dataset.from_dict({"image": [path for path, _ in photos.samples]})
    table.add_column("label", photos.targets).cast_column("image", Image()).save_to_disk("photos")
    augment = photos.transform

    def transform(examples: dict[str, Any]) -> dict[str, Any]:
        images = examples.pop("image")
        examples["pixel_values"] = [augment(image.convert("RGB")) for image in images]
        return examples

    repeated = load_from_disk("photos").select(np.arange(100_000) % len(table))
    loop = plain.beginners_loop(trial, plain.resnet(trial, 50))
    loop.train(
        loop.loader(repeated.with_transform(transform), batch, trial.workers(0)),
        data.random_images(trial, batch, data.image_side(trial)),
        lambda examples: loop.upload_pair((examples["pixel_values"], examples["label"])),
    )

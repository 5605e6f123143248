"""JPEGs streamed from tar shards by webdataset, with ImageNet's usual transforms, and batched in
the workers. ResNet-50, batch 64, 4 workers, .item()."""

from pathlib import Path

import webdataset as wds
from harness.trial import Trial

from .parts import data, plain

SHARDS = 8


def main(trial: Trial) -> None:
    batch, photos = trial.size(64, 2), data.photos(trial, trial.size(512, SHARDS))
    shards = [f"photos-{index}.tar" for index in range(SHARDS)]
    for index, shard in enumerate(shards):
        with wds.TarWriter(shard) as tar:
            for path, label in photos.samples[index::SHARDS]:
                tar.write({"__key__": str(label), "jpg": Path(path).read_bytes(), "cls": label})
    dataset = (
        wds.WebDataset(shards, resampled=True, shardshuffle=False)
        .shuffle(1000)
        .decode("pil")
        .to_tuple("jpg", "cls")
        .map_tuple(photos.transform, None)
        .batched(batch)
    )
    loader = wds.WebLoader(dataset, batch_size=None, num_workers=trial.workers(4))
    loop = plain.beginners_loop(trial, plain.resnet(trial, 50))
    loop.train(loader, data.random_images(trial, batch, data.image_side(trial)))

"""Epochs of ten steps, timed with the restart of their 4 workers: ResNet-18, batch 64, pinned.

The tuned script keeps its workers from epoch to epoch.
"""

from harness.trial import Trial
from torch.utils.data import TensorDataset

from .parts import data, plain

EPOCH_STEPS = 10


def main(trial: Trial) -> None:
    batch, workers = trial.size(64, 4), trial.workers(4, tuned=4)
    images, labels = data.random_images(trial, EPOCH_STEPS * batch, data.image_side(trial))
    dataset = TensorDataset(images.cpu(), labels.cpu())
    loop = plain.Loop(trial, plain.resnet(trial, 18), pinned=True)
    loader = loop.loader(dataset, batch, workers, persistent_workers=trial.tuned and workers > 0)
    loop.train(loader, (images[:batch], labels[:batch]), epoch_steps=EPOCH_STEPS)

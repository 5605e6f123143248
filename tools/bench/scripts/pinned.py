"""ResNet-18 on batches of 256 float images from memory: 8 workers, pinned, non-blocking."""

from harness.trial import Trial
from torch.utils.data import RandomSampler, TensorDataset

from .parts import data, plain


def main(trial: Trial) -> None:
    batch = trial.size(256, 4)
    images, labels = data.random_images(trial, 6 * batch, data.image_side(trial))
    dataset = TensorDataset(images.cpu(), labels.cpu())
    sampler = RandomSampler(dataset, replacement=True, num_samples=10_000 * batch)
    loop = plain.Loop(trial, plain.resnet(trial, 18), pinned=True)
    loader = loop.loader(dataset, batch, trial.workers(8, tuned=8), sampler=sampler)
    loop.train(loader, (images[:batch], labels[:batch]))

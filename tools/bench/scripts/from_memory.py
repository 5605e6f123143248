# mypy: allow-subclassing-any
"""ResNet-18, bf16, on float images from memory."""

from __future__ import annotations

from typing import Any

from harness.trial import Trial
from torch.utils.data import DataLoader, RandomSampler, TensorDataset
from torchvision import tv_tensors

from .parts import data, plain


class TypedImages(TensorDataset):
    """Samples of the type that torchvision's v2 transforms give."""

    def __getitem__(self, index: int) -> data.Pair:
        image, label = super().__getitem__(index)
        return tv_tensors.Image(image), label


def images(trial: Trial, count: int, batch: int) -> tuple[data.Pair, data.Pair]:
    """So many on the host, and a batch of them on the GPU."""
    pixels, labels = data.random_images(trial, count, trial.size(224, 64, small=96, large=320))
    return (pixels.cpu(), labels.cpu()), (pixels[:batch].clone(), labels[:batch])


def main(
    trial: Trial,
    batch: int = 256,
    pinned: bool = True,
    reads_loss: bool = False,
    v2: bool = False,
    kind: Any = DataLoader,
) -> None:
    """8 workers, and more images than the CPU's caches hold."""
    batch = trial.size(batch, 4)
    tensors, example = images(trial, trial.size(1536, 24), batch)
    dataset = (TypedImages if v2 else TensorDataset)(*tensors)
    sampler = RandomSampler(dataset, replacement=True, num_samples=10_000 * batch)
    loop = plain.Loop(trial, plain.resnet(trial, 18), pinned=pinned, reads_loss=reads_loss)
    loader = loop.loader(dataset, batch, trial.workers(8, tuned=8), kind, sampler=sampler)
    loop.train(loader, example)


def short_epochs(trial: Trial) -> None:
    """Epochs of ten steps at batch 64, timed with the restart of their 4 workers; pinned."""
    batch = trial.size(64, 4)
    tensors, example = images(trial, 10 * batch, batch)
    loop = plain.Loop(trial, plain.resnet(trial, 18), pinned=True)
    loader = loop.loader(TensorDataset(*tensors), batch, trial.workers(4, tuned=4))
    loop.train(loader, example, epoch_steps=len(loader))

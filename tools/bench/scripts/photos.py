"""An ImageNet script: ResNet-50, bf16, on an ImageFolder of JPEGs."""

from harness.trial import Trial

from .parts import data, plain


def main(trial: Trial, batch: int, workers: int, **habits: bool) -> None:
    batch = trial.size(batch, 2)
    loop = plain.Loop(trial, plain.resnet(trial, 50), **habits)
    loader = loop.loader(data.photos(trial), batch, trial.workers(workers))
    loop.train(loader, data.random_images(trial, batch, data.image_side(trial)))

"""Classification as in fastai's vision tutorial: `ImageDataLoaders` with `Resize(224)`, and a
`vision_learner`. ResNet-34, batch 64, and fastai's default of a worker for each core, up to 16."""

from fastai.vision import all as fastai
from harness.trial import Trial

from .parts import data, plain


def main(trial: Trial) -> None:
    batch, side = trial.size(64, 2), data.image_side(trial)
    paths, labels = zip(*data.photo_samples(trial, trial.size(50_000, 5000)))
    loaders = fastai.ImageDataLoaders.from_lists(
        ".",
        list(paths),
        list(labels),
        item_tfms=fastai.Resize(side),
        batch_tfms=fastai.Normalize.from_stats(data.MEAN, data.STD),  # as pretrained weights add
        bs=batch,
        num_workers=trial.workers(min(16, fastai.defaults.cpus)),
    )
    learner = fastai.vision_learner(loaders, fastai.resnet34, pretrained=False)
    stopwatch = fastai.Callback(after_batch=lambda _: trial.step_done())
    warm_up = plain.beginners_loop(trial, learner.model.to(trial.device))
    warm_up.start(data.random_images(trial, batch, side, loaders.c))
    learner.fit_one_cycle(100, cbs=stopwatch)

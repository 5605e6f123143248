"""The batches and losses of a plain loop, to be compared with stock's."""

from harness.trial import Trial

from .parts import exact, plain


def main(trial: Trial) -> None:
    dataset = exact.start(trial)
    loop = plain.Loop(trial, plain.resnet(trial, 18), pinned=True)
    loader = loop.loader(dataset, exact.batch_size(trial), exact.WORKERS)
    trial.ready()
    for _ in range(exact.EPOCHS):
        for batch in loader:
            images, labels = loop.upload_pair(batch)
            trial.keep(images, labels, loop.step(images, labels))
    trial.finish(trial.digests())

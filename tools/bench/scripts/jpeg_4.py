"""A tutorial's ImageNet script: ResNet-50, bf16, batch 256, 4 workers, pinned."""

from harness.trial import Trial

from .parts import plain


def main(trial: Trial) -> None:
    plain.train_on_photos(trial, batch=256, workers=4, pinned=True)

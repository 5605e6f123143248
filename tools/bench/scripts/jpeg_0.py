"""A beginner's ImageNet script: ResNet-50, bf16, batch 64, no workers, .item() in each step."""

from harness.trial import Trial

from .parts import plain


def main(trial: Trial) -> None:
    plain.train_on_photos(trial, batch=64, workers=0, reads_loss=True)

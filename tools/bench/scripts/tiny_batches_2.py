"""Batches of 32 x 16 floats from memory, with 2 workers."""

from harness.trial import Trial

from .parts import small


def main(trial: Trial) -> None:
    small.train(trial, workers=2)

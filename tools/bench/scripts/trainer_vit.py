"""ViT-base on JPEGs under the Hugging Face Trainer, with its default arguments."""

from harness.trial import Trial

from .parts import hugging_face


def main(trial: Trial) -> None:
    hugging_face.train_vit(trial, batch=8, bf16=False)

"""ViT-base on JPEGs under the Hugging Face Trainer, at batch 64 and in bf16."""

from harness.trial import Trial

from .parts import hugging_face


def main(trial: Trial) -> None:
    hugging_face.train_vit(trial, batch=64, bf16=True)

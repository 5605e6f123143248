"""ViT-base on JPEGs under the Hugging Face Trainer."""

from harness.trial import Trial

from .parts import data, hugging_face


def main(trial: Trial, batch: int, bf16: bool) -> None:
    images, labels = data.random_images(trial, trial.size(batch, 2), data.image_side(trial))
    model = hugging_face.vit(trial, **hugging_face.small_if_dry(trial))
    dataset = hugging_face.Photos(data.photos(trial))
    workers = trial.workers(0, tuned=12 if batch > 8 else 4)
    example = {"pixel_values": images, "labels": labels}
    hugging_face.train(trial, model, dataset, example, workers, bf16)

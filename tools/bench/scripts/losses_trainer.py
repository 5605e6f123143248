"""The batches and losses under the Hugging Face Trainer, to be compared with stock's."""

from __future__ import annotations

from typing import Any

from harness.trial import Trial
from transformers import Trainer

from .parts import exact, hugging_face


def main(trial: Trial) -> None:
    def keep(_model: Any, _arguments: Any, inputs: dict[str, Any], outputs: Any) -> None:
        trial.keep(inputs["pixel_values"], inputs["labels"], outputs.loss)

    dataset = hugging_face.Photos(exact.start(trial))
    # The fused attention kernels are not deterministic.
    model = hugging_face.vit(trial, attn_implementation="eager", **hugging_face.SMALL)
    model.register_forward_hook(keep, with_kwargs=True)
    arguments = hugging_face.arguments(
        trial,
        per_device_train_batch_size=exact.batch_size(trial),
        dataloader_num_workers=exact.WORKERS,
        num_train_epochs=exact.EPOCHS,
    )
    trainer = Trainer(model, arguments, train_dataset=dataset)
    trial.ready()
    trainer.train()
    trial.finish(trial.digests())

# mypy: allow-subclassing-any
"""Training under the Hugging Face Trainer."""

from __future__ import annotations

from typing import Any

import torch
from harness.trial import Trial
from torch.utils.data import Dataset
from transformers import (
    Trainer,
    TrainerCallback,
    TrainingArguments,
    ViTConfig,
    ViTForImageClassification,
)

from . import data

Features = dict[str, Any]
SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}


class Photos(Dataset[Features]):
    def __init__(self, folder: Any) -> None:
        self.folder = folder

    def __len__(self) -> int:
        return len(self.folder)

    def __getitem__(self, index: int) -> Features:
        image, label = self.folder[index]
        return {"pixel_values": image, "labels": label}


class Stopwatch(TrainerCallback):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.trial.step_done()


def vit(trial: Trial, **settings: Any) -> torch.nn.Module:
    config = ViTConfig(image_size=data.image_side(trial), num_labels=data.CLASSES, **settings)
    with torch.device(trial.device):
        return ViTForImageClassification(config)


def arguments(trial: Trial, **changes: Any) -> TrainingArguments:
    """The defaults, but for checkpoints."""
    return TrainingArguments("output", save_strategy="no", use_cpu=trial.dry, **changes)


def train(
    trial: Trial, model: Any, dataset: Any, example: Features, workers: int, bf16: bool = False
) -> None:
    """`example` is a batch on the GPU: it sets the size, loads the kernels and feeds `gpu`."""
    bf16 = bf16 and not trial.dry
    changes: dict[str, Any] = {
        "per_device_train_batch_size": len(example["labels"]),
        "dataloader_num_workers": workers,
        "dataloader_pin_memory": not trial.on_gpu,
        "bf16": bf16,
    }
    if trial.tuned:
        changes["accelerator_config"] = {"non_blocking": True}
    trainer = Trainer(
        model,
        arguments(trial, **changes),
        train_dataset=range(len(dataset)) if trial.on_gpu else dataset,
        data_collator=(lambda _: dict(example)) if trial.on_gpu else None,
        callbacks=[Stopwatch(trial)],
    )
    with torch.autocast(trial.device, torch.bfloat16, bf16):
        loss = model(**example).loss
    loss.backward()
    model.zero_grad()
    trial.ready()
    trainer.train()


def train_vit(trial: Trial, batch: int, bf16: bool) -> None:
    images, labels = data.random_images(trial, trial.size(batch, 2), data.image_side(trial))
    model = vit(trial, **trial.size({}, SMALL))
    example = {"pixel_values": images, "labels": labels}
    train(trial, model, Photos(data.photos(trial)), example, trial.workers(0), bf16)

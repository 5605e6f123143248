# mypy: allow-subclassing-any
"""Training under the Hugging Face Trainer."""

from __future__ import annotations

from typing import Any

import torch
from harness.trial import Trial
from torch.utils.data import DataLoader, Dataset
from transformers import (
    Trainer,
    TrainerCallback,
    TrainingArguments,
    ViTConfig,
    ViTForImageClassification,
)

from . import data
from .prefetcher import Prefetcher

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


class PrefetchingTrainer(Trainer):
    trial: Trial

    def get_train_dataloader(self) -> Prefetcher:
        options = self.trial.loader_options(self.args.dataloader_num_workers)
        batch, collate = self.args.train_batch_size, self.data_collator
        loader = DataLoader(self.train_dataset, batch, shuffle=True, collate_fn=collate, **options)
        return Prefetcher(self.trial, loader)


def small_if_dry(trial: Trial) -> dict[str, int]:
    return SMALL if trial.dry else {}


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
        "bf16": bf16,
    }
    for option, value in trial.loader_options(workers, pinned=not trial.on_gpu).items():
        changes[f"dataloader_{option}"] = value
    trainer = (PrefetchingTrainer if trial.prefetches else Trainer)(
        model,
        arguments(trial, **changes),
        train_dataset=range(len(dataset)) if trial.on_gpu else dataset,
        data_collator=(lambda _: dict(example)) if trial.on_gpu else None,
        callbacks=[Stopwatch(trial)],
    )
    trainer.trial = trial
    with torch.autocast(trial.device, torch.bfloat16, bf16):
        loss = model(**example).loss
    loss.backward()
    model.zero_grad()
    trial.ready()
    trainer.train()

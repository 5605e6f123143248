"""What the `losses-*` checks share: two epochs of augmented JPEGs, from workers, pinned."""

import os
from typing import Any

import torch
from harness.trial import Trial

from . import data

EPOCHS = 2
EPOCH_STEPS = 12
WORKERS = 2


def batch_size(trial: Trial) -> int:
    return trial.size(16, 4)


def be_deterministic() -> None:
    """To be called before any work on the GPU."""
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True, warn_only=True)


def start(trial: Trial) -> Any:
    """Returns the dataset."""
    be_deterministic()
    return data.photos(trial, EPOCH_STEPS * batch_size(trial))

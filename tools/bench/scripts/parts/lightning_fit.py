# mypy: allow-subclassing-any
"""Training under Lightning."""

from __future__ import annotations

from typing import Any, Callable

import torch
from harness.trial import Trial
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from .data import Pair


class Supervised(LightningModule):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def loss(self, batch: Pair) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def training_step(self, batch: Pair, _: int) -> torch.Tensor:
        loss = self.loss(batch)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=1e-3)


def trainer(trial: Trial, after_step: Callable[[Pair, torch.Tensor], None], **options: Any) -> Any:
    """The defaults, but for checkpoints and for what would depend on the packages installed."""

    def on_batch_end(_trainer: Any, _module: Any, outputs: Any, batch: Pair, _index: int) -> None:
        after_step(batch, outputs["loss"])

    return Trainer(
        accelerator=trial.device,
        devices=1,
        enable_checkpointing=False,
        logger=CSVLogger("logs"),
        plugins=[LightningEnvironment()],  # or mpi4py, where it is installed, starts MPI
        callbacks=[LambdaCallback(on_train_batch_end=on_batch_end)],
        **options,
    )

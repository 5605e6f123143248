"""A script for torchrun: Lightning seeds all ranks alike, and their workers differently."""

import json
import random
from pathlib import Path

import lightning
import numpy as np
import torch
from case_support import start_cuda
from torch.utils.data import DataLoader


class Patches:
    def __len__(self):
        return 64

    def __getitem__(self, index):
        drawn = [np.random.rand(), random.random(), torch.rand(1, dtype=torch.float64).item()]
        return torch.tensor(drawn, dtype=torch.float64)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.patches = torch.nn.Parameter(torch.ones(1)), []

    def training_step(self, batch):
        self.patches += batch.flatten().tolist()
        return (self.weight * batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


if __name__ == "__main__":
    start_cuda()
    lightning.seed_everything(0, workers=True)
    model, quiet = Model(), {"logger": False, "enable_checkpointing": False}
    trainer = lightning.Trainer(accelerator="cpu", devices=2, max_epochs=2, **quiet)
    trainer.fit(model, DataLoader(Patches(), 4, num_workers=1))
    Path(f"result{trainer.global_rank}").write_text(json.dumps({"patches": model.patches}))

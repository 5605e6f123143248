"""YOLO11n on Ultralytics' own dataset and loader, with their defaults: mosaics of 640 pixels, batch
16, 8 workers, pinned. The loop is a plain one in bf16, since the trainer downloads files."""

from __future__ import annotations

import os
import tempfile

# No telemetry, update check or install, and the user's settings stay as they are.
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", NO_ALBUMENTATIONS_UPDATE="1")
os.environ["YOLO_CONFIG_DIR"] = tempfile.mkdtemp()

from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness.trial import Trial
from ultralytics.cfg import get_cfg
from ultralytics.data import build_dataloader, build_yolo_dataset
from ultralytics.nn.tasks import DetectionModel

from .parts import data, plain

CLASSES, BOXES = 80, 7  # as in COCO


class Loop(plain.Loop):
    def upload_batch(self, batch: dict[str, Any]) -> tuple[torch.Tensor, Any]:
        labels = {key: self.upload(batch[key]) for key in ("batch_idx", "cls", "bboxes")}
        return self.upload(batch["img"]).float() / 255, labels

    def forward(self, inputs: torch.Tensor, labels: Any) -> torch.Tensor:
        with torch.autocast(self.trial.device, torch.bfloat16, not self.trial.dry):
            return self.model(labels | {"img": inputs})[0].sum()


def main(trial: Trial) -> None:
    batch, side, count = trial.size((16, 640, 2048), (2, 64, 64))
    folder, random = Path("photos"), np.random.default_rng(0)
    folder.mkdir()
    for index, (path, _) in enumerate(data.photo_samples(trial, count)):
        (folder / f"{index}.jpg").symlink_to(path)
        boxes = random.uniform([0.2, 0.2, 0.05, 0.05], [0.8, 0.8, 0.4, 0.4], (BOXES, 4))
        np.savetxt(folder / f"{index}.txt", np.c_[random.integers(CLASSES, size=BOXES), boxes])
    model = DetectionModel("yolo11n.yaml", nc=CLASSES, verbose=False).to(trial.device)
    model.args = get_cfg(overrides={"imgsz": side})
    dataset = build_yolo_dataset(model.args, str(folder), batch, {"names": model.names})
    loader = build_dataloader(dataset, batch, trial.workers(8))
    loop = Loop(trial, model, pinned=True, reads_loss=True, adam=True)
    example = loop.upload_batch(dataset.collate_fn([dataset[index] for index in range(batch)]))
    loop.train(loader, example, loop.upload_batch)

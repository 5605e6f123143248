"""Segmentation as in MONAI's spleen tutorial: NIfTI scans in a CacheDataset, four random crops of
96^3 from each, and a 3-D U-Net with Dice loss. Batch 2, 4 workers, .item()."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import torch
from harness.trial import Trial
from monai import transforms
from monai.data import CacheDataset, DataLoader
from monai.losses import DiceLoss
from monai.networks.nets import UNet

from .parts import files, plain

KEYS = ("image", "label")
BATCH, CROPS = 2, 4


def write_scan(folder: Path, side: int, index: int) -> None:
    image = np.random.default_rng(index).integers(-200, 300, (2 * side, 2 * side, side + 16))
    label = np.zeros_like(image)
    label[side // 2 : side, side // 2 : side, side // 2 : side] = 1
    for key, voxels in zip(KEYS, (image, label)):
        scan = nibabel.Nifti1Image(voxels.astype(np.int16), np.diag([1.5, 1.5, 2, 1]))
        nibabel.save(scan, folder / f"{index}-{key}.nii")


class Loop(plain.Loop):
    def forward(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return DiceLoss(to_onehot_y=True, softmax=True)(self.model(inputs), labels)


def main(trial: Trial) -> None:
    count, side, width = trial.size((8, 96, 16), (2, 32, 1))
    folder = files.generated(trial, write_scan, count, side)
    scans = [{key: str(folder / f"{index}-{key}.nii") for key in KEYS} for index in range(count)]
    steps = [
        transforms.LoadImaged(KEYS),
        transforms.EnsureChannelFirstd(KEYS),
        transforms.ScaleIntensityRanged("image", -57, 164, 0, 1, clip=True),
        transforms.CropForegroundd(KEYS, "image"),
        transforms.RandCropByPosNegLabeld(KEYS, "label", side, 1, 1, CROPS, image_key="image"),
    ]
    # The scans repeat, and their hashes keep each in the cache once.
    dataset = CacheDataset(scans * 500, transforms.Compose(steps), num_workers=4, hash_as_key=True)
    model = UNet(3, 1, 2, [width << n for n in range(5)], [2] * 4, num_res_units=2, norm="batch")
    model.to(trial.device)
    loop = Loop(trial, model, bf16=False, channels_last=False, reads_loss=True, adam=True)

    def upload(batch: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
        return loop.upload_pair((batch["image"], batch["label"]))

    crops = torch.rand(BATCH * CROPS, 1, side, side, side, device=trial.device)
    loader = DataLoader(dataset, trial.workers(4), batch_size=BATCH, shuffle=True)
    loop.train(loader, (crops, crops.round()), upload)

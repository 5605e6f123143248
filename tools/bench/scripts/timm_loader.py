"""timm's create_loader with its defaults: colour jitter, persistent workers, and a prefetcher that
uploads bytes and normalises them on the GPU. ResNet-50, bf16, batch 64, 4 workers."""

import timm
import torch
from harness.trial import Trial
from timm.data import create_dataset, create_loader

from .parts import data, plain


def main(trial: Trial) -> None:
    batch, side, workers = trial.size(64, 2), data.image_side(trial), trial.workers(4, tuned=12)
    dataset = create_dataset("", str(data.photo_folder(trial)), is_training=True)
    dataset.reader.samples = data.photo_samples(trial)
    options = trial.loader_options(workers) | {"persistent_workers": workers > 0}
    device = torch.device(trial.device)
    loader = create_loader(dataset, (3, side, side), batch, True, device=device, **options)
    model = plain.resnet(trial, 50) if trial.dry else timm.create_model("resnet50").to(device)
    plain.Loop(trial, model).train(loader, data.random_images(trial, batch, side))

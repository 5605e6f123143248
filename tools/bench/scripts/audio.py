# mypy: allow-subclassing-any
"""Clips of 5 s at 44.1 kHz, which torchaudio resamples and turns into log-mel spectrograms.
ResNet-50, bf16, batch 64, 4 workers, pinned, .item()."""

from __future__ import annotations

import wave
from pathlib import Path

import numpy as np
import torch
from harness.trial import Trial
from torch.utils.data import Dataset
from torchaudio import transforms

from .parts import files, plain

STORED_HZ, MODEL_HZ, CLASSES = 44_100, 16_000, 50


def write_clip(folder: Path, seconds: int, index: int) -> None:
    samples = np.random.default_rng(index).normal(0, 3000, seconds * STORED_HZ).astype(np.int16)
    with wave.open(str(folder / f"{index}.wav"), "wb") as clip:
        clip.setparams((1, 2, STORED_HZ, 0, "NONE", ""))
        clip.writeframes(samples.tobytes())


class Clips(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(map(str, folder.glob("*.wav"))) * 500
        self.features = torch.nn.Sequential(
            transforms.Resample(STORED_HZ, MODEL_HZ),
            transforms.MelSpectrogram(MODEL_HZ, n_fft=1024, hop_length=160, n_mels=64),
            transforms.AmplitudeToDB(),
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        with wave.open(self.paths[index]) as clip:
            samples = np.frombuffer(clip.readframes(clip.getnframes()), np.int16)
        spectrogram = self.features(torch.from_numpy(samples.astype(np.float32) / 2**15))
        return spectrogram.repeat(3, 1, 1), index % CLASSES


def main(trial: Trial) -> None:
    batch, count, seconds = trial.size((64, 256, 5), (2, 4, 1))
    dataset = Clips(files.generated(trial, write_clip, count, seconds))
    loop = plain.Loop(trial, plain.resnet(trial, 50, CLASSES), pinned=True, reads_loss=True)
    with torch.device(trial.device):
        example = torch.randn(batch, 3, 64, 100 * seconds + 1), torch.randint(CLASSES, (batch,))
    loop.train(loop.loader(dataset, batch, trial.workers(4, tuned=10)), example)

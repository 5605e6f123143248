"""Training loops whose limit is known. Their kernels run on the fake driver."""

import ctypes
import os
import time

import pinning_stand_in
import torch
from torch.utils.data import DataLoader, IterableDataset


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def read_file(seconds):
    time.sleep(seconds)


class Samples:
    def __init__(self, count, cpu_s, wait_s):
        self.count, self.cpu_s, self.wait_s = count, cpu_s, wait_s

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        compute(self.cpu_s)
        read_file(self.wait_s)
        return index


class Stream(IterableDataset):
    def __init__(self, *arguments):
        self.samples = Samples(*arguments)

    def __iter__(self):
        return map(self.samples.__getitem__, range(len(self.samples)))


class Gpu:
    def __init__(self, library):
        self.steps = ctypes.CDLL(library)
        self.steps.steps_init()
        self.steps.steps_load()

    def step(self, kernel_us=5000, kernels=1):
        for _ in range(kernels):
            self.steps.steps_launch(kernel_us)
        self.steps.steps_download(4)


def train(library, count, cpu_s=0, wait_s=0, epochs=1, cores=0, kind="Samples", step=(), **options):
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    gpu = Gpu(library)
    loader = DataLoader(globals()[kind](count, cpu_s, wait_s), **options)
    for _ in range(epochs):
        for _ in loader:
            gpu.step(*step)


class SlowToPin:
    def __init__(self, samples):
        self.samples = samples

    def pin_memory(self):
        time.sleep(0.06)
        return self


def pinned(library):
    pinning_stand_in.install()
    train(library, 24, num_workers=2, pin_memory=True, collate_fn=SlowToPin)


def trainer(library):
    """The Hugging Face Trainer with its default arguments, on a dataset that decodes."""
    from transformers import Trainer, TrainingArguments

    gpu = Gpu(library)

    class Photos(Samples):
        def __getitem__(self, index):
            return {"x": torch.tensor([float(super().__getitem__(index))])}

    class Model(torch.nn.Linear):
        def forward(self, x):
            gpu.step(2, 500)
            return {"loss": super().forward(x).mean()}

    arguments = TrainingArguments("out", num_train_epochs=1, report_to=[], save_strategy="no")
    Trainer(Model(1, 1), arguments, train_dataset=Photos(160, 0.008, 0)).train()

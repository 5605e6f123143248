"""Trains ResNet-18 from slices of a tensor or from a DataLoader, under torch.profiler, and saves
when the kernels ran."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import torch
import torchvision
from torch.utils.data import DataLoader, TensorDataset

WARM_UP = 20
STEPS = 110
BATCH = 256


def batches(name: str):
    images = torch.randn(6 * BATCH, 3, 224, 224, device="cuda").cpu()
    data = TensorDataset(images, torch.randint(1000, (len(images),)))
    order = [index % len(data) for index in range((WARM_UP + STEPS) * BATCH)]
    if name == "loader":
        return DataLoader(data, BATCH, sampler=order, num_workers=8)
    return [data[first : first + BATCH] for first in order[::BATCH]]


def kernel_times(name: str) -> list[tuple[float, float]]:
    """Start and end of each kernel, in seconds of the wall clock."""
    model = torchvision.models.resnet18().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    for step, (images, labels) in enumerate(batches(name)):
        if step == WARM_UP:
            profiler.start()
        images, labels = images.to("cuda"), labels.to("cuda")
        with torch.autocast("cuda", dtype=torch.bfloat16):
            outputs = model(images.contiguous(memory_format=torch.channels_last))
            loss = torch.nn.functional.cross_entropy(outputs, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    torch.cuda.synchronize()
    profiler.stop()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(path))
        trace = json.loads(path.read_text())
    base = trace.get("baseTimeNanoseconds", 0) / 1e9
    return sorted(
        (base + event["ts"] / 1e6, base + (event["ts"] + event["dur"]) / 1e6)
        for event in trace["traceEvents"]
        if event.get("cat") == "kernel"
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({name: kernel_times(name) for name in sys.argv[2:]}))

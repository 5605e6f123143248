"""A plain PyTorch loop: a DataLoader as tutorials write it, .to("cuda"), and no further tuning."""

from __future__ import annotations

import argparse
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

CLASSES = 10
DISTINCT_IMAGES = 256


class RandomImages(Dataset):  # type: ignore[misc, type-arg, unused-ignore]
    def __init__(self, length: int, delay_s: float) -> None:
        self.images = torch.rand(DISTINCT_IMAGES, 3, 224, 224)
        self.length = length
        self.delay_s = delay_s

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        if self.delay_s:
            time.sleep(self.delay_s)
        image = index % DISTINCT_IMAGES
        return self.images[image], image % CLASSES


def make_model() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 32), (32, 64), (64, 128), (128, 256)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, CLASSES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--delay-ms", type=float, default=0, help="a slow dataset: wait per image")
    parser.add_argument("--no-pin-memory", dest="pin_memory", action="store_false")
    args = parser.parse_args()
    if min(args.steps, args.batch_size) < 1 or min(args.workers, args.delay_ms) < 0:
        parser.error("--steps and --batch-size start at 1, --workers and --delay-ms at 0")

    torch.manual_seed(0)
    dataset = RandomImages(args.steps * args.batch_size, args.delay_ms / 1000)
    loader = DataLoader(
        dataset, args.batch_size, shuffle=True, num_workers=args.workers, pin_memory=args.pin_memory
    )
    model = make_model().to("cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    start = time.perf_counter()
    for images, labels in loader:
        images, labels = images.to("cuda"), labels.to("cuda")
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"last loss {loss.item():.4f}")
    print(f"{(time.perf_counter() - start) * 1000 / args.steps:.2f} ms a step, with start-up")


if __name__ == "__main__":
    main()

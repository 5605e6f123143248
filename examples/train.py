"""An image classifier as tutorials write it: a folder of JPEGs, ResNet-50, and no tuning."""

from __future__ import annotations

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms

CLASSES, PHOTOS, COPIES = 10, 64, 100
WARM_UP_STEPS = 5


def write_photos(folder: Path) -> None:
    """Noise, in files of ImageNet's average size. Links to them make an epoch long enough."""
    random = np.random.default_rng(0)
    for index in range(PHOTOS):
        path = folder / f"class-{index % CLASSES}" / f"{index}.jpg"
        path.parent.mkdir(exist_ok=True)
        noise = Image.fromarray(random.integers(256, size=(188, 250, 3), dtype=np.uint8))
        noise.resize((500, 375)).save(path, quality=85)
        for copy in range(1, COPIES):
            path.with_stem(f"{index}-{copy}").symlink_to(path)


def train(folder: Path, steps: int, batch_size: int, workers: int) -> None:
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(224),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    dataset = datasets.ImageFolder(folder, transform)
    loader = DataLoader(dataset, batch_size, shuffle=True, num_workers=workers)
    model = models.resnet50(num_classes=len(dataset.classes))
    model.to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, (images, labels) in enumerate(itertools.islice(epochs, WARM_UP_STEPS + steps), 1):
        images, labels = images.to("cuda"), labels.to("cuda")
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        last_loss = loss.item()
        if step == WARM_UP_STEPS:
            start = time.perf_counter()
    print(f"last loss {last_loss:.4f}")
    print(f"{(time.perf_counter() - start) * 1000 / steps:.1f} ms a step")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="has a folder for each class; default: noise")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--workers", type=int, default=0)
    args = parser.parse_args()
    if min(args.steps, args.batch_size) < 1 or args.workers < 0:
        parser.error("--steps and --batch-size start at 1, --workers at 0")
    if args.data and not args.data.is_dir():
        parser.error(f"--data: {args.data} is not a folder")

    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        if not args.data:
            write_photos(Path(scratch))
        train(args.data or Path(scratch), args.steps, args.batch_size, args.workers)


if __name__ == "__main__":
    main()

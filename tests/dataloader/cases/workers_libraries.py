"""Loaders of libraries that keep scratch state, caches or a history as they fetch."""

import importlib
import importlib.util
import os
from pathlib import Path

import numpy as np
import torch
from case_support import seed_everything
from torch.utils.data import DataLoader

SIZE, SIDE = 32, 24
GRID = np.arange(SIDE * SIDE, dtype=np.float32).reshape(SIDE, SIDE)


def judge(loader, split):
    """Over two epochs: whether every mask fits its image, and the share of distinct images."""
    seed_everything()
    epochs = [[pair for batch in loader for pair in zip(*split(batch))] for _ in range(2)]
    fits = all(torch.allclose(image, mask, atol=0.4) for pairs in epochs for image, mask in pairs)
    distinct = min(len({image.numpy().tobytes() for image, _ in pairs}) for pairs in epochs)
    return {"fits": fits, "distinct": distinct, "samples": sum(map(len, epochs))}


def monai(**settings):
    library = importlib.import_module("monai")
    keys, transforms = ["image", "mask"], library.transforms
    stages = [
        transforms.RandSpatialCropd(keys, 16),
        transforms.RandFlipd(keys, 0.5),
        transforms.RandShiftIntensityd("image", 0.3, prob=1),
    ]
    records = [dict.fromkeys(keys, GRID[None])] * SIZE
    dataset = library.data.CacheDataset(records, transforms.Compose(stages), progress=False)
    loader = library.data.DataLoader(dataset, batch_size=4, shuffle=True, **settings)
    return judge(loader, lambda batch: (batch["image"], batch["mask"]))


class Segmentation:
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        result = self.transform(image=GRID, mask=GRID)
        return result["image"], result["mask"]


def albumentations(**settings):
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    library = importlib.import_module("albumentations")
    jitter = library.Lambda(image=lambda image, **_: image + np.random.rand() / 4)
    transform = library.Compose([library.RandomCrop(16, 16), library.HorizontalFlip(), jitter])
    return judge(DataLoader(Segmentation(transform), 4, **settings), tuple)


def torch_geometric(**settings):
    library = importlib.import_module("torch_geometric")

    def jitter(graph):
        graph.target, graph.x = graph.x, graph.x + torch.rand(1) / 4
        return graph

    dataset = library.datasets.FakeDataset(SIZE, 20, transform=jitter)
    loader = library.loader.DataLoader(dataset, 4, shuffle=True, **settings)
    return judge(
        loader, lambda batch: zip(*((each.x, each.target) for each in batch.to_data_list()))
    )


def ultralytics():
    """Trains on squares, for two epochs, of which the second has no mosaic. Returns the losses."""
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_CONFIG_DIR=os.getcwd(), NO_ALBUMENTATIONS_UPDATE="1"
    )
    library, image = importlib.import_module("ultralytics"), importlib.import_module("PIL.Image")
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    for index in range(SIZE):
        pixels = np.random.randint(128, size=(64, 64, 3), dtype=np.uint8)
        pixels[16:48, index : index + 32] = 255
        image.fromarray(pixels).save(f"images/{index}.jpg")
        Path(f"labels/{index}.txt").write_text(f"0 {(index + 16) / 64} 0.5 0.5 0.5\n")
    Path("data.yaml").write_text(
        f"path: {os.getcwd()}\ntrain: images\nval: images\nnames: [square]\n"
    )
    model, losses = library.YOLO("yolov8n.yaml"), []
    # On a CPU it would do without workers.
    model.add_callback(
        "on_pretrain_routine_start", lambda trainer: setattr(trainer.args, "workers", 1)
    )
    model.add_callback("on_train_batch_end", lambda trainer: losses.append(trainer.loss.item()))
    importlib.import_module("ultralytics.engine.trainer").check_det_dataset.__globals__[
        "check_font"
    ] = id
    model.train(
        data="data.yaml", epochs=2, close_mosaic=1, imgsz=64, batch=4, plots=False, amp=False
    )
    return losses


def run(package, **settings):
    return globals()[package](**settings) if importlib.util.find_spec(package) else None

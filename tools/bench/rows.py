"""Every row that runs a Python script: which script, with what arguments, in which variants."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from harness.job import Script

PAIR = "stock,feedshim"
USUAL = f"{PAIR},auto,tuned,gpu"


@dataclass(frozen=True)
class Row:
    script: Script
    variants: str  # those that run unless others are named
    feeds: tuple[str, ...]  # the other ways to feed it that the script knows
    sized: bool  # it has a small and a large input


def loop(name: str, needs: str = "", sized: bool = False, also: str = "", **arguments: Any) -> Row:
    """`name` is a module of scripts/, or MODULE.FUNCTION if the function is not `main`."""
    module, _, function = name.partition(".")
    script = Script(module, function or "main", arguments, needs)
    return Row(script, USUAL + also, ("prefetch", "persistent"), sized)


def pair(name: str, needs: str = "", also: str = "", **arguments: Any) -> Row:
    return replace(loop(name, needs, **arguments), variants=PAIR + also, feeds=())


def images(name: str, needs: str = "", **arguments: Any) -> Row:
    return loop(name, needs, sized=True, **arguments)


ROWS = {
    "pinned": images("from_memory"),
    "pinned-item": images("from_memory", reads_loss=True),
    "pinned-v2": images("from_memory", v2=True),
    "pinned-stateful": images("stateful", "torchdata"),
    "loader": images("from_memory", pinned=False),
    "loader-item": images("from_memory", pinned=False, reads_loss=True),
    "loader-64": images("from_memory", pinned=False, batch=64),
    "short-epochs": images("from_memory.short_epochs"),
    "checkpoints": loop("checkpoints"),
    "volumes": loop("volumes"),
    "detection": images("detection"),
    "jpeg-0": images("photos", batch=64, workers=0, reads_loss=True),
    "jpeg-4": images("photos", batch=256, workers=4, pinned=True),
    "out-of-cores": images("out_of_cores", also=",gpu-decoder"),
    "large-images": images("large_images"),
    "own-dataframe": images("own_dataframe", "pandas"),
    "own-opencv": images("own_opencv", "cv2"),
    "timm": images("timm_loader", "timm"),
    "cifar": loop("cifar"),
    "train-and-validate": loop("cifar.train_and_validate"),
    "mnist": loop("mnist"),
    "table": loop("table", sized=True),
    "tiny-batches": loop("table.tiny_batches", workers=0),
    "tiny-batches-2": loop("table.tiny_batches", workers=2),
    "molecules": loop("molecules", "torch_geometric"),
    "audio": loop("audio", "torchaudio"),
    "trainer-vit": images("trainer_vit", "transformers", batch=8, bf16=False),
    "trainer-vit-64": images("trainer_vit", "transformers", batch=64, bf16=True),
    "trainer-bert": loop("trainer_bert", "transformers"),
    "lightning": loop("lightning", "lightning"),
    **{
        name: pair(name, name, also=",auto")
        for name in ("albumentations", "monai", "webdataset", "datasets", "fastai", "ultralytics")
    },
    "slices": pair("slices", also=",tuned,gpu,gpu-sync"),
    "slices-2-cores": replace(pair("slices"), variants="stock+cores=2,feedshim+cores=2"),
    "mlp": pair("slices.mlp", also=",tuned,gpu,gpu-sync"),
    # Not timed: their batches and losses are compared with stock's.
    "losses": pair("slices.losses"),
    "losses-plain": pair("losses_plain"),
    "losses-trainer": pair("losses_trainer", "transformers"),
    "losses-lightning": pair("losses_lightning", "lightning"),
    # One transfer, again and again.
    "tensor-cpu/256M": pair("tensors.download", also=",tuned"),
    "bound-thread/64M": pair("tensors.bound_thread"),
    "offload-small/252M": pair("tensors.offload_small"),
    "offload-small-kept/252M": pair("tensors.offload_to_kept"),
    "mapped-weights/2G": pair("weights.mapped", "safetensors", count=32, mib=64, threads=0),
    **{
        f"weights-{n}-threads/2G": pair(
            "weights.mapped", "safetensors", count=64, mib=32, threads=n
        )
        for n in (1, 4, 8)
    },
    "safetensors/2G": pair("weights.to_gpu", "safetensors", count=32, mib=64),
    **{f"load-file/{n}M": pair("weights.to_gpu", "safetensors", count=1, mib=n) for n in (24, 256)},
    "from-pretrained-device-map/2G": pair("llama.from_pretrained", "transformers", device_map=True),
    "from-pretrained-to/2G": pair("llama.from_pretrained", "transformers", device_map=False),
    "offload/2G": pair("llama.offload", "transformers"),
    **{f"cupy-asarray/{n}M": pair("arrays.cupy_asarray", "cupy", mib=n) for n in (24, 256)},
    **{f"jax-device-put/{n}M": pair("arrays.jax_device_put", "jax", mib=n) for n in (24, 256)},
    "jax-loop/24M": pair("arrays.jax_loop", "jax"),
}
ROWS |= {
    f"{name}@{size}": replace(row, script=replace(row.script, size=size))
    for name, row in ROWS.items()
    for size in (("small", "usual", "large") if row.sized else ("usual",))
}

# The README's table, with what it calls each row.
README = {
    "jpeg-0": "ResNet-50 on JPEGs; no workers",
    "table": "An MLP on a `TensorDataset`; no workers",
    "timm": "timm's loader; 4 workers",
    "molecules": "PyG on molecules; no workers",
    "trainer-vit": "ViT under the Hugging Face Trainer; no workers",
    "pinned": "ResNet-18 on tensors in memory; 8 workers, pinned",
    "lightning": "A 3-D U-Net under Lightning; 8 workers, pinned",
}


def is_check(name: str) -> bool:
    return name.startswith("losses")

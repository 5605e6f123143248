"""Loading and offloading weights, with PyTorch, safetensors and transformers."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from serving import serve
from transformers import LlamaConfig, LlamaForCausalLM

from .samples import Samples, sample

DEVICE = "cuda"
MIB = 2**20
# A billion parameters, in tensors of 4 KiB to 125 MiB.
MODEL = {
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 20,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "vocab_size": 32000,
}


def start(cores: int) -> str:
    assert not cores
    transformers.logging.disable_progress_bar()
    torch.zeros(1, device=DEVICE)
    return f"PyTorch {torch.__version__}"


def checksum(tensors: Iterable[torch.Tensor]) -> int:
    return int(sum(each.detach().to(DEVICE).view(torch.int16).sum() for each in tensors))


def holds(tensors: Iterable[torch.Tensor], path: Path) -> bool:
    """Wipes them too: the allocator hands the same blocks to the next round."""
    tensors = [each.detach() for each in tensors]
    right = checksum(tensors) == int(path.with_suffix(".sum").read_text())
    for tensor in tensors:
        tensor.zero_()
    return right


def save_tensors(path: str, count: int, mib: int) -> None:
    tensors = [torch.randn(mib * MIB // 4, device=DEVICE) for _ in range(count)]
    save_file({str(index): tensor.cpu() for index, tensor in enumerate(tensors)}, path)
    Path(path).with_suffix(".sum").write_text(str(checksum(tensors)))


def new_model() -> Any:
    with torch.device(DEVICE):
        return LlamaForCausalLM(LlamaConfig(**MODEL)).to(torch.bfloat16)


def save_model(path: str) -> None:
    model = new_model()
    model.save_pretrained(path)
    Path(path).with_suffix(".sum").write_text(str(checksum(model.parameters())))


def mapped_weights(path: str, threads: int) -> Samples:
    def load() -> tuple[object, list[torch.Tensor]]:
        mapped = load_file(path)
        with ThreadPoolExecutor(threads) as pool:
            weights = list(pool.map(lambda tensor: tensor.to(DEVICE), mapped.values()))
        torch.cuda.synchronize()
        return mapped, weights

    return sample(load, lambda result: holds(result[1], Path(path)), 1)


def load_to_gpu(path: str) -> Samples:
    def load() -> dict[str, torch.Tensor]:
        weights: dict[str, torch.Tensor] = load_file(path, device=DEVICE)
        torch.cuda.synchronize()
        return weights

    return sample(load, lambda weights: holds(weights.values(), Path(path)), 3)


def from_pretrained(path: str, device_map: bool) -> Samples:
    def load() -> Any:
        options = {"device_map": DEVICE} if device_map else {}
        model = LlamaForCausalLM.from_pretrained(path, dtype=torch.bfloat16, **options)
        model = model if device_map else model.to(DEVICE)
        torch.cuda.synchronize()
        return model

    return sample(load, lambda model: holds(model.parameters(), Path(path)), 1)


@cache
def offloaded(small: bool) -> tuple[Any, int]:
    sizes = [MIB // 16 << index % 6 for index in range(384)]  # 64 KiB to 2 MiB
    tensors = (torch.randn(size // 4, device=DEVICE) for size in sizes)
    model = torch.nn.ParameterList(tensors) if small else new_model()
    expected = checksum(model.parameters())
    return model.cpu(), expected


def offload(small: bool) -> Samples:
    model, expected = offloaded(small)

    def there_and_back() -> None:
        model.to(DEVICE)
        if small:
            # Else it is chance, and differs between processes, whether malloc keeps their pages.
            ctypes.CDLL(None).malloc_trim(0)
        model.cpu()

    return sample(there_and_back, lambda _: checksum(model.parameters()) == expected, 1)


def offload_to_kept() -> Samples:
    model, expected = offloaded(small=True)
    kept = [torch.zeros_like(each) for each in model.parameters()]

    def there_and_back() -> None:
        on_gpu = [each.detach().to(DEVICE) for each in model.parameters()]
        for host, tensor in zip(kept, on_gpu):
            host.copy_(tensor)

    return sample(there_and_back, lambda _: checksum(kept) == expected, 1)


def bound_thread(mib: int) -> Samples:
    """It is a test of the workers' start only as the process's first large copy."""
    source = torch.randn(mib * MIB // 4)
    expected = int(source.view(torch.int16).sum())

    def upload() -> Samples:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return sample(lambda: source.to(DEVICE), lambda result: checksum([result]) == expected, 5)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(upload).result()


if __name__ == "__main__":
    actions = (mapped_weights, load_to_gpu, from_pretrained, offload, offload_to_kept, bound_thread)
    serve({each.__name__: each for each in (start, save_tensors, save_model, *actions)})

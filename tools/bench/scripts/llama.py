"""Loading and offloading a Llama of a billion bf16 parameters, in tensors of 4 KiB to 125 MiB."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from harness.trial import Trial
from transformers import LlamaConfig, LlamaForCausalLM

from .parts import files, patterns


def new_model(hidden: int, device: str) -> Any:
    config = LlamaConfig(
        hidden_size=hidden,
        intermediate_size=hidden * 11 // 4,
        num_hidden_layers=20,
        num_attention_heads=32,
        num_key_value_heads=4,
    )
    with torch.device("meta"):
        model = LlamaForCausalLM(config).to(torch.bfloat16)
    patterns.fill(model.to_empty(device=device).named_parameters())
    return model


def write_model(folder: Path, hidden: int, _: int) -> None:
    new_model(hidden, "cpu").save_pretrained(folder)


def from_pretrained(trial: Trial, device_map: bool) -> None:
    folder = files.generated(trial, write_model, 1, trial.size(2048, 64))
    options = {"device_map": trial.device} if device_map else {}
    torch.zeros(1, device=trial.device)

    def load() -> Any:
        model = LlamaForCausalLM.from_pretrained(folder, dtype=torch.bfloat16, **options)
        model = model if device_map else model.to(trial.device)
        trial.cuda.synchronize()
        return model

    trial.repeat(load, lambda model: patterns.hold(trial, model.named_parameters()))


def offload(trial: Trial) -> None:
    model = new_model(trial.size(2048, 64), trial.device).cpu()
    trial.repeat(
        lambda: model.to(trial.device).cpu(),
        lambda _: patterns.hold(trial, model.named_parameters()),
    )

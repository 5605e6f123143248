"""Rows that load models, or copy through a library that pins for itself."""

from __future__ import annotations

import importlib.util
import sys
from dataclasses import dataclass
from typing import Any

import torch_rows
from session import BenchError, Session
from worker_group import WorkerGroup

MIB = 2**20
MODEL_BYTES = 2_023_919_616  # of libraries/models.py's MODEL
SMALL_TENSORS_BYTES = 252 * MIB
MODELS = ("torch", "safetensors", "transformers", "accelerate")


@dataclass(frozen=True)
class Row:
    """`command` is a function of libraries/MODULE.py. `file` is one that makes the row's input."""

    module: str
    needs: tuple[str, ...]
    command: str
    arguments: dict[str, Any]
    bytes: int = 0
    file: tuple[str, dict[str, int]] | None = None


def model_row(command: str, size: int, file: Any = None, **arguments: Any) -> Row:
    return Row("models", MODELS, command, arguments, size, file)


def tensors(count: int, mib: int) -> tuple[str, dict[str, int]]:
    return "save_tensors", {"count": count, "mib": mib}


ROWS = {
    "bound-thread/64M": model_row("bound_thread", 64 * MIB, mib=64),
    **{
        f"weights-{n}-threads/2G": model_row(
            "mapped_weights", 2048 * MIB, tensors(64, 32), threads=n
        )
        for n in (1, 4, 8)
    },
    **{
        f"from-pretrained-{way}/2G": model_row(
            "from_pretrained", MODEL_BYTES, ("save_model", {}), device_map=way == "device-map"
        )
        for way in ("device-map", "to")
    },
    "offload/2G": model_row("offload", 2 * MODEL_BYTES, small=False),
    "offload-small/252M": model_row("offload", 2 * SMALL_TENSORS_BYTES, small=True),
    "offload-small-kept/252M": model_row("offload_to_kept", 2 * SMALL_TENSORS_BYTES),
    **{f"load-file/{n}M": model_row("load_to_gpu", n * MIB, tensors(1, n)) for n in (24, 256)},
    **{
        f"{command.replace('_', '-')}/{n}M": Row("arrays", (need,), command, {"mib": n}, n * MIB)
        for need, command in (("cupy", "cupy_asarray"), ("jax", "jax_device_put"))
        for n in (24, 256)
    },
    "jax-loop/24M": Row("arrays", ("jax",), "jax_loop", {}, 24 * MIB),
}


def with_input(session: Session, group: WorkerGroup, row: Row) -> dict[str, Any]:
    if not row.file:
        return row.arguments
    command, arguments = row.file
    path = session.scratch / "-".join(map(str, [command, *arguments.values()]))
    if not path.exists():
        group.workers["stock"].ask(command, path=str(path), **arguments)
    return row.arguments | {"path": str(path)}


def run_module(session: Session, module: str, names: list[str]) -> None:
    program = ["-m", f"libraries.{module}"]
    with WorkerGroup(session, ["stock", *session.libraries], program).running(module) as group:
        group.start()
        for name in names:
            row = ROWS[name]
            try:
                arguments = with_input(session, group, row)
                timed = torch_rows.Row(row.command, arguments, torch_rows.PAIR, bytes=row.bytes)
                torch_rows.run_row(session, group, name, torch_rows.with_baselines(session, timed))
            except BenchError as error:
                session.fail(name, error)


def run(session: Session, names: list[str]) -> None:
    by_module: dict[str, list[str]] = {}
    for name in names:
        if missing := [need for need in ROWS[name].needs if not importlib.util.find_spec(need)]:
            print(f"skipped {name}: {sys.executable} lacks {' and '.join(missing)}")
        else:
            by_module.setdefault(ROWS[name].module, []).append(name)
    for module, chosen in by_module.items():
        run_module(session, module, chosen)

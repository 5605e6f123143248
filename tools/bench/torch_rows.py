"""The PyTorch rows: which process runs what, and in which order."""

from __future__ import annotations

import statistics
from dataclasses import dataclass, field, replace
from typing import Any

import tables
from session import BenchError, Record, Session
from worker_group import WorkerGroup

LOSS_STEPS = 12
WEIGHTS_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Row:
    command: str
    arguments: dict[str, Any]
    # variant -> (the process that runs it, further arguments)
    variants: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)
    rounds: int = 3
    bytes: int = 0

    def processes(self) -> list[str]:
        return list(dict.fromkeys(process for process, _ in self.variants.values()))


PLAIN, HAND_TUNED, RESIDENT = ({"feed": feed} for feed in ("plain", "hand-tuned", "resident"))
PAIR: dict[str, tuple[str, dict[str, Any]]] = {"stock": ("stock", {}), "feedshim": ("feedshim", {})}
FEEDS = {
    "stock": ("stock", PLAIN),
    "feedshim": ("feedshim", PLAIN),
    "hand-tuned": ("stock", HAND_TUNED),
    "data on the GPU": ("stock", RESIDENT),
}
SLICE_FEEDS = {**FEEDS, "data on the GPU, a sync each step": ("stock", {"feed": "resident-sync"})}
SLICES = {"name": "slices", "warm_up": 2, "window": 8, "windows": 2}
SHORT_RESIDENT: dict[str, Any] = {**RESIDENT, "warm_up": 3, "window": 8, "windows": 3}


def loader_row(name: str) -> Row:
    """One unbroken run of 200 steps, after the 16 batches that the workers prefetch."""
    arguments = {"name": name, "warm_up": 16, "window": 40, "windows": 5}
    return Row("train", arguments, {**FEEDS, "data on the GPU": ("stock", SHORT_RESIDENT)}, 1)


ROWS = {
    "slices": Row(
        "train",
        SLICES,
        {
            **SLICE_FEEDS,
            "feedshim, no device staging": ("no-staging", PLAIN),
            "hand-tuned under feedshim": ("feedshim", HAND_TUNED),
        },
    ),
    "slices-2-cores": Row(
        "train",
        SLICES,
        {"stock": ("stock-2-cores", PLAIN), "feedshim": ("feedshim-2-cores", PLAIN)},
    ),
    "loader": loader_row("loader"),
    "loader-64": loader_row("loader-64"),
    "mlp": Row("train", {"name": "mlp", "warm_up": 6, "window": 14, "windows": 2}, SLICE_FEEDS),
    "losses": Row("losses", {"name": "slices", "steps": LOSS_STEPS}, PAIR),
    "tensor-cpu/256M": Row(
        "download",
        {"pinned": False},
        {**PAIR, "pinned": ("stock", {"pinned": True})},
        rounds=5,
        bytes=256 * 2**20,
    ),
    "mapped-weights/2G": Row("load_weights", {"mapped": True}, PAIR, 3, WEIGHTS_BYTES),
    "safetensors/2G": Row("load_weights", {"mapped": False}, PAIR, 3, WEIGHTS_BYTES),
}


def summarise(answers: list[Record]) -> Record:
    seconds = [sample for answer in answers for sample in answer["seconds"]]
    low, median, high = statistics.quantiles(seconds, method="inclusive")
    return {
        "median_s": median,
        "q1_s": low,
        "q3_s": high,
        "mean_s": statistics.fmean(seconds),
        "cpu_s": statistics.fmean(answer["cpu_s"] for answer in answers),
        "samples": len(seconds),
    }


def prepare(session: Session, group: WorkerGroup, row: Row) -> dict[str, Any]:
    """Does what is not timed, and returns the row's full arguments."""
    if row.command == "train":
        group.ask_all(row.processes(), "prepare", name=row.arguments["name"])
        return row.arguments
    arguments = dict(row.arguments)
    if row.command == "load_weights":
        weights = session.scratch / "weights.safetensors"
        arguments["path"] = str(weights)
        if not weights.exists():
            group.workers["stock"].ask("save_weights", path=str(weights))
    group.ask_all(row.processes(), row.command, **arguments)
    return arguments


def measure(session: Session, group: WorkerGroup, row: Row) -> Record:
    arguments = prepare(session, group, row)
    answers: dict[str, list[Record]] = {variant: [] for variant in row.variants}
    order = list(row.variants)
    for _ in range(row.rounds):
        for variant in order:
            process, own = row.variants[variant]
            answers[variant].append(group.workers[process].ask(row.command, **arguments | own))
        order = order[1:] + order[:1]
    return {
        "bytes": row.bytes,
        "training": row.command == "train",
        "variants": {variant: summarise(rounds) for variant, rounds in answers.items()},
        "wrong": not all(answer["right"] for rounds in answers.values() for answer in rounds),
    }


def with_baselines(session: Session, row: Row) -> Row:
    process, arguments = row.variants["feedshim"]
    if process != "feedshim" or row.command == "losses":
        return row
    added = {name: (name, arguments) for name in session.baselines}
    return replace(row, variants=row.variants | added)


def split_off_baselines(session: Session, name: str, record: Record) -> None:
    """A copy's columns are fixed, so a baseline gets a row, as in tensor-cpu/256M@baseline."""
    for build in session.baselines:
        if figures := record["variants"].pop(build, None):
            variants = {"stock": record["variants"]["stock"], "feedshim": figures}
            session.results["rows"][f"{name}@{build}"] = record | {"variants": variants}


def run_row(session: Session, group: WorkerGroup, name: str, row: Row) -> None:
    if row.command == "losses":
        losses = group.ask_all(row.processes(), row.command, **row.arguments)
        session.results["losses"] = losses
        print(tables.describe_losses(losses), flush=True)
        if losses["stock"] != losses["feedshim"]:
            raise BenchError(f"the losses differ: {losses}")
    else:
        record = session.results["rows"][name] = measure(session, group, row)
        print(tables.aligned(tables.VARIANT_HEADER, tables.variant_cells(name, record)), flush=True)
        if not record["training"]:
            split_off_baselines(session, name, record)
        if record["wrong"]:
            raise BenchError("wrong bytes")
    session.save()


def run(session: Session, names: list[str]) -> None:
    rows = {name: with_baselines(session, ROWS[name]) for name in names}
    processes = {process for row in rows.values() for process in row.processes()}
    with WorkerGroup(session, processes, ["worker.py"]).running("PyTorch") as group:
        group.start()
        for name, row in rows.items():
            try:
                run_row(session, group, name, row)
            except BenchError as error:
                session.fail(name, error)

"""The results of the training scripts and of their checks, as text."""

from __future__ import annotations

import statistics
from typing import Any

Record = dict[str, Any]

HEADER = ["script", "variant", "ms a step", "against stock", "workers", "notes"]
LEGEND = (
    "`auto` is feedshim with `FEEDSHIM_LOADER_WORKERS=auto`; `tuned` is the script rewritten with "
    "a good count of workers, pinning and non-blocking copies; `gpu` has its data on the GPU. "
    "Times are means, ± half the range of the means of each run's two halves."
)


def step_s(variant: Record) -> float:
    return statistics.fmean(run["mean_s"] for run in variant["runs"])


def speed(row: Record, name: str) -> str:
    """Against stock on as many cores."""
    cores = row[name]["cores"]
    stock = row.get(f"stock+cores={cores}" if cores else "stock")
    return f"{step_s(stock) / step_s(row[name]):.2f}x" if stock else ""


def notes(run: Record) -> str:
    parts = [f"first step after {run['first_step_s']:.1f} s"]
    if "settled_s" in run:
        settled = run["settled_s"]
        parts.append("not settled" if settled is None else f"settled {settled:.1f} s later")
    if reason := run["loader"].get("left_alone"):
        parts.append(f"left alone: {reason}")
    return ", ".join(parts)


def cells(script: str, name: str, row: Record) -> list[str]:
    runs, seconds = row[name]["runs"], step_s(row[name])
    time = f"{seconds * 1000:.{1 if seconds >= 0.01 else 3}f}"
    if halves := [half for run in runs for half in run["halves_s"]]:
        time += f" ±{(max(halves) - min(halves)) / 2 / seconds:.0%}"
    workers = "/".join(dict.fromkeys(str(run["workers_used"]) for run in runs))
    return [script, name, time, speed(row, name), workers, notes(runs[-1])]


def line(script: str, name: str, row: Record) -> str:
    return "{:15} {:12} {:>11} ms {:>6} {:>2} workers, {}".format(*cells(script, name, row))


def describe_check(script: str, name: str, row: Record) -> str:
    ours, stock = row[name]["digests"], row["stock"]["digests"]
    outcome = "the same as stock's, bit for bit" if ours == stock else "DIFFERENT from stock's"
    return (
        f"`{script}`, {name}: the batches and losses of {len(ours)} steps are {outcome} "
        f"({row[name]['handed_over']} handed over by feedshim)."
    )

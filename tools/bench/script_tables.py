"""The results of the scripts and of their checks, as text."""

from __future__ import annotations

import statistics
from typing import Any

from harness.variants import REWRITES
from rows import README

Record = dict[str, Any]

COLUMNS = {
    "stock": "stock",
    "feedshim": "feedshim",
    "auto": "with `auto`",
    "rewrite": "best rewrite",
    "gpu": "data on the GPU",
}
LEGEND = (
    "Mean milliseconds a step, and the speed against stock. `auto` is `--loader-workers auto`. The "
    "best rewrite is the fastest one measured: more workers that persist, pinned memory, and "
    "non-blocking copies on a second stream. An empty cell was not measured."
)
HEADER = ["script", "variant", "ms a step", "against stock", "CPU ms", "workers", "notes"]
DETAILS = "± is half the range of the means of each run's halves. CPU time leaves out the workers'."


def step_s(variant: Record) -> float:
    return statistics.fmean(run["mean_s"] for run in variant["runs"])


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f}"


def columns(row: Record) -> dict[str, float]:
    """The step of each of COLUMNS that was measured."""
    found = {name: step_s(row[name]) for name in COLUMNS if name in row}
    rewrites = [
        step_s(variant)
        for variant in row.values()
        if variant["feed"] in REWRITES and not variant["preloaded"] and not variant["cores"]
    ]
    return found | ({"rewrite": min(rewrites)} if rewrites else {})


def summary_cells(script: str, row: Record) -> list[str]:
    found = columns(row)
    texts = {
        name: milliseconds(seconds) + (f" ({found['stock'] / seconds:.1f}x)" * (name != "stock"))
        for name, seconds in found.items()
    }
    title = f"`{script}`" + (f": {README[script]}" if script in README else "")
    return [title, *(texts.get(name, "") for name in COLUMNS)]


def speed(row: Record, name: str) -> str:
    """Against stock on as many cores."""
    cores = row[name]["cores"]
    stock = row.get(f"stock+cores={cores}" if cores else "stock")
    return f"{step_s(stock) / step_s(row[name]):.2f}x" if stock else ""


def notes(run: Record) -> str:
    parts = [f"first step {run['first_step_s']:.1f} s"]
    if "settled_s" in run:
        settled = run["settled_s"]
        parts.append("not settled" if settled is None else f"settled {settled:.1f} s later")
    if reason := run["loader"].get("left_alone"):
        parts.append(f"left alone: {reason}")
    return ", ".join(parts)


def cells(script: str, name: str, row: Record) -> list[str]:
    runs, seconds = row[name]["runs"], step_s(row[name])
    time = milliseconds(seconds)
    if halves := [half for run in runs for half in run["halves_s"]]:
        time += f" ±{(max(halves) - min(halves)) / 2 / seconds:.0%}"
    cpu = milliseconds(statistics.fmean(run["cpu_s"] for run in runs))
    workers = "/".join(dict.fromkeys(str(run["workers_used"]) for run in runs))
    return [script, name, time, speed(row, name), cpu, workers, notes(runs[-1])]


def line(script: str, name: str, row: Record) -> str:
    return "{:14} {:8} {:>9} ms {:>6}, CPU {}, {} workers, {}".format(*cells(script, name, row))


def describe_verdict(report: Record) -> str:
    step = report["next"].get("text", "none")
    return f"{report['idle']:.0%} idle, {report['verdict']}; next step: {step}"


def describe_check(script: str, name: str, row: Record) -> str:
    ours, stock = row[name]["digests"], row["stock"]["digests"]
    outcome = "the same as stock's, bit for bit" if ours == stock else "DIFFERENT from stock's"
    return (
        f"`{script}`, {name}: the results of {len(ours)} steps are {outcome} "
        f"({row[name]['handed_over']} batches handed over by feedshim)."
    )

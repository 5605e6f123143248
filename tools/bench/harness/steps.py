"""Figures from the times at which a script's steps ended, and from its report.

N workers deliver in bursts of N batches, so every mean here covers whole rounds of N steps.
"""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from .job import Steps

SETTLED_WITHIN = 1.1
SETTLED_FOR_S = 0.5


def read_report(path: Path) -> dict[str, Any]:
    """Empty for a process that ran without the library."""
    return dict(json.loads(path.read_text())) if path.exists() else {}


def busiest_loader(report: dict[str, Any]) -> dict[str, Any]:
    loaders: list[dict[str, Any]] = report.get("loaders", [])
    return max(loaders, key=lambda loader: loader["batches"], default={})


def verdict(report: dict[str, Any]) -> dict[str, Any]:
    """What the report makes of the run, and its first next step."""
    steady = report["steady"]
    return {
        "idle": steady["idle_s"] / steady["window_s"] if steady["window_s"] else 0,
        "verdict": report["verdict"],
        "next": next(iter(report["next_steps"]), {}),
    }


def mean(ends: list[float], first: int, last: int) -> float:
    return (ends[last] - ends[first]) / (last - first)


def settled_s(ends: list[float], final_s: float, round_steps: int) -> float | None:
    """From the first step until both the next half second and all the rest are fast enough."""
    span = round_steps * math.ceil(SETTLED_FOR_S / final_s / round_steps)
    last = len(ends) - 1
    for first in range(last - span + 1):
        whole = (last - first) // round_steps * round_steps
        slowest = max(mean(ends, first, first + span), mean(ends, first, first + whole))
        if slowest <= final_s * SETTLED_WITHIN:
            return ends[first] - ends[0]
    return None


def summarise(steps: Steps, workers: int) -> dict[str, Any]:
    """Takes the last whole rounds that fit after the warm-up, and one at least."""
    ends, last = steps.ends, len(steps.ends) - 1
    round_steps = min(steps.period or max(workers, 1), last)
    rounds = max((last - steps.warm) // round_steps, 1)
    first = last - rounds * round_steps
    middle = first + rounds // 2 * round_steps
    final_s = mean(ends, first, last)
    return {
        "mean_s": final_s,
        "halves_s": [mean(ends, first, middle), mean(ends, middle, last)] if rounds > 1 else [],
        "cpu_s": steps.cpu_s,
        "steps": last - first,
        "first_step_s": ends[0],
        "settled_s": settled_s(ends, final_s, round_steps),
    }

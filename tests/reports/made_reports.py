"""Reports of known shape, for the tests and the merge benchmark."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

# Saved by releases, with folders and the host renamed. Every later version must open them whole.
# The first is 0.1.0's, of examples/train.py on an H200. The second is 0.2.0's, of a loop over three
# DataLoaders on the fake driver.
FIXTURE = Path(__file__).with_name("schema1.json")
RELEASED = [FIXTURE, FIXTURE.with_name("schema1-0.2.0.json")]
CAUSES = ("upload", "download", "allocation", "host_waiting", "host_running")
BINS = 100

Report = dict[str, Any]


class Place(NamedTuple):
    where: str
    cause: str
    library: str = ""


LOADER = Place("/work/train.py:31", "host_waiting", "site-packages/torch/utils/data/dataloader.py")
AUGMENT = Place("/work/train.py:32", "host_running")
UPLOAD = Place("/work/train.py:33", "upload")
BACKWARD = Place("/work/train.py:36", "host_waiting", "site-packages/torch/autograd/graph.py")


def make_report(
    rank: int | None, idle: dict[Place, float], window_s: float = 10, **more: Any
) -> Report:
    """A Python process whose GPU idled for these seconds, evenly over the run."""
    by_cause = {
        cause: sum(seconds for place, seconds in idle.items() if place.cause == cause)
        for cause in CAUSES
    }
    staged = {"count": 100, "bytes": 10**9, "timed_bytes": 10**9, "transfer_s": 0.025}
    return {
        "schema": 1,
        "pid": 1000 + (rank or 0),
        "rank": rank,
        "host": f"node{(rank or 0) // 2}",
        "program": "python",
        "script": "train.py",
        "complete": True,
        "window_s": window_s,
        "samples": int(window_s * 300),
        "launches": 50000,
        "workers": 8,
        "idle_by_cause": by_cause,
        "uploads": {"by_class": {"staged": staged}},
        "downloads": {},
        "sites": [place._asdict() | {"idle_s": s, "seconds": s} for place, s in idle.items()],
        "timeline": {
            "bin_s": window_s / BINS,
            "idle_s": {cause: [seconds / BINS] * BINS for cause, seconds in by_cause.items()},
        },
    } | more


def after_warm_up(report: Report, idle: dict[Place, float]) -> Report:
    """The same run, behind a warm-up in which the GPU only idled, for these seconds."""
    warm_up_s = sum(idle.values())
    whole = make_report(report["rank"], idle, report["window_s"] + warm_up_s)
    sites = {(site["where"], site["cause"]): site for site in whole["sites"]}
    for site in report["sites"]:
        key = site["where"], site["cause"]
        seconds = site["idle_s"] + sites.get(key, {}).get("idle_s", 0)
        times = {"idle_s": seconds, "seconds": seconds, "steady_idle_s": site["idle_s"]}
        sites[key] = site | times
    steady = {key: report[key] for key in ("window_s", "samples", "launches", "idle_by_cause")}
    return report | {
        "window_s": whole["window_s"],
        "idle_by_cause": {
            cause: whole["idle_by_cause"][cause] + report["idle_by_cause"][cause]
            for cause in CAUSES
        },
        "sites": list(sites.values()),
        "steady": steady | {"settled": True, "start_s": warm_up_s},
    }


def judged_from(report: Report, start_s: float) -> Report:
    """The same even run, with its first seconds taken for warm-up."""
    rest = 1 - start_s / report["window_s"]
    steady = {
        "start_s": start_s,
        "window_s": report["window_s"] * rest,
        "idle_by_cause": {cause: s * rest for cause, s in report["idle_by_cause"].items()},
    } | {key: round(report[key] * rest) for key in ("samples", "launches")}
    sites = [site | {"steady_idle_s": site["idle_s"] * rest} for site in report["sites"]]
    return report | {"steady": steady, "sites": sites}


def slow_loader(place: Place, wait_s: float, window_s: float = 10) -> list[Report]:
    """The `loaders` of a process whose 2 workers, on 16 cores, compute all the time."""
    times = {"loop_s": window_s, "wait_s": wait_s, "idle_s": wait_s}
    fetches = {"fetches": 100, "fetch_s": 2 * window_s, "fetch_cpu_s": 2 * window_s}
    sizes = {"workers": 2, "workers_used": 2, "cpus": 16, "batches": 100}
    return [{"where": place.where, **sizes, **times, **fetches}]


def write_reports(folder: Path, reports: Iterable[Report]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, report in enumerate(reports):
        (folder / f"{index}.json").write_text(json.dumps(report))
    return folder

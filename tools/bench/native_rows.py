"""Runs copybench, once for each condition that needs a process of its own."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
from dataclasses import dataclass, field

import tables
from session import Record, Session

TIMEOUT_S = 150
TIMED_OUT = 124  # the status of timeout(1)
FAKE_LIMITS = ("--rounds=1", "--close-ms=10", "--max-mib=4")


@dataclass(frozen=True)
class Condition:
    name: str
    patterns: tuple[str, ...]
    flags: tuple[str, ...] = ()
    prefix: str = ""
    cores: int = 1
    options: dict[str, str] = field(default_factory=dict)


def crowded(name: str, flag: str, cores: int = 1, close_ms: int = 1000) -> Condition:
    patterns = ("@(up|down)load/*", "@(up|down)load-gap/@(1M|4M)")
    flags = (flag, "--max-mib=64", "--rounds=5", f"--close-ms={close_ms}")
    return Condition(name, patterns, flags, f"{name}/", cores)


CONDITIONS = (
    Condition("copies", ("!(alloc*)",)),
    Condition("cache", ("alloc*",), options={"FEEDSHIM_ALLOC_CACHE": "256M"}),
    # On one core most copies go to the driver, and the long ones need time for a narrow margin.
    crowded("cores-1", "--cores=1", close_ms=3000),
    *(crowded(f"cores-{cores}", f"--cores={cores}", cores) for cores in (2, 4)),
    crowded("busy", "--busy"),
    crowded("processes-4", "--processes=4"),
)


def command(session: Session, condition: Condition) -> list[str]:
    program = str(session.build / "bench" / "copybench")
    return [program, *condition.flags, *(FAKE_LIMITS if session.fake else ())]


def names(session: Session, condition: Condition) -> list[str]:
    if condition.cores > len(os.sched_getaffinity(0)):
        return []
    listing = subprocess.check_output(
        [*command(session, condition), "--list", *condition.patterns], text=True
    )
    return [condition.prefix + name for name in listing.split()]


def identify_gpu(session: Session) -> bool:
    """Names the GPU in the results; false if the driver does not start."""
    run = subprocess.run(
        [*command(session, CONDITIONS[0]), "--identify"],
        env=session.environment("identify", session.libraries["feedshim"], {}),
        stdout=subprocess.PIPE,
        check=False,
    )
    if run.returncode == 0:
        session.results["machine"].update(json.loads(run.stdout))
    return run.returncode == 0


def summarise(variant: Record) -> Record:
    seconds = variant.pop("seconds")
    # The quartiles take two samples at least.
    low, median, high = statistics.quantiles(
        seconds * (1 + (len(seconds) == 1)), method="inclusive"
    )
    figures = {"q1_s": low, "median_s": median, "q3_s": high, "mean_s": statistics.fmean(seconds)}
    return variant | figures | {"samples": len(seconds)}


def added_cost(stock: list[float], ours: list[float]) -> Record:
    """The median of the pairs' differences, and half the width of its 95% confidence interval."""
    added = sorted(after - before for before, after in zip(stock, ours))
    # The count of samples below the true median is binomial; this is 1.96 of its deviations.
    outside = max(round(len(added) / 2 - 0.98 * len(added) ** 0.5), 0)
    margin = (added[-1 - outside] - added[outside]) / 2
    return {"added_s": statistics.median(added), "added_margin_s": margin}


def absorb(session: Session, name: str, row: Record) -> None:
    variants = row["variants"]
    if not row["bytes"]:  # calls, which are timed in pairs
        row |= added_cost(variants["stock"]["seconds"], variants["feedshim"]["seconds"])
    row["variants"] = {variant: summarise(samples) for variant, samples in variants.items()}
    session.results["rows"][name] = row
    print(tables.line(name, row), flush=True)


def run(session: Session, condition: Condition, rows: list[str], build: str) -> None:
    """Rows of a build other than "feedshim" are named as in upload/4M@baseline."""
    suffix = "" if build == "feedshim" else f"@{build}"
    name = condition.name + suffix
    patterns = [row.removeprefix(condition.prefix) for row in rows]
    with subprocess.Popen(
        ["timeout", "--foreground", str(TIMEOUT_S), *command(session, condition), *patterns],
        env=session.environment(name, session.libraries[build], condition.options),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            for line in process.stdout or ():
                if line.startswith('{"row"') and line.endswith("\n"):
                    row = json.loads(line)
                    absorb(session, condition.prefix + row.pop("row") + suffix, row)
        except KeyboardInterrupt:
            process.terminate()
            raise
    if process.returncode == TIMED_OUT:
        session.fail(name, f"copybench still ran after {TIMEOUT_S} s")
    elif process.returncode:
        session.fail(name, f"copybench ended with status {process.returncode}")
    session.keep_report(name)
    session.save()

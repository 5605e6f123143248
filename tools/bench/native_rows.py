"""Runs copybench, once for each condition that needs a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass, field

from session import Session

TIMEOUT_S = 150
FAKE_LIMITS = ("--rounds=1", "--close-ms=10", "--max-mib=4", "--huge-mib=96")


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
    Condition("copies", ("!(alloc*|huge-download*)",)),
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
    output = session.scratch / "gpu.lines"
    status = subprocess.run(
        [*command(session, CONDITIONS[0]), "--identify", f"--json={output}"],
        env=session.environment("identify", session.libraries["feedshim"], {}),
        stdout=subprocess.DEVNULL,
        check=False,
    ).returncode
    if status == 0:
        session.results["machine"].update(json.loads(output.read_text()))
    return status == 0


def absorb(session: Session, condition: Condition, suffix: str, lines: list[str]) -> None:
    for record in map(json.loads, lines):
        if "row" in record:
            session.results["rows"][condition.prefix + record.pop("row") + suffix] = record
        elif "figure" in record:
            session.results["figures"][record.pop("figure") + suffix] = record
    session.save()


def run(session: Session, condition: Condition, rows: list[str], build: str) -> None:
    """Rows of a build other than "feedshim" are named as in upload/4M@baseline."""
    suffix = "" if build == "feedshim" else f"@{build}"
    name = condition.name + suffix
    if suffix:
        print(f"# with {build}", flush=True)
    output = session.scratch / f"{name}.lines"
    output.touch()
    patterns = [row.removeprefix(condition.prefix) for row in rows]
    try:
        status = subprocess.run(
            [*command(session, condition), f"--json={output}", *patterns],
            env=session.environment(name, session.libraries[build], condition.options),
            timeout=TIMEOUT_S,
            check=False,
        ).returncode
        if status:
            session.fail(name, f"copybench ended with status {status}")
    except subprocess.TimeoutExpired:
        session.fail(name, f"copybench still ran after {TIMEOUT_S} s")
    finally:
        session.keep_report(name)
        absorb(session, condition, suffix, output.read_text().splitlines())

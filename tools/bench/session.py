"""One run of the benchmark: where its programs are, and the results so far."""

from __future__ import annotations

import contextlib
import json
import os
import platform
import re
import signal
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tables

Record = dict[str, Any]
PARTS = ("rows", "scripts", "checks", "reports", "errors")


class BenchError(Exception):
    """A row could not be measured; the others still are."""


def first_match(path: str, pattern: str) -> str:
    try:
        match = re.search(pattern, Path(path).read_text())
    except OSError:
        match = None
    return match.group(1) if match else "unknown"


def empty_results() -> Record:
    machine = {
        "cpu": first_match("/proc/cpuinfo", r"model name\s*: (.*)"),
        "cpus": len(os.sched_getaffinity(0)),
        "driver": first_match("/proc/driver/nvidia/version", r"\s(\d+\.\d+[.\d]*)\s"),
        "linux": platform.release(),
        "huge_pages": first_match("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]"),
        "options": {key: text for key, text in os.environ.items() if key.startswith("FEEDSHIM_")},
    }
    return {"complete": False, "machine": machine, **{part: {} for part in PARTS}}


def replace_text(path: Path, text: str) -> None:
    partial = path.with_name(path.name + ".part")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


@dataclass
class Session:
    build: Path
    out: Path
    scratch: Path
    fake: bool
    baselines: dict[str, Path]  # other builds of the library, by the name of their variant
    results: Record = field(default_factory=empty_results)
    script_reports: dict[str, Record] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    @property
    def libraries(self) -> dict[str, Path]:
        return {"feedshim": self.build / "libfeedshim.so", **self.baselines}

    @property
    def exit_status(self) -> int:
        return 0 if self.results["complete"] and not self.results["errors"] else 1

    def environment(
        self, name: str, library: Path | None, options: dict[str, str]
    ) -> dict[str, str]:
        """For the process called `name`; FEEDSHIM_* settings of the caller's stay in force."""
        variables = {"FEEDSHIM_REPORT": "none", **os.environ, **options}
        variables["FEEDSHIM_JSON"] = str(self.scratch / f"{name}.%p.json")
        variables["LD_PRELOAD"] = str(library or "")
        # Some processes start in another folder.
        folders = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders))
        if self.fake:
            variables["LD_LIBRARY_PATH"] = str(self.build / "fakecuda")
        return variables

    def keep_report(self, name: str) -> None:
        """Keeps the library's own account of which path the process's copies took."""
        for path in sorted(self.scratch.glob(f"{name}.*.json"))[:1]:
            report = json.loads(path.read_text())
            keys = ("uploads", "downloads", "engine", "own_memory")
            self.results["reports"][name] = {key: report[key] for key in keys}
            print(tables.describe_paths(name, report), flush=True)

    def keep_script_report(self, row: str, variant: str, report: Record) -> None:
        """Whole, in reports.json. Those of later rounds are named as in auto#2."""
        reports = self.script_reports.setdefault(row, {})
        earlier = sum(name.partition("#")[0] == variant for name in reports)
        reports[f"{variant}#{earlier + 1}" if earlier else variant] = report
        replace_text(self.out / "reports.json", json.dumps(self.script_reports) + "\n")

    def keep_output(self, row: str, variant: str, text: str) -> None:
        """What the script printed, and feedshim's text report."""
        self.outputs.append(f"==== {row}:{variant}\n{text}\n")
        replace_text(self.out / "output.log", "".join(self.outputs))

    def fail(self, name: str, cause: object) -> None:
        self.results["errors"][name] = str(cause)
        print(f"{name}: FAILED: {cause}", flush=True)
        self.save()

    def save(self) -> None:
        """Called after every row, so that a run that is cut off leaves what it measured."""
        replace_text(self.out / "results.json", json.dumps(self.results, indent=1) + "\n")
        replace_text(self.out / "results.md", tables.markdown(self.results))


@contextlib.contextmanager
def open_session(build: Path, out: Path, fake: bool, baselines: list[Path]) -> Iterator[Session]:
    """Ctrl-C and SIGTERM end the block, and what it has measured is saved."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    out.mkdir(parents=True, exist_ok=True)
    named = {f"baseline{n if n > 1 else ''}": path for n, path in enumerate(baselines, start=1)}
    with tempfile.TemporaryDirectory(prefix="feedshim-bench-") as scratch:
        session = Session(build.resolve(), out, Path(scratch), fake, named)
        session.results["machine"]["simulated"] = fake
        try:
            yield session
        except KeyboardInterrupt:
            print("cut off; keeping the rows that were finished")
    session.save()

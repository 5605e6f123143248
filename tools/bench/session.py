"""One run of the benchmark: where its programs are, and the results so far."""

from __future__ import annotations

import json
import os
import platform
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tables

Record = dict[str, Any]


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
    parts = ("rows", "figures", "losses", "reports", "errors")
    return {"complete": False, "machine": machine, **{part: {} for part in parts}}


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
    results: Record = field(default_factory=empty_results)

    def environment(self, name: str, preload: bool, options: dict[str, str]) -> dict[str, str]:
        """For the process called `name`; FEEDSHIM_* settings of the caller's stay in force."""
        variables = {"FEEDSHIM_REPORT": "none", **os.environ, **options}
        variables["FEEDSHIM_JSON"] = str(self.scratch / f"{name}.%p.json")
        variables["LD_PRELOAD"] = str(self.build / "libfeedshim.so") if preload else ""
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

    def fail(self, name: str, cause: object) -> None:
        self.results["errors"][name] = str(cause)
        print(f"{name}: FAILED: {cause}", flush=True)
        self.save()

    def save(self) -> None:
        """Called after every row, so that a run that is cut off leaves what it measured."""
        replace_text(self.out / "results.json", json.dumps(self.results, indent=1) + "\n")
        replace_text(self.out / "results.md", tables.markdown(self.results))

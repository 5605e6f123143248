"""Times `feedshim report` over folders of many reports: `make bench-merge`."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from made_reports import CAUSES, FIXTURE, Report, write_reports

MOST_SITES = 24
MOST_BINS = 128


def largest_report() -> Report:
    """The fixture with a full timeline and as many sites as a report holds."""
    report: Report = json.loads(FIXTURE.read_text())
    bin_s = report["window_s"] / MOST_BINS
    report["timeline"] = {
        "bin_s": bin_s,
        "idle_s": {cause: [round(bin_s / 7, 9)] * MOST_BINS for cause in CAUSES},
    }
    site = report["sites"][0]
    report["sites"] = [site | {"where": f"/work/train.py:{line}"} for line in range(MOST_SITES)]
    return report


def measure(command: str, folder: Path, count: int) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and peak resident MiB."""
    start = time.perf_counter()
    with subprocess.Popen([command, "report", folder], stdout=subprocess.PIPE, text=True) as child:
        _, status, usage = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
        text = child.communicate()[0]
    if status != 0 or f"{count:,} ranks" not in text:
        raise SystemExit(f"the merge of {count} reports failed:\n{text}")
    return elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the feedshim command")
    parser.add_argument("--counts", type=int, nargs="+", default=[1024, 10240])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    report = largest_report()
    print(f"Reports of {len(json.dumps(report)) / 1024:.0f} KiB; median of {arguments.repeats}")
    print("reports  seconds  CPU seconds  peak MiB")
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as name:
            ranks = (report | {"rank": rank, "host": f"node{rank // 8}"} for rank in range(count))
            folder = write_reports(Path(name), ranks)
            runs = [measure(arguments.command, folder, count) for _ in range(arguments.repeats)]
        elapsed, cpu, peak = map(statistics.median, zip(*runs))
        print(f"{count:7}  {elapsed:7.2f}  {cpu:11.2f}  {peak:8.0f}")


if __name__ == "__main__":
    main()

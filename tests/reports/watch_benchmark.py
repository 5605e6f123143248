"""Measures the CPU that `feedshim watch` takes over a large running job: `make bench-watch`.

Every rank's file is replaced every 2 s, and is locked, as the library does it.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import pty
import resource
import struct
import subprocess
import tempfile
import termios
import threading
import time
from pathlib import Path
from typing import TextIO

from merge_benchmark import largest_report

PERIOD_S = 2
WARM_UP_S = 8
LINES, COLUMNS = 50, 160


def current_report(command: str, folder: Path) -> str:
    """With every key of today's reports, and $-words for what differs between snapshots."""
    loader = {"where": "/work/train.py:31", "functions": [{"name": "decode", "samples": 9}]}
    functions = [{"name": f"forward (layer{i}.py)", "idle_s": 0.1} for i in range(24)]
    seed = folder / "seed"
    seed.write_text(
        json.dumps(largest_report() | {"loaders": [loader], "host_functions": functions})
    )
    report = json.loads(subprocess.check_output([command, "report", "--json", seed]))
    report |= {key: f"${key}" for key in ("rank", "elapsed_s", "window_s", "launches", "samples")}
    report["idle_by_cause"]["host_waiting"] = "$idle"
    return json.dumps(report | {"complete": False})


def write_job(
    template: str, folder: Path, age_s: float, held: dict[int, TextIO], ranks: int
) -> None:
    figures = {"elapsed_s": age_s + 9, "window_s": age_s, "idle": age_s / 4}
    for key, value in (figures | dict.fromkeys(["launches", "samples"], int(age_s * 300))).items():
        template = template.replace(f'"${key}"', str(value))
    for rank in range(ranks):
        file = (folder / "draft").open("w")
        file.write(template.replace('"$rank"', str(rank)))
        file.flush()
        fcntl.flock(file, fcntl.LOCK_EX)
        os.rename(folder / "draft", folder / f"{rank}.json")
        if rank in held:
            held[rank].close()
        held[rank] = file


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(command: str, folder: Path, ranks: int, seconds: float) -> None:
    template = current_report(command, folder)
    held: dict[int, TextIO] = {}
    write_job(template, folder, 100, held, ranks)
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
    shown = bytearray()

    def drain() -> None:
        while True:
            shown.extend(os.read(reader, 1 << 16))

    threading.Thread(target=drain, daemon=True).start()
    argv = [command, "watch", "--prometheus", f"{folder}/job.prom", str(folder)]
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(argv, stdin=terminal, stdout=terminal, env=env) as watch:
        start = time.monotonic()
        marks = []
        while (age_s := time.monotonic() - start) < WARM_UP_S + seconds:
            if age_s >= WARM_UP_S:
                marks.append((age_s, cpu_seconds(watch.pid)))
            write_job(template, folder, 100 + age_s, held, ranks)
            time.sleep(max(0, start + age_s + PERIOD_S - time.monotonic()))
        watch.terminate()
    headline = shown[shown.rindex(b"feedshim: ") :].partition(b"\033")[0].decode()
    if f"{ranks:,} running" not in headline or "stalled" in headline:
        raise SystemExit(f"watch did not follow the job: {headline}")
    share = (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{ranks} ranks, reports of {len(template) / 1024:.0f} KiB, a terminal and --prometheus:")
    print(f"{share:.0%} of a core, {peak:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the feedshim command")
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--seconds", type=float, default=20)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder:
        measure(arguments.command, Path(folder), arguments.ranks, arguments.seconds)


if __name__ == "__main__":
    main()

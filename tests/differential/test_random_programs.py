"""Generated programs give the same bytes and codes with the library as without, under any options.

A batch is one process's worth of programs and options, all drawn from its number. To replay one:
DIFFERENTIAL_BATCH=17 make test PYTEST_ARGS=tests/differential/test_random_programs.py
"""

import collections
import json
import os
import random
import re
import shlex
from pathlib import Path

import pytest

LONG = bool(os.environ.get("DIFFERENTIAL_LONG"))
PROGRAMS_PER_BATCH = 100
LARGE_PER_THOUSAND = 20
# Pinned memory, or host functions in another context, keep the library from reading ahead.
RESTRAINTS = [
    [],
    ["no-pinned", "one-context"],
    ["no-pinned", "no-host-work"],
    ["one-context"],
    ["no-pinned", "one-context"],
]
OWN_LOG = re.compile(r"^feedshim: (?!warning).*\n", re.MULTILINE)
KIB = 1024
MIB = 1024 * KIB


def draw_options(batch, on_gpu):
    choose = random.Random(batch).choice
    chunks = [16 * KIB, 50_000, 256 * KIB] + ([MIB] if on_gpu else [256, 1000, 4 * KIB, 4 * KIB])
    chunk = choose(chunks)
    return {
        "FEEDSHIM_MODE": ("on", "eager", "on")[batch % 3] if batch % 16 != 15 else "observe",
        "FEEDSHIM_CHUNK_SIZE": chunk,
        "FEEDSHIM_POOL_SIZE": f"{chunk * choose([1, 2, 3, 8, 64])}B",
        "FEEDSHIM_DEVICE_POOL_SIZE": choose(["auto", "auto", "auto", 0, 16 * KIB, 2 * MIB]),
        "FEEDSHIM_THREADS": choose([0, 0, 1, 2, 3, "auto"]),
        "FEEDSHIM_MIN_COPY": choose([1, 1, 1, 300, 8 * KIB]),
        "FEEDSHIM_ALLOC_CACHE": ("64M", 0, "64K", 0)[batch % 4],
        "FEEDSHIM_REPORT": "none",
        "FAKECUDA_DEVICES": 2,
        "FAKECUDA_LATE_US": choose([0, 50, 200, 200, 1000]),
        "FAKECUDA_ATTRIBUTES": choose(["", "", "", "88=1"]),
    }


@pytest.fixture
def run_batches(build, launch, on_gpu, tmp_path):
    """Compares each batch with stock; returns the library's counts, summed."""

    def run(batches, programs=PROGRAMS_PER_BATCH, large=LARGE_PER_THOUSAND):
        counts, failures = collections.Counter(), []
        for batch in batches:
            options = draw_options(batch, on_gpu)
            argv = [build / "differential/random_programs", batch * 1000, programs, large]
            argv += RESTRAINTS[batch % len(RESTRAINTS)]
            argv += ["fault-handler"] * (batch % 7 == 6)
            report = tmp_path / f"{batch}.json"
            stock = launch(argv, shim=False, env=options, timeout=180)
            shimmed = launch(argv, env=options | {"FEEDSHIM_JSON": report}, timeout=180)
            problem = find_problem(stock, shimmed, programs)
            if problem:
                settings = [f"{name}={value}" for name, value in options.items()]
                command = shlex.join(settings + [str(argument) for argument in argv])
                failures.append(f"DIFFERENTIAL_BATCH={batch}: {problem}\n  {command}")
                if not on_gpu:  # where a second run is cheap
                    break
            else:
                counts += count_paths(json.loads(report.read_text()))
                report.unlink()
        if failures:
            pytest.fail("\n".join(failures), pytrace=False)
        return counts

    return run


def find_problem(stock, shimmed, programs):
    for name, run in (("without the library", stock), ("with the library", shimmed)):
        finished = len(run.stdout.splitlines())
        if run.returncode or run.stderr or finished != programs:
            return f"{name}: status {run.returncode} after {finished} programs\n{run.stderr}"
    for expected, actual in zip(stock.stdout.splitlines(), shimmed.stdout.splitlines()):
        if expected != actual:
            return f"program {expected.split()[0]} got other codes than without the library"
    return None


def count_paths(report):
    counts = collections.Counter({name: event["count"] for name, event in report["engine"].items()})
    for direction in ("uploads", "downloads"):
        counts[f"staged_{direction}"] = report[direction]["staged_count"]
        counts["failed"] += report[direction]["passed"]["failed"]["count"]
    return counts


def assert_paths_taken(counts, *paths):
    assert [
        path for path in ("staged_uploads", "staged_downloads", *paths) if not counts[path]
    ] == []
    assert counts["failed"] == 0
    print(dict(counts))


if "DIFFERENTIAL_BATCH" in os.environ:

    @pytest.mark.both
    def test_replay(run_batches):
        assert run_batches([int(os.environ["DIFFERENTIAL_BATCH"])])["failed"] == 0

else:
    GROUP = 50 if LONG else 16

    @pytest.mark.parametrize("first", range(0, 1000 if LONG else GROUP, GROUP))
    def test_programs_match_stock(run_batches, first):
        counts = run_batches(range(first, first + GROUP))
        assert_paths_taken(
            counts, "overlapped", "read_deferred", "returned_early", "pitched", "alloc_cache_hit"
        )

    @pytest.mark.both
    @pytest.mark.sanitize
    def test_programs_with_large_buffers_match_stock(run_batches, on_gpu):
        size = {"programs": 40, "large": 400} if on_gpu else {"programs": 12, "large": 100}
        assert_paths_taken(run_batches(range(2000, 2006 if on_gpu else 2004), **size), "pitched")

    @pytest.mark.both
    @pytest.mark.parametrize("mode", ["on", "eager"] if LONG else ["on"])
    def test_default_pools_and_all_workers_match_stock(build, launch, tmp_path, mode):
        """The library shapes copies of 16 MiB and more differently when it has many workers."""
        programs, report = 30 if LONG else 3, tmp_path / "report.json"
        argv = [build / "differential/random_programs", 0, programs, 1000, "huge", "one-context"]
        options = {
            "FEEDSHIM_MODE": mode,
            "FEEDSHIM_THREADS": 12,
            "FEEDSHIM_LOG": "debug",
            "FEEDSHIM_REPORT": "none",
            "FEEDSHIM_JSON": report,
        }
        stock, shimmed = (launch(argv, shim, options, timeout=300) for shim in (False, True))
        log, shimmed.stderr = shimmed.stderr, OWN_LOG.sub("", shimmed.stderr)
        assert find_problem(stock, shimmed, programs) is None
        assert "through a streamed ring, with 12 workers" in log
        assert ("through a cached ring" in log) == ("cldemote" in Path("/proc/cpuinfo").read_text())
        assert_paths_taken(count_paths(json.loads(report.read_text())), "shared_memcpy")

"""Whichever call of the library's own fails, once or from then on, the program sees stock results
and nothing is left behind but what a failed release held."""

import json
import os
from typing import NamedTuple

import pytest

LONG = bool(os.environ.get("DIFFERENTIAL_LONG"))
KIB = 1024


class Tour(NamedTuple):
    bytes: int
    options: dict


COMMON = {"FEEDSHIM_THREADS": 1, "FEEDSHIM_MIN_COPY": "4K", "FEEDSHIM_REPORT": "none"}
SMALL = Tour(
    48 * KIB,
    {"FEEDSHIM_POOL_SIZE": "32K", "FEEDSHIM_CHUNK_SIZE": "32K", "FEEDSHIM_ALLOC_CACHE": "1M"},
)
# Only beyond 2 MiB are async uploads staged behind work, and batches aliased.
LARGE = Tour(2112 * KIB, {"FEEDSHIM_POOL_SIZE": "2M", "FEEDSHIM_CHUNK_SIZE": "1M"})
EAGER = Tour(LARGE.bytes, LARGE.options | {"FEEDSHIM_MODE": "eager"})

HELD_BY_FAILED_RELEASE = {
    "cuMemPoolDestroy": {"pools", "device_bytes"},
    "cuMemFreeAsync": {"pools", "device_bytes"},
    "cuMemHostUnregister": {"mapped_bytes"},
}
MUST_BE_REACHED = {
    "mmap",
    "pthread_create",
    "cuMemHostRegister",
    "cuMemHostUnregister",
    "cuStreamCreate",
    "cuEventCreate",
    "cuEventRecord",
    "cuMemPoolCreate",
    "cuMemAllocFromPoolAsync",
    "cuMemcpyHtoDAsync",
    "cuMemcpyDtoHAsync",
    "cuMemcpyDtoDAsync",
}

both_ways = pytest.mark.parametrize("from_then_on", [False, True], ids=["once", "from_then_on"])


class Outcome:
    def __init__(self, process):
        lines = process.stdout.splitlines()
        failed = [line.split()[1] for line in lines if line.startswith("failed ")]
        self.failed = [name.split("_")[0] if name.startswith("cu") else name for name in failed]
        self.left = next((json.loads(line) for line in lines if line.startswith("{")), None)
        self.process = process

    def problem(self, stock, from_then_on):
        if self.process.returncode:
            return f"status {self.process.returncode}: {self.process.stderr}"
        if self.left["digest"] != stock.left["digest"]:
            return "other results than without the library"
        if len(self.process.stderr.splitlines()) > len(set(self.failed)):
            return f"too many warnings: {self.process.stderr}"
        # From then on every release fails, whether or not the library gets as far as trying it.
        releases = HELD_BY_FAILED_RELEASE if from_then_on and self.failed else self.failed
        excused = {"digest", "calls"}.union(*(HELD_BY_FAILED_RELEASE.get(n, ()) for n in releases))
        leaks = {name: count for name, count in self.left.items() if count and name not in excused}
        return f"leaks {leaks}" if leaks else None


@pytest.fixture
def sweep(build, launch):
    """sweep(tour, from_then_on, stride) -> the names of the calls that were the first to fail."""

    def run(tour, from_then_on, stride):
        options = COMMON | tour.options

        def fail_at(number, shim=True):
            argv = [build / "differential/fault_tour", number, int(from_then_on), tour.bytes]
            return Outcome(launch(argv, shim=shim, env=options))

        stock, clean = fail_at(0, shim=False), fail_at(0)
        assert stock.problem(stock, from_then_on) is None
        assert clean.problem(stock, from_then_on) is None
        reached, problems, number = set(), [], 1
        # The number of calls varies a little with timing.
        while (outcome := fail_at(number)).failed or number <= clean.left["calls"]:
            if problem := outcome.problem(stock, from_then_on):
                command = " ".join(outcome.process.args)
                problems.append(f"{command} (failing {outcome.failed[:1]}): {problem}")
            reached.update(outcome.failed[:1])
            number += stride
        if problems:
            pytest.fail("\n".join([f"with {options}", *problems]), pytrace=False)
        return reached

    return run


@both_ways
def test_every_added_call_may_fail(sweep, from_then_on):
    # A call made only once can slip between two runs whose numbering differs.
    missed = set(MUST_BE_REACHED)
    for _ in range(3):
        missed -= sweep(SMALL, from_then_on, stride=1) if missed else set()
    assert missed == set()


@both_ways
@pytest.mark.parametrize("tour", [LARGE, EAGER], ids=["on", "eager"])
def test_added_calls_may_fail_in_large_copies(sweep, tour, from_then_on):
    assert sweep(tour, from_then_on, stride=1 if LONG else 23)


@pytest.mark.sanitize
def test_a_sample_of_added_calls_may_fail(sweep):
    assert sweep(SMALL, from_then_on=False, stride=17)

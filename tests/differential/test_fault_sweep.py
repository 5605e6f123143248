"""Whichever call of the library's own fails, once or from then on, the program sees stock results
and nothing is left behind but what a failed release held."""

import collections
import json
import os
from typing import NamedTuple

import pytest

LONG = bool(os.environ.get("DIFFERENTIAL_LONG"))
KIB = 1024
# Timing decides whether a run finds its stream busy, and so which calls it makes.
ATTEMPTS = 20


class Tour(NamedTuple):
    bytes: int
    options: dict


COMMON = {"FEEDSHIM_THREADS": 1, "FEEDSHIM_MIN_COPY": "4K", "FEEDSHIM_REPORT": "none"}
SMALL = Tour(
    48 * KIB,
    {"FEEDSHIM_POOL_SIZE": "32K", "FEEDSHIM_CHUNK_SIZE": "32K", "FEEDSHIM_ALLOC_CACHE": "1M"},
)
# Only beyond 2 MiB are async uploads staged behind work.
LARGE = Tour(2112 * KIB, {"FEEDSHIM_POOL_SIZE": "2M", "FEEDSHIM_CHUNK_SIZE": "1M"})
EAGER = Tour(LARGE.bytes, LARGE.options | {"FEEDSHIM_MODE": "eager"})
# Its downloads get huge pages, and pinning starts the workers for a shared memcpy.
HUGE = Tour(6400 * KIB, LARGE.options)

HELD_BY_FAILED_RELEASE = {
    "cuMemPoolDestroy": {"pools", "device_bytes"},
    "cuMemFreeAsync": {"pools", "device_bytes"},
    "cuMemHostUnregister": {"mapped_bytes"},
}
MUST_BE_REACHED = {
    "mmap",
    "pthread_create",
    "cuMemHostRegister_v2",
    "cuMemHostUnregister",
    "cuStreamCreate",
    "cuEventCreate",
    "cuEventRecord",
    "cuMemPoolCreate",
    "cuMemAllocFromPoolAsync",
    "cuMemcpyHtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyDtoDAsync_v2",
}
HUGE_PATH_CALLS = {"pthread_create", "cuCtxGetDevice", "madvise"}

both_ways = pytest.mark.parametrize("from_then_on", [False, True], ids=["once", "from_then_on"])


class Outcome:
    def __init__(self, process):
        lines = process.stdout.splitlines()
        self.called = [line.split()[1] for line in lines if line.startswith("called ")]
        self.failed = [line.split()[1] for line in lines if line.startswith("failed ")]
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
        excused = {"digest"}.union(*(HELD_BY_FAILED_RELEASE.get(n, ()) for n in releases))
        leaks = {name: count for name, count in self.left.items() if count and name not in excused}
        return f"leaks {leaks}" if leaks else None


@pytest.fixture
def sweep(build, launch):
    """sweep(tour, from_then_on, stride) -> the names of the calls that were the first to fail."""

    def run(tour, from_then_on, stride, only=None):
        options = COMMON | tour.options

        def fail_at(function, number, shim=True):
            program = build / "differential/fault_tour"
            argv = [program, function, number, int(from_then_on), tour.bytes]
            return Outcome(launch(argv, shim=shim, env=options))

        stock, calls = fail_at("none", 0, shim=False), collections.Counter()
        assert stock.problem(stock, from_then_on) is None
        for attempt in range(ATTEMPTS):
            clean = fail_at("none", 0)
            assert clean.problem(stock, from_then_on) is None
            calls |= collections.Counter(clean.called)
            if attempt > 0 and calls.keys() >= MUST_BE_REACHED:
                break

        reached, problems = set(), []
        targets = [(name, number + 1) for name in sorted(calls) for number in range(calls[name])]
        if only:  # the first few calls of each
            targets = [(name, number) for name, number in targets if name in only and number <= 6]
        for function, number in targets[::stride]:
            for _ in range(ATTEMPTS if function in MUST_BE_REACHED - reached else 1):
                outcome = fail_at(function, number)
                if problem := outcome.problem(stock, from_then_on):
                    problems.append(f"{' '.join(outcome.process.args)}: {problem}")
                if outcome.failed:
                    reached.add(function)
                    break
        if problems:
            pytest.fail("\n".join([f"with {options}", *problems]), pytrace=False)
        return reached

    return run


@both_ways
def test_every_added_call_may_fail(sweep, from_then_on):
    assert sweep(SMALL, from_then_on, stride=1) >= MUST_BE_REACHED


@both_ways
@pytest.mark.parametrize("tour", [LARGE, EAGER], ids=["on", "eager"])
def test_added_calls_may_fail_in_large_copies(sweep, tour, from_then_on):
    assert sweep(tour, from_then_on, stride=1 if LONG else 29)


def test_added_calls_may_fail_around_shared_memcpy_and_huge_pages(sweep):
    reached = sweep(HUGE, from_then_on=False, stride=1, only=None if LONG else HUGE_PATH_CALLS)
    assert reached >= HUGE_PATH_CALLS


@pytest.mark.sanitize
def test_a_sample_of_added_calls_may_fail(sweep):
    assert sweep(SMALL, from_then_on=False, stride=17)

"""Whichever call of the library's own fails, once or from then on, the program sees stock results
and nothing is left behind but what a failed release held."""

import json

import pytest

OPTIONS = {
    "FEEDSHIM_THREADS": 1,
    "FEEDSHIM_MIN_COPY": "4K",
    "FEEDSHIM_POOL_SIZE": "2M",
    "FEEDSHIM_CHUNK_SIZE": "1M",
    "FEEDSHIM_REPORT": "none",
}
VARIANTS = {"on": {}, "eager_cached": {"FEEDSHIM_MODE": "eager", "FEEDSHIM_ALLOC_CACHE": "64M"}}

# What may remain once such a call has failed.
HELD_BY_FAILED_RELEASE = {
    "cuMemPoolDestroy": {"pools", "device_bytes"},
    "cuMemFreeAsync": {"pools", "device_bytes"},
    "cuMemHostUnregister": {"mapped_bytes"},
}
MUST_BE_REACHED = {
    "mmap",
    "mremap",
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


@pytest.fixture
def tour(build, launch):
    """tour(...) -> (the calls that failed, what is left or None after a crash, the process)."""

    def run(first_failure, from_then_on, env, shim=True):
        argv = [build / "differential/fault_tour", first_failure, int(from_then_on)]
        process = launch(argv, shim=shim, env=OPTIONS | env)
        lines = process.stdout.splitlines()
        failed = [line.split()[1] for line in lines if line.startswith("failed ")]
        failed = [name.split("_")[0] if name.startswith("cu") else name for name in failed]
        left = [json.loads(line) for line in lines if line.startswith("{")]
        return failed, left[0] if process.returncode == 0 else None, process

    return run


def find_problem(failed, left, process, clean):
    if left is None:
        return f"status {process.returncode}: {process.stderr}"
    if left["digest"] != clean["digest"]:
        return "other results than without the library"
    if len(process.stderr.splitlines()) > len(set(failed)):
        return f"too many warnings: {process.stderr}"
    excused = {"digest", "calls"}.union(*(HELD_BY_FAILED_RELEASE.get(name, ()) for name in failed))
    leaks = {name: left[name] for name in left.keys() - excused if left[name] > clean[name]}
    return f"leaks {leaks}" if leaks else None


def sweep(tour, env, from_then_on, stride):
    """Returns the names of the calls that were the first to fail."""
    _, stock, process = tour(0, False, env, shim=False)
    assert stock, process.stderr
    _, clean, process = tour(0, False, env)
    assert clean, process.stderr
    assert clean | {"calls": 0, "mapped_bytes": 0} == stock
    reached, problems, number = set(), [], 1
    while True:
        failed, left, process = tour(number, from_then_on, env)
        problem = find_problem(failed, left, process, clean)
        if problem:
            problems.append(f"fault_tour {number} {int(from_then_on)} ({failed[:1]}): {problem}")
        if not failed and number > clean["calls"]:
            break
        reached.update(failed[:1])
        number += stride
    if problems:
        pytest.fail("\n".join([f"with {OPTIONS | env}", *problems]), pytrace=False)
    return reached


@pytest.mark.parametrize("from_then_on", [False, True], ids=["once", "from_then_on"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_added_call_may_fail(tour, variant, from_then_on):
    assert MUST_BE_REACHED - sweep(tour, VARIANTS[variant], from_then_on, stride=1) == set()


@pytest.mark.sanitize
def test_a_sample_of_added_calls_may_fail(tour):
    assert sweep(tour, VARIANTS["eager_cached"], from_then_on=False, stride=19)

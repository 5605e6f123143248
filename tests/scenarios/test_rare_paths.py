"""Fault handlers, cancellation, bound threads, tight limits and exit handlers."""

import os
from pathlib import Path

import pytest
from scenario_runner import (
    DOWNLOADS,
    OVERLAPPED,
    SMALL_POOLS,
    SOME,
    UPLOADS,
    Case,
    Runner,
    at_least,
    parametrize,
    passed,
)

BOTH_WAYS = {UPLOADS: 2, DOWNLOADS: 2}
LAZY_UPLOAD = BOTH_WAYS | {passed("uploads", "doubt"): 1}
LAZY_DOWNLOAD = BOTH_WAYS | {passed("downloads", "doubt"): 1}
CACHE = {"FEEDSHIM_ALLOC_CACHE": "64M"}
AUTO = {"FEEDSHIM_THREADS": "auto"}
# Sanitizers bring their own fault handlers and stack sizes, so few of these run under them.


@parametrize(
    Case("lazy_source", LAZY_UPLOAD, sanitize=True),
    Case("lazy_source", LAZY_UPLOAD, SMALL_POOLS, "small_pools", gpu=False),
    Case("lazy_source_behind_work", LAZY_UPLOAD, eager=True, sanitize=True),
    Case("lazy_source_in_growing_file", LAZY_UPLOAD),
    Case("lazy_source_in_sandbox", LAZY_UPLOAD, gpu=False),
    Case("lazy_destination_in_sandbox", LAZY_DOWNLOAD, gpu=False),
    Case("lazy_source_on_old_kernel", LAZY_UPLOAD, gpu=False),
    Case("lazy_destination", LAZY_DOWNLOAD, sanitize=True),
    Case("lazy_destination_on_old_kernel", LAZY_DOWNLOAD, gpu=False),
)
def test_memory_that_a_fault_handler_fills_is_left_to_the_driver(request, case):
    Runner(request).compare(case)


@pytest.mark.skipif("ospke" not in Path("/proc/cpuinfo").read_text(), reason="no protection keys")
def test_memory_that_only_the_caller_may_access(request):
    Runner(request).compare(Case("memory_behind_a_key", {UPLOADS: at_least(4)}))


@parametrize(
    Case("cancelled_during_allocation", {OVERLAPPED: at_least(2)}, gpu=False),
    Case("hopeless_beyond_the_device", {OVERLAPPED: SOME}, gpu=False),
    Case("hopeless_beyond_free_memory", {OVERLAPPED: SOME}, gpu=False),
    Case("hopeless_beyond_the_device", {OVERLAPPED: SOME}, CACHE, "cache", gpu=False),
    Case("claim_in_exit_handler", {OVERLAPPED: SOME}, gpu=False),
    Case("claim_in_exit_handler", {OVERLAPPED: SOME}, CACHE, "cache", gpu=False),
    Case("mem_get_info_in_exit_handler", {OVERLAPPED: SOME}, gpu=False),
    Case("failed_claim_after_reset_in_exit_handler", {OVERLAPPED: SOME}, CACHE, gpu=False),
)
def test_failing_allocations_behave_as_stock(request, case):
    Runner(request).compare(case)


@pytest.mark.gpu_only
def test_hopeless_allocation_does_not_wait(request):
    """No stock result to compare with: the driver holds the call up behind its stuck upload."""
    Runner(request).check(Case("hopeless_beyond_the_device", {OVERLAPPED: SOME}))


def test_no_call_is_added_in_an_exit_handler_registered_late(request):
    Runner(request).check(Case("late_exit_handler_audited", {passed("uploads", "exiting"): 1}))


@parametrize(
    Case("small_stack_copies", BOTH_WAYS, {"FEEDSHIM_REPORT": "stderr"}, gpu=False),
    Case("small_stack_initialises", {UPLOADS: 2}, AUTO, gpu=False),
    Case(
        "address_space_limited",
        BOTH_WAYS | {"workers": 15},
        {"FEEDSHIM_THREADS": 15},
        gpu=False,
        prefix=("prlimit", f"--stack={256 << 20}:"),
    ),
)
def test_tight_limits_hold_as_on_stock(request, case):
    Runner(request).compare(case)


def test_workers_start_beside_large_thread_local_variables(request, build):
    preload = f"{build}/libfeedshim.so:{build}/scenarios/thread_locals.so"
    Runner(request).check(Case("plain_copies", {UPLOADS: 4}, {"LD_PRELOAD": preload}))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@parametrize(
    Case("first_copy_from_bound_thread", {UPLOADS: 2}),
    Case("first_copy_from_bound_process", {UPLOADS: SOME}, AUTO),
)
def test_workers_do_not_crowd_onto_the_cpu_of_a_bound_thread(request, case):
    Runner(request).check(case)


@pytest.mark.parametrize("name", ["POOL_SIZE", "DEVICE_POOL_SIZE", "ALLOC_CACHE"])
def test_a_size_that_has_lost_its_unit_gives_a_warning(request, name):
    outcome = Runner(request).check(Case("plain_copies", env={f"FEEDSHIM_{name}": 64}), warnings=1)
    assert f"FEEDSHIM_{name}=64 means 64 bytes; did you mean 64M?" in outcome.stderr

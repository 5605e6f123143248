"""The library must not disturb the program: threads, memory, errno, and a linked driver."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
from scenario_runner import (
    DOWNLOADS,
    LARGE,
    MIB,
    NOT_STAGED,
    OPTIONS,
    OVERLAPPED,
    SOME,
    UPLOADS,
    Case,
    Runner,
    at_least,
    parametrize,
    passed,
)

ONE_CORE = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))


@parametrize(
    Case("workers_sleep", {DOWNLOADS: 3}),
    Case("workers_block_signals", {UPLOADS: 2}),
    Case("workers_avoid_the_caller", {DOWNLOADS: 4}, sanitize=True),
)
def test_workers_keep_out_of_the_way(request, case):
    assert "workers: 2\n" in Runner(request).check(case).stdout


def on_one_core(name, facts):
    return Case(name, facts, {"FEEDSHIM_THREADS": "auto"}, "one_core", prefix=ONE_CORE)


@parametrize(
    Case("copies_that_gain_nothing", gpu=False, sanitize=True),
    Case("copies_that_gain_nothing", label="one_core", gpu=False, prefix=ONE_CORE),
)
def test_stepping_aside_hides_no_other_reason(request, case):
    facts = {passed(way, "no_gain"): at_least(25) for way in ("uploads", "downloads")}
    facts |= {passed("downloads", reason): 1 for reason in ("pinned", "managed")}
    facts[passed("uploads", "small_behind_work")] = 1
    runner = Runner(request)
    # The link must stay far slower than the driver's memcpy, which a sanitizer slows tenfold.
    gbps = 0.005 if runner.is_sanitized else 0.05
    slow_link = {"FEEDSHIM_THREADS": "auto", "FAKECUDA_PINNED_GBPS": gbps}
    runner.check(replace(case, facts=facts, env=slow_link))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core stages no download")
def test_stepping_aside_for_warm_destinations_leaves_fresh_ones_staged(request):
    slow_link = {"FEEDSHIM_THREADS": "auto", "FAKECUDA_PINNED_GBPS": 0.02}
    facts = {passed("downloads", "no_gain"): SOME}
    outcome = Runner(request).check(Case("fresh_after_warm_downloads", facts, slow_link))
    # Each staged download of 2 MiB adds one MiB more than its count.
    assert outcome.figure("downloads.staged_bytes") // MIB - outcome.figure(DOWNLOADS) == 3


def test_a_long_wait_after_a_tiny_copy_is_counted(request):
    assert Runner(request).check(Case("wait_after_tiny_copy")).figure("sync.blocked_s") > 0.2


def test_driver_is_never_called_by_workers_in_a_child_or_at_exit(request):
    Runner(request).check(Case("calls_audited", {OVERLAPPED: SOME, DOWNLOADS: 2}))


@parametrize(
    Case("errno_kept", {UPLOADS: 2, DOWNLOADS: 1}, gpu=False),
    Case(
        "upload_24_mib",
        {
            UPLOADS: 1,
            "engine.staging_full.count": 1,
            "own_memory.pinned.peak_bytes": range(1, 2 * MIB + 1),
            "own_memory.device_staging.peak_bytes": range(1, 8 * MIB + 1),
        },
        {"FEEDSHIM_POOL_SIZE": "2M", "FEEDSHIM_DEVICE_POOL_SIZE": "8M"},
    ),
    on_one_core("plain_copies", {UPLOADS: 4, passed("downloads", "no_gain"): 4}),
    on_one_core("copy_overruns_allocation", {UPLOADS: 2, passed("downloads", "no_gain"): 2}),
    Case("plain_copies", {UPLOADS: 4, DOWNLOADS: 4}, {"FEEDSHIM_THREADS": 0}, "no_workers"),
    Case(
        "plain_copies",
        {passed("uploads", "pool_off"): 4},
        {"FEEDSHIM_POOL_SIZE": 0},
        "no_pool",
        gpu=False,
    ),
    Case(
        "plain_copies",
        {UPLOADS: 0, passed("uploads", "coherent_host"): 4},
        {"FAKECUDA_ATTRIBUTES": "88=1,100=1"},
        "coherent_host",
        gpu=False,
    ),
    Case(
        "plain_copies",
        NOT_STAGED | {passed(way, "coherent_host"): 4 for way in ("uploads", "downloads")},
        {"FAKECUDA_ATTRIBUTES": "18=1"},
        "integrated",
        gpu=False,
    ),
)
def test_same_as_stock(request, case):
    Runner(request).compare(case)


@pytest.mark.both
def test_program_linked_with_the_driver_is_staged(build, launch, tmp_path):
    program = [build / "scenarios" / "linked"]
    stock = launch(program, shim=False)
    shimmed = launch(program, env=OPTIONS | {"FEEDSHIM_JSON": tmp_path / "report.json"})
    assert (stock.returncode, shimmed.returncode, shimmed.stdout) == (0, 0, stock.stdout)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["uploads"]["staged_bytes"] == report["downloads"]["staged_bytes"] == LARGE


@pytest.mark.parametrize("shim", [False, True], ids=["stock", "on"])
@pytest.mark.parametrize("name", ["init_beside_init", "first_call_from_joined_thread"])
def test_constructor_of_a_plugin_may_use_the_driver(build, launch, name, shim):
    folder = build / "scenarios"
    argv = [folder / "loader_lock", name, folder / "plugin.so"]
    result = launch(argv, shim=shim, env=OPTIONS, timeout=30)
    assert (result.returncode, result.stdout) == (0, "in the constructor: 0\n"), result.stderr


@parametrize(Case("first_calls_beside_list_of_objects", {UPLOADS: 1}, gpu=False, sanitize=True))
def test_threads_start_while_the_program_lists_its_libraries(request, case):
    Runner(request).compare(case)


def test_every_scenario_has_a_test(build, launch):
    names = launch([build / "scenarios" / "scenario", "--list"], shim=False).stdout.split()
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert names
    assert set(names) <= set(re.findall(r'"(\w+)"', tests))

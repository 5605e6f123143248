"""Errors, capture, and the ends of streams, contexts and processes."""

import pytest
from scenario_runner import (
    DOWNLOADS,
    NOT_STAGED,
    OVERLAPPED,
    SMALL_POOLS,
    SOME,
    UPLOADS,
    Case,
    Runner,
    assert_succeeded,
    at_least,
    parametrize,
    passed,
)

TWICE_EACH_WAY = {UPLOADS: 4, DOWNLOADS: 4, OVERLAPPED: at_least(2)}
STAGED = {UPLOADS: SOME, DOWNLOADS: SOME}
PARTLY_REGISTERED = NOT_STAGED | {passed("uploads", "partly_registered"): 2}
STAGING_HELD = "own_memory.device_staging.live_bytes"
TEXT_REPORT = {"FEEDSHIM_REPORT": "stderr"}


@parametrize(
    Case("copy_overruns_allocation", {UPLOADS: 2, DOWNLOADS: 2}, eager=True),
    Case("fault_before_async_upload", STAGED),
    Case("fault_before_async_download", STAGED, sanitize=True),
    Case("fault_before_sync_upload", STAGED),
    Case("fault_before_sync_download", STAGED),
    Case("registered_at_start", NOT_STAGED),
    Case("registered_in_middle", PARTLY_REGISTERED),
    Case("registered_at_end", PARTLY_REGISTERED),
    Case("null_and_empty_copies", NOT_STAGED),
    Case("copy_without_context", NOT_STAGED),
    Case("primary_context_reset", TWICE_EACH_WAY, eager=True, sanitize=True),
    Case("primary_context_last_release", TWICE_EACH_WAY),
    Case("primary_context_earlier_release", TWICE_EACH_WAY),
    Case("context_destroyed", {OVERLAPPED: at_least(2), DOWNLOADS: 2}),
    Case("stream_destroyed_with_work", {OVERLAPPED: at_least(3)}, eager=True, sanitize=True),
    Case("copy_inside_capture", {UPLOADS: 2, passed("uploads", "capture"): 1}, eager=True),
    Case("first_copy_beside_capture", {UPLOADS: 0, passed("uploads", "capture"): 1}),
    Case("later_copy_beside_capture", {OVERLAPPED: SOME, passed("uploads", "capture"): 1}),
    Case("uploads_beside_allocations", STAGED, eager=True, sanitize=True),
    Case("copies_at_exit", STAGED),
    Case("exit_during_copies", STAGED),
    Case("exit_during_stuck_copy", STAGED),
)
def test_same_as_stock(request, case):
    Runner(request).compare(case)


@parametrize(
    Case("capture_begins_mid_upload", {OVERLAPPED: SOME, STAGING_HELD: SOME}),
    Case("capture_begins_mid_download", {DOWNLOADS: 1}),
)
def test_copy_under_way_spoils_no_capture(request, case):
    Runner(request).check(case)


@parametrize(
    Case("capture_begins_mid_legacy_upload", {UPLOADS: 1}, SMALL_POOLS),
    Case("capture_begins_mid_legacy_download", {DOWNLOADS: 1}),
)
def test_capture_waits_for_a_copy_on_the_legacy_stream(request, case):
    # A copy that starts after the capture fails on stock too, and is not counted: that run proves
    # nothing. One that a capture spoils fails, uncounted, however long the head start.
    assert_succeeded(Runner(request).run_until(case, "on", lambda outcome: None))


@pytest.mark.parametrize(
    ("name", "staged"), [("unknown_capture_before_init", 1), ("unknown_capture_after_staging", 3)]
)
def test_unknown_capture_function_stops_staging_with_one_warning(request, name, staged):
    outcome = Runner(request).check(Case(name), warnings=1)
    assert "cannot follow" in outcome.stderr
    # The scenario uploads once between the look-up and the call.
    assert sum(report["uploads"]["staged_count"] for report in outcome.reports()) == staged


def test_unknown_host_function_stops_staging_with_one_warning(request):
    Runner(request).compare(Case("source_written_by_unknown_function", {UPLOADS: 0}), warnings=1)


def test_failure_midway_stops_workers_and_drains_before_the_repeat(request):
    case = Case("failure_mid_copy", {passed("uploads", "failed"): 1})
    assert "repeated after a failed DMA: 1" in Runner(request).check(case, warnings=1).stdout


@parametrize(
    Case("fault_after_upload", {UPLOADS: 4, DOWNLOADS: 3}, gpu=False),
    Case("fault_mid_upload", {UPLOADS: 3, DOWNLOADS: 3}, gpu=False, sanitize=True),
    Case("fault_after_first_upload", {UPLOADS: 3, DOWNLOADS: 2}, gpu=False),
    Case("fault_mid_first_upload", {UPLOADS: 2, DOWNLOADS: 2}, gpu=False),
)
def test_staging_goes_on_once_a_faulted_context_has_ended(request, case):
    Runner(request).check(case)


@parametrize(
    Case("memory_watched_during_reset", {OVERLAPPED: SOME}, gpu=False, sanitize=True),
    Case("idle_context_ends", {DOWNLOADS: 1}, gpu=False),
)
def test_asking_for_free_memory_does_not_hinder_the_end_of_a_context(request, case):
    Runner(request).check(case)


def failing(label, functions, facts):
    env = {"FAKECUDA_FAIL": functions, "FAKECUDA_FAIL_CALLER": "libfeedshim"}
    return Case("plain_copies", facts, env, label, gpu=False)


@parametrize(
    failing(
        "pinning",
        "cuMemHostRegister_v2,cuMemHostAlloc",
        NOT_STAGED | {passed("uploads", "failed"): 4},
    ),
    failing("events", "cuEventCreate", NOT_STAGED),
    failing("side_stream", "cuStreamCreate", {OVERLAPPED: 0}),
    failing("memory_pool", "cuMemPoolCreate", {OVERLAPPED: 0}),
    failing("device_staging", "cuMemAllocFromPoolAsync", {OVERLAPPED: 0}),
    failing("device_copy", "cuMemcpyDtoDAsync_v2", {OVERLAPPED: 0}),
    Case("no_new_threads"),
)
def test_own_failure_gives_stock_results_and_one_warning(request, case):
    Runner(request).compare(case, warnings=1)


@parametrize(
    Case("forked_child_exits", STAGED, TEXT_REPORT),
    Case("forked_child_execs", STAGED, TEXT_REPORT),
    Case("forked_child_copies", STAGED, TEXT_REPORT),
)
def test_forked_child_repeats_no_report(request, case):
    outcome = Runner(request).compare(case)
    assert len(outcome.reports()) == 1
    assert outcome.stderr.count(outcome.stderr.strip().splitlines()[0]) == 1, str(outcome)


@pytest.mark.both
def test_child_forked_before_init_stages_and_reports_for_itself(request):
    outcome = Runner(request).compare(Case("fork_before_init", TWICE_EACH_WAY))
    assert [report["uploads"]["staged_count"] for report in outcome.reports()] == [2, 2]


@parametrize(
    Case("all_descriptors_reopened", STAGED, TEXT_REPORT | {"FEEDSHIM_TRACE": "trace.json"}),
    Case("higher_descriptors_reopened", STAGED, TEXT_REPORT | {"FEEDSHIM_TRACE": "trace.json"}),
)
def test_reopened_descriptors_are_not_written(request, case):
    files = list(Runner(request).compare(case).folder.glob("own.*"))
    assert [file.read_text() for file in files] == [""] * 16

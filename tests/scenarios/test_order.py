"""Order and data: the library gives the bytes that stock gives, and waits where stock waits."""

from functools import partial

import pytest
from scenario_runner import (
    DEFERRED,
    DOWNLOADS,
    LARGE,
    MIB,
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

EARLY = "engine.returned_early.count"
VERY_LATE = {"FAKECUDA_LATE_US": 1000000}
TWO_DEVICES = {"FAKECUDA_DEVICES": 2}
BOTH_WAYS = {UPLOADS: 2, DOWNLOADS: 2, OVERLAPPED: SOME}
LATE_WRITER = {UPLOADS: 2, DEFERRED: 2, OVERLAPPED: 0}
PINNED = NOT_STAGED | {passed("uploads", "pinned"): 1}
SMALL_BEHIND_WORK = {passed("uploads", "small_behind_work"): 1}
ACROSS_CONTEXTS = {OVERLAPPED: at_least(4), passed("uploads", "peer_or_ipc"): 2}

EagerToo = partial(Case, eager=True)


@parametrize(
    EagerToo(
        "source_overwritten", {"uploads.staged_bytes": LARGE, OVERLAPPED: SOME}, sanitize=True
    ),
    EagerToo("source_overwritten", {UPLOADS: 1}, SMALL_POOLS, "small_pools"),
    EagerToo(
        "source_overwritten",
        {UPLOADS: 1, OVERLAPPED: 0, "own_memory.device_staging.peak_bytes": 0},
        {"FEEDSHIM_DEVICE_POOL_SIZE": 0},
        "no_device_pool",
        gpu=False,
    ),
    EagerToo("source_unmapped", {UPLOADS: 1, OVERLAPPED: SOME}),
    EagerToo("async_download_read_at_once", {"downloads.staged_bytes": LARGE}),
    Case("sync_download_read_at_once", {DOWNLOADS: 1}),
    EagerToo("reader_on_same_stream", {UPLOADS: 4, OVERLAPPED: at_least(3), DEFERRED: 1}),
    EagerToo("reader_across_legacy_stream", {UPLOADS: 5, OVERLAPPED: at_least(4), DEFERRED: 1}),
    EagerToo("reader_on_per_thread_stream", {UPLOADS: 4, OVERLAPPED: at_least(3), DEFERRED: 1}),
    EagerToo("source_written_by_host_function", LATE_WRITER, sanitize=True),
    EagerToo("source_written_by_callback", LATE_WRITER),
    EagerToo("source_written_by_graph", LATE_WRITER),
    EagerToo("source_written_by_other_stream", LATE_WRITER),
    EagerToo("source_written_by_awaited_thread", LATE_WRITER),
    Case("context_survives_destruction", {DEFERRED: 1, OVERLAPPED: 0}, gpu=False),
    Case("overlap_resumes_after_host_function", {DEFERRED: 1, OVERLAPPED: SOME}),
    EagerToo("kernel_writes_source", {OVERLAPPED: 0}, {"FAKECUDA_ATTRIBUTES": "88=1"}, gpu=False),
    Case("pinned_download_then_upload", {OVERLAPPED: SOME}),
    Case("pinned_download_across_legacy_stream", {UPLOADS: 1}),
    Case("through_pinned_memory", PINNED),
    Case("through_registered_memory", PINNED),
    EagerToo("flag_after_1_mib_upload", SMALL_BEHIND_WORK),
    Case("flag_after_2_mib_upload", SMALL_BEHIND_WORK),
    Case("flag_after_mem_get_info", {OVERLAPPED: SOME}),
    EagerToo("flag_after_mem_get_info_mid_upload", {OVERLAPPED: at_least(2)}),
    Case("flag_after_first_mem_get_info", BOTH_WAYS),
    Case("flag_after_first_copies", BOTH_WAYS),
    Case("flag_on_legacy_stream", BOTH_WAYS),
    Case(
        "flag_after_other_context_ends",
        {"engine.staging_full.count": 1},
        SMALL_POOLS,
        gpu=False,
    ),
    Case("flag_after_per_thread_copies", {UPLOADS: 2, DOWNLOADS: 2}),
    EagerToo("every_size", {UPLOADS: range(26, 45), DOWNLOADS: 44}, SMALL_POOLS),
    EagerToo("many_threads", {UPLOADS: SOME, DOWNLOADS: SOME}, SMALL_POOLS, "small_pools"),
    Case("many_threads", {UPLOADS: SOME, DOWNLOADS: SOME}, sanitize=True),
    EagerToo("stream_ordered_memory", {UPLOADS: 3, DOWNLOADS: 3, OVERLAPPED: SOME}),
    Case("vmm_spanning_mappings", BOTH_WAYS),
    Case("vmm_hole", NOT_STAGED),
    Case("vmm_past_last_mapping", NOT_STAGED),
    Case("managed_memory", NOT_STAGED | {passed("uploads", "managed"): SOME}),
    Case("module_symbol", BOTH_WAYS),
    Case("inferred_direction", {UPLOADS: 2, DOWNLOADS: 2}),
    Case("inferred_direction_per_thread", {UPLOADS: 2, DOWNLOADS: 2}),
    Case("two_contexts_one_thread", ACROSS_CONTEXTS),
    Case("two_contexts_two_threads", {OVERLAPPED: SOME, DOWNLOADS: SOME}, sanitize=True),
    Case("two_devices_one_thread", ACROSS_CONTEXTS, TWO_DEVICES, gpu=False),
    Case(
        "two_devices_two_threads",
        {OVERLAPPED: at_least(4), DOWNLOADS: 4},
        TWO_DEVICES,
        gpu=False,
    ),
    EagerToo("allocations_do_not_wait"),
    Case("async_uploads_wait", {UPLOADS: 1}),
    EagerToo("sync_uploads_wait", {UPLOADS: 2}),
    EagerToo("synchronize_after_upload_waits", {OVERLAPPED: SOME}),
    Case("free_waits"),
    # All but the one async upload behind work.
    EagerToo("pitched_2d", {"engine.pitched.count": 7}),
    EagerToo("pitched_3d", {"engine.pitched.count": 5}),
    Case("pitched_2d", {"engine.pitched.count": SOME}, SMALL_POOLS, "small_pools"),
    Case("pitched_3d", {"engine.pitched.count": SOME}, SMALL_POOLS, "small_pools", gpu=False),
    Case("pitched_refused", NOT_STAGED),
)
def test_same_as_stock(request, case):
    Runner(request).compare(case)


@parametrize(
    Case("flag_beside_stuck_upload", {OVERLAPPED: SOME}),
    Case("flag_beside_stuck_upload", {UPLOADS: SOME}, SMALL_POOLS, "small_pools"),
    Case("flag_beside_stuck_download", {DOWNLOADS: SOME}),
    Case("flag_beside_stuck_download", {DOWNLOADS: SOME}, SMALL_POOLS, "small_pools"),
)
def test_copy_does_not_wait_for_another_threads_stream(request, case):
    Runner(request).check(case)


@parametrize(
    Case("kernel_awaits_pinned_flag", {DEFERRED: 1, OVERLAPPED: 0}),
    Case("kernel_awaits_managed_flag", {DEFERRED: 1, OVERLAPPED: 0}, gpu=False),
)
def test_synchronous_upload_reads_after_a_kernel_that_awaits_the_host(request, on_gpu, case):
    runner = Runner(request)
    (runner.check if on_gpu else runner.compare)(case)


@pytest.mark.both
@pytest.mark.parametrize("mode", [None, "on"], ids=["stock", "on"])
def test_first_2_mib_of_an_async_upload_are_read_at_once(request, mode):
    runner = Runner(request)
    for hold in runner.holds:
        outcome = runner.run(Case("async_upload_reads_in_two_parts"), mode, hold)
        assert_succeeded(outcome)
        if f"KiB read at once: {2 * MIB // 1024}\n" in outcome.stdout:
            return
    pytest.fail(str(outcome))


@parametrize(
    Case("sync_upload_has_landed", {UPLOADS: 1}, VERY_LATE),
    Case("sync_upload_behind_work_has_landed", {OVERLAPPED: SOME, DEFERRED: 0}, VERY_LATE),
    Case("sync_upload_after_pinning_has_landed", {OVERLAPPED: 0, DEFERRED: 1}, VERY_LATE),
)
@pytest.mark.parametrize("mode", ["on", "eager"])
def test_synchronous_upload_returns_once_it_has_landed(request, case, mode):
    Runner(request).check(case, mode)


@parametrize(
    Case("eager_runs_ahead", {UPLOADS: 2, EARLY: 2}, sanitize=True),
    Case("reader_on_same_stream", {OVERLAPPED: at_least(3), DEFERRED: 1, EARLY: 2}),
    Case("source_written_by_host_function", {DEFERRED: 2, EARLY: 0}),
    Case("every_size", {UPLOADS: SOME}, SMALL_POOLS),
    Case("synchronize_after_upload_waits", {EARLY: 1}),
)
def test_eager_upload_returns_early_only_where_that_is_safe(request, case):
    Runner(request).check(case, "eager")

"""Copies from several threads, into fresh memory, and by memcpy to and from pinned memory."""

import os
import re
from pathlib import Path

import pytest
from scenario_runner import (
    DOWNLOADS,
    LARGE,
    OVERLAPPED,
    SMALL_POOLS,
    SOME,
    UPLOADS,
    Case,
    Runner,
    at_least,
    parametrize,
)

# Of 18 each way. A holder that loses its core for long sends the others to the driver.
MOSTLY_STAGED = {UPLOADS: at_least(16), DOWNLOADS: at_least(16)}
SOME_STAGED = {UPLOADS: SOME, DOWNLOADS: SOME}
SHARED = "engine.shared_memcpy.count"
HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


@parametrize(
    Case("at_once_on_one_stream", MOSTLY_STAGED, eager=True),
    Case("at_once_on_own_streams", MOSTLY_STAGED),
    Case("at_once_synchronous", MOSTLY_STAGED, gpu=False),
    Case("at_once_on_own_streams", SOME_STAGED, SMALL_POOLS, "small_pools", sanitize=True),
    Case("at_once_in_mixed_sizes", SOME_STAGED, sanitize=True),
    Case("at_once_behind_work", {OVERLAPPED: at_least(3)}),
    # Under a sanitizer one DMA of the fake driver can take long enough to count as a stall.
    Case("at_once_behind_work", {OVERLAPPED: at_least(2)}, SMALL_POOLS, "small", sanitize=True),
)
def test_concurrent_copies_take_turns(request, case):
    Runner(request).compare(case)


@pytest.mark.skipif(not HUGE_PAGES.exists() or KERNEL < (5, 14), reason="needs huge pages and 5.14")
@parametrize(
    Case("fresh_block", {DOWNLOADS: 1}),
    Case("fresh_aligned_block", {DOWNLOADS: 1}),
    Case("fresh_heap", {DOWNLOADS: 1}),
)
def test_fresh_block_gets_huge_pages_and_its_neighbours_none(request, case):
    output = Runner(request).check(case).stdout
    assert "advised: 1\n" in output
    # With `always`, the kernel itself gives them some.
    assert "neighbours' pages: 0\n" in output or "[always]" in HUGE_PAGES.read_text()


@parametrize(
    Case("fresh_part_of_a_block", {DOWNLOADS: 1}),
    Case("fresh_part_of_a_mapping", {DOWNLOADS: 1}, sanitize=True),
    Case("fresh_on_old_kernel", {DOWNLOADS: 1}, gpu=False),
)
def test_other_fresh_memory_keeps_its_mapping(request, case):
    Runner(request).compare(case)


@parametrize(Case("fresh_in_hardened_service", {DOWNLOADS: 1}, {"INVOCATION_ID": "0" * 32}))
def test_a_service_under_systemds_usual_filter_survives(request, case):
    Runner(request).compare(case)


@parametrize(
    Case("memcpy_each_way", {SHARED: 2, "engine.shared_memcpy.bytes": 2 * LARGE}),
    Case("memcpy_each_way", {SHARED: 0}, {"FEEDSHIM_SHARED_MEMCPY": "off"}, "off", gpu=False),
    Case("memcpy_from_threads", {SHARED: SOME, UPLOADS: 2}, sanitize=True),
    Case("memcpy_after_fork", {SHARED: 2}, gpu=False),
    Case("memcpy_from_lazy_memory", {SHARED: 2}, sanitize=True),
    Case("memcpy_in_signal_handler", {SHARED: SOME}, gpu=False),
    Case("memcpy_left_by_longjmp", {SHARED: SOME, UPLOADS: 2}, gpu=False),
)
def test_memcpy_with_pinned_memory_is_shared_and_exact(request, case):
    Runner(request).compare(case)


@pytest.mark.parametrize("mode", ["on", "observe"])
def test_memcpy_counts_as_upload_and_download_time(request, mode):
    outcome = Runner(request).check(Case("memcpy_each_way", {SHARED: 2 * (mode == "on")}), mode)
    for direction in ("uploads", "downloads"):
        assert outcome.figure(f"{direction}.by_class.pinned.transfer_s") > 0
        assert outcome.figure(f"{direction}.by_class.pinned.bytes") == 0

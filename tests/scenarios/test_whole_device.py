"""Scenarios that need the device to themselves: on a GPU, run this file alone and serially."""

import pytest
from scenario_runner import MIB, OVERLAPPED, SOME, UPLOADS, Case, Runner, at_least, parametrize

CACHE = {"FEEDSHIM_ALLOC_CACHE": "64M"}
CACHED = {"engine.alloc_cache_hit.count": SOME}


@parametrize(
    Case("claim_by_alloc", {OVERLAPPED: at_least(2)}),
    Case("claim_by_pitched_alloc", {OVERLAPPED: at_least(2)}, gpu=False),
    Case("claim_by_vmm", {OVERLAPPED: at_least(2)}),
    Case("claim_by_stream_ordered_alloc", {OVERLAPPED: at_least(2)}, gpu=False),
    Case("claim_by_mem_get_info", {OVERLAPPED: at_least(2)}),
    Case("claim_mid_upload", {OVERLAPPED: SOME}),
    Case("claim_by_vmm_after_streams", {OVERLAPPED: at_least(2)}),
    Case("claim_by_mem_get_info_after_streams", {OVERLAPPED: at_least(2)}),
    Case("claim_mid_upload_after_streams", {OVERLAPPED: SOME}),
    Case("claim_found_by_trial", {UPLOADS: 3, OVERLAPPED: 0}),
    Case("mem_get_info_after_claim_by_trial", {OVERLAPPED: at_least(2)}),
    Case("claim_after_new_stream"),
    Case("copy_with_little_free_memory", {UPLOADS: 1, "own_memory.device_staging.peak_bytes": 0}),
    Case("cache_flushed_for_alloc", CACHED, CACHE),
    Case("cache_flushed_for_vmm", CACHED, CACHE, gpu=False),
    Case("cache_flushed_for_mem_get_info", CACHED, CACHE),
)
def test_program_can_have_all_device_memory(request, case):
    Runner(request).compare(case)


@pytest.mark.gpu_only
def test_pinned_memory_stays_within_the_default_pool(request):
    facts = {UPLOADS: 1, "own_memory.pinned.peak_bytes": range(1, 64 * MIB + 1)}
    Runner(request).check(Case("upload_10_gib", facts))

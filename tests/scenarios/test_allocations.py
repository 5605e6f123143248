"""Allocation tracking and the allocation cache."""

from scenario_runner import MIB, Case, Runner, parametrize

KINDS = ("device", "pitched", "managed", "stream_ordered", "vmm", "pinned")
HITS = "engine.alloc_cache_hit.count"
PEAK = "own_memory.alloc_cache.peak_bytes"
HELD = "own_memory.alloc_cache.live_bytes"
CACHE = {"FEEDSHIM_ALLOC_CACHE": "64M"}

TRACKED = {
    f"allocations.{kind}.{figure}": value
    for kind in KINDS
    for figure, value in {"count": 3, "peak_bytes": 6 * MIB, "live_bytes": 2 * MIB}.items()
}
# Stream-ordered and VMM memory belong to the device, and outlive a context.
RESET = {f"allocations.{kind}.live_bytes": 0 for kind in ("device", "pitched", "managed")}
RESET |= {f"own_memory.{kind}.live_bytes": 0 for kind in ("pinned", "device_staging")}


@parametrize(
    Case("allocations_of_each_kind", TRACKED, sanitize=True),
    Case("allocations_of_each_kind", TRACKED | {HITS: 1}, CACHE, "cache", gpu=False),
    Case("allocations_then_reset", RESET, gpu=False),
)
def test_allocations_are_counted(request, case):
    Runner(request).compare(case)


@parametrize(
    Case("cache_same_size", {HITS: 0, PEAK: 0}, label="off_by_default", gpu=False),
    Case("cache_same_size", {HITS: 3, PEAK: MIB}, CACHE),
    Case("cache_other_sizes", {HITS: 0}, CACHE, gpu=False),
    Case("cache_many_blocks", {HITS: 6}, CACHE, sanitize=True),
    Case(
        "cache_many_blocks",
        {HITS: 2, HELD: 2 * MIB},
        {"FEEDSHIM_ALLOC_CACHE": "2M"},
        "capped",
        gpu=False,
    ),
    Case("cache_other_context", {HITS: 0, PEAK: 4 * MIB}, CACHE),
    Case("cache_after_reset", {HITS: 0, PEAK: 4 * MIB}, CACHE),
    Case("free_waits", {PEAK: 6 * MIB}, CACHE),
    Case("cache_free_after_fault", {PEAK: 4 * MIB}, CACHE),
    Case("cache_bad_frees", {PEAK: 4 * MIB}, CACHE),
    Case("cache_exported", {HITS: 0, PEAK: 0}, CACHE),
    Case("cache_under_capture", {HITS: 0, PEAK: 4 * MIB}, CACHE),
    Case("cache_flag_after_mem_get_info", {PEAK: MIB}, CACHE),
    Case("cache_flag_after_capture", {PEAK: MIB}, CACHE),
    Case("cache_under_peer_access", {HITS: 0}, CACHE | {"FAKECUDA_DEVICES": 2}, gpu=False),
    Case("uploads_beside_allocations", {PEAK: range(MIB, 64 * MIB)}, CACHE),
)
def test_cache_gives_stock_results(request, case):
    Runner(request).compare(case)

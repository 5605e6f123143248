"""The hand-over needs no /dev/shm, little more memory than stock, and leaks nothing."""

import pytest
from dataloader_support import IS_LONG, assert_handed_over, assert_reused

MIB = 1 << 20
TABLE = 1 << 16  # of an arena's blocks, on the largest pages


def test_large_batches_pass_a_small_dev_shm(cases):
    run = cases.run("resources.small_dev_shm", starts_cuda=False)
    if run.result == "no namespace":
        pytest.skip("this machine gives no private mount namespace")
    assert run.result == [None, [[150_000_000, [n, n + 1, n + 2]] for n in range(0, 12, 3)]]
    assert_handed_over(run)
    stock = cases.run("resources.small_dev_shm", starts_cuda=False, stock=True)
    assert stock.result == ["RuntimeError", []]


@pytest.mark.parametrize(
    ("plan", "keeps"),
    [
        ("steady", False),
        ("growing", False),
        ("shrinking", False),
        ("random", False),
        ("random", True),
    ],
)
def test_peak_memory_is_at_most_stocks_and_a_batch_for_each_worker(cases, plan, keeps):
    stock = cases.run("resources.peak_memory", plan, keeps, stock=True).result
    run = cases.run("resources.peak_memory", plan, keeps)
    assert run.result["batches"] == stock["batches"]
    assert 3 * MIB < run.result["peak"] <= stock["peak"] + 2 * MIB
    assert_handed_over(run)


def test_resting_workers_keep_a_batch_each(cases):
    run = cases.run("resources.memory_of_resting_workers")
    assert 0 < run.result <= 2 * MIB + 2 * TABLE
    assert_handed_over(run)


@pytest.mark.parametrize("persistent", [False, True])
def test_nothing_grows_over_many_epochs(cases, persistent):
    count = 1000 if IS_LONG else 60 if persistent else 15
    run = cases.run("resources.many_epochs", count, persistent, timeout=900)
    early, late = run.result
    leeway = 3 if persistent else 0  # blocks: the pool follows the timing of the last epoch
    for key in ("descriptors", "shared_maps", "job_files"):
        assert late[key] <= early[key] + leeway, key
    assert late["maps"] <= early["maps"] + 12  # stacks and arenas that libc keeps for new threads
    assert late["bytes"] <= early["bytes"] + 2 * MIB
    assert_handed_over(run)


def test_nothing_grows_with_killed_workers(cases):
    times = 100 if IS_LONG else 4
    run = cases.run("mishaps.trouble", "killed", times=times, timeout=900)
    assert run.result == [["RuntimeError"] * times, {"descriptors": 0, "shared_maps": 0}]
    assert_handed_over(run)


def test_descriptors_do_not_depend_on_the_batches(cases):
    run = cases.run("resources.descriptors_for_wide_batches")
    assert run.result <= 4 * 6  # for each worker, PyTorch's four pipes and the arena
    assert_reused(run)


@pytest.mark.parametrize(("epochs", "batches"), [(1, 1500), (6, 4)])
def test_kept_batches_hold_one_descriptor_for_each_worker(cases, epochs, batches):
    run = cases.run("resources.keeps_batches", epochs, batches)
    assert run.result == [list(range(batches)) * epochs, 2]
    assert_handed_over(run)


@pytest.mark.parametrize(
    ("persistent", "who_else"), [(False, None), (True, None), (False, "receiver"), (False, "child")]
)
def test_memory_is_freed_when_the_last_process_drops_its_batches(cases, persistent, who_else):
    run = cases.run("resources.memory_of_dropped_batches", persistent, who_else)
    assert run.result == [40, 2 if persistent else 1, 0]
    assert_handed_over(run)


def test_a_message_that_is_never_read_ends_with_its_sender(cases):
    assert cases.same_as_stock("resources.cache_is_read_in_part").result == [0, 0]


def test_under_ulimit_v_only_live_batches_are_mapped(cases):
    run = cases.run("resources.limited_address_space")
    assert run.result == [list(range(16)), 2]  # the arenas' tables
    assert_reused(run)


def test_a_batch_that_gets_no_block_travels_pytorchs_way(cases):
    run = cases.run("resources.more_storages_than_blocks")
    assert run.result is True
    assert "travelled PyTorch's way" in run.loader["left_alone"]


@pytest.mark.parametrize(
    ("strategy", "spare", "loaders", "keeps"),
    [
        ("file_descriptor", 70, 1, False),
        ("file_system", 100, 1, True),
        ("file_system", 180, 8, False),
    ],
)
def test_a_job_that_fits_a_low_descriptor_limit_still_fits(cases, strategy, spare, loaders, keeps):
    run = cases.same_as_stock("resources.few_descriptors", strategy, spare, loaders, keeps)
    assert_handed_over(run)
    assert run.loader["blocks_made"] > 0


def test_a_worker_survives_a_moment_without_descriptors(cases):
    assert_handed_over(cases.same_as_stock("resources.worker_runs_out_of_descriptors"))

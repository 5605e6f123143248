"""A block is used again only when nothing can see it, and what was shared stays shared."""

import pytest
from dataloader_support import assert_handed_over

SMALL, LARGE = 64, 16384  # floats in a sample
sizes = pytest.mark.parametrize("size", [SMALL, LARGE])
strategies = pytest.mark.parametrize("strategy", ["file_descriptor", "file_system"])


def assert_blocks_were_reused(run):
    assert_handed_over(run)
    assert run.loader["blocks_reused"] >= 5


def test_a_batch_lives_while_anything_refers_to_its_storage(cases):
    assert_blocks_were_reused(cases.same_as_stock("lifetimes.held_by_other_things"))


@pytest.mark.parametrize("how", ["python", "c"])
def test_a_forked_process_keeps_seeing_its_batch(cases, how):
    run = cases.run("lifetimes.forked_while_alive", how)
    assert run.result == 0
    assert_blocks_were_reused(run)


@sizes
def test_writes_reach_a_dataset_that_was_shared(cases, size):
    run = cases.same_as_stock("lifetimes.writes_reach_a_shared_dataset", size)
    assert run.result == [1]
    assert_handed_over(run)


@sizes
def test_writes_reach_a_tensor_that_the_worker_keeps(cases, size):
    run = cases.same_as_stock("lifetimes.writes_reach_the_workers_dataset", size)
    assert run.result == [[1] * 6, [2] * 6]
    assert_handed_over(run)


def test_slices_of_a_large_tensor_share_one_copy_of_it(cases):
    run = cases.same_as_stock("lifetimes.slices_of_a_large_tensor")
    assert run.result[0] == 1
    assert_handed_over(run)
    assert run.loader["blocks_made"] == 1


@strategies
@sizes
def test_a_worker_may_keep_what_it_has_collated(cases, strategy, size):
    assert_handed_over(cases.same_as_stock("lifetimes.worker_keeps_its_batches", strategy, size))


def test_a_workers_own_child_takes_none_of_its_blocks(cases):
    run = cases.same_as_stock("lifetimes.worker_forks")
    assert_blocks_were_reused(run)
    assert run.loader["blocks_made"] <= 4


@sizes
def test_a_batch_answers_as_shared_memory(cases, size):
    run = cases.same_as_stock("lifetimes.batch_answers_as_shared", size)
    assert run.result == [True, True, False, "RuntimeError"]
    assert_handed_over(run)


@sizes
def test_workers_see_writes_to_a_dataset_that_was_made_from_a_batch(cases, size):
    run = cases.same_as_stock("lifetimes.dataset_made_from_a_batch", size)
    assert run.result == [[0, 0], [1, 1], [2, 2]]
    assert_handed_over(run)


def test_a_generator_may_hold_its_batch(cases):
    assert_blocks_were_reused(cases.same_as_stock("lifetimes.generator_holds_its_batch"))


def test_new_shared_memory_is_zeroed_for_a_collate_function_of_the_programs(cases):
    assert_blocks_were_reused(cases.same_as_stock("lifetimes.collate_relies_on_zeros"))


def test_a_library_may_ask_for_a_batchs_file(cases):
    run = cases.run("lifetimes.library_asks_for_the_file")
    assert run.result == [True, True]
    assert_blocks_were_reused(run)


def test_a_batchs_end_runs_no_finaliser_that_could_swallow_ctrl_c(cases):
    run = cases.run("lifetimes.finalisers_run_by_the_loop")
    assert run.result == []
    assert_blocks_were_reused(run)

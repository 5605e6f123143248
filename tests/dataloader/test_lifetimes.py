"""A block is used again only when nothing can see it, and what was shared stays shared."""

import pytest
from dataloader_support import assert_handed_over

SMALL, LARGE = 64, 16384  # floats in a sample: inside the pickle, and in a block
sizes = pytest.mark.parametrize("size", [SMALL, LARGE])
strategies = pytest.mark.parametrize("strategy", ["file_descriptor", "file_system"])


def assert_blocks_were_reused(run):
    assert_handed_over(run)
    assert run.loader["blocks_reused"] >= 5


def test_a_batch_lives_while_anything_refers_to_its_storage(cases):
    assert_blocks_were_reused(cases.same_as_stock("lifetimes.held_by_other_things"))


@strategies
@sizes
def test_a_batch_lives_on_in_a_process_that_it_was_sent_to(cases, strategy, size):
    run = cases.same_as_stock("lifetimes.sent_to_another_process", strategy, size)
    assert run.result[0] == -1
    (assert_blocks_were_reused if size == LARGE else assert_handed_over)(run)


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
    assert run.loader["blocks_made"] == 0


@strategies
@sizes
def test_a_worker_may_keep_what_it_has_collated(cases, strategy, size):
    assert_handed_over(cases.same_as_stock("lifetimes.worker_keeps_its_batches", strategy, size))


def test_a_workers_own_child_takes_none_of_its_blocks(cases):
    run = cases.same_as_stock("lifetimes.worker_forks")
    assert_blocks_were_reused(run)
    assert run.loader["blocks_made"] <= 4


def test_a_batch_in_a_block_answers_as_shared_memory(cases):
    run = cases.same_as_stock("lifetimes.large_batch_answers_as_shared")
    assert run.result == [True, True]
    assert_handed_over(run)


def test_unlike_stock_a_small_tensor_is_not_in_shared_memory(cases):
    assert cases.run("lifetimes.small_batch_is_shared", stock=True).result is True
    assert cases.run("lifetimes.small_batch_is_shared").result is False


@pytest.mark.parametrize(
    ("strategy", "size", "follows"),
    [
        ("file_descriptor", LARGE, True),
        ("file_descriptor", SMALL, False),
        ("file_system", LARGE, False),
    ],
)
def test_unlike_stock_sending_a_batch_on_may_part_it_from_an_older_array(
    cases, strategy, size, follows
):
    case = "lifetimes.array_follows_a_batch_that_was_sent"
    assert cases.run(case, strategy, size, stock=True).result is True
    assert cases.run(case, strategy, size).result is follows


def test_a_batchs_end_runs_no_finaliser_that_could_swallow_ctrl_c(cases):
    run = cases.run("lifetimes.finalisers_run_by_the_loop")
    assert set(run.result) <= {"connection.py"}  # multiprocessing's, when a block first comes
    assert_blocks_were_reused(run)

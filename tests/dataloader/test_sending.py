"""A batch that the loop sends on is the same memory in both processes, as on stock."""

import pytest
from dataloader_support import assert_handed_over, assert_reused

sizes = pytest.mark.parametrize("size", [64, 16384])  # floats in a sample
strategies = pytest.mark.parametrize("strategy", ["file_descriptor", "file_system"])


@strategies
@sizes
def test_a_batch_lives_on_in_a_process_that_it_was_sent_to(cases, strategy, size):
    run = cases.same_as_stock("sending.outlives_the_senders_use", strategy, size)
    assert run.result[0] == [-1, -1]
    assert_reused(run)


def test_the_other_process_need_not_have_inherited_the_library(cases):
    case = "sending.outlives_the_senders_use", "file_descriptor", 64
    run = cases.run(*case, "spawn", env={"LD_PRELOAD": ""})
    assert run.result == cases.run(*case, stock=True).result
    assert_reused(run)


@pytest.mark.parametrize(("strategy", "size"), [("file_descriptor", 2048), ("file_system", 49152)])
def test_a_write_beside_a_send_is_never_lost(cases, strategy, size):
    run = cases.run("sending.writes_beside_sends", strategy, size)
    assert run.result == 0
    assert_reused(run)


@strategies
def test_the_other_process_may_send_it_on_in_turn(cases, strategy):
    assert_reused(cases.same_as_stock("sending.sent_there_and_back", strategy))


def test_the_sender_may_end_before_its_message_is_read(cases):
    assert cases.same_as_stock("sending.sender_ends_first").result == [7, 8]


@pytest.mark.parametrize(
    "case", ["passed_on_by_one_that_ends", "script_ends_before_its_reader", "strategy_changes"]
)
def test_the_file_system_strategy_keeps_its_meaning(cases, case):
    assert_handed_over(cases.same_as_stock(f"sending.{case}"))


def test_a_storage_that_is_received_twice_is_one_storage(cases):
    assert cases.same_as_stock("sending.rows_of_one_batch").result == 1


def test_one_tensor_does_not_keep_all_of_an_ended_senders_memory(cases):
    assert cases.same_as_stock("sending.sender_ends_with_its_batches").result == [[3], 1]


def test_kept_batches_cost_the_other_process_few_descriptors(cases):
    run = cases.same_as_stock("sending.receiver_keeps_all", 3)
    assert run.result == [list(range(100)) * 3, True]
    assert_handed_over(run)


def test_a_pipe_holds_many_unread_batches(cases):
    assert_handed_over(cases.same_as_stock("sending.queued_before_any_is_read"))


def test_an_ended_senders_message_never_gives_another_batch(cases):
    assert_reused(cases.same_as_stock("sending.message_of_an_ended_sender"))


def test_an_ended_senders_unread_messages_keep_no_memory(cases):
    assert cases.same_as_stock("sending.unread_messages_of_ended_helpers").result == [0]

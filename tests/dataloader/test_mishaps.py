"""What goes wrong goes wrong as on stock, and leaves nothing behind."""

import pytest
from dataloader_support import assert_handed_over


@pytest.mark.parametrize("error", ["KeyError", "StopIteration"])
def test_an_error_in_a_fetch_reaches_the_loop_and_the_epoch_goes_on(cases, error):
    run = cases.same_as_stock("mishaps.errors_leave_the_epoch_going", error)
    assert run.result[10][0] == error
    assert_handed_over(run)


def test_an_error_in_collating_reaches_the_loop(cases):
    run = cases.same_as_stock("mishaps.samples_of_two_shapes")
    assert run.result[1] == "RuntimeError"
    assert_handed_over(run)


def test_unlike_stock_a_workers_traceback_has_the_layers_lines(cases):
    stock = cases.run("mishaps.error_text", stock=True).result.splitlines()
    lines = cases.run("mishaps.error_text").result.splitlines()
    assert [line for line in lines if "<feedshim>" not in line] == stock
    assert len(lines) == len(stock) + 3


@pytest.mark.parametrize(
    ("trouble", "error", "pins"),
    [
        ("break", None, False),
        ("break", None, True),
        ("error", "ZeroDivisionError", True),
        ("timeout", "RuntimeError", False),
        ("killed", "RuntimeError", True),
        ("ctrl_c", "KeyboardInterrupt", False),
        ("ctrl_c", "KeyboardInterrupt", True),
    ],
)
def test_a_loop_that_is_cut_short_leaves_nothing_behind(cases, trouble, error, pins):
    run = cases.same_as_stock("mishaps.trouble", trouble, pins)
    assert run.result == [[error], {"descriptors": 0, "shared_maps": 0}]
    assert_handed_over(run)


def test_a_forked_process_may_go_on_with_its_parents_iterator(cases):
    run = cases.same_as_stock("mishaps.child_takes_over_the_iterator")
    assert len(run.result) == 20
    assert_handed_over(run)


def test_a_forked_process_that_closes_its_descriptors_loses_no_file(cases):
    run = cases.run("mishaps.child_reuses_descriptor_numbers")
    assert run.result == 0
    assert_handed_over(run)


def test_batches_that_went_by_name_outlive_their_worker(cases):
    assert_handed_over(cases.same_as_stock("mishaps.worker_ends_with_batches_on_their_way"))


def test_persistent_workers_start_again_after_a_break(cases):
    assert_handed_over(cases.same_as_stock("mishaps.persistent_workers_are_cut_short"))


def test_the_garbage_collector_may_end_an_iterator_that_pins(cases):
    run = cases.same_as_stock("mishaps.iterator_dies_in_a_cycle")
    assert run.result == []
    assert_handed_over(run)


def test_a_program_may_end_in_mid_epoch(cases):
    run = cases.run("mishaps.ends_in_mid_epoch", finalises=True)
    assert "Traceback" not in run.output and "Exception" not in run.output
    assert_handed_over(run)

"""What batches cost while they wait for the loop: descriptors and blocks."""

import re

import pytest
from workers_support import assert_fed, assert_left_alone, workers

PINNED = {"num_workers": 1, "pin_memory": True}


@pytest.mark.parametrize("settings", [{}, PINNED], ids=["no_workers", "pinned"])
def test_waiting_batches_leave_the_program_half_of_its_descriptors(cases, settings):
    run = cases.run("workers_window.slow_loop", 16, 48, 0.1, 2, **settings, env=workers(8))
    assert run.result["firsts"] == list(range(0, 16 * 48, 48)) * 2
    assert run.result["share_of_limit"] < 0.5
    assert re.match("at [23] workers, since a batch has 48 ", run.loader["left_alone"])
    assert run.loader["handed_over"] == 32


def test_a_batch_that_needs_too_many_descriptors(cases):
    run = cases.run("workers_window.slow_loop", 4, 150, 0, env=workers())
    assert run.result["firsts"] == [0, 150, 300, 450]
    assert_left_alone(run.loader, "150 large or shared tensors")


@pytest.mark.parametrize(
    ("widths", "reason"),
    [([100] * 24, "a batch has 100 "), (sorted([*range(2, 40)] * 2), "workers, since")],
    ids=["suddenly", "gradually"],
)
def test_batches_that_widen_in_the_middle_of_an_epoch(cases, widths, reason):
    run = cases.run("workers_window.widening_batches", widths, env=workers(8))
    assert run.result["seen"] == [list(each) for each in enumerate([1] * 3 + widths)]
    assert run.result["share_of_limit"] < 0.75
    assert reason in run.loader["left_alone"]


@pytest.mark.parametrize(("loaders", "files"), [(7, 0), (1, 600)])
def test_narrow_batches_get_workers_beside_other_users_of_descriptors(cases, loaders, files):
    run = cases.run("workers_window.beside_other_descriptors", loaders, files, env=workers())
    assert run.result == [240] * loaders
    assert [each["left_alone"] for each in run.loaders] == [None] * loaders
    assert all(each["workers_used"] > 2 for each in run.loaders)


def test_many_live_loaders_do_not_all_count_on_the_same_descriptors(cases):
    run = cases.run("workers_window.many_loaders_in_turn", 20, env=workers(4))
    assert run.result["firsts"] == sorted([*range(0, 72, 12)] * 20)
    assert run.result["share_of_limit"] < 0.6
    assert run.loader["handed_over"] > 0


def test_batches_that_the_loop_keeps_leave_it_descriptors(cases):
    run = cases.run("workers_window.keeps_every_batch", 1200, env=workers())
    assert run.result == {"firsts": list(range(1200)), "trained": 600, "opened": 512}
    cached, training = run.loaders
    assert cached["handed_over"] > 0
    assert_left_alone(cached, "the loop keeps its batches")
    assert (training["left_alone"], training["handed_over"]) == (None, 300)


def test_kept_batches_yield_to_files_that_the_loop_opens(cases):
    run = cases.run("workers_window.keeps_batches_beside_new_files", 210, 4, env=workers())
    assert run.result == list(range(210))
    assert_left_alone(run.loader, "the loop keeps its batches")


def test_batches_of_loaders_that_look_alike_do_not_add_up_to_kept_ones(cases):
    run = cases.run("workers_window.loaders_of_one_shape", 8, 12, 3, env=workers(2))
    assert run.result == [[first] * 8 for first in range(0, 36, 3)]
    assert_fed(run, 2)


def test_a_script_with_workers_may_keep_its_batches(cases):
    run = cases.run("workers_window.keeps_every_batch", 320, num_workers=1, env=workers())
    assert run.result["firsts"] == list(range(320))
    assert_fed(run)


def test_the_workers_of_many_loaders_leave_the_program_descriptors(cases):
    run = cases.run("workers_window.many_workers", 6, 128, env=workers(8))
    assert run.result == {"firsts": sorted([0, 1, 2] * 6), "opened": 32}
    assert "two thirds of the process's descriptors" in run.loader["left_alone"]


@pytest.mark.parametrize("settings", [{}, {"num_workers": 1}], ids=["no_workers", "one"])
def test_one_wide_batch_changes_no_random_number(cases, settings):
    few, many = (
        cases.run("workers_window.one_wide_batch", **settings, env=workers(count))
        for count in (2, 8)
    )
    assert [width for width, _ in few.result] == [2] * 20 + [40] + [2] * 27
    assert many.result == few.result
    assert many.loader["workers_used"] > 1


def test_a_refused_batch_that_the_loop_never_asks_for_still_counts(cases):
    run = cases.run("workers_window.breaks_before_wide_batches", 3, env=workers(8))
    assert run.result == [0, 1] * 3
    assert_left_alone(run.loader, "a batch has 100 ")


def test_workers_can_share_tensors_by_name(cases):
    run = cases.run("workers_window.own_tensors_by_name", env=workers())
    assert run.result == list(range(24))
    assert_fed(run)


def test_a_script_without_workers_gets_no_files_in_dev_shm(cases):
    run = cases.run("workers_window.wide_batches_by_name", env=workers(8))
    assert run.result == [0, 48, 96, 144]
    assert_left_alone(run.loader, "would leave dropped batches in /dev/shm")


def test_blocks_are_reused_with_more_workers_than_the_loop_needs(cases):
    run = cases.run("workers_window.slow_loop", 320, 1, 0.01, **PINNED, env=workers(16))
    assert run.loader["blocks_reused"] > run.loader["blocks_made"]

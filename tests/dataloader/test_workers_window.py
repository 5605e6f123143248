"""What batches cost while they wait for the loop: descriptors and blocks."""

import pytest
from dataloader_support import assert_handed_over
from workers_support import assert_fed, workers

PINNED = {"num_workers": 1, "pin_memory": True}


@pytest.mark.parametrize("settings", [{}, PINNED], ids=["no_workers", "pinned"])
def test_waiting_batches_hold_no_descriptors(cases, settings):
    run = cases.run("workers_window.slow_loop", 16, 48, 0.05, 2, **settings, env=workers(8))
    assert run.result["firsts"] == list(range(0, 16 * 48, 48)) * 2
    assert run.result["share_of_limit"] < 0.1
    assert_handed_over(run)


def test_batches_that_widen_in_the_middle_of_an_epoch(cases):
    run = cases.run("workers_window.widening_batches", [100] * 24, env=workers(8))
    assert run.result["seen"] == [list(each) for each in enumerate([1] * 3 + [100] * 24)]
    assert run.result["share_of_limit"] < 0.1
    assert_handed_over(run)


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
    assert [(each["left_alone"], each["handed_over"]) for each in run.loaders] == [
        (None, 1200),
        (None, 300),
    ]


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


def test_workers_can_share_tensors_by_name(cases):
    run = cases.run("workers_window.own_tensors_by_name", env=workers())
    assert run.result == list(range(24))
    assert_fed(run)


def test_blocks_are_reused_with_more_workers_than_the_loop_needs(cases):
    run = cases.run("workers_window.slow_loop", 320, 1, 0.01, **PINNED, env=workers(16))
    assert run.loader["blocks_reused"] > run.loader["blocks_made"]

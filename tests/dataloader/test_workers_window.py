"""What batches cost while they wait for the loop: descriptors and blocks."""

import pytest
from dataloader_support import assert_handed_over
from workers_support import assert_fed, workers

PINNED = {"num_workers": 1, "pin_memory": True}


@pytest.mark.parametrize("settings", [{}, PINNED], ids=["no_workers", "pinned"])
def test_waiting_batches_hold_no_descriptors(cases, settings):
    run = cases.run("workers_window.slow_loop", 16, 48, 0.01, 2, **settings, env=workers(8))
    assert run.result["firsts"] == list(range(0, 16 * 48, 48)) * 2
    assert run.result["share_of_limit"] < 0.1
    assert_handed_over(run)


@pytest.mark.parametrize(("loaders", "files"), [(4, 0), (1, 600)])
def test_narrow_batches_get_workers_beside_other_users_of_descriptors(cases, loaders, files):
    run = cases.run("workers_window.beside_other_descriptors", loaders, files, env=workers())
    assert run.result == [240] * loaders
    assert [each["left_alone"] for each in run.loaders] == [None] * loaders
    assert all(each["workers_used"] > 2 for each in run.loaders)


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


@pytest.mark.parametrize(("loaders", "count", "key"), [(1, 40, "caveat"), (4, 1, "left_alone")])
def test_workers_leave_the_program_descriptors(cases, loaders, count, key):
    run = cases.run("workers_window.many_workers", loaders, 40, env=workers(count))
    assert run.result == {"firsts": sorted([0, 1, 2] * loaders), "opened": 8}
    assert "two thirds of the process's descriptors" in run.loader[key]


def test_workers_can_share_tensors_by_name(cases):
    run = cases.run("workers_window.own_tensors_by_name", env=workers())
    assert run.result == list(range(24))
    assert_fed(run)


def test_checks_do_not_keep_blocks_from_being_reused(cases):
    run = cases.run("workers_window.under_a_long_check", env=workers())
    assert run.loader["blocks_made"] < 20
    assert_fed(run)


def test_blocks_are_reused_with_more_workers_than_the_loop_needs(cases):
    run = cases.run("workers_window.slow_loop", 200, 1, 0.003, **PINNED, env=workers(8))
    assert run.loader["blocks_reused"] > run.loader["blocks_made"]

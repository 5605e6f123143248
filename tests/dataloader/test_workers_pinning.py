"""Added workers' batches are pinned when the script's own loader would have pinned them."""

import pytest
from workers_support import assert_fed, assert_left_alone, workers


@pytest.mark.parametrize("is_persistent", [False, True])
def test_no_more_batches_are_pinned_ahead_than_on_stock(cases, is_persistent):
    run = cases.same_as_stock(
        "workers_pinning.pinned_ahead", persistent_workers=is_persistent, env=workers()
    )
    assert [ahead for _, ahead in run.result] == [2, 2]
    assert_fed(run)


def test_an_error_in_pinning_reaches_the_loop(cases):
    run = cases.same_as_stock("workers_pinning.one_batch", "FailsToPin", env=workers())
    assert run.result == "KeyError: 'cannot pin'"
    assert_left_alone(run.loader, "cannot pin")


def test_slow_pinning_is_not_taken_for_a_dead_worker(cases):
    run = cases.same_as_stock("workers_pinning.one_batch", "SlowToPin", env=workers())
    assert run.result == [list(range(48))]
    assert_fed(run, count=1)


def test_the_loaders_timeout_covers_pinning(cases):
    run = cases.same_as_stock("workers_pinning.timed_out", env=workers())
    assert "timed out" in run.result
    assert run.loader["left_alone"]


def test_ctrl_c_as_the_pinning_thread_starts(cases):
    assert cases.run("workers_pinning.interrupted_start", env=workers()).result

"""What batches cost while they wait for the loop: descriptors and blocks."""

import pytest
from workers_support import assert_left_alone, workers

PINNED = {"num_workers": 1, "pin_memory": True}


@pytest.mark.parametrize("settings", [{}, PINNED], ids=["no_workers", "pinned"])
def test_waiting_batches_leave_the_program_half_of_its_descriptors(cases, settings):
    run = cases.run("workers_window.slow_loop", 16, 48, 0.1, 2, **settings, env=workers(8))
    assert run.result["firsts"] == list(range(0, 16 * 48, 48)) * 2
    assert run.result["share_of_limit"] < 0.5
    assert run.loader["left_alone"] is None
    assert run.loader["handed_over"] == 32


def test_a_batch_that_needs_too_many_descriptors(cases):
    run = cases.run("workers_window.slow_loop", 4, 150, 0, env=workers())
    assert run.result["firsts"] == [0, 150, 300, 450]
    assert_left_alone(run.loader, "150 large tensors")


def test_blocks_are_reused_with_more_workers_than_the_loop_needs(cases):
    run = cases.run("workers_window.slow_loop", 120, 1, 0.02, **PINNED, env=workers(16))
    assert run.loader["blocks_reused"] > run.loader["blocks_made"]

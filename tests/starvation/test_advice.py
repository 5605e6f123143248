"""Loops that tempt the report into advice that would not work."""

import pytest

pytestmark = pytest.mark.both


def test_a_wait_inside_a_library_is_not_the_users_to_remove(script):
    run = script("library_waits_in_loop")
    assert run.top_site("sync")["library"].endswith("site-packages/framework.py")
    assert run.report["sync"]["idle_after_s"] > 0.1
    assert "remove_syncs" not in run.steps


@pytest.mark.parametrize("name", ["slow_loader", "python_computes"])
def test_without_a_dataloader_no_workers_are_advised(script, name):
    run = script(name)
    assert run.idle_share > 0.5
    assert (run.report["diagnosis"]["kind"], run.steps) == ("none", {})


def test_a_rank_blocked_in_mpi_is_told_so(measure, build):
    ranks = {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}
    run = measure([build / "starvation/shapes", "mpi"], ranks)
    assert (run.report["diagnosis"]["kind"], run.steps) == ("other_ranks", {})
    assert "exchange" in run.report["diagnosis"]["where"]

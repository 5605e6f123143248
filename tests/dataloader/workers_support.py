"""What the tests of FEEDSHIM_LOADER_WORKERS share."""

import pytest

ADDED = 3

either_script = pytest.mark.parametrize("num_workers", [0, 2])


def workers(count=ADDED):
    return {"FEEDSHIM_LOADER_WORKERS": count}


def assert_fed(run, count=ADDED):
    """Added workers fetched every batch of every loader."""
    assert run.loaders
    for loader in run.loaders:
        assert loader["left_alone"] is None
        assert loader["workers_used"] == count
        assert loader["handed_over"] >= loader["batches"] > 0


def assert_left_alone(loader, reason):
    assert reason in (loader["left_alone"] or ""), loader["left_alone"]
    assert loader["workers_used"] == loader["workers"]

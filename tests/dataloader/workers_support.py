"""What the tests of FEEDSHIM_LOADER_WORKERS share."""

import itertools

import pytest
from dataloader_support import IS_LONG

ADDED = 3

SCRIPTS = [0, 2]  # num_workers

either_script = pytest.mark.parametrize("num_workers", SCRIPTS)


def in_turn(name, values):
    """The values alternate between the two scripts. The long run tries each with both."""
    pairs = itertools.product(values, SCRIPTS) if IS_LONG else zip(values, itertools.cycle(SCRIPTS))
    return pytest.mark.parametrize((name, "num_workers"), list(pairs))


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

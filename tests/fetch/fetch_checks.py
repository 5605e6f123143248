"""What the report says of a run's shortcuts."""

import os

import pytest

PREFIX = "samples_"
needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="no CPU to decode on")


def shares(run):
    """Of all the run's samples, for each shortcut that ran."""
    samples = sum(loader["samples"] for loader in run.loaders)
    keys = [key for key in run.loaders[0] if key.startswith(PREFIX)]
    counts = {key[len(PREFIX) :]: sum(loader[key] for loader in run.loaders) for key in keys}
    return {name: count / samples for name, count in counts.items() if count}


def assert_ran(run, **least_shares):
    """No others ran, and none was found to differ. A busy machine may pass for slow storage."""
    found = shares(run)
    assert found.keys() <= {"read_ahead", *least_shares}, found
    assert all(found.get(name, 0) >= least for name, least in least_shares.items()), found
    assert not any("differs" in (loader["shortcut_off"] or "") for loader in run.loaders)

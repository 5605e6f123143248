"""Added workers stay within the cgroup's memory limit."""

import pytest
from workers_support import assert_fed, assert_left_alone, workers

LEAK = 3 << 20  # for each batch: more than the limit in one epoch


def grow(cases, version, size, **settings):
    case = "workers_memory.grow"
    run = cases.run(case, version, size, **settings, starts_cuda=False, env=workers(4))
    if run.result is None:
        pytest.skip("needs a private mount namespace")
    assert run.result["is_in_order"]
    return run


@pytest.mark.parametrize("version", ["v1", "high"])
def test_workers_that_grow_are_ended_before_the_limit(cases, version):
    run = grow(cases, version, LEAK)
    assert run.result["peak_share"] < 1
    assert_left_alone(run.loader, "memory ran short")


def test_only_the_scripts_own_count_stays(cases):
    assert_fed(grow(cases, "v2", LEAK, num_workers=2), 2)


@pytest.mark.parametrize("version", ["v2", "high"], ids=["page_cache", "slab"])
def test_what_can_be_reclaimed_is_no_shortage(cases, version):
    assert_fed(grow(cases, version, 0), 4)

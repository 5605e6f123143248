"""Any batch arrives as on stock: planned structures, and seeded random programs."""

import pytest
from dataloader_support import IS_LONG, assert_handed_over

PROGRAMS_IN_A_CASE = 8


@pytest.mark.parametrize("size", [64, 16384])
def test_strides_types_views_and_containers_arrive_as_on_stock(cases, size):
    run = cases.same_as_stock("structures.every_structure", size)
    assert_handed_over(run)
    assert (run.loader["blocks_reused"] > 20) == (size > 64)


@pytest.mark.parametrize("first", range(0, 800 if IS_LONG else 8, PROGRAMS_IN_A_CASE))
def test_random_programs(cases, first):
    seeds = list(range(first, first + PROGRAMS_IN_A_CASE))
    stock = cases.run("random_programs.programs", seeds, stock=True)
    run = cases.run("random_programs.programs", seeds)
    for seed, expected, result in zip(seeds, stock.result, run.result):
        assert result == expected, f"seed {seed}"
    assert "Traceback" not in run.output
    assert_handed_over(run)

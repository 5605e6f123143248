"""Any batch arrives as on stock: planned structures, and seeded random programs."""

import pytest
from dataloader_support import IS_LONG, assert_handed_over, assert_reused


@pytest.mark.parametrize("size", [64, 16384])
def test_strides_types_views_and_containers_arrive_as_on_stock(cases, size):
    run = cases.same_as_stock("structures.every_structure", size)
    assert_handed_over(run)
    assert run.loader["blocks_reused"] > 20


def test_the_programs_own_collate_function_for_tensors_is_called(cases):
    assert_reused(cases.same_as_stock("structures.extended_default_collate"))


def test_samples_of_a_tensor_subclass_are_collated_into_blocks(cases):
    run = cases.same_as_stock("structures.subclass_samples")
    assert_reused(run)
    assert run.loader["blocks_made"] + run.loader["blocks_reused"] == 12


@pytest.mark.parametrize(("length", "is_claimed"), [(2, False), (24, True)])
def test_the_report_claims_reuse_only_where_blocks_were_reused(cases, length, is_claimed):
    run = cases.run("structures.subclass_samples", length)
    assert ("in reused memory" in " ".join(run.output.split())) == is_claimed


@pytest.mark.parametrize("seed", range(800 if IS_LONG else 16))
def test_random_programs(cases, seed):
    run = cases.same_as_stock("random_programs.program", seed)
    assert "Traceback" not in run.output
    assert_reused(run)

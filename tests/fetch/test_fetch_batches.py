"""Batches that are stacked early, into reused memory, or gathered at once, are stock's."""

import pytest
from fetch_checks import assert_ran, shares


def test_samples_that_the_dataset_can_still_change(fetches):
    assert_ran(fetches.same_as_stock("stacking.samples"), stack=0.3)


@pytest.mark.parametrize(
    "names",
    [
        ["tuple", "dictionary"],
        ["kept view", "permuted"],
        ["channels last", "other type"],
        ["no memory"],
    ],
)
def test_in_a_worker(fetches, names):
    """Two at most: after two epochs this short, workers no longer look for shortcuts."""
    run = fetches.same_as_stock("stacking.samples", names, num_workers=1)
    assert shares(run).keys() <= {"stack"}


@pytest.mark.parametrize("names", [["array", "buffer"], ["kept array", "twice"]])
def test_a_worker_stacks_samples_that_are_not_its_own(fetches, names):
    assert_ran(fetches.same_as_stock("stacking.samples", names, num_workers=1), stack=0.9)


def test_a_worker_calls_the_programs_own_stack(fetches):
    assert not shares(fetches.same_as_stock("stacking.with_a_patched_stack"))


def test_an_iterable_dataset_with_a_collate_function_of_its_own(fetches):
    assert_ran(fetches.same_as_stock("stacking.stream"), stack=0.7)


@pytest.mark.any_version
def test_memory_is_reused_only_when_the_loop_has_let_go_of_it(fetches):
    assert_ran(fetches.same_as_stock("stacking.batches_are_the_loops_own"), stack=0.9)


def test_the_memory_of_at_most_two_batches_is_kept(fetches):
    assert fetches.run("stacking.most_batches_in_memory").result <= 2


def test_a_late_batch_takes_few_page_faults(fetches):
    faults = fetches.run("stacking.page_faults_in_a_late_batch").result
    if faults is None:
        pytest.skip("this PyTorch cannot tell who uses a storage")
    assert faults < 200  # its samples alone have 12,288 pages


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}])
@pytest.mark.parametrize("name", ["plain", "in pieces", "large", "strided", "subsets"])
def test_a_tensor_dataset_is_gathered(fetches, name, options):
    run = fetches.same_as_stock("stacking.tables", name, **options)
    assert_ran(run, gather=0.95)


def test_a_small_gather_stays_on_one_thread(fetches):
    run = fetches.run("stacking.threads_that_a_gather_starts")
    assert run.result == 0
    assert "gather" in shares(run)


@pytest.mark.parametrize(
    "name", ["channels last", "gradient", "subclass", "collate", "negative", "booleans"]
)
def test_other_tensor_datasets_are_left_alone(fetches, name):
    assert_ran(fetches.same_as_stock("stacking.tables", name))


def test_an_index_beyond_the_end_raises_stocks_error(fetches):
    assert fetches.same_as_stock("stacking.tables", "beyond").result.startswith("IndexError")

"""A change to the dataset shows in the batches just when it would on stock."""

import pytest
from workers_support import assert_fed, assert_left_alone, workers

CHANGED_BY_FETCH = {
    "Cache": "dataset.cache",
    "Slots": "dataset.slots",
    "Mosaic": "dataset.buffer",
    "Global": "calls",
    "array": "dataset.rows",
    "tensor": "dataset.rows",
    "Curriculum": "dataset.fetched",
    "Memoised": "the cache of Memoised.__getitem__",
}


@pytest.mark.parametrize("name", CHANGED_BY_FETCH)
def test_a_fetch_changes_the_dataset(cases, name):
    run = cases.same_as_stock("workers_changes.by_fetch", name, env=workers())
    assert_left_alone(run.loader, f"a fetch changes {CHANGED_BY_FETCH[name]},")


def test_a_fetch_changes_the_dataset_in_the_middle_of_an_epoch(cases):
    run = cases.same_as_stock("workers_changes.by_fetch", "Late", env=workers())
    assert_left_alone(run.loader, "a fetch changes dataset.skipped")
    assert run.loader["handed_over"] >= 7


def test_a_cached_property_is_no_change(cases):
    assert_fed(cases.same_as_stock("workers_changes.by_fetch", "Lazy", env=workers()))


def test_a_fetch_writes_to_shared_memory(cases):
    run = cases.same_as_stock("workers_changes.by_fetch", "SharedCounter", env=workers())
    assert_left_alone(run.loader, "wrote to memory that it shares")


@pytest.mark.parametrize("kind", ["Example", "dict", "ndarray"])
def test_the_loop_changes_the_dataset_through_a_batch(cases, kind):
    run = cases.same_as_stock("workers_changes.through_batches", kind, env=workers())
    assert run.result == 2 * 48
    assert_left_alone(run.loader, f"holds the dataset's own {kind}")


def test_lazy_imports_and_frozen_dictionaries(cases):
    run = cases.same_as_stock("workers_changes.python_3_15", env=workers())
    if run.result == "too old":
        pytest.skip("needs Python 3.15")
    assert_fed(run)


def test_the_loops_changes_show_in_the_next_batch(cases):
    assert_fed(cases.same_as_stock("workers_changes.by_loop", env=workers()))


def test_a_loop_that_changes_the_dataset_at_every_step(cases):
    run = cases.same_as_stock("workers_changes.by_loop_always", env=workers())
    assert_left_alone(run.loader, "the loop keeps changing dataset.epoch")


@pytest.mark.parametrize("persistent_workers", [False, True])
def test_the_scripts_own_workers_never_see_the_loops_changes(cases, persistent_workers):
    settings = {"num_workers": 2, "persistent_workers": persistent_workers}
    run = cases.same_as_stock("workers_changes.by_loop_always", **settings, env=workers(4))
    assert_fed(run, 4)


@pytest.mark.parametrize("name", ["collate", "lambda"])
def test_only_what_a_method_uses_of_its_object_counts(cases, name):
    assert_fed(cases.same_as_stock("workers_changes.collate_method", name, env=workers()))


def test_a_loops_variables_are_not_the_datasets_attributes(cases):
    assert_fed(cases.same_as_stock("workers_changes.loop_at_module_level", env=workers()))


@pytest.mark.parametrize("name", ["Defaults", "Forwarding", "Decorated", "ByClassMethod"])
def test_an_attribute_that_a_method_reaches_indirectly(cases, name):
    assert_fed(cases.same_as_stock("workers_changes.attribute_from_elsewhere", name, env=workers()))

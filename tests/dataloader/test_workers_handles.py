"""Added workers never share a file's offset or a connection with another process."""

import pytest
from workers_support import assert_fed, assert_left_alone, in_turn, workers

INHERITED = "open it inside __getitem__"


def same_as_stock(cases, case, *arguments, **options):
    run = cases.same_as_stock(f"workers_handles.{case}", *arguments, **options, env=workers())
    if isinstance(run.result, str):
        pytest.skip(run.result)
    return run


@pytest.mark.parametrize("kind", ["PlainFile", "Hdf5", "Sqlite"])
def test_read_only_and_opened_before(cases, kind):
    assert_fed(same_as_stock(cases, "stored", kind))


@pytest.mark.parametrize("kind", ["PlainFile", "Descriptor"])
def test_read_only_and_opened_before_the_scripts_own_workers(cases, kind):
    run = cases.run("workers_handles.values", kind, num_workers=2, env=workers())
    assert run.result == list(range(48))
    assert_fed(run)


@in_turn("kind", ["Hdf5", "PlainFile", "Sqlite"])
def test_opened_by_the_first_fetch(cases, kind, num_workers):
    options = {"is_lazy": True, "is_writable": kind == "Sqlite", "num_workers": num_workers}
    assert_fed(same_as_stock(cases, "stored", kind, **options))


@pytest.mark.parametrize("kind", ["PlainFile", "Descriptor", "Hdf5", "Sqlite", "Echo"])
def test_writable_and_opened_before(cases, kind):
    assert_left_alone(same_as_stock(cases, "stored", kind, is_writable=True).loader, INHERITED)


@pytest.mark.parametrize("first", [0, 30])
def test_a_dataset_that_hides_its_errors(cases, first):
    assert_left_alone(same_as_stock(cases, "forgiving", first).loader, INHERITED)


def test_the_loop_opens_another_file(cases):
    assert_fed(same_as_stock(cases, "swapped_by_loop"))


def test_buffers_and_a_database_in_memory(cases):
    assert_fed(same_as_stock(cases, "in_memory"))


def test_a_queue_that_a_fetch_reads(cases):
    assert_left_alone(same_as_stock(cases, "from_queue", num_workers=1).loader, "a repeated fetch")


def test_a_table_of_readers_that_is_mapped_from_a_file(cases):
    assert_left_alone(same_as_stock(cases, "with_readers").loader, "LMDB")


def test_a_fetch_may_log(cases):
    run = same_as_stock(cases, "logged")
    assert run.result[1].count("sample 30") == 2
    assert_fed(run)

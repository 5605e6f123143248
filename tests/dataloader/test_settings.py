"""The hand-over gives stock's batches under each of the loader's settings."""

import pytest
from dataloader_support import assert_handed_over


@pytest.mark.parametrize(
    ("persistent", "dataset", "strategy"),
    [  # every pair of values occurs
        (False, "map", "file_descriptor"),
        (False, "iterable", "file_system"),
        (True, "map", "file_system"),
        (True, "iterable", "file_descriptor"),
    ],
)
def test_forked_workers(cases, persistent, dataset, strategy):
    run = cases.same_as_stock(
        "settings.epochs", dataset, strategy, num_workers=2, persistent_workers=persistent
    )
    assert_handed_over(run)
    assert run.loader["batches"] == len(run.result[0]) * 2
    assert run.loader["blocks_reused"] > 0


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_that_start_afresh(cases, method):
    settings = {"num_workers": 1, "persistent_workers": True}
    run = cases.run("settings.epochs", multiprocessing_context=method, **settings)
    # Stock's batches do not depend on the method, and a fork saves an import of PyTorch.
    assert run.result == cases.run("settings.epochs", stock=True, **settings).result
    assert_handed_over(run)
    assert run.loader["blocks_reused"] > 0


def test_a_spawned_worker_finds_the_library_without_ld_preload(cases):
    settings = {"num_workers": 1, "persistent_workers": True}
    run = cases.run(
        "settings.epochs", multiprocessing_context="spawn", **settings, env={"LD_PRELOAD": ""}
    )
    assert run.result == cases.run("settings.epochs", stock=True, **settings).result
    assert_handed_over(run)


def test_blocks_are_reused_behind_a_long_queue(cases):
    run = cases.same_as_stock("settings.behind_a_long_queue", 14)
    assert run.loader["blocks_reused"] > run.loader["blocks_made"]


def test_a_spawned_worker_that_dies_at_once_is_an_error_and_no_hang(cases):
    run = cases.run("settings.worker_dies_before_it_reads_its_arguments", timeout=30)
    # Python 3.14 itself raises the second, if the worker is dead before its arguments are written.
    assert run.result in ("RuntimeError", "BrokenPipeError")
    assert (run.loader["epochs"], run.loader["left_alone"]) == (1, None)


def test_a_loader_without_workers_is_only_measured(cases):
    loader = cases.same_as_stock("settings.epochs").loader
    assert (loader["batches"], loader["handed_over"], loader["left_alone"]) == (24, 0, None)


def test_the_loader_and_its_iterator_look_as_frameworks_expect(cases):
    run = cases.same_as_stock("settings.what_frameworks_look_at")
    assert run.result["loader_is_unchanged"] and run.result["is_stock"]
    assert_handed_over(run)


def test_workers_of_another_kind_are_left_alone(cases):
    run = cases.same_as_stock("settings.workers_are_threads")
    assert "multiprocessing_context" in run.loader["left_alone"]


def test_a_program_may_have_storages_pickled_by_value(cases):
    assert_handed_over(cases.same_as_stock("settings.storages_are_pickled_by_value"))


def test_loaders_on_several_threads(cases):
    assert_handed_over(cases.same_as_stock("settings.loaders_on_several_threads"))

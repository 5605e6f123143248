"""With added workers, a dataset that draws no random numbers gives stock's batches and shuffles,
and leaves every generator as stock does."""

import os

import pytest
from dataloader_support import IS_LONG
from workers_support import assert_fed, assert_left_alone, either_script, in_turn, workers

SAMPLERS = ["shuffled", "unbatched", "generator", "own_sampler", "listed"]
SAMPLERS += ["drop_last", "weighted"] if IS_LONG else []


@in_turn("name", SAMPLERS)
def test_batches_and_generators_are_stocks(cases, name, num_workers):
    run = cases.same_as_stock("workers_order.epochs", name, num_workers=num_workers, env=workers())
    assert_fed(run)
    assert run.loader["workers"] == num_workers


@either_script
def test_batches_are_pinned(cases, num_workers):
    run = cases.same_as_stock("workers_order.pinned", num_workers=num_workers, env=workers())
    assert all(is_pinned for _, is_pinned in run.result)
    assert run.loader["pinned_bytes"] == 48 * 3 * 48 * 64 * 4
    assert_fed(run)


def test_forks_neither_add_nor_repeat_a_warning(cases):
    run = cases.same_as_stock("workers_order.shown_warnings", env=workers())
    assert run.result == [["of the loop"], True]
    assert_fed(run)


def test_persistent_workers_keep_their_own_shuffles(cases):
    settings = {"num_workers": 2, "persistent_workers": True}
    assert_fed(
        cases.same_as_stock("workers_order.epochs", "shuffled", **settings, env=workers(4)), 4
    )


@either_script
def test_zip_of_two_loaders(cases, num_workers):
    assert_fed(cases.same_as_stock("workers_order.zipped", num_workers=num_workers, env=workers()))


@pytest.mark.parametrize(
    "settings", [{}, {"num_workers": 1}, {"num_workers": 1, "persistent_workers": True}], ids=str
)
def test_break(cases, settings):
    assert_fed(cases.same_as_stock("workers_order.broken_off", **settings, env=workers()))


def test_an_iterator_that_was_shut_down_gives_no_wrong_batch(cases):
    run = cases.run("workers_order.shut_down_and_asked_again", env=workers())
    assert run.result == [list(range(start, start + 4)) for start in range(0, 48, 4)]
    assert_fed(run)


def test_a_loader_inside_a_fetch_gets_no_workers(cases):
    assert cases.run("workers_order.nested", env=workers()).result == [True] * 12


def test_a_new_iterator_for_each_batch_stops_forking(cases):
    run = cases.same_as_stock("workers_order.lone_batches", env=workers())
    assert_left_alone(run.loader, "only one batch")


@either_script
def test_the_dataset_sees_only_the_scripts_workers(cases, num_workers):
    run = cases.same_as_stock("workers_order.worker_info", num_workers=num_workers, env=workers(4))
    assert_fed(run, 4)
    assert len(run.result[1]) == num_workers


def test_workers_give_way_to_the_loop_and_keep_its_nice_value(cases):
    before, after, fetch = cases.run("workers_order.scheduling", env=workers()).result
    _, nice, slice_ns = before
    assert after == before
    assert fetch == [os.SCHED_BATCH, nice, 50_000_000 if slice_ns else 0]


@pytest.mark.parametrize("name", ["tag_dataset", "give_generator", "tags_itself"])
def test_workers_that_differ_by_their_id(cases, name):
    """Their count is then a multiple of the script's."""
    assert_fed(cases.same_as_stock("workers_order.worker_init", name, env=workers()), 4)


def test_pytorchs_workers_go_on_with_the_right_ids(cases):
    run = cases.same_as_stock("workers_order.ids_after_a_failure", env=workers())
    assert_left_alone(run.loader, "ZeroDivisionError")


@either_script
def test_a_sampler_that_draws_between_the_loops_draws(cases, num_workers):
    case = "workers_order.drawing_sampler"
    run = cases.same_as_stock(case, num_workers=num_workers, env=workers(6))
    assert "sampler cannot be read ahead" in run.loader["caveat" if num_workers else "left_alone"]


@pytest.mark.parametrize("case", ["counting_sampler", "sampler_changed_by_loop", "sharded"])
def test_the_sampler_runs_just_when_it_would_on_stock(cases, case):
    assert_fed(cases.same_as_stock(f"workers_order.{case}", env=workers()))


@either_script
def test_a_break_does_not_run_the_samplers_end(cases, num_workers):
    run = cases.same_as_stock("workers_order.ends", num_workers=num_workers, env=workers(4))
    assert run.result == [0, 1]
    assert_fed(run, 4)


@either_script
@pytest.mark.parametrize("drop_last", [False, True])
def test_the_loop_ramps_the_batch_size_up(cases, num_workers, drop_last):
    settings = {"num_workers": num_workers, "drop_last": drop_last}
    assert_fed(cases.same_as_stock("workers_order.ramped_batch_size", **settings, env=workers()))


def test_an_iterator_shows_its_processes(cases):
    assert_fed(cases.same_as_stock("workers_order.processes_of_an_iterator", env=workers(2)), 2)


def test_persistent_workers_get_the_batches_that_they_have_cached(cases):
    run = cases.same_as_stock("workers_order.cached_by_persistent_workers", env=workers())
    assert run.result == [0, 48, 48]


def test_a_samplers_error_comes_in_its_turn(cases):
    assert_fed(cases.same_as_stock("workers_order.failing_sampler", env=workers()))


def test_off_is_the_default(cases):
    run = cases.run("workers_order.epochs", "sequential")
    assert (run.loader["workers_used"], run.loader["handed_over"]) == (0, 0)


def test_the_scripts_workers_are_never_taken_away(cases):
    assert_fed(cases.run("workers_order.epochs", "sequential", num_workers=2, env=workers(1)), 2)

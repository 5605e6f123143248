"""What only a second fetch in a fresh process can find."""

import re

import pytest
from workers_support import assert_fed, assert_left_alone, workers


def affected(loader):
    return int(re.search(r"up to (\d+) batches", loader["left_alone"] or loader["caveat"])[1])


@pytest.mark.parametrize("name", ["records", "large_array", "database"])
def test_a_hidden_change_ends_with_the_next_check(cases, name):
    run = cases.run("workers_checks.hidden_change", name, period_s=0.1, env=workers())
    assert run.result["is_fresh_at_last"]
    assert_left_alone(run.loader, "differs from a fresh fetch")
    assert 0 < run.result["stale"] <= affected(run.loader)


def test_a_hidden_change_in_an_epoch_that_is_shorter_than_the_period(cases):
    run = cases.run("workers_checks.hidden_change", "records", batches=12, env=workers())
    assert 0 < run.result["stale"] <= affected(run.loader) <= 12


@pytest.mark.parametrize("taken", [99, 12], ids=["whole", "broken_off"])
def test_the_periodic_check_runs_however_epochs_end(cases, taken):
    run = cases.run("workers_checks.hidden_change_in_short_epochs", taken, env=workers())
    assert_left_alone(run.loader, "differs from a fresh fetch")
    assert run.result == 0 or run.result <= affected(run.loader)


def test_what_a_fetch_draws_once_and_caches(cases):
    run = cases.same_as_stock("workers_checks.draws_once", env=workers())
    assert_left_alone(run.loader, "two fetches of a batch under one seed differ")


def test_a_history_that_two_fetches_do_not_show(cases):
    run = cases.run("workers_checks.late_history", env=workers(2))
    assert "fetched before" in run.loader["caveat"]


def test_a_change_to_a_long_list_may_show_late(cases):
    run = cases.run("workers_checks.hidden_change", "long_list", period_s=99, env=workers())
    assert run.result["is_fresh_at_last"]
    assert run.result["stale"] == 0 or run.result["stale"] <= affected(run.loader)
    assert_fed(run)


def test_a_hidden_generator_that_a_later_epoch_brings(cases):
    run = cases.run("workers_checks.hidden_from_second_epoch", env=workers())
    assert_left_alone(run.loader, "two fetches of a batch under one seed differ")
    assert run.result >= 48 - 4 * affected(run.loader)


def test_a_hidden_generator_for_each_sample(cases):
    run = cases.run("workers_checks.generator_for_each_sample", env=workers())
    assert_left_alone(run.loader, "two fetches of a batch under one seed differ")
    assert affected(run.loader) < run.result


@pytest.mark.parametrize("name", ["Unseeded", "SeededById", "MadeOnFirstUse"])
def test_workers_are_not_added_where_they_would_repeat_a_hidden_generator(cases, name):
    run = cases.same_as_stock("workers_checks.with_workers", name, env=workers(4))
    assert_left_alone(run.loader, "would repeat a hidden generator")


@pytest.mark.parametrize(("name", "cause"), [("Mosaic", "fetched before"), ("Entropy", "unseeded")])
def test_a_run_that_will_not_repeat(cases, name, cause):
    run = cases.run("workers_checks.with_workers", name, env=workers(4))
    assert [index for batch in run.result for index in batch[0]] == list(range(48)) * 2
    assert_fed(run, 4)
    assert cause in run.loader["caveat"]
    assert "the run will not repeat" in run.output


def test_a_batch_that_refers_to_itself(cases):
    assert_fed(cases.same_as_stock("workers_checks.cyclic", env=workers()))


def test_facts_about_a_dataset_are_found_without_running_it(cases):
    assert cases.run("workers_checks.facts").result == {
        "generators": ["dataset.stages[0].generator"],
        "handles": ["dataset.log"],
        "tensors": ["dataset.stages[0].mean"],
        "without workers": "dataset.log is open for writing; open it inside __getitem__",
        "with workers": None,
        "settings": None,
    }

"""Random batches are properly random, and repeat under one seed whatever the count of workers."""

import pytest
from workers_support import assert_fed, assert_left_alone, workers


@pytest.mark.parametrize(
    "settings", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str
)
def test_numbers_follow_the_seed_alone(cases, settings):
    def draws(count, seed):
        run = cases.run("workers_random.draws", seed, **settings, env=workers(count))
        assert_fed(run, count)
        return [number for batch in run.result for number in batch]

    first = draws(2, seed=0)
    assert draws(4, seed=0) == first
    numbers = first + draws(2, seed=1)
    assert len(set(numbers)) == len(numbers) == 2 * 24 * 8


def test_auto_gives_the_numbers_of_a_fixed_count(cases):
    auto = cases.run("workers_random.draws", env=workers("auto"))
    if "one CPU" in (auto.loader["left_alone"] or ""):
        pytest.skip("needs two CPUs")
    assert auto.loader["left_alone"] is None
    assert auto.result == cases.run("workers_random.draws", env=workers(1)).result


def test_a_generator_that_cannot_be_found(cases):
    run = cases.same_as_stock("workers_random.unseeded", env=workers())
    assert_left_alone(run.loader, "two fetches of one batch with one seed differ")


def test_a_dataset_that_ignores_its_index(cases):
    run = cases.same_as_stock("workers_random.in_sequence", env=workers())
    assert_left_alone(run.loader, "reads in sequence")

"""Random batches are properly random, and repeat under one seed whatever the count of workers."""

import pytest
from workers_support import assert_fed, assert_left_alone, either_script, workers


@pytest.mark.parametrize(
    "settings", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str
)
def test_numbers_follow_the_seed_alone(cases, settings):
    def draws(count, seed):
        run = cases.run("workers_random.draws", seed, **settings, env=workers(count))
        assert_fed(run, count)
        [first, second] = run.result
        if settings == {"num_workers": 2}:
            # As on stock, new workers start from the same copy of the dataset's own generators.
            assert [batch[3:] for batch in first] == [batch[3:] for batch in second]
            second = [batch[:3] for batch in second]
        return [number for batch in first + second for number in batch]

    first = draws(2, seed=0)
    assert draws(4, seed=0) == first
    numbers = first + draws(2, seed=1)
    assert len(set(numbers)) == len(numbers) >= 2 * 12 * 11


def test_ranks_with_one_torch_seed_share_no_number(cases):
    runs = [cases.run("workers_random.of_rank", rank, env=workers(2)) for rank in range(2)]
    assert len({*runs[0].result, *runs[1].result}) == 2 * 4 * 48
    assert_fed(runs[0], 2)


@either_script
def test_numbers_are_equal_just_where_stocks_are(cases, num_workers):
    case = "workers_random.which_are_equal"
    run = cases.same_as_stock(case, num_workers=num_workers, env=workers())
    assert all(run.result["image and mask"])
    assert run.result["one generator"] == [num_workers > 0] * 24
    assert_fed(run)


def test_each_batch_comes_from_a_worker_that_was_set_up_with_its_id(cases):
    run = cases.same_as_stock("workers_random.shards", env=workers(4))
    assert run.result == ([0] * 4 + [1] * 4) * 6
    assert_fed(run, 4)


def test_auto_gives_the_numbers_of_a_fixed_count(cases):
    auto = cases.run("workers_random.draws", env=workers("auto"))
    if "one CPU" in (auto.loader["left_alone"] or ""):
        pytest.skip("needs two CPUs")
    assert auto.loader["left_alone"] is None
    assert auto.result == cases.run("workers_random.draws", env=workers(1)).result


def test_numpys_generator_is_not_imported_for_the_program(cases):
    run = cases.run("workers_random.before_numpy_has_loaded_random", env=workers())
    assert run.result == [False, 3 * 48]
    assert_fed(run)


def test_a_generator_that_cannot_be_found(cases):
    run = cases.same_as_stock("workers_random.unseeded", env=workers())
    assert_left_alone(run.loader, "two fetches of a batch under one seed differ")


def test_a_dataset_that_ignores_its_index(cases):
    run = cases.same_as_stock("workers_random.in_sequence", env=workers())
    assert_left_alone(run.loader, "keep no state")

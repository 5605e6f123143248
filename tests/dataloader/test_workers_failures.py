"""When added workers cannot go on, the script's own way does, from the very batch."""

import pytest
from dataloader_support import IS_LONG
from workers_support import assert_fed, assert_left_alone, either_script, in_turn, workers

EVERY_INDEX = list(range(48))
SIGNALS = {"SIGINT": "KeyboardInterrupt", "SIGUSR1": "TimeoutError"}
MISHAPS = {
    "killed": "a worker died",
    "hangs": "a worker gave no batch",
    "raises": "raised ZeroDivisionError",
    "cuda": "a fetch uses CUDA",
}


@in_turn("name", MISHAPS)
def test_a_worker_fails_in_the_middle_of_an_epoch(cases, name, num_workers):
    case = "workers_failures.mishap"
    run = cases.same_as_stock(case, name, num_workers=num_workers, env=workers())
    assert_left_alone(run.loader, MISHAPS[name])
    assert "Traceback" not in run.output


def test_persistent_workers_take_over_for_later_epochs_too(cases):
    settings = {"num_workers": 2, "persistent_workers": True}
    run = cases.same_as_stock("workers_failures.mishap", "exits", **settings, env=workers())
    assert_left_alone(run.loader, "a worker died")


def test_slow_storage_is_no_hang(cases):
    run = cases.run("workers_failures.slow_storage", env=workers())
    assert run.result == EVERY_INDEX
    assert_fed(run)


def test_a_wait_for_a_tool_is_no_hang(cases):
    run = cases.run("workers_failures.slow_tool", env=workers())
    assert run.result == EVERY_INDEX
    assert_fed(run)


def test_a_fetch_that_was_not_asked_for_may_finish(cases):
    run = cases.run("workers_failures.broken_off_beside_a_slow_fetch", env=workers())
    assert run.result == "whole"


@pytest.mark.parametrize(("ending", "num_workers"), [("break", 2), ("exit", 2), ("ctrl_c", 0)])
def test_a_stalled_fetch_ends_with_the_loop(cases, ending, num_workers):
    case = "workers_failures.beside_a_stalled_fetch"
    run = cases.run(case, ending, num_workers=num_workers, env=workers())
    assert run.result == []
    assert_fed(run)


@pytest.mark.parametrize("taken", [99, 3], ids=["whole", "broken_off"])
def test_no_worker_keeps_a_files_lock_past_the_loop(cases, taken):
    assert_fed(
        cases.same_as_stock("workers_failures.locked_after_each_epoch", taken, env=workers())
    )


def test_a_lock_is_seen_though_the_first_worker_has_none(cases):
    assert_fed(cases.run("workers_failures.locked_after_a_late_start", env=workers()))


def test_a_sampler_that_hangs_in_a_fork_is_not_tried_in_each_epoch(cases):
    run = cases.same_as_stock("workers_failures.sampler_that_hangs_in_a_fork", env=workers())
    assert_left_alone(run.loader, "waits for other ranks")


def test_a_retiring_workers_last_batches_arrive(cases):
    run = cases.run("workers_failures.count_is_lowered", env=workers(4))
    assert run.result == EVERY_INDEX
    assert_fed(run, 1)


def test_workers_are_killed_between_batches(cases):
    run = cases.same_as_stock("workers_failures.killed_between_batches", env=workers())
    assert_left_alone(run.loader, "a worker died")


@either_script
def test_the_datasets_own_error_comes_in_its_turn(cases, num_workers):
    run = cases.same_as_stock("workers_failures.corrupt", num_workers=num_workers, env=workers())
    assert run.result[7] is True
    assert_left_alone(run.loader, "ValueError('corrupt sample')")


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("unpicklable", "cannot be sent between processes"),
        ("views_of_the_dataset", "the dataset's own Tensor"),
        ("daemonic", "daemonic process"),
        ("own_iterator", "an iterator of its own"),
    ],
)
def test_what_cannot_leave_the_training_process(cases, case, reason):
    assert_left_alone(cases.same_as_stock(f"workers_failures.{case}", env=workers()).loader, reason)


@either_script
def test_an_iterable_dataset_keeps_its_count(cases, num_workers):
    run = cases.same_as_stock("workers_failures.iterable", num_workers=num_workers, env=workers())
    assert_left_alone(run.loader, "IterableDataset")


@pytest.mark.parametrize("method", ["spawn", "forkserver"][not IS_LONG :])
def test_workers_start_as_the_script_has_chosen(cases, method):
    run = cases.run("workers_failures.started_afresh", method, env=workers(2))
    assert run.result == [EVERY_INDEX, 2, 0]
    assert_fed(run, 2)


def test_both_sides_of_a_fork_finish_the_epoch(cases):
    run = cases.run("workers_failures.forked_in_an_epoch", env=workers())
    assert run.result == [0, EVERY_INDEX]
    assert_fed(run)


@in_turn("name", SIGNALS)
def test_a_signals_exception_reaches_the_loop_which_may_go_on(cases, name, num_workers):
    run = cases.run("workers_failures.interrupted", name, num_workers=num_workers, env=workers())
    assert run.result == [SIGNALS[name], EVERY_INDEX]
    assert "Traceback" not in run.output
    assert_fed(run)


@either_script
def test_a_fetchs_own_timer_reaches_the_programs_handler(cases, num_workers):
    case = "workers_failures.fetch_times_itself_out"
    run = cases.same_as_stock(case, num_workers=num_workers, env=workers())
    assert run.result[9] == -1
    assert_fed(run)


@pytest.mark.parametrize(
    ("path", "env"),
    [("transport/leases.py", {}), ("/proc/self/fd", workers()), ("/proc/self/cgroup", workers())],
    ids=["hand_over", "descriptors", "memory"],
)
def test_an_alarms_exception_is_not_taken_for_a_failed_read(cases, path, env):
    run = cases.run("workers_failures.alarm_within", path, num_workers=1, env=env)
    assert run.result == [True, EVERY_INDEX]
    assert run.loader["left_alone"] is None


def test_a_forked_childs_exit_leaves_the_workers_running(cases):
    run = cases.run("workers_failures.forked_child_runs_exit_handlers", env=workers())
    assert run.result == EVERY_INDEX
    assert "Traceback" not in run.output
    assert_fed(run)


def test_ctrl_c_in_the_middle_of_a_fork(cases):
    run = cases.run("workers_failures.interrupted_in_a_fork", env=workers())
    assert run.result == EVERY_INDEX
    assert_fed(run)


def test_forks_from_two_threads_leave_the_programs_unraisable_hook(cases):
    run = cases.run("workers_failures.forks_from_two_threads", env=workers())
    assert run.result is True
    assert_fed(run)


@pytest.mark.parametrize("function", ["checks.py:__init__", "pool.py:close"])
def test_ctrl_c_as_workers_start_or_end(cases, function):
    run = cases.run("workers_failures.interrupted_on_entering", f"added/{function}", env=workers())
    assert run.result == [EVERY_INDEX, 1]
    assert_fed(run)


def test_a_program_that_ignores_sigchld(cases):
    run = cases.run("workers_failures.children_reaped_unseen", env=workers())
    assert run.result == [EVERY_INDEX, 1]
    assert_fed(run)


def test_interruptions_at_any_moment(cases):
    times = 300 if IS_LONG else 10
    run = cases.run("workers_failures.interrupted_anywhere", times, timeout=600, env=workers())
    assert run.result == [[], 1]
    assert run.loader["handed_over"] > 0


@either_script
def test_exit_with_a_live_iterator(cases, num_workers):
    case = "workers_failures.exit_with_live_iterator"
    run = cases.run(case, num_workers=num_workers, finalises=True, env=workers())
    assert len(run.result) > 1
    assert "Traceback" not in run.output
    assert_fed(run)


def test_exit_with_persistent_workers(cases):
    run = cases.run("workers_failures.exit_with_persistent_workers", finalises=True, env=workers())
    assert run.result == 12
    assert "Traceback" not in run.output


def test_workers_end_with_a_training_process_that_is_killed(cases):
    assert cases.run("workers_failures.orphans", env=workers()).result == [True, []]


@either_script
def test_nothing_is_left_behind(cases, num_workers):
    pairs = 100 if IS_LONG else 3
    run = cases.run("workers_failures.many_epochs", pairs, num_workers=num_workers, env=workers())
    before, after = run.result
    assert after == before | {"threads": 1, "children": 0, "blocks": 0}
    assert_fed(run)

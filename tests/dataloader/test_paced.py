"""In a pinned loop that never waits for the GPU, `next()` waits for it, if that proves faster."""

import runpy
from pathlib import Path

import pytest

PACING = Path(__file__).resolve().parents[2] / "shim/dataloader/transport/pacing.py"


@pytest.fixture
def run(cases, build, on_gpu):
    def run_case(name, *arguments, env=None, **options):
        variables = {"STEPS_LIBRARY": build / "starvation/libsteps.so", "FEEDSHIM_THREADS": 2}
        options |= {"env": variables | (env or {}), "starts_cuda": False}
        return cases.run(f"paced.{name}", on_gpu, *arguments, **options)

    return run_case


@pytest.mark.both
@pytest.mark.parametrize("added", [0, 3])
def test_its_batches_go_ahead_unless_it_writes_them(run, added):
    done = run("gains", env={"FEEDSHIM_LOADER_WORKERS": added} if added else {})
    assert done.result == [True, True]
    assert done.loader["workers_used"] == (added or 2)
    assert done.report["engine"]["paced"]["count"] >= 6


def test_a_loop_that_loses_is_let_go(run):
    assert 0 < run("loses").result <= 12


def test_a_signal_handler_may_take_a_batch_during_the_wait(run):
    assert run("reentered").result == 2


@pytest.mark.parametrize("case", ["under_a_watchdog", "on_another_gpu"])
def test_it_declines_to_wait(run, case):
    done = run(case)
    assert done.result == [False]
    assert done.report["engine"]["paced"]["count"] == 0
    assert done.report["engine"]["wasted_ahead"]["count"] == 0


@pytest.mark.parametrize("case", ["waits_itself", "on_a_stream_of_its_own"])
def test_other_loops_are_never_held(run, case):
    assert run(case).result == 0


@pytest.mark.both
@pytest.mark.parametrize("is_first_wait", [True, False])
def test_it_gives_up_on_a_kernel_that_waits_for_the_loop(run, is_first_wait):
    assert run("gated", is_first_wait).result == [False]


@pytest.mark.both
def test_it_spoils_no_capture(run):
    assert run("beside_a_capture").result == [False]


def share_that_waits(cost_at, epoch=5000, steps=5000, catches_up=True, heavy=()):
    """Of the last 1,000 steps. One costs 1, or `cost_at(step)` with a wait; 3 more if heavy."""
    kind, clock, waited = runpy.run_path(str(PACING))["Pacing"], 0, [False]
    kind.note_wait.__globals__["perf_counter"] = lambda: clock
    for step in range(steps):
        if step % epoch == 0:
            pacing = kind(0)
        waited.append(pacing.should_wait(not waited[-1]))
        clock += 3 * (step in heavy) + (cost_at(step) if waited[-1] else 1)
        if waited[-1]:
            pacing.note_wait(catches_up)
    return sum(waited[-1000:]) / 1000


@pytest.mark.parametrize(
    "cost_at",
    [lambda _: 0.9, lambda step: 1.2 if step < 1500 else 0.9, lambda step: 0.9 + 50 * (step == 6)],
    ids=["always", "later", "but_for_one_step"],
)
def test_trials_find_a_gain(cost_at):
    assert share_that_waits(cost_at) > 0.99


@pytest.mark.parametrize(
    "cost_at",
    [lambda _: 1.2, lambda _: 0.99, lambda step: 0.9 if step < 1500 else 1.2],
    ids=["a_loss", "too_little", "no_longer"],
)
def test_trials_cost_little_where_there_is_none(cost_at):
    assert share_that_waits(cost_at) < 0.01


@pytest.mark.parametrize("epoch", [16, 24, 5000])
@pytest.mark.parametrize("period", [8, 16])
def test_gradient_accumulation_does_not_pass_for_a_gain(period, epoch):
    for phase in range(period):
        heavy = set(range(phase, 5000, period))
        assert share_that_waits(lambda _: 1.15, epoch, heavy=heavy) < 0.05


def test_a_verdict_outlasts_its_epoch():
    assert share_that_waits(lambda _: 0.9, epoch=40) > 0.99


def test_trials_that_cannot_end_grow_rare():
    assert share_that_waits(lambda _: 1.2, epoch=7) < 0.01
    assert share_that_waits(lambda _: 0.9, catches_up=False) <= 0.001

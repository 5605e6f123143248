"""Warm-up is left out of the verdict, and pauses that recur are not."""

import sys

import pytest
from starvation_support import MIB, PROGRAMS, SIMULATED_MACHINE, lines_with, script_variables

SCRIPT = PROGRAMS / "warm_up.py"

pytestmark = pytest.mark.both


@pytest.fixture
def pause_then_steps(measure, build):
    variables = SIMULATED_MACHINE | script_variables(build)
    return lambda *plan: measure([sys.executable, SCRIPT, *map(str, plan)], variables)


def test_a_long_warm_up_leaves_no_trace_on_the_lines(pause_then_steps):
    run = pause_then_steps(4.2, 12)
    assert run.top_site()["where"] in lines_with(SCRIPT, "tag: pause")
    assert run.top_site()["steady_idle_s"] == 0


def test_a_busy_run_is_not_judged_by_its_warm_up(pause_then_steps):
    run = pause_then_steps(1.5, 40)
    steady = run.report["steady"]
    assert run.idle_share > 0.3
    assert (run.report["verdict"], run.steps) == ("gpu_bound", {})
    assert steady["settled"]
    assert 1.5 <= steady["start_s"] < 2
    assert steady["start_s"] + steady["window_s"] == pytest.approx(run.report["window_s"])
    assert "are left out" in run.text


def test_pauses_that_recur_are_judged(loop):
    run = loop(steps=100, kernel_us=5000, sleep_us=100_000, sleep_every=10)
    steady = run.report["steady"]
    assert run.report["verdict"] == "host_bound"
    assert steady["window_s"] > run.report["window_s"] / 2
    assert steady["idle_s"] / steady["window_s"] == pytest.approx(run.idle_share, abs=0.15)


def test_a_run_of_few_steps_never_settled(loop):
    run = loop(steps=3, kernel_us=10, sleep_us=100_000)
    assert not run.report["steady"]["settled"]
    assert "never settled" in run.text


@pytest.mark.parametrize("full", ["off", "on"])
def test_counters_come_with_the_option(loop, full):
    run = loop({"FEEDSHIM_FULL_REPORT": full}, steps=8, sleep_us=20_000, upload=MIB)
    assert run.text.startswith("feedshim: GPU idle")
    assert ("queue wait" in run.text) == (full == "on")
    assert full == "on" or len(run.text.splitlines()) <= 15

"""Python lines, in each interpreter."""

import pytest
from starvation_support import PYTHONS, SCRIPT, lines_with

pytestmark = [pytest.mark.both, pytest.mark.parametrize("python", PYTHONS)]


def test_lines_are_the_users_own(script, python):
    run = script("slow_loader", {"FEEDSHIM_MODE": "observe", "FAKECUDA_PAGEABLE_GBPS": 1}, python)
    waiting = run.top_site("host_waiting")
    assert waiting["where"] in lines_with(SCRIPT, "tag: loader")
    assert waiting["library"].endswith("site-packages/framework.py")
    assert waiting["idle_s"] == pytest.approx(run.report["idle_by_cause"]["host_waiting"], rel=0.3)
    assert run.top_site("upload")["where"] in lines_with(SCRIPT, "tag: upload")
    blamed = {site["where"] for site in run.report["sites"] if site["idle_s"] > 0.2}
    assert not blamed & lines_with(SCRIPT, "tag: after the last work")
    assert run.report["script"] == "starve.py"


def test_pure_python_is_not_blamed_on_a_later_line(script, python):
    run = script("python_computes", python=python)
    running_s = run.report["idle_by_cause"]["host_running"]
    blamed = {site["where"] for site in run.report["sites"] if site["idle_s"] > running_s / 4}
    assert blamed
    assert blamed <= lines_with(SCRIPT, "tag: compute")


def test_item_in_the_loop(script, python):
    run = script("item_in_loop", python=python)
    step = run.steps["remove_syncs"]
    assert step["where"] in lines_with(SCRIPT, "tag: item")
    assert 0.5 * run.truth["host_s"] < step["gain_s"] <= run.report["idle_s"]
    assert run.report["downloads"]["queue_wait_s"] + run.report["sync"]["blocked_s"] > 0.3


def test_interpreter_shutdown_is_safe(script, python):
    run = script("exit_slowly", {"PYTHONMALLOC": "debug"}, python)
    assert run.report["complete"]

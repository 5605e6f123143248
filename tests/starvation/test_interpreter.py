"""The interpreter behaves as it does without feedshim, and its processes get their reports."""

import json

import pytest
from starvation_support import PROGRAMS, PYTHONS, script_variables

pytestmark = pytest.mark.both
each_python = pytest.mark.parametrize("python", PYTHONS)


@pytest.fixture
def guest(launch, build, tmp_path):
    def run(python, *arguments, **env):
        argv = [python, PROGRAMS / "guest.py", *arguments]
        result = launch(argv, env=script_variables(build) | env, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result

    return run


@each_python
@pytest.mark.parametrize(
    "name", ["timers", "signal_before_start", "signal_after_anothers_pending_call"]
)
def test_no_signal_is_lost(guest, python, name):
    assert "Traceback" not in guest(python, name).stderr


@each_python
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_child_of_multiprocessing_reports(guest, python, method, tmp_path):
    path = tmp_path / "report.json"
    assert guest(python, "child", method, FEEDSHIM_JSON=path).stderr.count("feedshim: ") == 1
    report = json.loads(path.read_text())
    assert (report["complete"], report["launches"]) == (True, 5)


@each_python
@pytest.mark.fake_only
def test_threads_forks_signals_and_finalisation_at_once(guest, python):
    assert guest(python, "turmoil", PYTHONMALLOC="debug").stderr.count("feedshim: ") == 1


def test_the_report_follows_stderr_into_a_logger(guest):
    assert guest(PYTHONS[0], "tee").stdout.startswith("feedshim: ")


DATA = ["data_file", "data_file_opened_twice", "data_fifo", "data_pipe"]


@pytest.mark.parametrize(("name", "start"), [("log_file", "feedshim: "), *((n, "") for n in DATA)])
def test_only_a_file_that_is_meant_as_stderr_gets_the_report(guest, tmp_path, name, start):
    guest(PYTHONS[0], name)
    assert (tmp_path / "log").read_text()[:10] == start

"""Native programs of unusual shape get the true cause."""

import json
import signal
import subprocess
import time

import pytest

pytestmark = pytest.mark.both


@pytest.fixture
def shape(measure, build):
    return lambda name, **env: measure([build / "starvation/shapes", name], env)


def test_short_lived_threads_compute(shape):
    run = shape("thread_per_request")
    assert run.report["idle_by_cause"]["host_running"] > 0.7 * run.report["idle_s"]
    assert run.top_site()["cause"] == "host_running"


@pytest.mark.sanitize
def test_more_streams_than_are_watched(shape):
    report = shape("many_streams").report
    assert report["window_s"] - report["idle_s"] - report["unmeasured_s"] > 1


@pytest.mark.fake_only
@pytest.mark.parametrize(
    "name", ["release_other_device", "reset_other_device", "destroy_used_context"]
)
def test_the_end_of_another_context_leaves_the_gpu_busy(shape, name):
    report = shape(name, FAKECUDA_DEVICES=2).report
    assert report["window_s"] > 0.45
    assert report["idle_s"] < 0.15


def test_a_stopped_job_is_neither_idle_nor_busy(environment, build, tmp_path):
    path = tmp_path / "report.json"
    argv = [build / "starvation/shapes", "busy"]
    variables = environment(env={"FEEDSHIM_JSON": path})
    with subprocess.Popen(argv, env=variables, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        time.sleep(0.01)
        job.send_signal(signal.SIGSTOP)
        time.sleep(1)
        job.send_signal(signal.SIGCONT)
    report = json.loads(path.read_text())
    assert report["unmeasured_s"] > 0.95
    assert report["idle_s"] < 0.2


@pytest.mark.parametrize("mode", ["on", "observe"])
def test_idle_time_in_a_memcpy_to_pinned_memory_is_upload(shape, mode):
    report = shape("long_memcpys", FEEDSHIM_MODE=mode).report
    assert report["idle_by_cause"]["upload"] > report["idle_s"] / 2


@pytest.mark.parametrize("mode", ["on", "observe"])
@pytest.mark.parametrize(
    "name", ["memcpy_left", "memcpy_left_before_a_launch", "memcpy_left_by_an_ended_thread"]
)
def test_a_memcpy_that_a_handler_leaves_is_over(shape, name, mode):
    causes = shape(name, FEEDSHIM_MODE=mode).report["idle_by_cause"]
    assert causes["upload"] < causes["host_waiting"]


def test_a_wait_in_mpi_is_told_from_other_waits(shape, environment):
    preload = environment()["LD_PRELOAD"] + ":libstdc++.so.6"
    sites = shape("mpi", LD_PRELOAD=preload).report["sites"]
    waits = [site for site in sites if site["cause"] == "host_waiting" and site["idle_s"] > 0.08]
    found = {site["where"].partition("+0x")[0]: site["library"] for site in waits}
    assert found == {"solver::Grid::exchange": "libmpi.so", "read_input": ""}

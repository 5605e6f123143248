"""The report's files and text, however the job ends and wherever they are sent."""

import contextlib
import json
import resource
import signal
import subprocess
import sys
import time

import pytest
from starvation_support import SCRIPT, lines_with, script_variables

pytestmark = pytest.mark.both


@pytest.fixture
def start(environment, build, tmp_path):
    """Starts a script in tmp_path and leaves it running."""
    with contextlib.ExitStack() as cleanup:

        def run(name, **env):
            job = subprocess.Popen(
                [sys.executable, SCRIPT, name],
                env=environment(env=script_variables(build) | env),
                cwd=tmp_path,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            cleanup.enter_context(job)
            cleanup.callback(job.kill)
            return job

        yield run


@pytest.fixture
def short_loop(launch, build):
    return lambda env, **options: launch(
        [build / "starvation/loop", "steps=2", "kernel_us=100"], env=env, **options
    )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read(path):
    return json.loads(path.read_text())


def reports_in(text):
    return sum(line.startswith("feedshim") and "warning" not in line for line in text.splitlines())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_killed_job_leaves_a_recent_report(start, tmp_path, number):
    path = tmp_path / "report.json"
    job = start("forever", FEEDSHIM_JSON=path)
    wait_for(lambda: path.exists() and read(path)["window_s"] > 0.1)
    job.send_signal(number)
    assert job.wait(60) == -number
    assert (read(path)["complete"], read(path)["pid"]) == (False, job.pid)


def test_underscore_exit_leaves_a_report(start, tmp_path):
    path = tmp_path / "report.json"
    job = start("leave_abruptly", FEEDSHIM_JSON=path)
    wait_for(path.exists)
    job.communicate(timeout=60)
    assert (job.returncode, read(path)["complete"]) == (7, False)


def test_ctrl_c_prints_the_report(start):
    job = start("forever")
    assert job.stdout.readline() == "running\n"
    job.send_signal(signal.SIGINT)
    _, text = job.communicate(timeout=60)
    assert job.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in text
    assert reports_in(text) == 1


def test_forked_children_print_no_report(script):
    assert reports_in(script("fork_children").text) == 1


def test_no_gpu_work_no_output(start, tmp_path):
    job = start("nothing", FEEDSHIM_JSON="out/report.json", FEEDSHIM_TRACE="trace.json")
    assert job.communicate(timeout=60) == ("", "")
    assert (job.returncode, list(tmp_path.iterdir())) == (0, [])


def test_live_processes_keep_their_own_files_across_chdir(start, tmp_path):
    jobs = []
    for count in (1, 2, 3):
        jobs.append(start("run_until_input_ends", FEEDSHIM_JSON="a/b/report.json"))
        wait_for(lambda: len(list(tmp_path.glob("a/b/*.json"))) == count)  # noqa: B023
    for job in jobs:
        job.communicate(timeout=60)
    names = ["report.json", *(f"report.{job.pid}.json" for job in jobs[1:])]
    found = {
        path.name: (read(path)["pid"], read(path)["complete"]) for path in tmp_path.glob("a/b/*")
    }
    assert found == {name: (job.pid, True) for name, job in zip(names, jobs)}


@pytest.mark.sanitize
def test_a_later_run_replaces_the_file_behind_a_link(short_loop, tmp_path):
    path, link = tmp_path / "report.json", tmp_path / "latest.json"
    short_loop({"FEEDSHIM_JSON": path})
    first = read(path)["pid"]
    link.symlink_to(path)
    short_loop({"FEEDSHIM_JSON": link})
    assert read(path)["pid"] != first
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [link, path]


def test_a_redirected_descriptor_is_appended_to(short_loop, tmp_path):
    log = tmp_path / "job.log"
    log.write_text("earlier\n")
    with log.open("a") as output:
        short_loop({"FEEDSHIM_REPORT": "/dev/fd/2"}, stderr=output)
    assert log.read_text().startswith("earlier\n")
    assert reports_in(log.read_text()) == 1


def allow_no_file_space():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("variable", ["FEEDSHIM_JSON", "FEEDSHIM_REPORT", "FEEDSHIM_TRACE"])
@pytest.mark.parametrize(
    ("name", "cause", "prepare"),
    [
        ("file/report", "Not a directory", None),
        ("folder", "Is a directory", None),
        ("/dev/full", "No space left", None),
        ("report", "File too large", allow_no_file_space),
    ],
)
@pytest.mark.fake_only
def test_unwritable_path_warns_once_and_reports_on_stderr(
    short_loop, tmp_path, variable, name, cause, prepare
):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    result = short_loop({"FEEDSHIM_REPORT": "none", variable: tmp_path / name}, preexec_fn=prepare)
    warnings = [line for line in result.stderr.splitlines() if "warning" in line]
    assert result.returncode == 0
    assert len(warnings) == 1
    assert variable in warnings[0] and cause in warnings[0]
    assert reports_in(result.stderr) == 1
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["-u", "-X", "utf8", SCRIPT], "starve.py"),
        (["-Wignore", "-um", "starve"], "starve"),
        (["-c", "import runpy; runpy.run_module('starve', run_name='__main__')"], ""),
    ],
)
@pytest.mark.fake_only
def test_names_are_recorded_but_no_arguments(measure, build, arguments, name):
    argv = [sys.executable, *arguments, "exit_slowly", "--token=hunter2"]
    run = measure(argv, script_variables(build), cwd=SCRIPT.parent)
    assert run.report["script"] == name
    assert "hunter2" not in json.dumps(run.report) + run.text


@pytest.mark.fake_only
def test_a_sampler_stuck_on_one_gpu_holds_up_nothing(measure, build):
    run = measure([build / "starvation/stuck"], {"FAKECUDA_DEVICES": 2}, timeout=30)
    assert run.report["complete"]


@pytest.fixture
def file_server(environment, build):
    preload = f"{environment()['LD_PRELOAD']}:{build / 'starvation/libfile_server.so'}"
    return lambda trouble: {"LD_PRELOAD": preload, "FILE_SERVER": trouble}


@pytest.mark.parametrize("tail_us", [0, 200_000], ids=["at exit", "earlier"])
def test_a_file_system_that_hangs_holds_up_neither_text_nor_exit(
    launch, build, file_server, tmp_path, tail_us
):
    argv = [build / "starvation/loop", "steps=2", f"tail_us={tail_us}"]
    env = file_server("hung") | {"FEEDSHIM_JSON": tmp_path / "report.json"}
    result = launch(argv, env=env, timeout=9)
    lines = result.stderr.splitlines()
    assert (result.returncode, reports_in(lines[0]), reports_in(result.stderr)) == (0, 1, 1)
    assert "FEEDSHIM_JSON: no answer" in lines[-1]


@pytest.mark.parametrize("ahead_s", [3600, -3600])
def test_a_file_servers_clock_does_not_matter(start, short_loop, file_server, tmp_path, ahead_s):
    env = file_server(ahead_s) | {"FEEDSHIM_JSON": tmp_path / "report.json"}
    short_loop(env)
    short_loop(env)
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]

    late = start("launch_when_input_ends", **env)
    assert late.stdout.readline() == "running\n"
    time.sleep(0.05)
    short_loop(env)
    late.communicate(timeout=60)
    assert read(tmp_path / f"report.{late.pid}.json")["pid"] == late.pid


def test_a_stalled_job_says_where_and_is_seldom_rewritten(start, tmp_path):
    path = tmp_path / "report.json"
    started_ms = time.time() * 1000
    start("run_until_input_ends", FEEDSHIM_JSON=path)
    wait_for(lambda: path.exists() and read(path)["now"]["quiet_s"] > 2)
    report = read(path)
    now = report["now"]
    assert now["state"] == "host_waiting"
    assert now["where"] in lines_with(SCRIPT, "tag: stalled")
    assert started_ms < now["last_work_unix_ms"] < (time.time() - 2) * 1000
    time.sleep(2.5)
    assert read(path) == report
    wait_for(lambda: read(path)["now"]["quiet_s"] > now["quiet_s"] + 2)

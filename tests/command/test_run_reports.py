"""feedshim run around jobs on the fake driver: each process is reported, and once."""

import json
import os
import re
import shutil
import signal
import time

import pytest

MPIRUN = [
    *["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", "4"],
    *["--host", "localhost:4", "--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo"],
]
needs_mpirun = pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI's mpirun")


@pytest.fixture
def rank(build):
    return build / "command/rank"


def count_reports(text):
    return len(re.findall(r"^feedshim: (?:GPU idle|too short|straggler)", text, re.MULTILINE))


def stragglers(text):
    return re.findall(r"feedshim: straggler rank (\d+)", text)


def read_reports(folder):
    return [json.loads(path.read_text()) for path in folder.rglob("*.json")]


def wait_for_reports(folder, count, uploads):
    deadline = time.monotonic() + 50
    while [r["uploads"]["count"] for r in read_reports(folder)] != [uploads] * count:
        assert time.monotonic() < deadline, "the running processes' reports never caught up"
        time.sleep(0.05)


def test_several_processes_give_one_report(feedshim, rank, scratch):
    result = feedshim("run", "sh", "-c", '"$0" & "$0"; "$0"; wait', rank)
    assert result.returncode == 0
    assert count_reports(result.stderr) == 1
    assert "3 processes" in result.stderr
    assert not list(scratch.iterdir())


def test_the_users_own_files_are_written_and_old_ones_left_out(feedshim, rank, tmp_path):
    env = {"FEEDSHIM_JSON": "mine/%p.json", "FEEDSHIM_REPORT": "mine/%p.txt"}
    for _ in range(2):
        result = feedshim("run", "sh", "-c", '"$0"; "$0"', rank, env=env, cwd=tmp_path)
        assert count_reports(result.stderr) == 1
        assert "2 processes" in result.stderr
        for pid in result.stdout.split():
            assert json.loads((tmp_path / f"mine/{pid}.json").read_text())["complete"]
            assert count_reports((tmp_path / f"mine/{pid}.txt").read_text()) == 1


def test_keep_separates_runs(feedshim, rank, tmp_path):
    kept = tmp_path / "100% new/kept"
    for _ in range(2):
        result = feedshim("run", "--keep", "100% new/kept", "env", "-C", "/", rank, cwd=tmp_path)
        folder = re.search("kept in (.*)", result.stderr)[1]
        assert result.stderr.startswith(feedshim("report", folder).stdout)
    assert [len(read_reports(folder)) for folder in kept.iterdir()] == [1, 1]


@pytest.mark.parametrize("flag", ["--report=none", "--mode=off"])
def test_silence_on_request(feedshim, rank, flag):
    result = feedshim("run", flag, rank)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_run_inside_a_run_reports_once(feedshim, build, rank):
    result = feedshim("run", build / "feedshim", "run", "--threads=1", rank)
    assert count_reports(result.stderr) == 1
    assert "no report" not in result.stderr


def test_a_process_that_cannot_reach_the_folder_prints_its_own(feedshim, rank, tmp_path):
    """As on another node."""
    result = feedshim("run", "env", f"FEEDSHIM_RUN_DIR={tmp_path}/elsewhere", rank)
    assert count_reports(result.stderr) == 1
    assert not (tmp_path / "elsewhere").exists()


def test_a_process_that_outlives_the_job_prints_its_own(start, rank, scratch):
    launcher = start("run", "sh", "-c", 'exec 3<&0; (read -r go <&3; "$0") &', rank, stdin=-1)
    assert launcher.wait() == 0
    assert count_reports(launcher.communicate("go\n")[1]) == 1
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("victim", ["job", "launcher", "group"])
def test_sigkill_leaves_the_report(start, rank, scratch, victim):
    launcher = start("run", rank, 2, -1, "hang")
    job = int(launcher.stdout.readline())
    wait_for_reports(scratch, count=1, uploads=2)
    os.kill({"job": job, "launcher": launcher.pid, "group": -launcher.pid}[victim], signal.SIGKILL)
    assert count_reports(launcher.communicate()[1]) == 1
    assert launcher.returncode == -signal.SIGKILL
    assert not list(scratch.iterdir())


@needs_mpirun
def test_mpirun_names_the_slow_rank(feedshim, rank):
    result = feedshim("run", "--", *MPIRUN, rank, 12, 2)
    assert result.returncode == 0, result.stderr
    assert count_reports(result.stderr) == 1
    assert "4 ranks" in result.stderr
    assert stragglers(result.stderr) == ["2"], result.stderr


@needs_mpirun
def test_mpirun_killed_still_names_the_slow_rank(start, rank, scratch):
    launcher = start("run", "--", *MPIRUN, rank, 12, 1, "hang")
    ranks = [int(launcher.stdout.readline()) for _ in range(4)]
    try:
        wait_for_reports(scratch, count=4, uploads=12)
        assert not any(report["complete"] for report in read_reports(scratch))
    finally:
        for victim in [-launcher.pid, *ranks]:  # mpirun gives each rank a group of its own
            os.kill(victim, signal.SIGKILL)
    text = launcher.communicate()[1]
    assert count_reports(text) == 1
    assert "4 ranks" in text
    assert stragglers(text) == ["1"], text


@pytest.mark.parametrize("umask", [0o022, 0o007, 0o077])
def test_a_kept_folder_follows_the_umask(feedshim, rank, tmp_path, umask):
    feedshim("run", "--keep", tmp_path / "kept", rank, umask=umask)
    (folder,) = (tmp_path / "kept").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o777 & ~umask


def test_the_temporary_folder_stays_private(feedshim):
    result = feedshim("run", "sh", "-c", 'stat -c %a "$FEEDSHIM_RUN_DIR"', umask=0)
    assert result.stdout == "700\n"


@pytest.fixture
def with_small_tmpdir(launch, build, rank, scratch):
    """Runs a script whose TMPDIR holds 256 KiB. `fill` fills it; $0 is feedshim, $1 a job."""
    private = ["unshare", "--map-root-user", "--mount"]
    if launch([*private, "true"], shim=False).returncode != 0:
        pytest.skip("needs a mount namespace")
    start = 'mount -t tmpfs -o size=256k none "$TMPDIR"; '
    env = {"TMPDIR": scratch, "fill": "dd if=/dev/zero of=ballast status=none"}
    return lambda script: (
        launch(
            [*private, "sh", "-c", f'{start}cd "$TMPDIR"; {script}', build / "feedshim", rank],
            shim=False,
            env=env,
        ).stderr
    )


def test_a_full_tmpdir_is_passed_over(with_small_tmpdir):
    text = with_small_tmpdir("""$fill; "$0" run sh -c '"$0"; "$0"' "$1" """)
    assert count_reports(text) == 1
    assert "2 processes" in text


def test_a_tmpdir_that_fills_up_is_named(with_small_tmpdir):
    text = with_small_tmpdir(""" "$0" run sh -c '$fill; "$0"' "$1" """)
    assert count_reports(text) == 1
    assert re.search("no merged report: cannot write in .*: No space left", text)
    assert "used CUDA" not in text

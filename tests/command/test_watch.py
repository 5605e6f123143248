"""feedshim watch over running jobs, in a real terminal and into a pipe."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

RANK = Path(__file__).with_name("steered_rank.py")
FIXTURE = Path(__file__).parents[1] / "reports/schema1.json"
SHOWN_WITHIN_S = 10
PATIENCE_S = 40


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, folder, env):
        self.start = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        self.env = env | {"HISTFILE": "", "TMUX": ""}
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "env", "PS1=prompt> ", "bash", "--norc")

    def tmux(self, *arguments):
        command = [*self.start, *map(str, arguments)]
        return subprocess.check_output(command, env=self.env, encoding="utf-8")

    def enter(self, *words):
        self.tmux("send-keys", "-l", shlex.join(map(str, words)) + "\n")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_for(self, pattern, seconds=PATIENCE_S):
        deadline = time.monotonic() + seconds
        while not re.search(pattern, shown := self.tmux("capture-pane", "-p"), re.MULTILINE):
            assert time.monotonic() < deadline, f"no {pattern} after {seconds} s in:\n{shown}"
            time.sleep(0.2)
        return shown


@pytest.fixture
def terminal(tmp_path_factory, environment):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    terminal = Terminal(tmp_path_factory.mktemp("t"), environment(False))
    yield terminal
    terminal.tmux("kill-server")


def line_of(tag):
    (number,) = [n for n, line in enumerate(RANK.read_text().split("\n"), 1) if tag in line]
    return f"steered_rank.py:{number}"


def saved_ranks(folder, count, **members):
    folder.mkdir(exist_ok=True)
    report = json.loads(FIXTURE.read_text())
    for rank in range(count):
        (folder / f"{rank}.json").write_text(json.dumps(report | {"rank": rank} | members))
    return folder


def test_a_rank_that_slows_down_and_one_that_hangs(terminal, job, build, tmp_path):
    job(4, "--keep", tmp_path / "kept")
    terminal.enter(build / "feedshim", "watch", tmp_path / "kept")
    terminal.wait_for(r"(  rank \d .*GPU busy\n){4}")

    (tmp_path / "1").write_text("slow")
    (tmp_path / "2").write_text("hang")
    slow = rf"^> rank 1 +[4-8]\d% .*\| host waiting at {line_of('tag: slow')}\n"
    hung = r"! rank 2 +100% .*#\| no work for [\d.]+ s"
    shown = terminal.wait_for(slow + "(    .*\n)*" + hung, SHOWN_WITHIN_S)
    assert shown.startswith("feedshim: rank 2 stalled; straggler rank 1;")
    assert re.search(r"^  rank 3 .*GPU busy", shown, re.MULTILINE)
    terminal.wait_for(f"host waiting at {line_of('tag: hang')}")

    (tmp_path / "2").write_text("")
    (tmp_path / "0").write_text("end")
    (tmp_path / "3").write_text("stuck")
    terminal.wait_for(r"^  rank 2 .*\n(.*\n)*! rank 3 .*no launch for .*\n(.*\n)*  rank 0 .*ended")
    terminal.tmux("send-keys", "q")
    assert "no launch" not in terminal.wait_for(r"^prompt>$")


def test_any_size_of_terminal(terminal, build, tmp_path):
    folder = saved_ranks(tmp_path / "job", 1024, host="\x1b[2J\u6f22" * 9)
    terminal.enter(build / "feedshim", "watch", folder)
    terminal.wait_for(r"^1-\d+ of 1,024")
    terminal.tmux("send-keys", "Down", "Down", "j")
    terminal.wait_for(r"^4-\d+ of 1,024")
    for columns, lines in [(200, 60), (80, 24), (40, 10), (24, 5)]:
        terminal.resize(columns, lines)
        shown = terminal.wait_for(rf"\A.*GPU idle.*\n(.*\n){{{lines - 2}}}4-\d+ of 1,024.*\n\Z")
        assert re.search(r"^  rank 3 +\d+%", shown, re.MULTILINE), shown
    for columns, lines in [(1, 1), (8, 2), (100, 24)]:
        terminal.resize(columns, lines)
        time.sleep(0.3)
    terminal.wait_for(r"1,024 ended\n  process")


@pytest.mark.parametrize("key", ["C-c", "C-z"])
def test_the_terminal_is_given_back(terminal, build, key):
    terminal.enter(build / "feedshim", "watch", FIXTURE)
    terminal.wait_for("1 ended")
    terminal.tmux("send-keys", key)
    terminal.wait_for(r"^prompt>$")
    assert (
        terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1\n"
    )
    if key == "C-z":
        terminal.enter("fg")
        terminal.wait_for("1 ended")


def read_until(watch, pattern):
    for line in watch.stdout:
        assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [^\x1b]*\n$", line)
        if re.search(pattern, line):
            return line
    return pytest.fail(f"no line has {pattern}")


def test_without_a_path_it_finds_the_running_jobs(job, start, tmp_path):
    """By their processes in the metrics, since other tests' jobs may be running too."""
    metrics = tmp_path / "jobs.prom"
    watch = start("watch", "--interval=0.2", "--prometheus", metrics)
    launcher = job(1, "--json", tmp_path / "mine.json")
    pid = None
    for _ in watch.stdout:
        if (tmp_path / "mine.json").exists():
            pid = json.loads((tmp_path / "mine.json").read_text())["pid"]
        if f'pid="{pid}"' in metrics.read_text():
            break
    (tmp_path / "0").write_text("end")
    assert launcher.wait() == 0
    assert any(f'pid="{pid}"' not in metrics.read_text() for _ in watch.stdout)


def test_files_come_and_go(start, tmp_path):
    folder = tmp_path / "job"
    watch = start("watch", "--interval=0.05", folder)
    read_until(watch, " 0 running$")
    saved_ranks(folder, 2)
    read_until(watch, r"0 running; 2 ended; rank 0: idle \d+%")
    shutil.copy(folder / "0.json", folder / "copy.json")
    (folder / "1.json").unlink()
    (folder / "cut.json").write_text('{"schema": 1, "pid"')
    read_until(watch, "; 1 ended")
    read_until(watch, "; 1 ended")
    shutil.rmtree(folder)
    read_until(watch, " 0 running$")
    watch.terminate()
    problems = watch.communicate()[1]
    assert f"{folder}: No such file" in problems
    assert problems.count("cut.json: truncated") == 1


def test_a_killed_process_is_not_taken_for_a_stalled_one(job, start, tmp_path):
    job(1, "--keep", tmp_path / "kept")
    watch = start("watch", "--interval=0.2", tmp_path / "kept")
    read_until(watch, "1 running")
    (report,) = (tmp_path / "kept").glob("*/*.json")
    os.kill(json.loads(report.read_text())["pid"], signal.SIGKILL)
    assert "stalled" not in read_until(watch, "stalled|1 gone")


def test_report_counts_a_stopped_processs_quiet_time_on(job, feedshim, tmp_path):
    launcher = job(1, "--json", tmp_path / "r.json")
    while not any(json.loads(path.read_text())["window_s"] for path in tmp_path.glob("r.json")):
        assert launcher.poll() is None
        time.sleep(0.1)
    os.killpg(launcher.pid, signal.SIGSTOP)
    time.sleep(6)
    now = json.loads(feedshim("report", "--json", tmp_path / "r.json").stdout)["now"]
    assert 6 <= now["quiet_s"] < PATIENCE_S
    assert "has had no work for" in feedshim("report", tmp_path / "r.json").stdout
    copy = shutil.copy(tmp_path / "r.json", tmp_path / "copy.json")
    assert json.loads(feedshim("report", "--json", copy).stdout)["now"]["quiet_s"] < 6


def test_it_ends_after_a_count_or_with_its_reader(feedshim, start):
    result = feedshim("watch", "--count=3", "--interval=0.05", FIXTURE)
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 3)
    watch = start("watch", "--interval=0.05", FIXTURE)
    watch.stdout.close()
    assert watch.wait() == -signal.SIGPIPE


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--interval=0"], "from 0.05 to 3600"),
        (["--interval=nan"], "from 0.05 to 3600"),
        (["--count=-1"], "from 1 up"),
        (["--prometheus", "report.json"], "ends in .prom"),
        (["--prometheus", "missing/x.prom"], "cannot write missing/x.prom: No such file"),
    ],
)
def test_bad_flags(feedshim, tmp_path, flags, message):
    result = feedshim("watch", *flags, FIXTURE, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr

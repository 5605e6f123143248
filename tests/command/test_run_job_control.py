"""feedshim run stops when its job stops, and ends when it has ended."""

import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
import time

import pytest

IN_OUR_SESSION = {"start_new_session": False, "preexec_fn": os.setpgrp}


def stopped_by(launcher):
    status = os.waitpid(launcher.pid, os.WUNTRACED)[1]
    return os.WSTOPSIG(status) if os.WIFSTOPPED(status) else None


@pytest.mark.parametrize("name", ["STOP", "TSTP"])
@pytest.mark.parametrize("resumed", ["launcher", "group", "job"])
def test_a_job_that_stops_itself_stops_the_launcher(start, name, resumed):
    script = f"echo $$; for turn in 1 2; do kill -{name} $$; echo on; done; exit 7"
    launcher = start("run", "sh", "-c", script, **IN_OUR_SESSION)
    job = int(launcher.stdout.readline())
    assert stopped_by(launcher) == getattr(signal, f"SIG{name}")
    target = {"launcher": launcher.pid, "group": -launcher.pid, "job": job}[resumed]
    for turn in range(2):
        os.kill(target, signal.SIGCONT)
        assert launcher.stdout.readline() == "on\n"
        if turn == 0:
            wait_until_stopped(job, launcher.pid)
    assert launcher.wait() == 7


def wait_until_stopped(*pids):
    deadline = time.monotonic() + 30
    for pid in pids:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            while b") T" not in os.pread(stat.fileno(), 256, 0):
                assert time.monotonic() < deadline
                time.sleep(0.01)


def test_a_stopped_job_that_is_killed_ends_the_launcher(start):
    launcher = start("run", "sh", "-c", "echo $$; kill -STOP $$", **IN_OUR_SESSION)
    job = int(launcher.stdout.readline())
    assert stopped_by(launcher) == signal.SIGSTOP
    os.kill(job, signal.SIGKILL)
    assert launcher.wait() == -signal.SIGKILL


def test_a_shell_as_the_job_suspends_and_gets_the_terminal_back(build, environment, scratch):
    keyboard, terminal = pty.openpty()
    shell = subprocess.Popen(
        ["bash", "--norc", "-i"],
        env=environment(False, {"TERM": "dumb", "TMPDIR": scratch, "HISTFILE": "", "AT": "outer"}),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )

    def enter(line, awaited):
        os.write(keyboard, f"{line}\n".encode())
        shown = b""
        while awaited.encode() not in shown:
            assert select.select([keyboard], [], [], 20)[0], shown
            shown += os.read(keyboard, 4096)

    try:
        enter("export PS1='$AT> '", "outer> ")
        enter(f"AT=inner '{build}/feedshim' run -- bash --norc -i", "inner> ")
        enter("suspend", "outer> ")
        enter("fg", "inner> ")
        enter("echo $AT-$((6 * 7))", "inner-42")
        enter("exit", "outer> ")
    finally:
        os.close(keyboard)
        os.close(terminal)
        shell.wait(20)


def test_a_full_stderr_holds_back_only_the_report(start, build, scratch):
    reader, writer = os.pipe()
    room = fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)
    script = f'"$0"; head -c {room} /dev/zero >&2; exit 3'
    launcher = start("run", "sh", "-c", script, build / "command/rank", stderr=writer)
    os.close(writer)
    assert launcher.wait(30) == 3
    with open(reader, "rb") as stderr:
        assert stderr.read()[room:].startswith(b"feedshim: ")
    assert not list(scratch.iterdir())


def test_a_signal_ends_the_wait_for_a_report_that_never_comes(start):
    script = "echo $$; read -r line"
    launcher = start("run", "sh", "-c", script, stdin=subprocess.PIPE)
    job = int(launcher.stdout.readline())
    with open(f"/proc/{launcher.pid}/task/{launcher.pid}/children") as children:
        (collector,) = [p for p in map(int, children.read().split()) if os.getpgid(p) == p]
    os.kill(collector, signal.SIGSTOP)  # as on a file system that hangs
    try:
        launcher.stdin.write("\n")
        launcher.stdin.flush()
        while os.path.exists(f"/proc/{job}"):
            time.sleep(0.01)
        launcher.terminate()
        assert launcher.wait(30) == 0
    finally:
        os.kill(collector, signal.SIGCONT)
    assert "no report" in launcher.stderr.read()


def test_an_inherited_pipe_that_the_job_closes_is_closed(start):
    reader, writer = os.pipe()
    script = f"exec {writer}>&-; read -r line"
    launcher = start("run", "bash", "-c", script, stdin=subprocess.PIPE, pass_fds=[writer])
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""
    assert launcher.poll() is None

"""Each signal reaches the job once, whoever sends it and to whom."""

import fcntl
import os
import pty
import signal
import sys
import termios
from pathlib import Path

import pytest

LOGGER = [sys.executable, "-S", Path(__file__).with_name("signal_log.py")]


def start_logger(start, *wrapper, **options):
    launcher = start("run", "--", *wrapper, *LOGGER, **options)
    return launcher, int(launcher.stdout.readline())


def remaining_signals(launcher):
    launcher.send_signal(signal.SIGRTMAX)
    lines = launcher.stdout.read().split()
    assert launcher.wait() == 0
    return lines


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def send_to_each(pid, number):
    """As Slurm and systemd do; the launcher last, so that no delay here can matter."""
    for process in [*children(pid), pid]:
        os.kill(process, number)


@pytest.mark.parametrize("send", [os.kill, os.killpg, send_to_each])
def test_signals_arrive_once(start, send):
    launcher, _ = start_logger(start)
    for name in ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGRTMIN"]:
        send(launcher.pid, getattr(signal, name))
        assert launcher.stdout.readline().strip() == name
    assert remaining_signals(launcher) == []


def test_a_group_signal_does_not_hide_a_later_direct_one(start):
    launcher, _ = start_logger(start)
    for send in [os.killpg, os.kill, os.killpg, os.kill]:
        send(launcher.pid, signal.SIGRTMIN)  # these queue, so none can merge with another
    assert remaining_signals(launcher) == ["SIGRTMIN"] * 4


def test_a_job_that_left_the_group_still_gets_its_signals(start):
    launcher, _ = start_logger(start, "setsid")
    os.killpg(launcher.pid, signal.SIGTERM)
    assert remaining_signals(launcher) == ["SIGTERM"]


def test_killing_by_name_cannot_lose_a_signal(start):
    """A name that picks the launcher and not the job must not pick the witness."""
    launcher, job = start_logger(start)
    (witness,) = [p for p in children(launcher.pid) if p != job and os.getpgid(p) == launcher.pid]
    words = Path(f"/proc/{witness}/cmdline").read_text().replace("\0", " ").split()
    assert words == ["witness", *" ".join(map(str, LOGGER)).split()]
    assert Path(f"/proc/{witness}/comm").read_text() == "witness\n"


def test_ctrl_c_on_a_terminal_arrives_once(start):
    keyboard, terminal = pty.openpty()
    launcher, _ = start_logger(
        start, stdin=terminal, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    )
    os.close(terminal)
    os.write(keyboard, b"\x03")
    assert launcher.stdout.readline() == "SIGINT\n"
    os.close(keyboard)  # a hang-up goes to the session's leader alone
    assert sorted(launcher.stdout.readline() for _ in range(2)) == ["SIGCONT\n", "SIGHUP\n"]
    assert remaining_signals(launcher) == []


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_suspend_and_resume(start, send):
    launcher, _ = start_logger(start, start_new_session=False, preexec_fn=os.setpgrp)
    send(launcher.pid, signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(launcher.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    send(launcher.pid, signal.SIGCONT)
    assert launcher.stdout.readline() == "SIGCONT\n"
    assert remaining_signals(launcher) == []


def test_sigkill_of_the_launcher_ends_the_job(start):
    launcher, _ = start_logger(start)
    launcher.kill()
    assert launcher.stdout.read() == ""  # the job held this pipe open
    assert launcher.stderr.read().count("no report") == 1


@pytest.mark.parametrize("name", ["TERM", "INT", "KILL", "SEGV", "PIPE"])
def test_death_by_signal_is_passed_on(feedshim, name):
    result = feedshim("run", "sh", "-c", f"ulimit -c 0; kill -{name} $$")
    assert result.returncode == -getattr(signal, f"SIG{name}")
    assert result.stderr.count("no report") == 1


def test_the_job_inherits_ignored_and_blocked_signals(feedshim, launch):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    result = feedshim("run", *show, preexec_fn=prepare)
    assert result.returncode == 0
    assert result.stdout == launch(show, shim=False, preexec_fn=prepare).stdout

"""The harness's handles on parents and children. Every wait has a limit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Callable

from session import BenchError

from .job import Job

IMPORT_TIMEOUT_S = 240
FORK_TIMEOUT_S = 20
EXIT_TIMEOUT_S = 5
LOG_TAIL = 1500


def receive(connection: Connection, timeout_s: float, who: str) -> Any:
    try:
        if connection.poll(timeout_s):
            return connection.recv()
    except (EOFError, OSError):
        raise BenchError(f"{who} died") from None
    raise BenchError(f"{who} gave no answer in {timeout_s:g} s")


def has_live_threads(group: int) -> bool:
    """An orphan may stay a zombie for good, where nothing reaps it."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getpgid(int(process.name)) == group and not all(
                b") Z " in stat.read_bytes() for stat in process.glob("task/*/stat")
            ):
                return True
    return False


class Parent:
    def __init__(self, launcher: list[str], modules: list[str], variables: dict[str, str]) -> None:
        self.modules = modules
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [*launcher, sys.executable, "-m", "harness.parent", str(theirs.fileno()), *modules],
                cwd=Path(__file__).parents[1],
                env=variables,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def await_imports(self) -> dict[str, Exception]:
        """Returns why each module that cannot run cannot."""
        try:
            return dict(receive(self.connection, IMPORT_TIMEOUT_S, "the importing process"))
        except BenchError as error:
            self.process.kill()
            return dict.fromkeys(self.modules, error)

    def ask(self, request: Job | int, line: Connection | None = None) -> int:
        with contextlib.suppress(OSError):  # a death shows when the answer is read
            self.connection.send(request)
            if line:
                reduction.send_handle(self.connection, line.fileno(), self.process.pid)
        return int(receive(self.connection, FORK_TIMEOUT_S, "the forking process"))

    def close(self) -> None:
        """By its own exit if it can: `feedshim run` then finishes with its folder first."""
        self.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.process.kill()
        self.process.wait()


class Child:
    """A job's process, which sets up at once. It leads a process group, with its workers."""

    def __init__(self, parent: Parent, job: Job) -> None:
        self.parent = parent
        self.job = job
        job.folder.mkdir()
        job.log.touch()
        self.connection, theirs = Pipe()
        with theirs:
            self.pid = parent.ask(job, theirs)

    def receive(self, timeout_s: float) -> Any:
        """On failure the child is ended, and the error holds the end of its output."""
        try:
            if answer := receive(self.connection, timeout_s, "the script"):
                return answer
            cause = "the script failed"
        except BenchError as error:
            cause = str(error)
            os.kill(self.pid, signal.SIGUSR1)  # prints its stacks
            time.sleep(0.2)
        self.end(patience_s=0)
        raise BenchError(f"{cause}:\n{self.output()[-LOG_TAIL:]}")

    def go(self) -> None:
        with contextlib.suppress(OSError):
            self.connection.send("go")

    def output(self) -> str:
        return self.job.log.read_text(errors="replace")

    def await_exit(self, has_ended: Callable[[], object], timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while not has_ended() and time.monotonic() < deadline:
            time.sleep(0.01)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def end(self, patience_s: float = EXIT_TIMEOUT_S) -> None:
        """Waits for its workers too. They have inherited the driver's files, so the last to go
        frees the pinned memory, which would stall the next job's launches."""
        self.await_exit(lambda: self.parent.ask(self.pid), patience_s)
        self.kill()
        self.await_exit(lambda: not has_live_threads(self.pid), EXIT_TIMEOUT_S)

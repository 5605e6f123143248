import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

WATCHDOG_S = 60
STEERED_RANK = Path(__file__).with_name("steered_rank.py")


@pytest.fixture
def scratch(tmp_path):
    """The TMPDIR of the commands under test."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    return folder


@pytest.fixture
def feedshim(build, launch, scratch):
    """feedshim(*arguments, env=..., ...) -> CompletedProcess."""

    def run(*arguments, env=None, **options):
        env = {"TMPDIR": scratch} | (env or {})
        return launch([build / "feedshim", *arguments], shim=False, env=env, **options)

    return run


@pytest.fixture
def start(build, environment, scratch):
    """start(*arguments) -> a running `feedshim`, as the leader of a new process group."""
    with contextlib.ExitStack() as cleanup:

        def kill(job):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)

        def run(*arguments, env=None, **options):
            defaults = {
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "text": True,
                "start_new_session": True,
            }
            job = subprocess.Popen(
                [build / "feedshim", *map(str, arguments)],
                env=environment(False, {"TMPDIR": scratch} | (env or {})),
                **defaults | options,
            )
            cleanup.enter_context(job)
            cleanup.callback(kill, job)
            watchdog = threading.Timer(WATCHDOG_S, kill, [job])
            watchdog.start()
            cleanup.callback(watchdog.cancel)
            return job

        yield run


@pytest.fixture
def job(start, build, tmp_path):
    """job(ranks, *flags of run) starts them; a word in tmp_path/RANK steers one."""

    def run(count, *flags):
        ranks = f'for rank in $(seq 0 {count - 1}); do RANK=$rank "$@" & done; wait'
        program = [sys.executable, "-S", STEERED_RANK, build / "starvation/libsteps.so", tmp_path]
        return start("run", *flags, "sh", "-c", ranks, "sh", *program)

    return run

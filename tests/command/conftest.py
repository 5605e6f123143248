import contextlib
import os
import signal
import subprocess
import threading

import pytest

WATCHDOG_S = 60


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

"""Imports scripts, then forks a child for each job. It must never initialise CUDA itself."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import importlib
import os
import signal
import sys
import traceback
import warnings
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import NoReturn

from .job import Job

# Makes torch.cuda.is_available(), which some imports call, ask NVML instead of the driver.
NO_CUDA_INIT = "PYTORCH_NVML_BASED_CUDA_CHECK"


def import_scripts(modules: list[str]) -> dict[str, Exception]:
    """Returns why each module that cannot run cannot."""
    problems: dict[str, Exception] = {}
    os.environ[NO_CUDA_INIT] = "1"
    for module in modules:
        try:
            importlib.import_module(f"scripts.{module}")
            importlib.import_module("torch._dynamo")  # or each child's optimizer would
        except ModuleNotFoundError as error:
            problems[module] = ModuleNotFoundError(f"{sys.executable} lacks {error.name}")
        except Exception:
            problems[module] = RuntimeError(traceback.format_exc())
    del os.environ[NO_CUDA_INIT]
    return problems


def cut_exit_short() -> None:
    """Exit handlers run last to first: feedshim's will still run, but not PyTorch's destructors,
    which are not safe under a running loader."""
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc._exit, None, None)


def run_script(job: Job, harness: Connection) -> None:
    import torch

    from .trial import Trial

    os.environ.update(
        job.variant.variables, FEEDSHIM_JSON=str(job.report), FEEDSHIM_REPORT="stderr"
    )
    cut_exit_short()
    if job.variant.cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: job.variant.cores])
        torch.set_num_threads(job.variant.cores)
    if job.dry:
        torch.set_num_threads(1)
        ctypes.CDLL("libcuda.so.1").cuInit(0)
    torch.manual_seed(0)
    script = getattr(importlib.import_module(f"scripts.{job.script.module}"), job.script.function)
    script(Trial(job, harness), **job.script.arguments)
    raise RuntimeError("the script ended before it had been timed")


def be_child(job: Job, harness: Connection) -> NoReturn:
    try:
        os.setpgid(0, 0)
        os.chdir(job.folder)
        with job.log.open("a") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR1)
        run_script(job, harness)
    except BaseException:
        traceback.print_exc()
        harness.send(None)
    finally:
        os._exit(1)


def serve(harness: Connection) -> None:
    """Answers a Job and a descriptor with a child's pid, and a pid with whether it has ended."""
    while True:
        request = harness.recv()
        if isinstance(request, Job):
            with Connection(reduction.recv_handle(harness)) as line:
                # Imports leave thread pools behind, as in any script that forks its workers.
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*is multi-threaded", DeprecationWarning)
                    pid = os.fork()
                if pid == 0:
                    harness.close()
                    be_child(request, line)
            os.setpgid(pid, pid)
            harness.send(pid)
        else:
            # Left as a zombie, so that its number still names its process group.
            flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
            harness.send(os.waitid(os.P_PID, request, flags) is not None)


if __name__ == "__main__":
    connection = Connection(int(sys.argv[1]))
    connection.send(import_scripts(sys.argv[2:]))
    with contextlib.suppress(EOFError):
        serve(connection)
    os._exit(0)  # unloading the frameworks takes seconds

"""Imports PyTorch once, and forks a child for each case that arrives as a line of JSON on stdin.

This process never calls cuInit, so the library has started nothing in it, and each child is to the
library a process of its own. The answers are two lines: the child's id, and its exit status.
"""

import atexit
import contextlib
import ctypes
import faulthandler
import gc
import importlib
import json
import multiprocessing
import os
import signal
import sys
import traceback
from pathlib import Path


def run_case(request):
    os.setsid()
    folder = Path(request["folder"])
    os.chdir(folder)
    output = os.open("output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)  # the test asks where a case hangs
    os.environ.update(request["env"])
    multiprocessing.set_start_method("fork")  # from Python 3.14 it is no longer the default

    module, _, name = request["case"].rpartition(".")
    case = getattr(importlib.import_module(module), name)
    if request["starts_cuda"]:
        importlib.import_module("case_support").start_cuda()
    result = case(*request["arguments"], **request["options"])
    (folder / "result").write_text(json.dumps(result))


def be_child(request):
    status, libc = 0, ctypes.PyDLL(None)
    if not request["finalises"]:
        # Handlers run last to first, so this one stops before PyTorch's slow static destructors.
        libc.on_exit(libc._exit, None)
    try:
        run_case(request)
    except BaseException:
        traceback.print_exc()
        status = 1
    if request["finalises"]:
        sys.exit(status)
    # Runs Python's and the library's exit handlers, without the cost of tearing down every module.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    libc.exit(status)


def serve():
    for module in ("torch", "case_support", *sys.argv[1:]):
        importlib.import_module(module)
    gc.freeze()  # else a collection in a child would copy every page of the heap
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            be_child(json.loads(line))
        print(child, flush=True)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)  # keeps the group's id reserved
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()

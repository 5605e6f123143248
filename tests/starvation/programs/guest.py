"""What an interpreter does that feedshim must not disturb; the first argument names a case."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import framework

handled: "list[int]" = []


def was_handled_within(seconds: float) -> bool:
    """Pure Python, which never gives up the GIL."""
    end = time.perf_counter() + seconds
    while not handled and time.perf_counter() < end:
        pass
    return bool(handled and handled.pop())


def timers() -> None:
    """Each fires inside a C call that holds the GIL, while the GPU is idle."""
    signal.signal(signal.SIGALRM, lambda number, _: handled.append(number))
    framework.start()
    for _ in range(20):
        framework.launch(10)
        signal.setitimer(signal.ITIMER_REAL, 0.0002)
        sum(range(400_000))
        assert was_handled_within(2)


def signal_before_start() -> None:
    signal.signal(signal.SIGUSR1, lambda number, _: handled.append(number))
    framework.start_on_a_native_thread()
    assert was_handled_within(2)
    assert "_feedshim" in sys.modules


def signal_after_anothers_pending_call() -> None:
    """That call takes the first place in the interpreter's queue."""
    ctypes.pythonapi.Py_AddPendingCall(ctypes.CDLL(None).sched_yield, None)
    signal_before_start()


def train() -> None:
    framework.start()
    for _ in range(5):
        framework.launch(1000)
        time.sleep(0.002)


def child() -> None:
    process = multiprocessing.get_context(sys.argv[2]).Process(target=train)  # type: ignore[attr-defined]
    process.start()
    process.join()
    sys.exit(process.exitcode)


def tee() -> None:
    logger = subprocess.Popen(["tee", "log"], stdin=subprocess.PIPE)
    assert logger.stdin
    os.dup2(logger.stdin.fileno(), 2)
    logger.stdin.close()
    train()


def log_file() -> None:
    os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT), 2)
    train()


def data_file() -> None:
    """The file only happens to get the number 2."""
    os.close(2)
    assert os.open("log", os.O_WRONLY | os.O_CREAT) == 2
    train()


def open_as_c_does(path: str, flags: int) -> None:
    assert os.open(path, flags) == 2
    os.set_inheritable(2, True)


def data_file_opened_twice() -> None:
    os.open("log", os.O_RDONLY | os.O_CREAT)
    os.close(2)
    open_as_c_does("log", os.O_WRONLY)
    train()


def data_fifo() -> None:
    os.mkfifo("fifo")
    subprocess.Popen(["sh", "-c", "exec cat >log <fifo"])
    os.close(2)
    open_as_c_does("fifo", os.O_WRONLY)
    train()


def data_pipe() -> None:
    """A daemon's pipe gets the numbers 1 and 2."""
    os.set_inheritable(os.dup(1), True)  # so the test waits for `cat`
    os.closerange(1, 3)
    ctypes.CDLL(None).popen(b"cat >log", b"w")
    train()


def recurse(depth: int) -> None:
    """Makes and frees frames and code objects as fast as it can."""
    if depth:
        eval(compile("recurse(depth - 1)", f"/site-packages/made_{depth}.py", "eval"))


def churn() -> None:
    framework.start(load=False)
    while True:
        framework.launch(1)
        recurse(30)


def turmoil() -> None:
    """Threads, forks and signals, and an exit while daemon threads still launch."""
    signal.signal(signal.SIGALRM, lambda number, _: None)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    sys.setswitchinterval(0.0005)
    framework.start()
    framework.launch(1)
    for _ in range(8):
        thread = threading.Thread(target=recurse, args=(100,))
        thread.start()
        thread.join()
        if os.fork() == 0:
            recurse(10)
            sys.exit(0)
        assert os.wait()[1] == 0
    threading.Thread(target=churn, daemon=True).start()
    time.sleep(0.1)
    signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    globals()[sys.argv[1]]()

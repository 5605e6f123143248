"""Python loops with planted starvation; the first argument names one. Tests find lines by tag."""

import json
import os
import sys
import threading
import time

import framework


def compute(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:  # tag: compute
        pass  # tag: compute


def slow_loader() -> None:
    for _ in range(10):
        framework.wait_for_batch(0.03)  # tag: loader
        framework.upload(16 << 20)  # tag: upload
        framework.launch(2000)
    time.sleep(0.5)  # tag: after the last work


def python_computes() -> None:
    for _ in range(10):
        framework.launch(5000)
        compute(0.05)  # tag: compute
    framework.launch(5000)


def item_in_loop() -> None:
    host_s = 0.0
    for _ in range(25):
        framework.upload(64)
        framework.launch(20000)
        framework.item()  # tag: item
        start = time.perf_counter()
        compute(0.008)
        host_s += time.perf_counter() - start
    framework.item()
    print(json.dumps({"host_s": host_s}))


def library_waits_in_loop() -> None:
    for _ in range(25):
        framework.launch(20000)
        framework.check_gradients()
        compute(0.008)
    framework.item()


def launch_for(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        compute(0.00004)
        framework.launch(1)


def small_kernels() -> None:
    launch_for(0.6)


def small_kernels_and_cpu_work() -> None:
    """On average its launches are as close as a launch-bound loop's."""
    for _ in range(20):
        for _ in range(600):
            framework.launch(1)
        sum(range(1_000_000))  # tag: sum
    framework.launch(1)


def offload() -> None:
    for _ in range(12):
        framework.upload(8 << 20)
        framework.launch(1000)
        framework.download(8 << 20)


def load_model() -> None:
    for _ in range(4):
        time.sleep(0.05)
        framework.upload(4 << 20)


def long_name() -> None:
    framework.launch(1)
    framework.ConfigurationOfAVeryLargeLanguageModel.convert_every_sample_to_tensors_and_pad()
    framework.launch(1)


def forever() -> None:
    framework.launch(1000)
    print("running", flush=True)
    while True:
        framework.launch(1000)
        framework.item()
        time.sleep(0.002)


def run_until_input_ends() -> None:
    framework.launch(1000)
    os.chdir("/")
    sys.stdin.read()  # tag: stalled


def launch_when_input_ends() -> None:
    """Until then it has nothing to report, so it claims no file."""
    print("running", flush=True)
    sys.stdin.read()
    framework.start()
    framework.launch(1000)


def leave_abruptly() -> None:
    run_until_input_ends()
    os._exit(7)


def fork_children() -> None:
    for _ in range(10):
        framework.launch(100)
        time.sleep(0.005)
        if os.fork() == 0:
            sys.exit(0)
        assert os.wait()[1] == 0


class SlowToDie:
    def __del__(self, sleep=time.sleep) -> None:  # type: ignore[no-untyped-def]
        sleep(0.05)


def exit_slowly() -> None:
    """The GPU is idle, and so lines are being asked for, all through finalisation."""
    sys.modules["kept"] = SlowToDie()  # type: ignore[assignment]
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    framework.launch(100)
    time.sleep(0.02)


if __name__ == "__main__":
    framework.start(load=sys.argv[1] not in ("nothing", "launch_when_input_ends"))
    if sys.argv[1] != "nothing":
        globals()[sys.argv[1]]()

"""Loops whose host time has a known place; the first argument names one. Lines have tags."""

import gc
import sys
import threading
import time

import framework


def compute(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:  # tag: compute
        pass  # tag: compute


def under_a_framework() -> None:
    framework.train(1.0)  # tag: train


def feed() -> None:
    framework.start(load=False)
    for _ in range(20):
        framework.wait_for_batch(0.02)  # tag: loader
        framework.launch(5000)
        framework.item()  # tag: item


def on_another_thread() -> None:
    framework.launch(10)
    thread = threading.Thread(target=feed)
    thread.start()
    thread.join()


def backward() -> None:
    framework.launch(10)
    framework.backward()  # tag: backward


def serve() -> None:
    compute(0.03)
    framework.start(load=False)
    framework.launch(100)


def thread_per_request() -> None:
    for _ in range(15):
        thread = threading.Thread(target=serve)
        thread.start()
        thread.join()


def collector() -> None:
    gc.disable()
    heap = [[i] for i in range(200_000)]
    end = time.perf_counter() + 0.5
    while time.perf_counter() < end:
        framework.launch(1)
        gc.collect()  # tag: collect
    framework.launch(len(heap) // 1000)


def gil_is_taken() -> None:
    sys.setswitchinterval(0.05)  # far longer than a busy machine's waits for a CPU
    hog = threading.Thread(target=compute, args=(0.6,))
    hog.start()
    while hog.is_alive():
        framework.launch(1)  # tag: launch


def warms_up() -> None:
    framework.launch(10)
    framework.wait_for_batch(0.6)  # tag: warm-up
    for _ in range(100):
        framework.wait_for_batch(0.005)  # tag: steady
        framework.launch(5000)
        framework.item()


if __name__ == "__main__":
    framework.start()
    globals()[sys.argv[1]]()

"""Errors, timeouts, dead workers, `break`, Ctrl-C, and programs that end in mid-epoch."""

import gc
import multiprocessing
import os
import signal
import threading
import time

import pinning_stand_in
import torch
from case_support import Numbered, describe, drain, outcome
from resources import held
from torch.utils.data import DataLoader

left_running = []


class Troubled(Numbered):
    def __init__(self, trouble):
        super().__init__(48)
        self.trouble = trouble

    def __getitem__(self, index):
        if index == 20:
            self.trouble()
        return super().__getitem__(index)


def _raise(error):
    raise error


def errors_leave_the_epoch_going(error_name):
    error = {"KeyError": KeyError("no sample"), "StopIteration": StopIteration()}[error_name]
    dataset = Troubled(lambda: _raise(error))
    iterator = iter(DataLoader(dataset, 2, num_workers=2, persistent_workers=True))
    seen = []
    for _ in range(25):
        try:
            seen.append(describe(next(iterator)))
        except Exception as caught:
            seen.append([type(caught).__name__, str(caught).strip().splitlines()[-1:]])
    return seen


def error_text():
    try:
        drain(DataLoader(Troubled(lambda: 1 / 0), 2, num_workers=1))
    except ZeroDivisionError as error:
        return str(error)


def samples_of_two_shapes():
    samples = [torch.zeros(16384), torch.zeros(16384), torch.zeros(16384), torch.zeros(16385)]
    iterator = iter(DataLoader(samples, 2, num_workers=1))
    return [describe(next(iterator)), outcome(lambda: next(iterator))]


def _until_trouble(loader, stop_at=None):
    for number, _ in enumerate(loader):
        if number == stop_at:
            break


TROUBLES = {
    "break": lambda: None,
    "error": lambda: 1 / 0,
    "timeout": lambda: time.sleep(1.5),
    "killed": lambda: (time.sleep(0.05), os.kill(os.getpid(), signal.SIGKILL)),
    "ctrl_c": lambda: (time.sleep(0.05), os.killpg(0, signal.SIGINT), time.sleep(60)),
}


def trouble(name, pins=False, times=1):
    """How each loop ended, and what the process holds after it that it did not hold before."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if pins:
        pinning_stand_in.install()
    drain(DataLoader(Numbered(), 2, num_workers=1, pin_memory=pins))
    before = held()
    outcomes = []
    for _ in range(times):
        timeout = 1 if name == "timeout" else 0
        loader = DataLoader(
            Troubled(TROUBLES[name]), 2, num_workers=1, pin_memory=pins, timeout=timeout
        )
        outcomes.append(outcome(lambda: _until_trouble(loader, 5 if name == "break" else None)))  # noqa: B023
    after = held()
    return [outcomes, {key: after[key] - before[key] for key in ("descriptors", "shared_maps")}]


def child_takes_over_the_iterator():
    iterator = iter(DataLoader(Numbered(60), 2, num_workers=2))
    drain(next(iterator) for _ in range(10))
    seen = multiprocessing.SimpleQueue()

    def go_on():
        batches = []
        outcome(lambda: batches.extend(describe(next(iterator)) for _ in range(20)))
        seen.put(batches)

    multiprocessing.Process(target=go_on).start()
    return seen.get()


def child_reuses_descriptor_numbers():
    batch = next(iter(DataLoader(Numbered(), 2, num_workers=1)))
    if (child := os.fork()) == 0:
        os.closerange(3, 200)
        files = [os.open(f"file{number}", os.O_RDWR | os.O_CREAT) for number in range(100)]
        del batch
        os._exit(outcome(lambda: [os.write(each, b".") for each in files]) is not None)
    return os.waitpid(child, 0)[1]


def persistent_workers_are_cut_short():
    loader = DataLoader(Numbered(60), 2, num_workers=2, persistent_workers=True)
    return [drain(batch for _, batch in zip(range(stop), loader)) for stop in (1, 9, 0, 30, 4, 30)]


class Slow(Numbered):
    def __getitem__(self, index):
        time.sleep(0.02)
        return super().__getitem__(index)


class Lingers:
    def __del__(self):
        time.sleep(0.3)


def iterator_dies_in_a_cycle():
    """The collector clears weak references first, while batches are still arriving."""
    pinning_stand_in.install()
    errors = []
    threading.excepthook = lambda event: errors.append(repr(event.exc_value))
    torch.utils.data._utils.MP_STATUS_CHECK_INTERVAL = 0.1  # PyTorch waits it out in this case
    gc.disable()
    cycle = [Lingers(), iter(DataLoader(Slow(), 2, num_workers=1, pin_memory=True))]
    next(cycle[1])
    cycle.append(cycle)
    del cycle
    gc.collect()
    return errors


def ends_in_mid_epoch():
    loader = DataLoader(Numbered(400), 2, num_workers=2, persistent_workers=True)
    iterator = iter(loader)
    left_running.extend([iterator, next(iterator), next(iterator)])
    return describe(left_running[1:])


def worker_ends_with_batches_on_their_way():
    torch.multiprocessing.set_sharing_strategy("file_system")
    torch.zeros(1).share_memory_()  # so that the manager of shared memory outlives the worker
    dataset = Troubled(lambda: (time.sleep(0.2), _raise(KeyboardInterrupt)))
    iterator = iter(DataLoader(dataset, 4, num_workers=1, prefetch_factor=6))
    iterator._workers[0].join()
    return drain(next(iterator) for _ in range(5))

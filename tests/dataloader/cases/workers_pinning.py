"""Loops whose batches pin themselves, and so can tell when that happens."""

import gc
import queue
import threading
import time

import pinning_stand_in
from workers_common import Numbers, make_loader, set_constants

pinned = queue.SimpleQueue()
has_failed = threading.Event()


class Batch:
    def __init__(self, samples):
        self.samples = samples

    def pin_memory(self):
        pinned.put(self.samples)
        return self


class FailsToPin(Batch):
    def pin_memory(self):
        raise KeyError("cannot pin")


class SlowToPin(Batch):
    def pin_memory(self):
        time.sleep(0.6)  # the loop looks for a lost batch twice a second
        return self


class NeverPinned(Batch):
    def pin_memory(self):
        has_failed.wait()
        return self


def pinning_loader(collate, **settings):
    pinning_stand_in.install()
    return make_loader(Numbers(), num_workers=1, pin_memory=True, collate_fn=collate, **settings)


def pinned_ahead(**settings):
    """For two epochs that are cut short: the batches, and how many more were pinned by then."""
    loader, seen = pinning_loader(Batch, batch_size=2, **settings), []
    for _ in range(2):
        before = pinned.qsize()
        iterator = iter(loader)
        taken = [next(iterator).samples for _ in range(10)]
        due, deadline = before + len(taken) + loader.prefetch_factor, time.monotonic() + 20
        while pinned.qsize() < due and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.1)  # for any that should not be
        seen.append([taken, pinned.qsize() - before - len(taken)])
    return seen


def one_batch(collate, limit_s=0):
    loader = pinning_loader(globals()[collate], batch_size=48, timeout=limit_s)
    try:
        return [batch.samples for batch in loader]
    except (KeyError, RuntimeError) as error:
        has_failed.set()
        return str(error).strip().splitlines()[-1]


def timed_out():
    set_constants("scheduler", wait_for=lambda reader: None)  # which is the thread that pins
    return one_batch("NeverPinned", limit_s=0.3)


def interrupted_start():
    """Ctrl-C comes as the pinning thread starts. Returns whether that thread ends."""
    start, started = threading.Thread.start, []

    def interrupt(thread):
        start(thread)
        if thread.name == "feedshim-loader":
            started.append(thread)
            raise KeyboardInterrupt

    threading.Thread.start = interrupt
    try:
        iter(pinning_loader(Batch))
    except KeyboardInterrupt:
        threading.Thread.start = start
    gc.collect()
    started[0].join(10)
    return not started[0].is_alive()

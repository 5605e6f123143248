"""Pinned loops that never wait for the GPU. Their trials are timed by a made-up clock."""

import ctypes
import importlib
import signal
import time

from ahead import PATIENCE, USED, WASTED, Gate, Loop
from gpu import BUFFER

RELAXED = 2  # a capture mode that the pinning thread cannot spoil
STEPS = 8  # between two checks of what the GPU got


class PacedLoop(Loop):
    """A step costs 1, or `cost` if feedshim waits in it."""

    def __init__(self, on_gpu, cost, **settings):
        super().__init__(on_gpu, True, **settings)
        self.places = [self.gpu.allocate(BUFFER) for _ in range(STEPS)]
        self.clock, self.waits, self.interruptions = 0, [], []
        pacing = importlib.import_module("_feedshim.transport.pacing")
        should_wait, note_wait = pacing.Pacing.should_wait, pacing.Pacing.note_wait

        def charging(*arguments):
            waits = should_wait(*arguments)
            self.clock += cost if waits else 1
            return waits

        def noting(each, has_caught_up):
            self.waits.append(has_caught_up)
            note_wait(each, has_caught_up)
            if self.interruptions:  # a signal's handler would run just here
                self.interruptions.pop()()

        pacing.perf_counter = lambda: self.clock
        pacing.Pacing.should_wait, pacing.Pacing.note_wait = charging, noting
        pacing._LONGEST_REST = pacing._FIRST_REST  # on a busy machine, a wait may give up

    def run(self, before_the_last=None, stream=None):
        """Returns the steps' outcomes, but for the first two: the check is a wait."""
        batches, outcomes = [], []
        for place in self.places:
            batches.append(self.batch)
            if before_the_last and place is self.places[-1]:
                before_the_last(self.batch)
            self.gpu.upload(self.batch, place, stream)
            self.gpu.compute(2500)  # all of them together are within a wait's patience
            self.outcome = 0
            self.batch = next(self.batches)
            outcomes.append(self.outcome)
        assert all(map(self.gpu.holds, batches, self.places))
        return outcomes[2:]

    def run_until(self, wanted, before_the_last=None):
        runs = (self.run(before_the_last) for _ in range(PATIENCE // 4))
        return any(outcomes[-len(wanted) :] == wanted for outcomes in runs)


def gains(on_gpu, **settings):
    loop = PacedLoop(on_gpu, 0.9, **settings)
    return [loop.run_until([USED] * 6), loop.run_until([USED, WASTED], lambda each: each.neg_())]


def loses(on_gpu):
    """Returns how many of 64 steps waited."""
    loop = PacedLoop(on_gpu, 1.1)
    while not loop.waits:
        loop.run()
    for _ in range(64 // STEPS - 1):
        loop.run()
    return len(loop.waits)


def waits_itself(on_gpu):
    loop = PacedLoop(on_gpu, 0.9)
    loop.until(USED)
    return len(loop.waits)


def on_a_stream_of_its_own(on_gpu):
    loop = PacedLoop(on_gpu, 0.9)
    loop.gpu.call("cuStreamCreate", ctypes.byref(stream := ctypes.c_void_p()), 0)
    for _ in range(3):
        loop.run(stream=stream)
    return len(loop.waits)


def reentered(on_gpu):
    """Returns how many batches were taken in the middle of a wait."""
    loop, taken = PacedLoop(on_gpu, 0.9), []
    loop.interruptions = [lambda: taken.append(next(loop.batches))] * 2
    while loop.interruptions:
        loop.run()
    return len(taken)


def under_a_watchdog(on_gpu):
    loop = PacedLoop(on_gpu, 0.9)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    while not loop.waits:
        loop.run()
    return loop.waits


def on_another_gpu(on_gpu):
    """As `x.to("cuda:1")` does, it makes that GPU current only for its calls."""
    loop = PacedLoop(on_gpu, 0.9)
    gpu, resting = loop.gpu, ctypes.c_void_p()
    gpu.call("cuDevicePrimaryCtxRetain", ctypes.byref(resting), 1)
    while not loop.waits:
        gpu.call("cuCtxSetCurrent", gpu.context)
        gpu.upload(loop.batch)
        gpu.compute(20_000)
        gpu.call("cuCtxSetCurrent", resting)
        loop.batch = next(loop.batches)
    return loop.waits


def gated(on_gpu, is_first_wait):
    """The kernel that feedshim waits for ends only once the loop has filled the next batch. In the
    first wait, the device pool is still to be made."""
    loop = PacedLoop(on_gpu, 0.9)
    gpu, gate = loop.gpu, Gate(loop.gpu)
    assert is_first_wait or loop.run_until([USED] * 6)
    for _ in range(PATIENCE):
        loop.waits.clear()
        with gate:
            gpu.upload(loop.batch, loop.places[0])
            earlier, loop.batch = loop.batch, next(loop.batches)
            gpu.upload(loop.batch)
            time.sleep(0.03)  # an early read has ended by then
            loop.batch[1, 5] = -1
        assert gpu.holds(loop.batch) and gpu.holds(earlier, loop.places[0])
        if loop.waits:
            return loop.waits
    return None


def beside_a_capture(on_gpu):
    """As the loop asks for a batch, a stream that waits for the legacy one is capturing."""
    loop = PacedLoop(on_gpu, 0.9)
    gpu, stream, graph = loop.gpu, ctypes.c_void_p(), ctypes.c_void_p()
    gpu.call("cuStreamCreate", ctypes.byref(stream), 0)
    for _ in range(PATIENCE):
        assert loop.run_until([USED] * 6)
        loop.waits.clear()
        gpu.upload(loop.batch)
        gpu.compute()
        gpu.call("cuStreamBeginCapture_v2", stream, RELAXED)
        gpu.call("cuMemsetD8Async", loop.places[0], 1, ctypes.c_size_t(8), stream)
        earlier, loop.batch = loop.batch, next(loop.batches)
        gpu.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        gpu.call("cuGraphDestroy", graph)
        assert gpu.holds(earlier)
        if loop.waits:
            return loop.waits
    return None

"""Loops that upload their batches. Each checks that the GPU gets what the batch then holds, as it
does on stock, and notes what became of the upload that went ahead."""

import collections
import ctypes
import enum
import importlib
import multiprocessing
import os
import queue
import threading
import time
import typing
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_uint64, c_void_p

import torch
from case_support import Numbered
from gpu import BUFFER, Gpu
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.data import DataLoader

SAMPLE = 400_000  # floats: a batch of two has over 3 MiB
USED, WASTED = 1, 2  # the latter also for a batch that was only in doubt
MADV_DONTNEED, MADV_PAGEOUT = 4, 21
IO_URING_SETUP, IO_URING_REGISTER = 425, 427
NOT_READY = 600
PATIENCE = 300  # steps, for something that nearly every step should do


class Loop:
    def __init__(self, on_gpu, pins, dataset=None, **settings):
        self.gpu = Gpu(on_gpu)
        self.outcome = 0  # of the batch before the latest
        self.wasted_beyond_doubt = 0
        self._watch_outcomes()
        settings = {"num_workers": 2, "pin_memory": pins} | settings
        self.loader = DataLoader(dataset or Numbered(20_000, SAMPLE), 2, **settings)
        self.batches = iter(self.loader)
        self.batch = next(self.batches)

    def _watch_outcomes(self):
        ahead = importlib.import_module("_feedshim.transport.ahead")
        note_outcome = ahead.Ahead.note_outcome

        def noting(uploads, outcome):
            self.outcome = min(outcome, WASTED)
            self.wasted_beyond_doubt += outcome == ahead.WASTED
            note_outcome(uploads, outcome)

        ahead.Ahead.note_outcome = noting

    def step(self, before=None, use=None):
        """Returns the outcome. `before` and `use` get the batch; `use` replaces the upload."""
        if before:
            before(self.batch)
        if use:
            use(self.batch)
        else:
            self.gpu.upload(self.batch)
            self.gpu.compute()
            assert self.gpu.holds(self.batch)
        time.sleep(0.005)  # the rest of the step
        self.outcome, self.batch = 0, None
        self.batch = next(self.batches)
        return self.outcome

    def until(self, outcome, before=None, use=None):
        """Steps, until one that follows a plain step has this outcome. Returns all of theirs."""
        seen = []
        for _ in range(PATIENCE):
            if self.step() == USED:
                seen.append(self.step(before, use))
                if seen[-1] == outcome:
                    return seen
        raise AssertionError(f"no step had the outcome {outcome}: {seen}")


def _middle(batch):
    return batch.data_ptr() + SAMPLE * 4


def _on_a_thread(batch):
    thread = threading.Thread(target=batch[1, 9:].fill_, args=(-1,))
    thread.start()
    thread.join()


def _by_the_kernel(batch):
    with open("/dev/urandom", "rb", 0) as file:
        file.readinto((ctypes.c_char * 8).from_address(_middle(batch)))


def _in_a_child(batch):
    if (child := os.fork()) == 0:
        ctypes.memset(_middle(batch), 9, 8)
        os._exit(0)
    os.waitpid(child, 0)


def _write_what_comes(link):
    while True:
        link.recv()[1, 5] = -1
        link.send(None)


def _cpu_writers(pins):
    writers = {
        "pytorch": lambda batch: batch.data[1, 7:8].neg_().sub_(1),
        "numpy": lambda batch: batch.numpy().__setitem__((0, -1), -1),
        "c": lambda batch: ctypes.memset(_middle(batch), 9, 1),
        "kernel": _by_the_kernel,
        "thread": _on_a_thread,
    }
    if not pins:  # pinned memory is not shared with other processes
        link, far_end = multiprocessing.Pipe()
        multiprocessing.Process(target=_write_what_comes, args=(far_end,), daemon=True).start()
        writers |= {"child": _in_a_child, "receiver": lambda batch: (link.send(batch), link.recv())}
    return writers


def _gpu_writers(gpu):
    def call(name, *arguments):
        return lambda batch: gpu.call(name, c_uint64(_middle(batch)), *arguments)

    def write_value(batch):
        gpu.call("cuStreamWriteValue32_v2", None, c_uint64(_middle(batch)), 12345, 0)

    def host_function(batch):
        function = ctypes.cast(ctypes.CDLL(None).time, c_void_p)  # it stores at its argument
        gpu.call("cuLaunchHostFunc", None, function, c_void_p(_middle(batch)))

    zeros, size = gpu.allocate(4096), c_size_t(4096)
    gpu.call("cuMemsetD8_v2", zeros, 0, size)
    return {
        "gpu_kernel": lambda batch: gpu.steps.steps_fill(c_uint64(_middle(batch)), size),
        "memset": call("cuMemsetD8Async", 9, size, None),
        "download": call("cuMemcpyDtoHAsync_v2", zeros, size, None),
        "inferred_copy": call("cuMemcpyAsync", zeros, size, None),
        "device_copy": call("cuMemcpyDtoDAsync_v2", zeros, size, None),
        "upload": call("cuMemcpyHtoDAsync_v2", bytes(4096), size, None),
        "write_value": write_value,
        "host_function": host_function,
    }


def _then_reclaim(write):
    """MADV_PAGEOUT passes over pages that are mapped twice, which memory pressure would not."""

    def both(batch):
        write(batch)
        for advice in (MADV_PAGEOUT, MADV_DONTNEED):
            madvise(c_void_p(batch.data_ptr()), c_size_t(SAMPLE * 8), advice)

    madvise = ctypes.CDLL(None).madvise
    return both


def every_writer(on_gpu, pins):
    """For each way to write, the outcomes up to the second batch that had gone ahead. The first
    time, the writer's own code has page faults."""
    writers = _cpu_writers(pins)
    loop = Loop(on_gpu, pins)
    writers |= {f"{name}, reclaimed": _then_reclaim(write) for name, write in writers.items()}
    writers |= _gpu_writers(loop.gpu) if pins else {}
    return {
        name: loop.until(WASTED, write) + loop.until(WASTED, write)
        for name, write in writers.items()
    }


def written_while_it_waits(on_gpu):
    """The program has got at the next batch through the iterator, and writes it a step early."""
    loop, written = Loop(on_gpu, False), []

    def write_next(batch):
        loop.gpu.upload(batch)
        loop.gpu.compute()
        assert loop.gpu.holds(batch)
        waiting = {number: load() for (number, load), _ in loop.batches._feedshim.ahead._early}
        waiting |= {
            number: each[-1] for number, each in loop.batches._task_info.items() if each[1:]
        }
        if loop.batches._rcvd_idx in waiting:
            waiting[loop.batches._rcvd_idx][0, 0] = -1
            written.append(loop.batches._rcvd_idx)

    outcomes = []
    while len(outcomes) < 5:
        loop.until(USED, use=write_next)
        if loop.batches._rcvd_idx - 1 in written:
            outcomes.append(loop.step())
    return outcomes


class TwoTensors(Numbered):
    def __getitem__(self, index):
        return torch.arange(SAMPLE) + index, torch.tensor(index), -super().__getitem__(index)


def parts_on_two_streams(on_gpu, pins):
    """Slices of one tensor, and all of another, on a stream of the program's."""
    gpu_loop = Loop(on_gpu, pins, TwoTensors(20_000, SAMPLE))
    gpu, stream = gpu_loop.gpu, c_void_p()
    gpu.call("cuStreamCreate", byref(stream), 1)
    places = [gpu.allocate(BUFFER) for _ in range(3)]
    outcomes = []

    def use(batch):
        parts = [batch[0][1, 3:], batch[0][0], batch[2]]
        for part, place in zip(parts, places):
            gpu.upload(part, place, stream)
        gpu.compute()
        assert all(map(gpu.holds, parts, places))

    while outcomes.count(USED) < 3 and len(outcomes) < PATIENCE:
        outcomes.append(gpu_loop.step(use=use))
    return outcomes.count(USED)


def habit(on_gpu, name, steps):
    """A loop that does one thing from its tenth step on. Returns its wasted uploads."""
    loop = Loop(on_gpu, True)
    before, use = {
        "changes": (lambda batch: batch.add_(1), None),
        "never_uploads": (
            None,
            lambda batch: (loop.gpu.compute(), loop.gpu.call("cuCtxSynchronize")),
        ),
    }[name]
    loop.until(USED)
    return [loop.step(before, use) for _ in range(steps)].count(WASTED)


class Gate:
    """Keeps the stream busy from `with` until its end."""

    def __init__(self, gpu):
        self._gpu, self._flag = gpu, c_void_p()
        gpu.call("cuMemHostAlloc", byref(self._flag), c_size_t(8), 0)

    def __enter__(self):
        ctypes.memset(self._flag, 0, 8)
        self._gpu.steps.steps_await(self._flag)

    def __exit__(self, *_):
        ctypes.memset(self._flag, 1, 1)


def _gate_batches_that_went_ahead(loop, gated_step):
    """Until one meets no page fault, which alone would send its upload to the driver."""
    for _ in range(PATIENCE):
        loop.until(USED)
        loop.gpu.upload(loop.batch)
        loop.gpu.compute()
        assert loop.gpu.holds(loop.batch)
        wasted = loop.wasted_beyond_doubt
        gated_step()
        loop.batch = next(loop.batches)
        if loop.wasted_beyond_doubt > wasted:
            return
    raise AssertionError("each gated step had a page fault")


def _upload_behind_kernels(loop):
    """As a loop does that never waits for the GPU."""
    for _ in range(8):
        loop.gpu.compute(20_000)
        loop.gpu.upload(batch := next(loop.batches))
        assert loop.gpu.holds(batch)


def _upload_then_fill(gpu, batch, **where):
    gpu.upload(batch[1], **where)
    time.sleep(0.03)  # an early read has ended by then
    ctypes.memset(_middle(batch), 9, 8)


class Label(enum.Enum):
    CAT = 1


class Labelled(typing.NamedTuple):
    images: torch.Tensor
    label: Label


def _labelled(samples):
    return Labelled(torch.stack(samples), Label.CAT)


def in_a_named_tuple(on_gpu):
    loop = Loop(on_gpu, True, collate_fn=_labelled)

    def use(batch):
        loop.gpu.upload(batch.images)
        loop.gpu.compute()
        assert loop.gpu.holds(batch.images)

    return any(loop.step(use=use) == USED for _ in range(PATIENCE))


def filled_while_its_upload_waits(on_gpu, way):
    """Now and then, between ordinary steps of either kind."""
    loop = Loop(on_gpu, True)
    gpu, gate, stream = loop.gpu, Gate(loop.gpu), c_void_p()
    gpu.call("cuStreamCreate", byref(stream), 1)
    nines = gpu.allocate(64)
    gpu.call("cuMemsetD8_v2", nines, 9, c_size_t(64))

    def at_once(batch):
        _upload_then_fill(gpu, batch)

    def after_the_next_batch(batch):
        gpu.upload(batch[1])
        next(loop.batches)
        ctypes.memset(_middle(batch), 9, 8)

    def by_a_download(batch):
        gpu.upload(batch[1])
        gpu.call("cuMemcpyDtoHAsync_v2", c_void_p(_middle(batch)), nines, c_size_t(64), stream)
        gpu.call("cuStreamSynchronize", stream)

    def fill_and_raise_the_flag(batch):
        time.sleep(0.05)
        ctypes.memset(_middle(batch), 9, 8)
        gate.__exit__()

    def on_a_thread(batch):
        fill = thread.submit(fill_and_raise_the_flag, batch)
        gpu.upload(batch[1])
        fill.result()

    def gated_step():
        with gate:
            use(batch := next(loop.batches))
        assert gpu.holds(batch[1])

    ways = at_once, after_the_next_batch, by_a_download, on_a_thread
    use = next(each for each in ways if each.__name__ == way)
    with ThreadPoolExecutor(1) as thread:
        _gate_batches_that_went_ahead(loop, gated_step)
        _upload_behind_kernels(loop)
        gated_step()


def gated_between_two_uploads(on_gpu, way):
    """One part of a batch finds its stream idle. The next part's has the gate before it."""
    loop = Loop(on_gpu, True)
    gpu, gate, event = loop.gpu, Gate(loop.gpu), c_void_p()
    gpu.call("cuEventCreate", byref(event), 0)

    def new_stream(flags):
        gpu.call("cuStreamCreate", byref(stream := c_void_p()), flags)
        return stream

    def a_wait(stream):
        gpu.call("cuEventRecord", event, None)
        gpu.call("cuStreamWaitEvent", stream, event, 0)
        return stream

    def a_reused_handle(stream):
        """The new stream waits for the legacy one."""
        gpu.call("cuStreamSynchronize", stream)
        gpu.call("cuStreamDestroy_v2", stream)
        second = new_stream(0)
        assert second.value == stream.value or on_gpu
        return second

    other = new_stream(1)
    ways = {
        "a_wait": a_wait,
        "another_stream": lambda _: a_wait(other),
        "a_reused_handle": a_reused_handle,
    }

    def gated_step():
        first = new_stream(1)
        with gate:
            batch = next(loop.batches)
            gpu.upload(batch[0, :300_000], stream=first)  # under half: the batch counts as wasted
            _upload_then_fill(gpu, batch, stream=ways[way](first))
        assert gpu.holds(batch[1])

    _gate_batches_that_went_ahead(loop, gated_step)


def queries_of_three_uploads(obstacle):
    """How often each of three uploads asks about its stream, in a step whose first one waited."""
    loop = Loop(False, True)
    gpu, gate, asked = loop.gpu, Gate(loop.gpu), []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, c_void_p, c_void_p)
    def busy_at_first(name, _caller, _host):
        if name != b"cuStreamQuery" or threading.get_ident() != threading.main_thread().ident:
            return 0
        asked[-1] += 1
        return NOT_READY if asked[-1] == 1 else 0

    def upload_thrice(batch):
        asked.clear()
        gpu.driver.fakecuda_set_filter(busy_at_first)
        for _ in range(3):
            asked.append(0)
            gpu.upload(batch[1])
        gpu.driver.fakecuda_set_filter(None)

    def a_gate():
        with gate:
            upload_thrice(batch := next(loop.batches))
        assert gpu.holds(batch[1])

    def a_write():
        batch = next(loop.batches)
        ctypes.memset(_middle(batch), 9, 8)
        upload_thrice(batch)
        assert gpu.holds(batch[1])

    for _ in range(PATIENCE):
        _gate_batches_that_went_ahead(loop, {"a_gate": a_gate, "a_write": a_write}[obstacle])
        if asked[0] > 1:
            break
    return asked


class _Published:
    """A batch that shows its pinned tensor to the loop before the loop has asked for it."""

    pinned = queue.SimpleQueue()

    def __init__(self, samples):
        self.tensor = torch.stack(samples)

    def pin_memory(self):
        self.pinned.put(tensor := self.tensor.pin_memory())
        return tensor


class _PublishedTable(collections.UserDict):
    def __setitem__(self, key, tensor):
        _Published.pinned.put(tensor)
        super().__setitem__(key, tensor)


def _in_a_table(samples):
    table = _PublishedTable()
    table.data["images"] = torch.stack(samples)
    return [table]


def written_by_an_earlier_kernel(on_gpu, kind):
    """In every other step, after the wait in which the batch would have gone ahead."""
    gpu, collate = Gpu(on_gpu), _Published if kind == "method" else _in_a_table
    settings = {"num_workers": 1, "pin_memory": True, "collate_fn": collate}
    batches = iter(DataLoader(Numbered(48, SAMPLE), 2, **settings))
    for step in range(24):
        batch = _Published.pinned.get()
        if step % 2:
            gpu.steps.steps_fill(c_uint64(_middle(batch)), c_size_t(4096))
            gpu.call("cuCtxSynchronize")
        next(batches)
        gpu.upload(batch)
        gpu.compute(20_000)
        assert gpu.holds(batch)
        time.sleep(0.01)  # the rest of the step


def _fill_the_card(gpu, most):
    address, taken = c_uint64(), []
    for size in (most, most >> 3, most >> 6, 2 << 20):
        while gpu.driver.cuMemAlloc_v2(byref(address), c_size_t(size)) == 0:
            taken.append((address.value, size))
    for address, _ in taken:
        gpu.call("cuMemFree_v2", c_uint64(address))
    return sum(size for _, size in taken)


def fills_the_card(pins):
    """Returns how much less the program could allocate, with a batch ahead, than at first."""
    loop = Loop(False, pins)
    loop.gpu.call("cuMemGetInfo_v2", byref(c_size_t()), byref(c_size_t()))
    sizes = [_fill_the_card(loop.gpu, 1 << 30)]
    loop.until(WASTED, before=lambda batch: sizes.append(_fill_the_card(loop.gpu, 1 << 30)))
    return sizes[0] - min(sizes)


def captures_a_graph(on_gpu, pins):
    """With the next batch on the GPU."""
    loop = Loop(on_gpu, pins)
    gpu, stream, graph = loop.gpu, c_void_p(), c_void_p()
    gpu.call("cuStreamCreate", byref(stream), 0)

    def capture(batch):
        gpu.upload(batch)
        gpu.compute()
        assert gpu.holds(batch)
        gpu.call("cuStreamBeginCapture_v2", stream, 0)
        gpu.call("cuMemsetD8Async", gpu.buffer, 1, c_size_t(8), stream)
        gpu.call("cuStreamEndCapture", stream, byref(graph))
        gpu.call("cuGraphDestroy", graph)

    for _ in range(5):
        loop.until(USED, use=capture)
    return True


def breaks(on_gpu, pins, persistent):
    """Each epoch starts with other batches than the one that had gone ahead."""
    loop = Loop(on_gpu, pins, shuffle=True, persistent_workers=persistent)
    for _ in range(3):
        loop.until(USED)
        loop.batches = iter(loop.loader)
        loop.batch = next(loop.batches)
    loop.batches._shutdown_workers()  # at exit, PyTorch would wait 5 s for each
    return True


def two_gpus(pins):
    loop = Loop(False, pins)
    gpu, second = loop.gpu, c_void_p()
    gpu.call("cuDevicePrimaryCtxRetain", byref(second), 1)
    gpu.call("cuCtxSetCurrent", second)
    there = gpu.allocate(BUFFER)
    gpu.call("cuCtxSetCurrent", gpu.context)

    def on_the_second(batch, waits=True):
        gpu.call("cuCtxSetCurrent", second)
        gpu.upload(batch, there)
        if waits:
            gpu.call("cuLaunchHostFunc", None, ctypes.CDLL(None).usleep, c_void_p(2000))
        assert gpu.holds(batch, there)
        gpu.call("cuCtxSetCurrent", gpu.context)

    # This may take several tries, and a host function there would end uploads ahead to the first.
    loop.until(WASTED, use=lambda batch: on_the_second(batch, waits=False))
    return any(loop.step(use=on_the_second) == USED for _ in range(PATIENCE))


def context_ends(pins):
    """With the next batch on the GPU."""
    loop = Loop(False, pins)
    loop.until(USED)
    if pins:  # its pinned memory ends with it
        loop.batches._shutdown_workers()
    loop.gpu.call("cuDevicePrimaryCtxReset_v2", 0)
    del loop.batches
    return True


def written_now_and_then(on_gpu, pins, num_workers):
    return Loop(on_gpu, pins, num_workers=num_workers).until(WASTED, lambda batch: batch[0].neg_())


def plain(on_gpu, pins, steps):
    loop = Loop(on_gpu, pins)
    return [loop.step() for _ in range(steps)].count(USED)


def downloads_as_it_is_pinned():
    """The batch's own pin_memory() queues a write to it, which runs after the hand-over."""
    gpu = Gpu(False)
    nines = gpu.allocate(4096)
    gpu.call("cuMemsetD8_v2", nines, 9, c_size_t(4096))

    class Batch:
        def __init__(self, samples):
            self.tensor = torch.stack(samples)

        def pin_memory(self):
            pinned = self.tensor.pin_memory()
            gpu.call("cuCtxSetCurrent", gpu.context)
            gpu.compute(30_000)
            gpu.call("cuMemcpyDtoHAsync_v2", c_void_p(pinned.data_ptr()), nines, c_size_t(64), None)
            return pinned

    globals()["Batch"], Batch.__qualname__ = Batch, "Batch"
    loader = DataLoader(Numbered(16, SAMPLE), 2, num_workers=1, pin_memory=True, collate_fn=Batch)
    return [gpu.upload(batch) or gpu.holds(batch) for batch in loader]


def beside_io_uring():
    """Returns the steps that used an upload ahead, once a batch could have been registered."""

    def touch_each_block():
        for _ in range(20):
            loop.step(lambda batch: batch.sum())

    loop = Loop(False, True)
    loop.until(USED)
    syscall, buffer = ctypes.CDLL(None).syscall, ctypes.create_string_buffer(120)
    if (ring := syscall(IO_URING_SETUP, 1, buffer)) < 0:
        return "no io_uring"
    touch_each_block()
    loop.until(USED)  # a ring without buffers is harmless
    vector = (c_size_t * 2)(ctypes.addressof(buffer), len(buffer))
    assert syscall(IO_URING_REGISTER, ring, 0, vector, 1) == 0
    touch_each_block()
    return [loop.step() for _ in range(100)].count(USED)


class Witness:
    loaded = 0

    def __init__(self, samples):
        self.tensor = torch.stack(samples)

    def __setstate__(self, state):
        Witness.loaded += 1
        vars(self).update(state)


def unpickled_when_asked_for():
    """For each batch: how many have been unpickled, and whether it is an inference tensor."""
    gpu, seen = Gpu(False), []
    batches = iter(DataLoader(Numbered(80, SAMPLE), 2, num_workers=1, collate_fn=Witness))
    for number in range(40):
        with torch.inference_mode(number % 4 == 3):
            tensor = next(batches).tensor
        gpu.upload(tensor)
        gpu.compute()
        assert gpu.holds(tensor)
        time.sleep(0.01)
        seen.append([Witness.loaded, tensor.is_inference()])
    return seen


def taken_past_next(**settings):
    """Returns how many of the batches are still alive."""
    Gpu(False)
    batches = iter(DataLoader(Numbered(100, SAMPLE), 2, **settings))
    storages = [StorageWeakRef(batches._next_data().untyped_storage()) for _ in range(40)]
    return sum(not each.expired() for each in storages)

"""What cannot run in a worker, workers that fail, and loops that are interrupted."""

import atexit
import contextlib
import fcntl
import gc
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, dataloader
from workers_common import (
    SIZE,
    Numbers,
    descendants,
    is_added_worker,
    make_loader,
    record_epochs,
    set_constants,
    wait_until,
)

kept = []


def flat(batches):
    return [value for batch in batches for value in batch.tolist()]


def be_impatient():
    set_constants("pool", _IDLE_PATIENCE_S=0.4, _POLL_S=0.1)


def fail_as_cuda():
    raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")


MISHAPS = {
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exits": lambda: os._exit(0),
    "hangs": lambda: threading.Event().wait(),
    "raises": lambda: 1 / 0,
    "cuda": fail_as_cuda,
}


class Mishap(Numbers):
    def __init__(self, name):
        self.name = name

    def __getitem__(self, index):
        if index == 30 and is_added_worker():
            MISHAPS[self.name]()
        return index


def mishap(name, **settings):
    be_impatient()
    return record_epochs(make_loader(Mishap(name), shuffle=True, **settings))


class Polling(Numbers):
    def __getitem__(self, index):
        for _ in range(20 * (index == 30)):  # as over a slow network: long, and with no CPU
            time.sleep(0.04)
        return index


def slow_storage():
    be_impatient()
    return flat(make_loader(Polling()))


def killed_between_batches():
    def step(number):
        for pid in descendants() if number == 3 else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    be_impatient()
    return record_epochs(make_loader(Numbers()), step=step)


class Corrupt(Numbers):
    def __getitem__(self, index):
        if index == 30:
            raise ValueError("corrupt sample")
        return index


def corrupt(**settings):
    iterator, seen = iter(make_loader(Corrupt(), **settings)), []
    for _ in range(SIZE // 4):
        try:
            seen.append(next(iterator).tolist())
        except ValueError as error:
            seen.append("corrupt sample" in str(error))
    return seen


def unpicklable():
    return [batch() for batch in make_loader(Numbers(), collate_fn=lambda batch: lambda: batch)]


def views_of_the_dataset():
    rows = torch.zeros(SIZE, 2)
    for [row] in make_loader(TensorDataset(rows), batch_size=None):
        row += 1
    return rows.tolist()


class Stream(IterableDataset):
    def __iter__(self):
        return iter(range(SIZE))


def iterable(**settings):
    return record_epochs(make_loader(Stream(), **settings))


def daemonic():
    multiprocessing.current_process().daemon = True
    return record_epochs(make_loader(Numbers()))


class Served(Numbers):
    """As a library with a pool of threads, which a fork inherits without the threads."""

    pool = None

    def __getitem__(self, index):
        Served.pool = Served.pool or ThreadPoolExecutor(1)
        return Served.pool.submit(lambda: [index, os.getpid()]).result()


def started_afresh(method):
    """The indices, how many workers have fetched any, and how often this process has forked."""
    forks = []
    os.register_at_fork(before=lambda: forks.append(1))
    Served()[0]
    loader = make_loader(
        Served(), num_workers=1, multiprocessing_context=method, persistent_workers=True
    )
    pids, deadline = set(), time.monotonic() + 60
    while len(pids) < 2 and time.monotonic() < deadline:
        indices, fetchers = map(flat, zip(*loader))
        pids.update(fetchers)
        time.sleep(0.1)
    return [indices, len(pids), len(forks)]


def forked_in_an_epoch():
    iterator = iter(make_loader(Numbers()))
    seen = flat(next(iterator) for _ in range(3))
    if (child := os.fork()) == 0:
        os._exit(seen + flat(iterator) != list(range(SIZE)))
    return [os.waitpid(child, 0)[1], seen + flat(iterator)]


class Interrupting(Numbers):
    """Signals the whole group, as a terminal does, while the loop waits for batch 7."""

    def __init__(self, number):
        self.number = number

    def __getitem__(self, index):
        if index == 30 and not Path("sent").exists():
            wait_until(Path("asking").exists)
            time.sleep(0.2)
            Path("sent").touch()
            os.killpg(0, self.number)
            wait_until(Path("caught").exists)
        return index


def interrupted(name, **settings):
    def time_out(*arguments):
        raise TimeoutError

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGUSR1, time_out)
    iterator = iter(make_loader(Interrupting(getattr(signal, name)), **settings))
    seen, caught = flat(next(iterator) for _ in range(7)), None
    try:
        Path("asking").touch()
        next(iterator)
    except (KeyboardInterrupt, TimeoutError) as error:
        caught = type(error).__name__
    Path("caught").touch()
    return [caught, seen + flat(iterator)]


class TimingOut(Numbers):
    def __getitem__(self, index):
        try:
            if index == 9:
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                time.sleep(2)
        except TimeoutError:
            return -1
        return index


def fetch_times_itself_out(**settings):
    def time_out(*arguments):
        raise TimeoutError

    signal.signal(signal.SIGALRM, time_out)
    return flat(make_loader(TimingOut(), **settings))


def alarm_within(path, **settings):
    """The alarm comes as feedshim first reads `path`. Returns whether the loop caught it."""

    def time_out(number, frame):
        del frame
        raise TimeoutError

    def ring_once(event, arguments):
        name = arguments[event == "compile"] if event in ("open", "os.listdir", "compile") else ""
        if str(name).endswith(path) and next(armed, 0):
            signal.raise_signal(signal.SIGALRM)

    loader, armed = make_loader(Numbers(), **settings), iter([True])
    signal.signal(signal.SIGALRM, time_out)
    sys.addaudithook(ring_once)
    try:
        flat(loader)
    except TimeoutError:
        return [True, flat(loader)]
    return [False, flat(loader)]


def forked_child_runs_exit_handlers():
    iterator = iter(make_loader(Numbers()))
    seen = flat(next(iterator) for _ in range(3))
    if not (child := os.fork()):
        atexit._run_exitfuncs()
        os._exit(0)
    os.waitpid(child, 0)
    return seen + flat(iterator)


def interrupted_in_a_fork():
    def interrupt_once():
        if not kept:
            kept.append("sent")
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.register_at_fork(after_in_parent=interrupt_once)
    iterator = iter(make_loader(Numbers()))
    try:
        next(iterator)
    except KeyboardInterrupt:
        return flat(iterator)


def forks_from_two_threads():
    """The second thread starts its fork during the first one's, and ends it later."""

    def overlap():
        if threading.current_thread() is second:
            kept.append("second forks")
            wait_until(lambda: "first has forked" in kept)
        elif second.ident is None:
            second.start()
            wait_until(lambda: kept)

    hook = sys.unraisablehook
    loaders = make_loader(Numbers()), make_loader(Numbers())
    second = threading.Thread(target=flat, args=(loaders[1],))
    os.register_at_fork(after_in_parent=overlap)
    flat(loaders[0])
    kept.append("first has forked")
    second.join()
    return sys.unraisablehook is hook


class Large(Numbers):
    def __getitem__(self, index):
        return torch.full((20_000,), float(index))


def exit_with_live_iterator(**settings):
    kept.append(iter(make_loader(Large(), **settings)))
    kept.extend([next(kept[0]) for _ in range(4)])
    return descendants()


def exit_with_persistent_workers():
    kept.append(make_loader(Large(), num_workers=1, persistent_workers=True))
    torch.kept = kept  # so that it outlasts feedshim's modules
    return len(list(kept[0]))


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def orphans():
    """The workers of a training process that was killed, and those of them that stay."""
    reading, writing = multiprocessing.Pipe(duplex=False)
    if (child := os.fork()) == 0:
        writing.send(exit_with_live_iterator())
        os.kill(os.getpid(), signal.SIGKILL)
    workers = reading.recv()
    os.waitpid(child, 0)
    wait_until(lambda: not any(map(is_running, workers)))
    return [len(workers) > 1, list(filter(is_running, workers))]


def belongings():
    wait_until(lambda: threading.active_count() == 1)
    return {
        "threads": threading.active_count(),
        "children": len(descendants()),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "blocks": Path("/proc/self/maps").read_text().count("memfd:feedshim"),
    }


def interrupted_anywhere(times):
    """As on stock, an interruption may lose the batch that it hits, but none may be spoilt."""

    def interrupt(*arguments):
        if armed:
            armed.clear()
            raise KeyboardInterrupt

    def next_batch(iterator):
        try:
            armed.append(True)
            signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-4, 0))
            return next(iterator, None)
        finally:
            armed.clear()

    armed, faults = [], []
    signal.signal(signal.SIGALRM, interrupt)
    loader = make_loader(Large())
    while times > 0:
        iterator, last = iter(loader), -1
        for _ in range(1000):
            try:
                if (batch := next_batch(iterator)) is None:
                    break
            except KeyboardInterrupt:
                times -= 1
                continue
            first = int(batch[0, 0])
            if first <= last or not (batch == torch.arange(first, first + 4)[:, None]).all():
                faults.append([last, first])
            last = first + 3
    del iterator
    gc.collect()
    return [faults, belongings()["threads"]]


def interrupted_on_entering(function):
    def interrupt(frame, event, argument):
        code = frame.f_code
        if event == "call" and f"{code.co_filename}:{code.co_name}".endswith(function):
            raise KeyboardInterrupt  # which also ends the profiling

    iterator, seen = iter(make_loader(Numbers())), []
    sys.setprofile(interrupt)
    try:
        seen.extend(iterator)
    except KeyboardInterrupt:
        return [flat([*seen, *iterator]), belongings()["threads"]]


def children_reaped_unseen():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    return [flat(make_loader(Numbers())), belongings()["threads"]]


def many_epochs(pairs, **settings):
    def epoch(length):
        for number, _ in enumerate(loader):
            if number == length:
                break

    gc.disable()  # nothing may wait for a collection
    loader = make_loader(Large(), **settings)
    epoch(99)
    before = belongings()
    for length in [3, 99] * pairs:
        epoch(length)
    return [before, belongings()]


class Locking(Numbers):
    """Keeps a file open and locked from its first fetch on, as HDF5 does."""

    file = None

    def __getitem__(self, index):
        if not self.file:
            self.file = open("labels", "rb")  # noqa: SIM115
            fcntl.flock(self.file, fcntl.LOCK_SH)
        return index


def locked_after_each_epoch(taken):
    """The lock raises while any worker lingers."""
    for _ in range(3):
        with open("labels", "ab") as file:
            list(zip(range(taken), make_loader(Locking(), num_workers=2)))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return "locked"


def locked_after_a_late_start():
    """The first worker starts too late to fetch anything."""

    def wait_if_first():
        if len(kept) == 1:
            wait_until(Path("fetched").exists)

    os.register_at_fork(before=lambda: kept.append("fork"), after_in_child=wait_if_first)
    with open("labels", "ab") as file:
        for batch in make_loader(Locking(), num_workers=2):
            if SIZE - 1 in batch:
                Path("fetched").touch()
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


class Caching(Numbers):
    def __getitem__(self, index):
        if index == 8 and not Path("cache").exists():
            with open("cache", "w") as file:
                subprocess.run(["sleep", "1.5"], check=True)
                file.write("whole")
        return index


def broken_off_beside_a_slow_fetch():
    be_impatient()
    for number, _ in enumerate(make_loader(Caching())):
        if number == 1:
            wait_until(Path("cache").exists)
            break
    return Path("cache").read_text()


class Stalling(Numbers):
    def __getitem__(self, index):
        while index == 8:  # as one that tries a server again and again
            Path("stalled").touch()
            time.sleep(0.01)
        return index


def beside_a_stalled_fetch(ending, **settings):
    """Returns the processes that are left. Only PyTorch's patience is short enough for the test."""
    set_constants("pool", _IDLE_PATIENCE_S=0.4, _BUSY_PATIENCE_S=3600)
    iterator = iter(make_loader(Stalling(), **settings))
    next(iterator), next(iterator)
    wait_until(Path("stalled").exists)
    started = descendants()
    if ending == "break":
        del iterator
    else:
        sys.last_value = KeyboardInterrupt() if ending == "ctrl_c" else None
        atexit._run_exitfuncs()
    wait_until(lambda: not any(map(is_running, started)))
    return list(filter(is_running, started))


def slow_tool():
    be_impatient()
    return flat(make_loader(Caching()))


class Meeting:
    """A batch sampler that needs a thread of its process, as one that calls all_reduce does."""

    def __iter__(self):
        with ThreadPoolExecutor(1) as pool:
            for start in range(0, SIZE, 4):
                yield pool.submit(list, range(start, start + 4)).result()
                time.sleep(0.01)  # until that thread is idle, so that no other is started


def sampler_that_hangs_in_a_fork():
    set_constants("indices", _GUESS_PATIENCE_S=0.1)
    forks = []
    loader = make_loader(Numbers(), batch_size=1, batch_sampler=Meeting())
    seen = flat(loader)
    os.register_at_fork(before=lambda: forks.append(1))
    return [seen + flat(loader), forks, belongings()["children"]]


class SlowToOpen:
    def __init__(self, samples):
        self.tensor = torch.tensor(samples)

    def __setstate__(self, state):
        time.sleep(0.03)
        vars(self).update(state)


def count_is_lowered():
    """The workers that retire have ended before their last replies are read."""
    loader, seen = make_loader(Numbers(), batch_size=2, num_workers=1, collate_fn=SlowToOpen), []
    for number, batch in enumerate(iterator := iter(loader)):
        seen += batch.tensor.tolist()
        if number == 8:
            iterator._plan.tuner.count = 1
    return seen


class OwnIterator(DataLoader):
    def _get_iterator(self):
        return dataloader._SingleProcessDataLoaderIter(self)


def own_iterator():
    return flat(OwnIterator(Numbers(), 4))

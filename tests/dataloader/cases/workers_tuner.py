"""The tuner on a made-up machine, with a made-up clock. Times are in milliseconds."""

import gc
import importlib
import types

GIB = 1 << 30


class Machine:
    def __init__(self, spare_gib):
        self.now_s, self.spare_gib, self.loops = 1000.0, spare_gib, []
        self.module = importlib.import_module("_feedshim.added.tuner")
        self.module.time = types.SimpleNamespace(monotonic=lambda: self.now_s)
        self.module.Memory = lambda: self
        gc.collect()  # the tuners of the last machine would still claim cores

    def spare_bytes(self):
        return int((self.spare_gib - sum(loop.tuner.count for loop in self.loops)) * GIB)


class Loop:
    """Each worker takes 1 GiB. At most `parallel` of them make progress at once. The first ten
    fetches take `cold` times as long."""

    def __init__(self, machine, cpus, fetch, step, cpu=None, parallel=None, **options):
        self.machine, self.fetch, self.step = machine, fetch, step
        self.cpu, self.parallel = cpu or fetch, parallel or cpus
        self.slowdowns = iter([options.get("cold", 1)] * 10)
        self.tuner = machine.module.Tuner(options.get("script", 0), options.get("fixed"), cpus)
        self.tuner.worker_bytes, self.tuner.draws_random = GIB, options.get("is_random", False)
        self.tuner.begin_epoch()
        machine.loops.append(self)

    def take_batch(self):
        slowdown = next(self.slowdowns, 1)
        fetch, cpu = self.fetch * slowdown, self.cpu * slowdown
        wait = max(0, fetch / min(self.tuner.count, self.parallel) - self.step)
        self.machine.now_s += (wait + self.step) / 1e3
        cost = self.machine.module.FetchCost(int(fetch * 1e6), int(cpu * 1e6))
        self.tuner.note_batch(int(wait * 1e6), int(self.step * 1e6), cost)


def counts(spare_gib=1000, loaders=1, **settings):
    """Of all loaders together: after 5 s, after 20 s, and in the next epoch. Or why it gave up."""
    machine = Machine(spare_gib)
    loops = [Loop(machine, **settings) for _ in range(loaders)]
    start_s, found = machine.now_s, []
    try:
        for until_s in (5, 20):
            while machine.now_s < start_s + until_s:
                for loop in loops:
                    loop.take_batch()
            found.append(sum(loop.tuner.count for loop in loops))
    except machine.module.LeaveAlone as reason:
        return str(reason)
    for loop in loops:
        loop.tuner.end_epoch(waited_ns=0, fetched_ns=1)
        loop.tuner.begin_epoch()
    return [*found, sum(loop.tuner.count for loop in loops)]


def losing_epochs(**settings):
    machine = Machine(1000)
    tuner = Loop(machine, 16, 5, 5, **settings).tuner
    try:
        for _ in range(5):
            tuner.begin_epoch()
            tuner.end_epoch(waited_ns=100_000_000, fetched_ns=20_000_000)
    except machine.module.LeaveAlone as reason:
        return str(reason)
    return "kept"


def each(case, table):
    return {name: globals()[case](**settings) for name, settings in table.items()}

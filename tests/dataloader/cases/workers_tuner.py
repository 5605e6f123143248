"""The tuner on a simulated machine, with a simulated clock. Times are in milliseconds."""

import importlib
import random
import types
from dataclasses import dataclass

GIB = 1 << 30
START_MS = 120  # until a new worker runs


@dataclass
class Script:
    fetch: float
    step: float  # the loop's CPU time
    gpu: float = 0  # the step is no shorter
    cpus: int = 16
    workers: int = 0  # the script's own
    unit: int = 1
    fixed: int = None
    is_random: bool = True
    storage: float = 0  # the share of a fetch that needs no CPU
    parallel: int = 99  # fetches that the storage serves at once
    crowding: float = 0.5  # by this share everything slows once all CPUs are busy
    burden: float = 0  # by this share each worker slows the loop, busy or not
    noise: float = 0.15  # of a step, and half of it for a fetch
    spare_gib: float = 1000  # each worker takes one
    epoch: int = 10**9  # batches
    later: dict = None  # settings that change after 10 s
    rival_cores: int = 0  # that another loader uses


class Machine:
    """Workers take batches from one queue, which holds two for each. Running threads share the
    CPUs, and slow each other as hyperthreads do."""

    def __init__(self, script, seed):
        self.script, self.random, self.now = script, random.Random(seed), 0.0
        self.module = importlib.import_module("_feedshim.added.tuner")
        self.module.time = types.SimpleNamespace(monotonic=lambda: self.now / 1e3)
        self.module.Memory = lambda: self
        self.module._tuners.clear()
        self.tuner = self.module.Tuner(script.workers, script.fixed, script.cpus)
        self.tuner.unit, self.tuner.draws_random = script.unit, script.is_random
        self.tuner.private_bytes = GIB // 2
        self.rival = self.module.Tuner(0, None, script.cpus)
        if script.rival_cores:
            self.rival._cores_used, self.rival._used_at = script.rival_cores, 1e9
        self.ends = []  # of the steps

    def spare_bytes(self):
        return int((self.script.spare_gib - self.tuner.count) * GIB)

    def pass_time(self, loop_work=None):
        """Until the next event. Returns how much of the loop's work is left."""
        script, count = self.script, self.tuner.count
        self.starts = (self.starts + [self.now + START_MS] * count)[:count]
        while len(self.running) < sum(
            start <= self.now for start in self.starts
        ) and self.asked < min(self.number + 2 * count, script.epoch):
            work = script.fetch * self.random.lognormvariate(0, script.noise / 2)
            self.running[self.asked] = types.SimpleNamespace(left=work, wall=0, no_core=0)
            self.asked += 1
        threads = len(self.running) * (1 - script.storage) + (loop_work is not None)
        on_core = min(1, script.cpus / max(threads, 1))
        speed = 1 / (1 + script.crowding * min(1, max(0, threads - 1) / script.cpus) ** 1.5)
        rate = min(1, script.parallel / max(1, len(self.running))) * (
            speed * on_core if not script.storage else 1
        )
        loop_rate = speed / (1 + script.burden * count)
        waits = [each.left / rate for each in self.running.values()]
        waits += [start - self.now for start in self.starts if start > self.now]
        passed = min(waits + ([] if loop_work is None else [loop_work / loop_rate]))
        self.now += passed
        for number, fetch in list(self.running.items()):
            fetch.left -= passed * rate
            fetch.wall += passed
            fetch.no_core += passed * (1 - on_core)
            if fetch.left < 1e-6:
                self.done[number] = self.running.pop(number)
        return loop_work and loop_work - passed * loop_rate

    def run_epoch(self, until):
        script, own = self.script, 0
        self.tuner.begin_epoch(is_persistent=False)
        self.starts, self.running, self.done, self.asked = [], {}, {}, 0
        for number in range(script.epoch):
            self.number = number
            if self.now > until:
                return
            if self.now > 10_000:
                vars(script).update(script.later or {})
            asked_at = self.now
            while self.number not in self.done:
                self.pass_time()
            fetch, given_at = self.done.pop(self.number), self.now
            cpu = (
                (fetch.wall - fetch.no_core)
                * (1 - script.storage)
                * min(1, script.parallel / self.tuner.count)
            )
            times = given_at - asked_at, own, fetch.wall, fetch.no_core, cpu, 0.1
            is_ready = max(self.starts) <= self.now
            self.tuner.note_batch(self.module.Sample(*(each * 1e6 for each in times)), is_ready)
            work = max(
                script.step * self.random.lognormvariate(0, script.noise),
                script.gpu - (given_at - asked_at),
            )
            while work > 1e-6:
                work = self.pass_time(work)
            own = self.now - given_at
            self.ends.append(self.now)
        self.tuner.end_epoch()

    def run(self, seconds):
        while self.now < seconds * 1e3:
            self.run_epoch(seconds * 1e3)
        return self

    def step_ms(self, first_s, last_s):
        """Counted from the first batch."""
        ends = [end for end in self.ends if first_s <= (end - self.ends[0]) / 1e3 <= last_s]
        return (ends[-1] - ends[0]) / (len(ends) - 1)


def against_fixed(seeds=3, **settings):
    """The worst run's step against the best fixed count's: from 3 to 6 s, and from 13 to 25."""
    script = Script(**settings)
    counts = range(max(script.workers, 1), script.cpus + 1, script.unit)
    fixed = [
        Machine(Script(**settings | {"fixed": count}), 0).run(25)
        for count in counts[:: 1 + len(counts) // 9]
    ]
    runs = [Machine(Script(**settings), seed).run(25) for seed in range(seeds)]
    return [
        max(run.step_ms(*span) for run in runs) / min(run.step_ms(*span) for run in fixed)
        for span in [(3, 6), (13, 25)]
    ]


def count(seconds=20, **settings):
    """Or why it gave up."""
    machine = Machine(Script(**settings), 0)
    try:
        return machine.run(seconds).tuner.count
    except machine.module.LeaveAlone as reason:
        return str(reason)


def each(case, table):
    return {name: globals()[case](**settings) for name, settings in table.items()}

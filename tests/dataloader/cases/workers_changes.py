"""Datasets that a fetch or the loop changes."""

import collections
import functools
import itertools
import multiprocessing
import sys
import threading
import types

import numpy as np
import torch
from case_support import seed_everything
from torch.utils.data import Subset, default_collate
from workers_common import SIZE, Numbers, make_loader, record_epochs

calls = 0
offset = 0


class Cache(Numbers):
    def __init__(self):
        self.cache = {}

    def __getitem__(self, index):
        return self.cache.setdefault(index, len(self.cache))


class Slots(Numbers):
    def __init__(self):
        self.slots = [None] * 1000

    def __getitem__(self, index):
        was_cached, self.slots[index] = self.slots[index] is not None, index
        return was_cached


class Mosaic(Numbers):
    def __init__(self):
        self.buffer = collections.deque(maxlen=3)

    def __getitem__(self, index):
        self.buffer.append(index)
        return sum(self.buffer)


class Global(Numbers):
    def __getitem__(self, index):
        global calls
        calls += 1
        return calls


class InPlace(Numbers):
    def __init__(self, make):
        self.rows = make((SIZE, 100))

    def __getitem__(self, index):
        self.rows[index] += 1
        return float(self.rows[index, 0])


class Memoised(Numbers):
    @functools.cache  # noqa: B019
    def __getitem__(self, index):
        return index


class Curriculum(Numbers):
    def __init__(self):
        self.fetched = itertools.count()

    def __getitem__(self, index):
        return next(self.fetched) // 60


class SharedCounter(Numbers):
    def __init__(self):
        self.counter = multiprocessing.Value("i", 0)

    def __getitem__(self, index):
        with self.counter.get_lock():
            self.counter.value += 1
            return self.counter.value


class Late(Numbers):
    skipped = 0

    def __getitem__(self, index):
        if index == 30:
            self.skipped += 1
        return index + self.skipped


class Lazy(Numbers):
    @functools.cached_property
    def table(self):
        return list(range(SIZE))

    def __getitem__(self, index):
        return self.table[index]


def by_fetch(name, **settings):
    special = {"array": lambda: InPlace(np.zeros), "tensor": lambda: InPlace(torch.zeros)}
    return record_epochs(make_loader((special.get(name) or globals()[name])(), **settings))


class Adjustable(Numbers):
    scale = 1

    def __init__(self):
        self.epoch, self.labels, self.weights = 0, np.arange(SIZE), torch.ones(SIZE)
        self.transforms = [types.SimpleNamespace(strength=0)]
        self.shared = multiprocessing.RawValue("i", 0)
        self.teacher = torch.nn.Linear(1, 1).requires_grad_(False)
        self.config, self.is_done = types.ModuleType("config"), threading.Event()
        self.config.SIZE = 0
        with torch.inference_mode():
            self.guesses = torch.zeros(SIZE)

    def __getitem__(self, index):
        own = [self.epoch, self.labels[index], self.weights[index], self.transforms[0].strength]
        own += [self.teacher(torch.ones(1)), self.guesses[index], self.config.SIZE]
        return [*own, self.is_done.is_set(), self.shared.value, self.scale, offset]


CHANGES = [
    lambda dataset: setattr(dataset, "epoch", dataset.epoch + 1),
    lambda dataset: np.random.shuffle(dataset.labels),
    lambda dataset: dataset.weights.mul_(2),
    lambda dataset: setattr(dataset.transforms[0], "strength", 9),
    lambda dataset: setattr(dataset.shared, "value", 5),
    lambda dataset: setattr(Adjustable, "scale", 3),
    lambda dataset: dataset.teacher.weight.data.add_(1),
    lambda dataset: torch.inference_mode()(dataset.guesses.fill_)(1),
    lambda dataset: setattr(dataset.config, "SIZE", 1),
    lambda dataset: dataset.is_done.set(),
    lambda dataset: globals().update(offset=7),
]


def by_loop():
    """Each epoch has three more kinds of change."""
    seed_everything()
    dataset, changes = Adjustable(), iter(CHANGES)
    loader = make_loader(Subset(dataset, range(SIZE)))
    return record_epochs(loader, 4, lambda n: n % 4 == 1 and next(changes, id)(dataset))


def by_loop_always(**settings):
    seed_everything()
    dataset = Adjustable()
    return record_epochs(make_loader(dataset, **settings), 3, lambda _: CHANGES[0](dataset))


class Example:
    def __init__(self):
        self.updates = 0


def through_batches(kind):
    """As in the mining of hard examples. Returns how many updates reached the dataset."""
    make, table_of, key = {
        "Example": (Example, vars, "updates"),
        "dict": (lambda: {"updates": 0}, lambda each: each, "updates"),
        "ndarray": (lambda: np.zeros(1), lambda each: each, 0),
    }[kind]
    examples = [make() for _ in range(SIZE)]
    for _ in range(2):
        for example in itertools.chain(*make_loader(examples, collate_fn=list)):
            table_of(example)[key] += 1
    return int(sum(table_of(each)[key] for each in examples))


NEWEST = """
lazy import colorsys

class Scaled(Numbers):
    config = frozendict(scale=[1])
    def __getitem__(self, index):
        return colorsys.rgb_to_hls(0, 0, 0)[0] + self.config["scale"][0]
"""


def python_3_15():
    if sys.version_info < (3, 15):
        return "too old"
    exec(compile(NEWEST, "train.py", "exec"), scope := {"__name__": __name__, "Numbers": Numbers})
    dataset = scope["Scaled"]()
    return record_epochs(
        make_loader(dataset), 1, lambda n: n == 5 and dataset.config["scale"].insert(0, 2)
    )


class Module(torch.nn.Module):
    """As a LightningModule, it makes batches and also leads to much that changes."""

    def __init__(self):
        super().__init__()
        self.layer, self.steps, self.shift = torch.nn.Linear(1, 1), 0, 0

    def shifted(self, batch):
        return batch + self.shift

    def collate(self, samples):
        return self.shifted(default_collate(samples))

    def as_lambda(self):
        return lambda samples: self.shifted(default_collate(samples))

    def step(self, number):
        self.steps += 1
        self.shift += number == 5
        with torch.no_grad():
            self.layer.weight.add_(1)


def collate_method(name):
    module = Module()
    collate = module.as_lambda() if name == "lambda" else getattr(module, name)
    return record_epochs(make_loader(Numbers(), collate_fn=collate), step=module.step)


class Defaults:
    scale = 1

    def __init__(self):
        self.settings = {"scale": 1}

    def collate(self, samples):
        return default_collate(samples) * self.scale

    def change(self):
        self.scale = 2


class Forwarding:
    __init__, collate = Defaults.__init__, Defaults.collate

    def __getattr__(self, name):
        if name not in self.settings:
            raise AttributeError(name)
        return self.settings[name]

    def change(self):
        self.settings["scale"] = 2


class Decorated(Defaults):
    def __init__(self):
        self.scale = 1

    collate = torch.no_grad()(Defaults.collate)


class ByClassMethod(Defaults):
    @classmethod
    def factor(cls):
        return cls.scale

    def collate(self, samples):
        return default_collate(samples) * self.factor()

    def change(self):
        Defaults.scale = 2


def attribute_from_elsewhere(name):
    owner = globals()[name]()
    loader = make_loader(Numbers(), collate_fn=owner.collate)
    return record_epochs(loader, 1, lambda number: number == 5 and owner.change())


SCRIPT = """
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

class Rows(Dataset):
    def __init__(self):
        self.data, self.labels = torch.arange(96.0).view(48, 2), torch.arange(48)
    def __len__(self):
        return len(self.data)
    def __getitem__(self, i):
        return self.data[i] * scale, self.labels[i]

scale, seen = 2, []
loader = DataLoader(Rows(), 4, collate_fn=lambda batch: default_collate(batch))
for epoch in range(2):
    for i, batch in enumerate(loader):
        data, labels = batch
        seen.append(data.tolist())
"""


def loop_at_module_level():
    scope = {"__name__": __name__}
    exec(compile(SCRIPT, "train.py", "exec"), scope)
    return scope["seen"]

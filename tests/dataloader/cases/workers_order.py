"""Loops over datasets that draw no random numbers."""

import ctypes
import itertools
import os
import random
import struct
import warnings

import numpy as np
import pinning_stand_in
import torch
from case_support import describe
from torch.utils import data
from workers_common import SIZE, Numbers, global_states, is_added_worker, make_loader, record_epochs


class Images(Numbers):
    def __getitem__(self, index):
        image = torch.full((48, 64, 3), float(index)).permute(2, 0, 1)
        return {"image": image, "label": index, "boxes": np.arange(4) * index, "name": str(index)}


class ShuffledOnce:
    def __iter__(self):
        order = list(range(SIZE))
        random.shuffle(order)
        yield from order
        np.random.rand()  # at its end


def seeded():
    return torch.Generator().manual_seed(1)


SETTINGS = {
    "sequential": dict,
    "shuffled": lambda: {"shuffle": True, "batch_size": 5},
    "drop_last": lambda: {"shuffle": True, "batch_size": 5, "drop_last": True},
    "unbatched": lambda: {"shuffle": True, "batch_size": None},
    "generator": lambda: {"shuffle": True, "batch_size": 5, "generator": seeded()},
    "weighted": lambda: {"sampler": data.WeightedRandomSampler(range(1, SIZE), 40)},
    "own_sampler": lambda: {"sampler": ShuffledOnce()},
    "listed": lambda: {"batch_size": 1, "batch_sampler": [[n, n + 1] for n in range(20)]},
}


def epochs(name, **settings):
    loader = make_loader(Images(), **SETTINGS[name]() | settings)
    seen = record_epochs(loader)
    return [seen, loader.generator and describe(loader.generator.get_state())]


def pinned(**settings):
    pinning_stand_in.install()
    loader = make_loader(Images(), pin_memory=True, **settings)
    return [[describe(batch), pinning_stand_in.is_pinned(batch["image"])] for batch in loader]


def zipped(**settings):
    first, second = (make_loader(Images(), shuffle=True, **settings) for _ in range(2))
    return [[describe(pair) for _ in range(2) for pair in zip(first, second)], global_states()]


def broken_off(**settings):
    """One batch short of the end, a guess has met the draw that the sampler makes there."""
    loader = make_loader(Images(), shuffle=True, generator=seeded(), **settings)
    seen = [describe(list(itertools.islice(loader, count))) for count in (3, 0, 11, 13)]
    return [seen, describe(loader.generator.get_state()), global_states()]


def shut_down_and_asked_again():
    iterator = iter(make_loader(Numbers(), num_workers=2))
    seen = [next(iterator).tolist() for _ in range(3)]
    iterator._shutdown_workers()
    return seen + [batch.tolist() for batch in iterator]


class Nested(Numbers):
    def __getitem__(self, index):
        inner = data.DataLoader(range(4), collate_fn=lambda _: os.getpid())
        return set(inner) == {os.getpid()}


def nested():
    return [bool(batch.all()) for batch in make_loader(Nested())]


def lone_batches():
    loader = make_loader(Numbers(), shuffle=True)
    return [next(iter(loader)).tolist() for _ in range(8)]


class WhoAmI(Numbers):
    def __getitem__(self, index):
        info = data.get_worker_info()
        return [index, *((info.id, info.num_workers, info.seed) if info else ())]


def _scheduling():
    """The policy, the nice value, and the time slice, which is 0 before Linux 6.12."""
    sched_attr = ctypes.create_string_buffer(48)
    sched_getattr = {"x86_64": 315, "aarch64": 275}[os.uname().machine]
    assert ctypes.CDLL(None).syscall(sched_getattr, 0, sched_attr, len(sched_attr), 0) == 0
    return list(struct.unpack("4xI8xi4xQ16x", sched_attr))


class Scheduled(Numbers):
    def __getitem__(self, index):
        return _scheduling()


def scheduling():
    """The loop's, before and after an epoch, and a fetch's."""
    os.nice(1)
    before = _scheduling()
    *_, fetch = make_loader(Scheduled(), batch_size=None)
    return [before, _scheduling(), fetch]


def note_start(worker_id):
    with open("started", "a") as file:
        print(worker_id, file=file)


def tag_dataset(worker_id):
    data.get_worker_info().dataset.tag = worker_id


def give_generator(worker_id):
    data.get_worker_info().dataset.generator = np.random.default_rng(worker_id)


class Tagged(Numbers):
    def __getitem__(self, index):
        return index, getattr(self, "tag", -1)


def worker_info(**settings):
    seen = record_epochs(make_loader(WhoAmI(), worker_init_fn=note_start, **settings))
    with open("started", "a+") as file:
        file.seek(0)
        return [seen, sorted(set(file))]


class TagsItself(Numbers):
    """Only its later batches ask for the id."""

    def __getitem__(self, index):
        if index >= 16 and not hasattr(self, "tag"):
            self.tag = data.get_worker_info().id
        return index, self.tag if index >= 16 else -1


class FailsOnce(Tagged):
    def __getitem__(self, index):
        return super().__getitem__(index // (index != 20 or not is_added_worker()))


def ids_after_a_failure():
    return record_epochs(make_loader(FailsOnce(), num_workers=2, worker_init_fn=tag_dataset))


def worker_init(name):
    if name == "tags_itself":
        return record_epochs(make_loader(TagsItself(), num_workers=2))
    return record_epochs(make_loader(Tagged(), num_workers=2, worker_init_fn=globals()[name]))


class Drawing:
    def __iter__(self):
        for _ in range(12):
            yield torch.randint(SIZE, (4,)).tolist()


class Counting:
    position = 0

    def __iter__(self):
        for self.position in range(12):
            yield [self.position]


class Growing:
    def __init__(self):
        self.size = 1

    def __iter__(self):
        for number in range(24):
            yield list(range(number, number + self.size))


class Failing:
    def __iter__(self):
        yield from ([number] for number in range(9))
        raise KeyError("no more")


def drawing_sampler(**settings):
    return record_epochs(make_loader(Numbers(), batch_size=1, batch_sampler=Drawing(), **settings))


def counting_sampler():
    sampler = Counting()
    return [sampler.position for _ in make_loader(Numbers(), batch_size=1, batch_sampler=sampler)]


def sampler_changed_by_loop():
    sampler, sizes = Growing(), []
    for number, batch in enumerate(make_loader(Numbers(), batch_size=1, batch_sampler=sampler)):
        sizes.append(len(batch))
        sampler.size = {3: 2, 15: 3}.get(number, sampler.size)
    return sizes


class Shards(Numbers):
    def __getitem__(self, row):
        return self.rows[row]


def sharded():
    """The sampler has the dataset load one shard at a time, and gives tensors."""

    def batches():
        for shard in range(3):
            dataset.rows = list(range(shard * SIZE, (shard + 1) * SIZE))
            yield from torch.arange(SIZE).split(4)

    dataset = Shards()
    return [batch.tolist() for batch in make_loader(dataset, batch_size=1, batch_sampler=batches())]


class CountsEpochs:
    """As accelerate's seedable sampler does."""

    epoch = 0

    def __iter__(self):
        yield from range(SIZE)
        self.epoch += 1


def ends(**settings):
    sampler, epochs = CountsEpochs(), []
    loader = make_loader(Numbers(), sampler=sampler, **settings)
    for batches in (7, 13):
        list(itertools.islice(loader, batches))
        epochs.append(sampler.epoch)
    return epochs


def failing_sampler():
    seen = []
    try:
        for batch in make_loader(Numbers(), batch_size=1, batch_sampler=Failing()):
            seen.append(batch.item())
    except KeyError as error:
        return [seen, repr(error)]


def shown_warnings():
    """Python shows a line's warning once, until the filters change."""
    loader = make_loader(Numbers())
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        filters = list(warnings.filters)
        for _ in range(3):
            for _ in loader:
                warnings.warn("of the loop", stacklevel=1)
        return [[str(each.message) for each in shown], warnings.filters == filters]


def ramped_batch_size(**settings):
    loader = make_loader(Numbers(), batch_size=2, shuffle=True, **settings)

    def step(number):
        loader.batch_sampler.batch_size += number in (2, 8)

    return record_epochs(loader, step=step)


def processes_of_an_iterator():
    iterator = iter(make_loader(Numbers(), num_workers=2))
    next(iterator)
    return {each.is_alive() for each in iterator._workers} == {True}


class Caching(Numbers):
    def __init__(self):
        self.seen = set()

    def __getitem__(self, index):
        was_seen = index in self.seen
        self.seen.add(index)
        return was_seen


def cached_by_persistent_workers():
    loader = make_loader(Caching(), num_workers=3, persistent_workers=True)
    return [torch.cat(list(loader)).sum().item() for _ in range(3)]

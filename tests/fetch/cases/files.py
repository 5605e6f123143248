"""Datasets that read image files."""

import builtins
import collections
import functools
import inspect
import io
import os
import pickle
import random
import sys
import time
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from case_support import seed_everything, start_cuda
from fetch_support import (
    Calls,
    attempt,
    describe,
    encoded,
    generator_states,
    picture,
    run,
    run_each,
    usual,
    write_pictures,
)
from PIL import Image, ImageFile
from torch.utils.data import ConcatDataset, Subset, SubsetRandomSampler
from torchvision import transforms
from torchvision.datasets import ImageFolder

COUNT = 48
Row = collections.namedtuple("Row", "label name")


def load(path):
    return Image.open(path).convert("RGB")


def _dataset(layout):
    labels = [["cat", "dog"][index // 30] for index in range(COUNT)]
    names = [
        f"{zlib.crc32(bytes(index)):x}.{'png' if index % 3 else 'jpg'}" for index in range(COUNT)
    ]
    paths = write_pictures([f"data/{label}/{name}" for label, name in zip(labels, names)])

    def reading(path_of, length=COUNT, **attributes):
        return Calls(length, lambda index: load(path_of(index)), **attributes)

    if layout == "list":
        return reading(paths.__getitem__, paths=paths)
    if layout == "rows":
        rows = [*map(Row, labels, names)]
        return reading(lambda index: Path("data", *rows[index]), rows=rows)
    if layout == "array":
        return reading(
            lambda i: f"data/{labels[i]}/{names[i]}", table=np.array([*zip(names, labels)])
        )
    if layout == "records":
        records = {index: {"path": Path(path), "id": 3} for index, path in enumerate(paths)}
        return Calls(
            COUNT, lambda i: load(io.BytesIO(records[i]["path"].read_bytes())), all=records
        )
    if layout == "frame":
        import pandas as pd

        frame = pd.DataFrame({"label": labels, "name": names}, index=range(COUNT, 0, -1))
        return reading(lambda index: os.path.join("data", *frame.iloc[index]), frame=frame)
    if layout == "numbers":
        ids = np.arange(COUNT) * 37
        write_pictures([f"coco/{each:06d}.jpg" for each in ids])
        return reading(lambda index: f"coco/{ids[index]:06d}.jpg", ids=ids)
    if layout == "index":
        write_pictures([f"frames/{index}.png" for index in range(COUNT)])
        return reading("frames/{}.png".format)
    if layout == "masks":
        masks = write_pictures([f"masks/{Path(name).stem}_mask.png" for name in names])

        def both(index):
            image, mask = Image.open(paths[index]), Image.open(masks[index])
            return mask.convert("L"), image.convert("RGB")

        return Calls(COUNT, both, paths=paths)
    parts = [
        reading(lambda i, at=at: paths[at + i], count, root=f"data/{labels[at]}", names=names[at:])
        for at, count in ((0, 30), (30, 18))
    ]
    return Subset(Subset(ConcatDataset(parts), torch.arange(COUNT).flip(0)), np.arange(COUNT))


def laid_out(layout, **options):
    return run(_dataset(layout), collate_fn=list, **options)


def sampled(sampler):
    """The next batch is foreseen, and the sampler's generator does not show it."""
    dataset, states = _dataset("list"), []
    generator = torch.Generator().manual_seed(1)
    options = {
        "random": {"shuffle": True, "generator": generator},
        "sequential": {},
        "subset": {"sampler": SubsetRandomSampler([*range(COUNT)][::-1])},
        "distributed": {
            "sampler": torch.utils.data.DistributedSampler(dataset, 1, 0),
            "drop_last": True,
        },
    }[sampler]

    def between(step):
        states.append(zlib.crc32(generator.get_state().numpy()))

    seen = run(dataset, collate_fn=list, epochs=2, between=between, **options)
    upcoming, hints = sys.modules.get("_feedshim.fetch.upcoming"), []
    iterates_a_tensor = sampler == "subset" and "tolist" not in inspect.getsource(
        SubsetRandomSampler
    )
    if upcoming and not iterates_a_tensor:
        batches = iter(torch.utils.data.DataLoader(dataset, 8, **options).batch_sampler)
        hints = [
            (batch, upcoming.next_indices(batches, batch, 8 * number))
            for number, batch in enumerate(batches, 1)
        ]
        assert [hint for _, hint in hints[:-1]] == [batch for batch, _ in hints[1:]]
    return seen, states


def in_vain(habit):
    paths = write_pictures(
        [f"{index}.jpg" for index in range(COUNT)], 32 if habit == "tiny" else 256
    )

    def read(index):
        with Image.open(paths[index]) as image:
            if habit == "draft":
                image.draft("RGB", (128, 128))
            return image.size if habit == "size" else image.copy()

    return run_each(COUNT, read, {"paths": paths})


def kept_open(place):
    class Texts(torch.utils.data.Dataset):
        def __getitem__(self, index):
            kept = vars(self).get("table", {}).get(".txt") or tables[place]["opener"]
            return kept is open and pickle.loads(pickle.dumps(kept)) is open

    dataset = Texts()
    tables = {"attribute": vars(dataset), "class": vars(Texts), "module": globals()}
    if place == "table":
        dataset.table = {".txt": open}
    else:
        owners = {"attribute": dataset, "class": Texts, "module": sys.modules[__name__]}
        owners[place].opener = open
    return [batch.tolist() for batch in torch.utils.data.DataLoader(Subset(dataset, range(8)), 4)]


def open_kept_by_a_helper(place):
    class Reader:
        def is_plain(self, opener=open if place == "default" else None):
            return (opener or self.opener) is open

    class Texts(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return self.reader.is_plain()

    dataset = Texts()
    dataset.reader = Reader()
    dataset.reader.opener = open if place == "attribute" else None
    return [batch.tolist() for batch in torch.utils.data.DataLoader(Subset(dataset, range(8)), 4)]


def objects_that_notice_a_look():
    calls = []

    class Unit(type):
        def __eq__(cls, other):
            calls.append("==")
            return False

        __hash__ = type.__hash__

    class Proxy(torch.utils.data.Dataset):
        unit = Unit("Metre", (), {})()
        of_no_module = eval("type('Wrapped', (), {})()", {})

        @property
        def __dict__(self):
            calls.append("__dict__")
            return {}

        def __getitem__(self, index):
            return index

    loader = torch.utils.data.DataLoader(Subset(Proxy(), range(8)), 4)
    return [batch.tolist() for batch in loader], calls


class _Slotted:
    __slots__ = ("opener",)


def wrapped_open(place):
    class Texts(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return find(self.holder) is open

    def hold(opener):
        slotted = _Slotted()
        slotted.opener = opener
        return {
            "closure": lambda: opener,
            "partial": functools.partial(opener, mode="rb"),
            "slot": slotted,
            "set": {opener},
        }[place]

    find = {
        "closure": lambda holder: holder(),
        "partial": lambda holder: holder.func,
        "slot": lambda holder: holder.opener,
        "set": lambda holder: next(iter(holder)),
    }[place]
    dataset = Texts()
    dataset.holder = hold(open)
    return [batch.tolist() for batch in torch.utils.data.DataLoader(Subset(dataset, range(8)), 4)]


def slow_decodes():
    """One thread decodes ahead, and never catches up."""
    import cv2

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    start_cuda()
    paths = write_pictures(["0.jpg", "1.jpg"], 1200) * 32
    return run(Calls(64, lambda index: cv2.imread(paths[index])[:4, :4].copy(), paths=paths))


def short_epochs(sample_cpu_s=0, **options):
    paths = write_pictures([f"{index}.jpg" for index in range(16)])
    compose = usual()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    def get(index):
        end = time.thread_time() + sample_cpu_s
        while time.thread_time() < end:
            pass
        return compose(load(paths[index]))

    return run(Calls(16, get, paths=paths), epochs=4, **options)


def _odd_files(seed):
    """Of every kind, and two in three of them damaged."""
    draw, exif = random.Random(seed), Image.Exif()
    exif[0x0112] = 6  # turned on its side
    kinds = [
        ("jpg", "RGB", {"quality": 100}),
        ("jpg", "RGB", {"progressive": True}),
        ("jpg", "RGB", {"exif": exif, "subsampling": 0}),
        ("jpg", "L", {}),
        ("jpg", "CMYK", {}),
        *(("png", mode, {}) for mode in ("RGB", "RGB", "L", "P", "RGBA", "LA", "1", "I;16")),
        ("png", "RGB", {"save_all": True, "append_images": [picture(0, (30, 30))]}),
    ]
    paths = []
    for index in range(12 * len(kinds)):
        ending, mode, options = kinds[index % len(kinds)]
        size = (290, 260) if index % 5 == 0 else None  # more than one block of the file
        image = picture(index, size, mode)
        data = bytearray(encoded(image, ending, **options))
        damage = (
            draw.choice(["cut", "flip", "flip", "head", "tail", "rows", "", "", ""])
            if index > 7
            else ""
        )
        if damage == "cut":
            del data[draw.choice([0, 65536, len(data) - 2, draw.randrange(len(data))]) :]
        elif damage in ("flip", "head"):
            data[draw.randrange(len(data) if damage == "flip" else min(len(data), 200))] ^= (
                1 << draw.randrange(8)
            )
        elif damage == "tail":
            data += b"trailing bytes"
        elif damage == "rows" and ending == "png":  # it claims more than it has
            data[23] ^= 128
            data[29:33] = zlib.crc32(data[12:29]).to_bytes(4, "big")
        paths.append(f"{index}.{ending}")
        Path(paths[-1]).write_bytes(data)
    os.unlink(paths[50])
    return paths


def _rewrite(path, index):
    """In place, with the same length and times; or cut off where a block ends."""
    if index > 7 and index % 5 == 0 and os.path.exists(path) and os.path.getsize(path) > 9:
        status = os.stat(path)
        with open(path, "r+b") as file:
            file.seek(status.st_size * 9 // 10)
            file.write(b"\0") if index % 2 else file.truncate(min(65536, status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def odd_files(seed, allows_truncated):
    paths, compose = _odd_files(seed), usual(30)
    ImageFile.LOAD_TRUNCATED_IMAGES = allows_truncated

    def read(index):
        _rewrite(paths[index], index)
        with Image.open(paths[index]) as image:
            habit = index % 11 if index > 7 else 0
            if habit == 1:
                image.draft("L", (20, 20))
            elif habit == 2:
                image.paste(1, (0, 0, 9, 9))
            elif habit == 3:
                return load(paths[index]), image.transpose(Image.Transpose.ROTATE_90)
            elif habit == 4:
                return compose(image)
            try:
                image.load()
            except OSError as error:
                return str(error), image.mode == "RGB" and zlib.crc32(bytes(image.im.getband(0)))
            return image.copy(), image.fp is None, image.tile

    return run_each(len(paths), read, {"paths": paths})


def odd_files_in_opencv(seed, flags):
    import cv2

    paths = _odd_files(seed)

    def read(index):
        _rewrite(paths[index], index)
        os.write(2, f"file {index}\n".encode())  # libjpeg's and libpng's messages follow
        image = cv2.imread(
            paths[index], *([cv2.IMREAD_REDUCED_COLOR_2] if index % 13 == 9 else flags)
        )
        return image, cv2.imread(paths[index], flags=0) if index % 13 == 10 else None

    # A decode that has not started is left to the caller, so the threads get some time.
    seen = run_each(len(paths), read, {"paths": paths}, between=lambda step: time.sleep(0.01))
    lines = Path("output").read_text(errors="replace").splitlines()
    return seen, [line.partition("] ")[2] if line.startswith("[") else line for line in lines]


def image_folder(is_damaged=False, **options):
    names = write_pictures([f"data/{i % 3}/{i}.{'jpg' if i % 7 else 'png'}" for i in range(COUNT)])
    picture(1, mode="L").save(names[20])
    picture(1, (3, 3)).save(names[22])  # too small for the C to resize
    dataset = ImageFolder("data", usual())
    if not is_damaged:
        return run(Subset(dataset, range(COUNT - 1)), epochs=2, shuffle=True, **options)
    Path(dataset.samples[20][0]).write_bytes(encoded(picture(0), "jpg")[:900])
    seed_everything()
    batches, seen = iter(torch.utils.data.DataLoader(dataset, 8)), []
    for step in range(COUNT // 8):
        seen.append([attempt(next, batches), generator_states()])
        picture(step).save(dataset.samples[min(step * 8 + 9, COUNT - 1)][0])  # has been read ahead
    return seen


def watched_folder():
    """Each of these is code of the program's, and must get real images and finished tensors."""
    write_pictures([f"data/a/{index}.jpg" for index in range(COUNT)])
    seen = []

    def spy(value):
        seen.append(describe(value))
        return value

    class Own(ImageFolder):
        def __getitem__(self, index):
            return spy(super().__getitem__(index))

    ends_in_spy = usual()
    ends_in_spy.transforms.append(spy)
    return seen, [
        run(Own("data", usual())),
        run(ImageFolder("data", ends_in_spy)),
        run(ImageFolder("data", usual(), loader=lambda path: spy(load(path)))),
        run(ImageFolder("data", usual()), collate_fn=spy),
    ]


class _Spy:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


def patched_folder(name):
    paths = write_pictures([f"data/a/{index}.jpg" for index in range(COUNT)])
    contents, kept = {path: Path(path).read_bytes() for path in paths}, []
    compose, stack = transforms.Compose.__call__, torch.stack
    decoder = Image.core.jpeg_decoder
    patch = {
        "decoder": (Image.core, "jpeg_decoder", lambda *arguments: _Spy(decoder(*arguments))),
        "Compose": (
            transforms.Compose,
            "__call__",
            lambda *pair: kept.append(pair[1]) or compose(*pair),
        ),
        "open": (builtins, "open", lambda path, mode: io.BytesIO(contents[path])),
        "stack": (torch, "stack", lambda *arguments, **options: -stack(*arguments, **options)),
    }[name]
    batches = iter(torch.utils.data.DataLoader(ImageFolder("data", usual()), 8))
    seed_everything()
    seen = [next(batches), next(batches)]
    with mock.patch.object(*patch):
        seen += batches
    return describe([seen, kept])


def pipe_among_the_files():
    """Reading it ahead would take its bytes from the dataset."""
    paths = write_pictures([f"{index}.jpg" for index in range(COUNT)])
    data = Path(paths[20]).read_bytes()
    os.unlink(paths[20])
    os.mkfifo(paths[20])
    pipe = os.open(paths[20], os.O_RDWR)
    os.write(pipe, data)
    return run_each(COUNT, lambda i: os.read(pipe, 1 << 16) == data if i == 20 else load(paths[i]))


def arrays(waits_s):
    paths = [f"{index}.npy" for index in range(COUNT * 2)]
    for index, path in enumerate(paths):
        np.save(path, np.full(9, index))
    stock_open = builtins.open
    seen = run(Calls(len(paths), lambda i: (waits_s and time.sleep(waits_s)) or np.load(paths[i])))
    assert builtins.open is stock_open is io.open
    return seen

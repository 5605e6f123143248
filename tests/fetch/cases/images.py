"""Pillow's calls and torchvision's transforms, on images in memory."""

import copy
import functools
import io
import itertools
import pickle
import random
import sys
import warnings

import numpy as np
import PIL
import torch
import torchvision
from fetch_support import MEAN, STD, attempt, describe, encoded, picture, run_each, usual
from PIL import Image, ImageEnhance
from torch.overrides import TorchFunctionMode
from torchvision import transforms
from torchvision.transforms import InterpolationMode, functional

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from torchvision.transforms import v2

MODES = ["RGB"] * 8 + ["L"] * 3 + ["RGBA", "P", "CMYK", "1", "F", "LA"]


def draw_side(draw):
    return draw.choice([draw.randint(1, 8), draw.randint(9, 90), draw.randint(33, 300)])


def pillow_calls(seed, count):
    def call(index):
        draw = random.Random(f"{seed}/{index}")
        size, mode = (draw_side(draw), draw_side(draw)), draw.choice(MODES)
        image = picture(index, size, mode)
        image.info["note"] = index
        new_size = [draw.choice([side, draw_side(draw), draw_side(draw)]) for side in size]
        alpha = draw.choice([0.0, 1.0, 1, draw.uniform(-1, 3), round(draw.uniform(0, 2), 1)])
        calls = [
            lambda: image.resize(tuple(new_size), draw.choice([2, 3, 2, 3, 0, 1, None, 9])),
            lambda: image.resize(size=new_size, resample=Image.Resampling.BILINEAR),
            lambda: image.resize(new_size, 3, (0, 0, size[0] / 2, size[1])),
            lambda: image.resize(new_size, reducing_gap=1.0),
            lambda: image.resize((0, 5)),
            lambda: Image.blend(
                image, picture(0, draw.choice([size, size, (40, 40)]), mode), alpha
            ),
            lambda: ImageEnhance.Contrast(image).enhance(alpha),
            lambda: [hsv := image.convert("HSV"), hsv.convert("RGB")],
        ]
        return [attempt(each) for each in calls]

    return run_each(count, call)


def every_colour():
    values = np.arange(1 << 24, dtype=np.uint32).tobytes()

    def convert(index):
        before, after = [("RGB", "HSV"), ("HSV", "RGB")][index % 2]
        image = Image.frombytes("RGB", (4096, 4096), values, "raw", "RGBX")
        image = image if index > 1 else image.crop((0, 0, 64, 64))  # the first calls are checked
        return Image.merge(before, image.split()).convert(after)

    return run_each(4, convert)


def draw_geometry(draw, module, spy):
    size = draw.choice([draw.randint(2, 70), (draw.randint(1, 70), draw.randint(2, 70))])
    how = {
        "interpolation": InterpolationMode(draw.choice(["bilinear", "bicubic"] * 3 + ["nearest"])),
        "antialias": draw.random() < 0.9,
    }
    padding = {"padding": draw.choice([None, 4]), "padding_mode": draw.choice(["constant", "edge"])}
    return draw.choice(
        [
            module.RandomResizedCrop(size, **how),
            module.Resize(size, **how),
            module.CenterCrop(size),
            module.RandomCrop(size, pad_if_needed=draw.random() < 0.7, fill=7, **padding),
            module.RandomHorizontalFlip(),
            module.RandomVerticalFlip(),
            draw.choice([module.RandomRotation(20), module.ColorJitter(0.4, 0.4, 0.4, 0.1), spy]),
        ]
    )


def draw_ending(draw, module):
    mean, std = draw.choice([(MEAN, STD), ([0.5], [0.25]), (torch.tensor(MEAN), np.array(STD))])
    if module is v2:
        mean, std = list(map(float, mean)), list(map(float, std))
    normalize = module.Normalize(mean, draw.choice([std] * 9 + [[0.0]]), draw.random() < 0.3)
    endings = [
        [],
        [module.ToTensor()],
        [module.ToTensor(), normalize],
        [module.ToTensor(), normalize, normalize],
        [module.PILToTensor()],
        [module.PILToTensor(), module.ConvertImageDtype(torch.float32), normalize],
        [module.ToTensor(), module.ConvertImageDtype(torch.float16)],
    ]
    if module is v2 and hasattr(v2, "ToImage"):
        endings += [[v2.ToImage(), v2.ToDtype(torch.float32, scale=True), normalize]] * 3
        endings += [[v2.ToImage(), v2.ToDtype(torch.float32), normalize]]
    return draw.choice(endings)


def pipelines(seed, count, version):
    module, spied = {1: transforms, 2: v2}[version], []

    def spy(image):
        spied.append(describe(image))
        return image

    @functools.cache
    def pipeline(number):
        draw = random.Random(f"{seed}/{number}")
        steps = [draw_geometry(draw, module, spy) for _ in range(draw.randint(0, 4))]
        return module.Compose(steps + draw_ending(draw, module) or [spy])

    def call(index):
        draw = random.Random(f"{seed}/{index}")
        image = picture(index, draw.choice([None, None, (draw_side(draw), 3)]), draw.choice(MODES))
        if draw.random() < 0.15:
            image = draw.choice([np.array(image), np.array(image)[::-1], np.array(image)[:, 1:]])
        result = (pipeline(index // 8) if index > 7 else usual())(
            image
        )  # the first finds a shortcut
        return result, result is image, image

    return run_each(count * 8, call), spied


def small_images():
    """CIFAR-10's recipe, and its neighbours."""
    settings = [
        (32, 4, 0),
        (32, 4, 0),
        ((20, 28), 1, 255),
        (36, 4, 0),
        (32, (1, 2), 0),
        (32, 4, (1, 2, 3)),
    ]

    def call(index):
        size, padding, fill = settings[index % len(settings)]
        steps = [
            transforms.RandomCrop(size, padding, fill=fill),
            transforms.RandomHorizontalFlip([0.5, 0.3][index % 5 // 4]),
        ]
        image = picture(index, (32, 32), MODES[index % 13])
        image.info["note"] = index
        if index in (60, 78):  # after the shortcut's first checks
            image.info["transparency"] = 7 if image.mode == "L" else (7, 7, 7)
        return [
            transforms.Compose(each)(image)
            for each in (steps, steps[1:], steps + usual().transforms[2:3])
        ]

    return run_each(120, call)


def resized_crops(seed):
    """Narrow images use up the transform's tries. A damaged one raises only after its draws."""
    ratios = [(3 / 4, 4 / 3)] * 3 + [(1, 1), [2, 5.5], (0.01, 0.02), tuple(np.array([0.7, 1.1]))]
    scales = [(0.08, 1.0)] * 3 + [(1, 1), [0.9, 3], (0, 0.001)]

    def call(index):
        draw = random.Random(f"{seed}/{index}")
        how = InterpolationMode(draw.choice(["bilinear", "bicubic"]))
        size = draw.choice([24, (9, 31)])
        crop = transforms.RandomResizedCrop(size, draw.choice(scales), draw.choice(ratios), how)
        image = picture(index, draw.choice([None, (24, 24), (draw_side(draw), draw_side(draw))]))
        if index % 20 == 19:
            image = Image.open(io.BytesIO(encoded(image, "jpg")[:-20]))
        torch.set_default_dtype(torch.float64 if index % 50 == 48 else torch.float32)
        return transforms.Compose([crop])(image)

    return run_each(400, call)


def draws_that_take_no_generator():
    """As after torch.set_default_tensor_type(torch.cuda.FloatTensor), for one of the CPU's."""
    stock, steps = torch.rand, [transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    torch.rand = lambda *size: stock(*size)
    return run_each(8, lambda index: transforms.Compose(steps)(picture(index, (32, 32))))


def return_type_of_mixed_versions():
    if not hasattr(v2, "ToImage"):
        return []
    steps = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), transforms.Normalize(MEAN, STD)]

    def call(index):
        with torchvision.tv_tensors.set_return_type("TVTensor" if index > 7 else "Tensor"):
            return v2.Compose(steps)(picture(index))

    return run_each(16, call)


def normalised_in_place_or_not():
    """For one channel of an array, v2's first stride tells the two apart."""
    start = (
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
        if hasattr(v2, "ToImage")
        else [v2.ToTensor()]
    )
    return run_each(
        16,
        lambda index: v2.Compose([*start, v2.Normalize([0.5], [0.2], index > 7)])(
            np.array(picture(index, mode="L"))
        ),
    )


def to_tensor_alone():
    calls = transforms.ToTensor(), lambda image: functional.to_tensor(np.array(image))
    return run_each(32, lambda index: calls[index % 2](picture(index, mode=MODES[5 + index % 5])))


def fits_only_later():
    """Twenty short epochs; the first three make no call that a shortcut fits."""
    calls = itertools.count()
    return run_each(
        8, lambda index: index if next(calls) < 3 * 8 else usual(40)(picture(index)), epochs=20
    )


def timm_transforms():
    from timm.data import create_transform

    made = [
        create_transform(48, is_training=True, color_jitter=0.4),
        create_transform(48, is_training=True, auto_augment="rand-m9", re_prob=0.5),
        create_transform(48, is_training=True, use_prefetcher=True, interpolation="random"),
        create_transform(48, interpolation="bicubic"),
    ]
    return run_each(96, lambda index: made[index % 4](picture(index)))


class Inverting(transforms.Normalize):
    def forward(self, tensor):
        return -super().forward(tensor)


class Logging(TorchFunctionMode):
    def __init__(self, seen):
        super().__init__()
        self.seen = seen

    def __torch_function__(self, function, types, arguments=(), options=None):
        self.seen.append(getattr(function, "__name__", ""))
        return function(*arguments, **(options or {}))


def changes_in_mid_run():
    """Each change is made inside a fetch, lasts for some samples, and is undone."""
    compose, seen = usual(40), []
    crop, flip, _, normalize = steps = compose.transforms

    def replace(owner, name, value):
        before = vars(owner).get(name, replace)
        setattr(owner, name, value)
        return lambda: delattr(owner, name) if before is replace else setattr(owner, name, before)

    def watch(owner, name):
        stock = getattr(owner, name)

        @functools.wraps(stock)
        def watched(*arguments, **options):
            seen.append([name, [type(each).__name__ for each in arguments]])
            return stock(*arguments, **options)

        return replace(owner, name, watched)

    def set_item(items, index, value):
        before, items[index] = items[index], value
        return lambda: items.__setitem__(index, before)

    def hook(module, inputs, *output):
        seen.append(describe(inputs))

    def set_default_dtype():
        torch.set_default_dtype(torch.float64)
        return lambda: torch.set_default_dtype(torch.float32)

    def enter(mode):
        mode.__enter__()
        return lambda: mode.__exit__(None, None, None)

    def change_the_next(image):
        normalize.std = [random.random()] * 3
        warnings.warn("from a transform", stacklevel=2)
        return image

    changes = [
        lambda: set_item(normalize.mean, 1, 0.9),
        lambda: replace(crop, "size", (31, 57)),
        lambda: replace(crop, "interpolation", InterpolationMode.BICUBIC),
        lambda: set_item(steps, 3, Inverting(MEAN, STD)),
        lambda: replace(normalize, "forward", torch.neg),
        lambda: normalize.register_forward_hook(hook).remove,
        lambda: flip.register_forward_pre_hook(hook).remove,
        lambda: torch.nn.modules.module.register_module_forward_hook(hook).remove,
        lambda: watch(functional, "normalize"),
        lambda: watch(functional, "to_tensor"),
        lambda: watch(functional.F_pil, "crop"),
        lambda: watch(Image.Image, "resize"),
        lambda: watch(Image.Image, "crop"),
        lambda: watch(transforms.Normalize, "forward"),
        lambda: watch(transforms.Compose, "__call__"),
        lambda: replace(Image, "MAX_IMAGE_PIXELS", 1500),
        set_default_dtype,
        lambda: enter(Logging(seen)),
        lambda: set_item(steps, 1, change_the_next),
    ]
    undo = []

    def call(index):
        if index % 16 == 5:
            undo.append(changes[index // 16]())
        elif index % 16 == 11:  # in the next fetch
            undo.pop()()
        return compose(picture(index))

    return run_each(16 * len(changes), call), seen


def libraries_look_as_they_do():
    """Inside a fetch, and afterwards for what the fetch has kept."""
    compose, kept = usual(40), {}

    def look():
        owners = (Image.Image, "resize"), (Image, "blend"), (functional, "to_tensor")
        functions = [open, *(getattr(*each) for each in owners)]
        holder = type("Holder", (), {"opener": open})()
        with holder.opener(__file__) as file:
            line = file.readline()
        scripted = torch.jit.script(
            torch.nn.Sequential(transforms.CenterCrop(4), compose.transforms[3])
        )
        return [
            [(each.__name__, each.__module__, each.__doc__) for each in functions],
            [pickle.loads(pickle.dumps(each)).__name__ for each in functions],
            [line, repr(open), repr(copy.deepcopy(compose)), len(pickle.dumps(compose))],
            [scripted(torch.ones(3, 8, 8)), compose(picture(0)), sorted(vars(compose))],
        ]

    def call(index):
        kept.setdefault("functions", [open, functional.to_tensor, Image.blend])
        kept.setdefault("resize", Image.Image.resize)
        return look() if index == 3 else compose(picture(index))

    def identities():
        owners = Image, Image.Image, functional, transforms.Compose
        return [{key: id(value) for key, value in vars(each).items()} for each in owners]

    before, seen, after = identities(), run_each(8, call), identities()
    changed = [key for old, new in zip(before, after) for key in old if old[key] != new[key]]
    assert not {"resize", "convert", "blend", "to_tensor", "__call__"} & {*changed}
    assert pickle.loads(pickle.dumps(kept["functions"])) == [
        open,
        functional.to_tensor,
        Image.blend,
    ]
    return seen, describe(kept["resize"](picture(1), (50, 50)))


def kept_functions():
    """In two epochs of four, as when a dataset is given them, and then pickles itself."""
    places = [(functional, "to_tensor"), (Image.Image, "convert"), (Image, "blend")]
    places += [(sys.modules["cv2"], "imread")] if "cv2" in sys.modules else []
    kept, compose = [], transforms.Compose([transforms.Resize(30)])

    def look(index):
        are_same = [each is getattr(*place) for each, place in zip(kept, places)]
        tensors = compose(picture(index)), functional.to_tensor(picture(index))
        return tensors, are_same, pickle.dumps(kept)

    seen = []
    for keeps in (True, False, True, False):
        kept[:] = [getattr(*place) for place in places if keeps]
        seen.append(run_each(8, look))
    return seen


def compiled_transform():
    compose = transforms.Compose([transforms.Normalize(MEAN, STD).forward, torch.abs])
    doubled = transforms.Compose([torch.abs, torch.neg])
    compiled = torch.compile(lambda tensor: doubled(tensor), backend="eager", fullgraph=True)
    return run_each(8, lambda index: compiled(compose(usual(20)(picture(index)))))


def unknown_version(name):
    {"PIL": PIL, "torchvision": torchvision}[name].__version__ = "99.1.0"
    return run_each(16, lambda index: usual(40)(picture(index)))


def another_pillow():
    """As Pillow-SIMD, whose C gives other bytes."""
    stock = Image.core.blend
    Image.core.blend = lambda first, second, alpha: stock(first, second, alpha + 0.01)
    return run_each(16, lambda index: ImageEnhance.Color(picture(index)).enhance(0.7))

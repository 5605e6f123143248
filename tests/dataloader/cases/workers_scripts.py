"""Scripts as people write them, with the libraries that they use. Each returns what it loaded."""

import importlib
import importlib.util
from pathlib import Path

import accelerate
import lightning
import numpy as np
import torch
import transformers
from case_support import seed_everything
from PIL import Image
from torch.utils import data
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

SIZE, BATCH, EPOCHS = 32, 4, 2
MEAN = [0.5] * 3


def write_images():
    paths = [Path(f"images/{index % 2}/{index}.jpg") for index in range(SIZE)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.randint(256, size=(24, 30, 3), dtype=np.uint8)).save(path)
    return list(map(str, paths))


def augmentation():
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(16),
            transforms.RandomHorizontalFlip(),
            transforms.RandAugment(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, MEAN),
        ]
    )


class Cifar(data.Dataset):
    def __init__(self):
        self.data = np.random.randint(256, size=(SIZE, 32, 32, 3), dtype=np.uint8)
        self.targets, self.transform = [0, 1] * (SIZE // 2), augmentation()

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return self.transform(Image.fromarray(self.data[index])), self.targets[index]


class Table(data.Dataset):
    def __init__(self):
        columns = {"path": write_images(), "label": range(SIZE)}
        self.frame = importlib.import_module("pandas").DataFrame(columns)
        self.labels = self.frame.set_index("path").label

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, index):
        row = self.frame.iloc[index]
        image = np.array(Image.open(self.frame.loc[index, "path"]))
        return image, self.labels[row.path], self.frame["label"][index]


def loop(loader):
    return sum(1 for _ in range(EPOCHS) for _ in loader)


def torchvision_datasets():
    write_images()
    new = [v2.ToImage(), v2.RandomResizedCrop(16), v2.ToDtype(torch.float32, scale=True)]
    mix = v2.MixUp(num_classes=2)
    first, second = data.random_split(Cifar(), [16, 16])
    joined = data.ConcatDataset([first, data.Subset(second, np.arange(16))])
    loaders = [
        data.DataLoader(ImageFolder("images", augmentation()), BATCH, shuffle=True),
        data.DataLoader(
            ImageFolder("images", v2.Compose(new)),
            BATCH,
            collate_fn=lambda samples: mix(*data.default_collate(samples)),
        ),
        data.DataLoader(Cifar(), BATCH, shuffle=True, num_workers=2),
        data.DataLoader(joined, BATCH, shuffle=True),
    ]
    return sum(map(loop, loaders))


def pandas_table():
    return loop(data.DataLoader(Table(), BATCH, shuffle=True))


def accelerated():
    return loop(accelerate.Accelerator().prepare(data.DataLoader(Cifar(), BATCH, shuffle=True)))


TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}


def train(model, dataset, collator=None, **settings):
    arguments = transformers.TrainingArguments(
        "trainer",
        num_train_epochs=EPOCHS,
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=BATCH,
        eval_strategy="epoch",
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **settings,
    )
    datasets = {"train_dataset": dataset, "eval_dataset": dataset}
    trainer = transformers.Trainer(model, arguments, data_collator=collator, **datasets)
    return trainer.train().training_loss


def vit():
    seed_everything()
    config = transformers.ViTConfig(image_size=16, patch_size=8, **TINY)
    return transformers.ViTForImageClassification(config)


class Processed(data.Dataset):
    def __init__(self):
        self.paths = write_images()
        self.processor = transformers.ViTImageProcessor(size={"height": 16, "width": 16})

    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        pixels = self.processor(Image.open(self.paths[index]), return_tensors="pt").pixel_values
        return {"pixel_values": pixels[0], "labels": index % 2, "unused": index}


def trainer_with_image_processor():
    return train(vit(), Processed())


class Texts(data.Dataset):
    def __init__(self, tokenizer):
        self.tokenizer = tokenizer

    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        tokens = self.tokenizer("a b " * (index % 7 + 1), truncation=True, max_length=10)
        return {**tokens, "labels": index % 2}


def trainer_with_tokenizer():
    seed_everything()
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b"]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    config = transformers.BertConfig(vocab_size=len(words), **TINY)
    model = transformers.BertForSequenceClassification(config)
    return train(model, Texts(tokenizer), transformers.DataCollatorWithPadding(tokenizer))


def trainer_with_set_transform():
    def prepare(rows):
        return {"pixel_values": list(map(augment, rows["image"])), "labels": rows["label"]}

    datasets, augment = importlib.import_module("datasets"), augmentation()
    table = datasets.Dataset.from_dict({"image": write_images(), "label": [0, 1] * (SIZE // 2)})
    table = table.cast_column("image", datasets.Image()).shuffle(seed=0)
    table.set_transform(prepare)
    return train(vit(), table, remove_unused_columns=False)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.scale = torch.nn.Linear(3 * 16 * 16, 2), 2

    def training_step(self, batch, number):
        return torch.nn.functional.cross_entropy(self.layer(batch[0].flatten(1)), batch[1])

    def validation_step(self, batch, number):
        self.log("loss", self.training_step(batch, number))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

    def collate(self, samples):
        images, labels = data.default_collate(samples)
        return images * self.scale, labels

    def train_dataloader(self):
        return data.DataLoader(Cifar(), BATCH, shuffle=True, collate_fn=self.collate)

    def val_dataloader(self):
        return data.DataLoader(Cifar(), BATCH, num_workers=2, persistent_workers=True)


def lightning_with_validation():
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=EPOCHS, **quiet)
    trainer.fit(Classifier())
    return trainer.global_step


def with_package(package, case):
    return globals()[case]() if importlib.util.find_spec(package) else None

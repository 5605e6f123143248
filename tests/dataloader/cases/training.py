"""A small model on randomly augmented images. Each case returns every batch, loss and weight."""

import torch
from case_support import describe, seed_everything
from settings import Augmented
from torch.utils.data import DataLoader


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Conv2d(3, 4, 5, stride=4),
            torch.nn.Dropout(0.2),
            torch.nn.Flatten(),
            torch.nn.Linear(4 * 11 * 11, 48),
        )
        self.steps = []

    def forward(self, image, labels, **_):
        loss = torch.nn.functional.cross_entropy(self.layers(image / 50), labels)
        self.steps.append([describe([image, labels]), loss.item().hex()])
        return {"loss": loss}

    def history(self):
        return {"steps": self.steps, "weights": describe(self.state_dict())}


def plain_loop():
    seed_everything()
    model = Model()
    loader = DataLoader(Augmented(), 4, shuffle=True, num_workers=2)
    for _ in range(2):
        for batch in loader:
            model.zero_grad()
            model(batch["image"], batch["label"])["loss"].backward()
            for weight in model.parameters():  # torch.optim would take seconds to load
                weight.data -= 0.01 * weight.grad
    return model.history()


def under_the_trainer():
    from transformers import Trainer, TrainingArguments

    seed_everything()
    model = Model()
    arguments = TrainingArguments(
        "out",
        use_cpu=True,
        num_train_epochs=2,
        per_device_train_batch_size=4,
        dataloader_num_workers=2,
        save_strategy="no",
        report_to=[],
    )
    Trainer(model, arguments, train_dataset=Augmented()).train()
    return model.history()


def under_lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Model()

        def training_step(self, batch, index):
            return self.model(batch["image"], batch["label"])["loss"]

        validation_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    seed_everything()
    module = Module()
    trainer = lightning.Trainer(
        accelerator="cpu", max_epochs=2, logger=False, enable_checkpointing=False
    )
    training = DataLoader(Augmented(), 4, shuffle=True, num_workers=2, persistent_workers=True)
    trainer.fit(module, training, DataLoader(Augmented(), 8, num_workers=1))
    return module.model.history()

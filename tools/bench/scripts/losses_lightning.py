"""The batches and losses under Lightning, to be compared with stock's."""

from harness.trial import Trial
from torch.utils.data import DataLoader

from .parts import exact, lightning_fit, plain


def main(trial: Trial) -> None:
    dataset, batch = exact.start(trial), exact.batch_size(trial)
    module = lightning_fit.Supervised(plain.resnet(trial, 18))
    loader = DataLoader(dataset, batch, shuffle=True, num_workers=exact.WORKERS, pin_memory=True)
    trainer = lightning_fit.trainer(
        trial, lambda pair, loss: trial.keep(*pair, loss), max_epochs=exact.EPOCHS
    )
    trial.ready()
    trainer.fit(module, loader)
    trial.finish(trial.digests())

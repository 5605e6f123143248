"""The `pinned` script on torchdata's loader, which can resume in mid-epoch."""

from harness.trial import Trial
from torchdata.stateful_dataloader import StatefulDataLoader

from . import from_memory


def main(trial: Trial) -> None:
    from_memory.main(trial, kind=StatefulDataLoader)

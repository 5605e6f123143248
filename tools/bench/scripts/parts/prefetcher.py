"""The last step of the hand-tuned recipe."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from harness.trial import Trial
from torch.utils._pytree import tree_leaves, tree_map


class Prefetcher:
    """Uploads the loader's next pinned batch on a second stream while this one computes."""

    def __init__(self, trial: Trial, loader: Any) -> None:
        self.trial = trial
        self.loader = loader
        self.stream = trial.cuda.Stream()

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        cuda, device = self.trial.cuda, self.trial.device
        ready = None
        for batch in self.loader:
            with cuda.stream(self.stream):
                coming = tree_map(lambda part: part.to(device, non_blocking=True), batch)
            if ready is not None:
                yield ready
            cuda.current_stream().wait_stream(self.stream)
            for part in () if self.trial.dry else tree_leaves(coming):
                part.record_stream(cuda.current_stream())
            ready = coming
        if ready is not None:
            yield ready

"""What a child is asked to do, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Variant:
    name: str
    library: Path | None = None
    feed: str = "plain"  # or "tuned", or "gpu"
    tuned_workers: int | None = None
    cores: int = 0
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def added_workers(self) -> str | None:
        """None unless feedshim is told to change the count of workers."""
        setting = self.variables.get("FEEDSHIM_LOADER_WORKERS", "off")
        return None if setting == "off" else setting


@dataclass(frozen=True)
class Budget:
    warm_up_s: float  # after the batches that the workers prefetch
    settle_s: float  # after the first batch, for `auto` to find its count
    timed_s: float


@dataclass(frozen=True)
class Job:
    row: str
    variant: Variant
    budget: Budget
    dry: bool
    folder: Path  # this job's own
    data: Path  # generated files, shared by all jobs

    @property
    def report(self) -> Path:
        return self.folder / "report.json"

    @property
    def log(self) -> Path:
        return self.folder / "output.log"


@dataclass(frozen=True)
class Steps:
    ends: list[float]  # when each step ended on the GPU, in seconds since the script went ahead
    warm: int  # the index of the last step of the warm-up
    period: int  # the steps in an epoch, if whole epochs are to be timed; else 0
    workers: int  # as the script wrote it

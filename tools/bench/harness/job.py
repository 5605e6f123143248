"""What a child is asked to do, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Script:
    module: str  # in scripts/
    function: str = "main"
    arguments: dict[str, Any] = field(default_factory=dict)  # beside the trial
    needs: str = ""  # a package beyond PyTorch, which other scripts should not have loaded
    size: str = ""  # or "small", "usual" or "large"

    @property
    def parents_module(self) -> str:
        """Importing PyG starts CUDA, which a process that forks must not: each child imports it."""
        return "parts.plain" if self.needs == "torch_geometric" else self.module


@dataclass(frozen=True)
class Variant:
    name: str
    library: Path | None = None
    through_command: bool = False  # `feedshim run` preloads the library
    feed: str = "plain"  # or one of variants.FEEDS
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
    script: Script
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
    period: int = 0  # the steps in an epoch, if whole epochs are to be timed
    workers: int = 0  # as the script wrote it
    cpu_s: float = 0  # for each timed step, of all the process's threads but not of its workers

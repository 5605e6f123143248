"""For each kind of advice, a script that has the problem, and how it follows the advice."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Callable

from harness.job import Variant

PLANTED = "advised.planted"

Follow = Callable[[Variant, str], Variant]


def edit_script(variant: Variant, _: str) -> Variant:
    return replace(variant, feed="tuned")


def take_numbers(variant: Variant, advice: str) -> Variant:
    if workers := re.search(r"num_workers=(\d+)", advice):
        variant = replace(variant, tuned_workers=int(workers[1]))
    if cores := re.search(r"(\d+) free cores", advice):
        variant = replace(variant, cores=int(cores[1]))
    return variant


def take_option(variant: Variant, advice: str) -> Variant:
    """An option that the advice gives no value goes back to its default."""
    named = dict(re.findall(r"(FEEDSHIM_\w+)=?(\w*)", advice))
    return replace(variant, variables=variant.variables | named)


@dataclass(frozen=True)
class Row:
    action: str | None  # the first advice that is expected; None: there may be none
    follow: Follow
    script: str = PLANTED
    variables: dict[str, str] = field(default_factory=dict)
    cores: int = 0
    seconds: float = 0.6
    checks_saving: bool = False  # also runs with FEEDSHIM_MODE=off


def planted(loop: str, **options: str) -> dict[str, str]:
    return {"PLANTED": loop} | {f"FEEDSHIM_{name}": value for name, value in options.items()}


ROWS = {
    "no-workers": Row("add_workers", take_numbers, "jpeg-0", seconds=2),
    "few-workers": Row("add_workers", take_numbers, "cifar", seconds=1),
    "large-batches": Row("add_workers", take_numbers, "volumes", seconds=2),
    "storage": Row("add_workers", take_numbers, variables=planted("storage")),
    "no-core": Row("add_cores", take_numbers, variables=planted("cores"), cores=2, seconds=1),
    "restarts": Row("keep_workers", edit_script, "short-epochs", seconds=1.5),
    "pinning": Row("set_mode_on", take_option, "pinned", {"FEEDSHIM_LOADER": "observe"}, seconds=1),
    "item": Row("remove_syncs", edit_script, variables=planted("item")),
    "garbage": Row("freeze_heap", edit_script, variables=planted("garbage"), seconds=1),
    "allocation": Row("reuse_allocations", edit_script, variables=planted("allocation")),
    "one-stream": Row("overlap_copies", edit_script, variables=planted("pinned_uploads")),
    "no-device-pool": Row(
        "raise_device_pool_size", take_option, variables=planted("uploads", DEVICE_POOL_SIZE="0")
    ),
    "uploads": Row(None, edit_script, variables=planted("uploads"), checks_saving=True),
    "offload": Row(None, edit_script, variables=planted("offload"), checks_saving=True),
    "model-loading": Row(None, edit_script, variables=planted("model_loading"), checks_saving=True),
    "round-trip": Row(None, edit_script, variables=planted("round_trip"), checks_saving=True),
    "hand-tuned": Row(None, edit_script, variables=planted("hand_tuned"), seconds=17),
}

"""For each kind of advice, a script that has the problem, and how it follows the advice."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Callable

from harness.job import Script, Variant
from rows import ROWS as SCRIPTS

Follow = Callable[[Variant, str], Variant]


def edit_script(variant: Variant, _: str) -> Variant:
    return replace(variant, feed="tuned")


def keep_workers(variant: Variant, _: str) -> Variant:
    return replace(variant, feed="persistent")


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
    action: str | None  # the first advice that is expected; None: only a prediction is followed
    follow: Follow
    script: Script
    variables: dict[str, str] = field(default_factory=dict)
    cores: int = 0
    seconds: float = 0.6
    checks_saving: bool = False  # also runs with FEEDSHIM_MODE=off


def planted(loop: str, needs: str = "") -> Script:
    return Script("advised.planted", arguments={"loop": loop}, needs=needs)


def edited(action: str, module: str, loop: str, seconds: float = 0.7) -> Row:
    script = Script(f"advised.{module}", arguments={"loop": loop})
    return Row(action, edit_script, script, seconds=seconds)


# With its shortcuts, feedshim leaves these fetches too little for the advice to gain.
STOCK_FETCH = {"FEEDSHIM_FETCH": "off"}

ROWS = {
    "no-workers": Row(
        "add_workers", take_numbers, SCRIPTS["jpeg-0"].script, STOCK_FETCH, seconds=2
    ),
    "few-workers": Row(
        "add_workers", take_numbers, SCRIPTS["cifar"].script, STOCK_FETCH, seconds=1
    ),
    "large-batches": Row("add_workers", take_numbers, SCRIPTS["volumes"].script, seconds=2),
    "storage": Row("add_workers", take_numbers, planted("storage")),
    "no-core": Row("add_cores", take_numbers, planted("cores"), cores=2, seconds=1),
    "restarts": Row("keep_workers", keep_workers, SCRIPTS["short-epochs"].script, seconds=1.5),
    "pinning": Row(
        "set_mode_on",
        take_option,
        SCRIPTS["pinned"].script,
        {"FEEDSHIM_LOADER": "observe"},
        seconds=1,
    ),
    "item": Row("remove_syncs", edit_script, planted("item")),
    "garbage": Row("freeze_heap", edit_script, planted("garbage"), seconds=1),
    "allocation": Row("reuse_allocations", edit_script, planted("allocation")),
    "one-stream": Row("overlap_copies", edit_script, planted("pinned_uploads")),
    "no-device-pool": Row(
        "raise_device_pool_size",
        take_option,
        planted("uploads"),
        {"FEEDSHIM_DEVICE_POOL_SIZE": "0"},
    ),
    "loop-launches": edited("launch_less", "loops", "launches"),
    "loop-cpu-work": edited("move_cpu_work", "loops", "cpu_work"),
    "loop-conversion": edited("move_cpu_work", "loops", "conversion"),
    "loop-waits": edited("hide_wait", "loops", "waits"),
    "loop-offload": edited("copy_less", "loops", "offload"),
    "loop-loading": edited("load_faster", "loops", "loading", 1.5),
    "loop-checkpoints": edited("save_less", "loops", "checkpoints"),
    "loop-recompiling": edited("compile_less", "loops", "recompiling", 1.2),
    "loop-gil": edited("free_gil", "loops", "gil", 1.2),
    "loop-ranks": Row(
        "balance_ranks",
        edit_script,
        Script("advised.loops", "ranks"),
        {"RANK": "0", "WORLD_SIZE": "2"},
    ),
    "loader-table": replace(edited("speed_up_fetch", "loaders", "table"), variables=STOCK_FETCH),
    "loader-sampler": edited("speed_up_sampler", "loaders", "sampler", 1.2),
    "loader-iterators": edited("keep_iterator", "loaders", "new_iterators", 2),
    "loader-needless": replace(
        edited("remove_workers", "loaders", "needless_workers"), follow=take_numbers
    ),
    "loader-shards": edited("add_shards", "loaders", "one_shard"),
    "loader-outliers": edited("skip_slow_batches", "loaders", "slow_samples", 1),
    "loader-numpy": edited("return_tensors", "loaders", "numpy_batches"),
    "loader-tensors": edited("shrink_batches", "loaders", "many_tensors"),
    "loader-epochs": edited("lengthen_epochs", "loaders", "short_epochs"),
    "uploads": Row(None, edit_script, planted("uploads"), checks_saving=True),
    "offload": Row(None, edit_script, planted("offload"), checks_saving=True),
    "model-loading": Row(None, edit_script, planted("model_loading"), checks_saving=True),
    "round-trip": Row(None, edit_script, planted("round_trip", "cupy"), checks_saving=True),
    "hand-tuned": Row(None, edit_script, planted("hand_tuned"), seconds=17),
}

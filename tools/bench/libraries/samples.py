"""Times an action a few times, and checks each result outside the clock."""

from __future__ import annotations

import time
from typing import Any, Callable, TypeVar

Result = TypeVar("Result")
Samples = dict[str, Any]


def sample(
    action: Callable[[], Result],
    check: Callable[[Result], bool],
    count: int,
    tidy: Callable[[], object] = lambda: None,
) -> Samples:
    """`action` must wait for the GPU. Its result is dropped only after the clock has stopped,
    and then `tidy` runs."""
    seconds, cpu_s, right = [], 0.0, True
    for _ in range(count):
        cpu, start = time.process_time(), time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - start)
        cpu_s += time.process_time() - cpu
        right &= check(result)
        del result
        tidy()
    return {"seconds": seconds, "cpu_s": cpu_s / count, "right": right}

"""Runs the benchmark's loops under torch.profiler, and prints when their kernels ran."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import torch
from loops import WORKLOADS

WARM_UP = 20
STEPS = 110


def kernel_times(name: str) -> list[tuple[float, float]]:
    """Start and end of each kernel, in seconds of the wall clock."""
    workload = WORKLOADS[name]()
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    for step, batch in enumerate(workload.batches("plain", WARM_UP + STEPS)):
        if step == WARM_UP:
            profiler.start()
        workload.step(*batch)
    torch.cuda.synchronize()
    profiler.stop()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(path))
        trace = json.loads(path.read_text())
    base = trace.get("baseTimeNanoseconds", 0) / 1e9
    return sorted(
        (base + event["ts"] / 1e6, base + (event["ts"] + event["dur"]) / 1e6)
        for event in trace["traceEvents"]
        if event.get("cat") == "kernel"
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({name: kernel_times(name) for name in sys.argv[2:]}))

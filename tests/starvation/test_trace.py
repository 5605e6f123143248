"""The Chrome trace, and that nothing grows with the length of a run."""

import json
import subprocess
import time

import pytest
from starvation_support import MIB

TINY_STEPS = {"kernel_us": 0, "upload": 64, "download": 4}
FULL_SPEED = {"FAKECUDA_PAGEABLE_GBPS": None, "FAKECUDA_PINNED_GBPS": None}


@pytest.mark.both
@pytest.mark.sanitize
def test_trace_has_copies_waits_and_gaps(loop, tmp_path):
    path = tmp_path / "trace.json"
    run = loop({"FEEDSHIM_TRACE": path}, steps=15, upload=MIB, download=8, sleep_us=60_000)
    trace = json.loads(path.read_text())
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    copies = [event["args"]["bytes"] for event in spans if event["cat"] == "copy"]
    gaps = [event for event in spans if event["name"] == "idle: host waiting"]
    assert copies == [MIB] + [MIB, 8] * 15
    assert sum(event["cat"] == "wait" for event in spans) == 16
    assert sum(gap["dur"] for gap in gaps) / 1e6 > 0.7 * run.truth["slept_s"]
    assert trace["otherData"]["dropped_events"] == 0
    assert {event["pid"] for event in trace["traceEvents"]} == {run.report["pid"]}
    # A viewer drops spans that overlap on one track.
    for track in {event["tid"] for event in spans}:
        times = sorted((event["ts"], event["dur"]) for event in spans if event["tid"] == track)
        assert all(ts + dur <= later + 0.01 for (ts, dur), (later, _) in zip(times, times[1:]))


def test_trace_is_capped(loop, tmp_path):
    path = tmp_path / "trace.json"
    run = loop(FULL_SPEED | {"FEEDSHIM_TRACE": path}, steps=20_000, **TINY_STEPS)
    trace = json.loads(path.read_text())
    calls = sum(event["ph"] == "X" and event["cat"] != "idle" for event in trace["traceEvents"])
    made = [run.report[key]["count"] for key in ("uploads", "downloads", "sync")]
    assert trace["otherData"]["dropped_events"] > 0
    assert calls + trace["otherData"]["dropped_events"] == sum(made) + 1  # and one allocation
    assert path.stat().st_size < 10 * MIB


def test_memory_and_report_do_not_grow(build, environment, tmp_path):
    def peak_and_size(steps):
        path = tmp_path / f"{steps}.json"
        plan = [f"{name}={value}" for name, value in TINY_STEPS.items()]
        with subprocess.Popen(
            [build / "starvation/loop", f"steps={steps}", "allocate=256", *plan],
            env=environment(env={"FEEDSHIM_JSON": path, "FEEDSHIM_REPORT": "none"}),
            stdout=subprocess.DEVNULL,
        ) as job:
            # The child's own high-water mark: getrusage's starts from this process's size.
            peak_kib = 0
            while job.poll() is None:
                with open(f"/proc/{job.pid}/status") as status:
                    marks = [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
                peak_kib = max([peak_kib, *marks])
                time.sleep(0.005)
        assert json.loads(path.read_text())["launches"] == steps
        return peak_kib, path.stat().st_size

    (short_kib, _), (long_kib, long_bytes) = peak_and_size(10_000), peak_and_size(100_000)
    assert long_kib - short_kib < 1024
    assert long_bytes < 32_768

"""The report against torch.profiler, and the lines that it names in the PyTorch example."""

import json
import sys

import pytest
from starvation_support import PROGRAMS, lines_with

pytestmark = pytest.mark.gpu_only

ROOT = PROGRAMS.parents[2]
EXAMPLE = ROOT / "examples/train_from_memory.py"


def covered(intervals, start, end):
    total, reached = 0.0, start
    for begin, finish in intervals:
        total += max(0.0, min(finish, end) - max(begin, reached))
        reached = max(reached, min(finish, end))
    return total


def idle_shares(report, kernels):
    """Ours and the profiler's, over the timeline's bins that lie within the profiled steps."""
    origin = report["started_unix_ms"] / 1000 + report["startup_s"]
    width = report["timeline"]["bin_s"]
    first = int((kernels[0][0] - origin) / width) + 1
    last = int((kernels[-1][1] - origin) / width)
    assert 0 < first < last - 1, f"kernels {kernels[0]} to {kernels[-1]}, window from {origin}"
    length = (last - first) * width
    idle = sum(sum(bins[first:last]) for bins in report["timeline"]["idle_s"].values())
    return idle / length, 1 - covered(
        kernels, origin + first * width, origin + last * width
    ) / length


@pytest.mark.parametrize("mode", ["on", "observe"])
def test_idle_share_agrees_with_the_profiler(measure, tmp_path, mode):
    path = tmp_path / "kernels.json"
    run = measure(
        [sys.executable, PROGRAMS / "profiled.py", path, "slices", "loader"],
        {"FEEDSHIM_MODE": mode},
        timeout=150,
    )
    shares = {
        name: idle_shares(run.report, kernels)
        for name, kernels in json.loads(path.read_text()).items()
    }
    for name, (ours, profilers) in shares.items():
        print(f"FIGURE {name}, mode {mode}: idle share {ours:.3f}, torch.profiler {profilers:.3f}")
    assert all(abs(ours - profilers) <= 0.1 for ours, profilers in shares.values())


@pytest.mark.parametrize(
    ("mode", "arguments", "line"),
    [
        ("on", ["--steps=80", "--delay-ms=4"], "for images, labels in loader"),
        ("observe", ["--steps=250", "--no-pin-memory"], 'images.to("cuda")'),
    ],
)
def test_example_line_is_named(measure, mode, arguments, line):
    run = measure([sys.executable, EXAMPLE, *arguments], {"FEEDSHIM_MODE": mode}, timeout=100)
    print(*run.report["sites"], sep="\n")
    where = run.top_site()["where"]
    assert where in lines_with(EXAMPLE, line)
    assert where.rsplit("/", 1)[1] in run.text

"""What preloading costs pure Python, whose every memcpy goes through the library.

Where a process's code and heap happen to lie changes its speed by more than that cost. So many
processes are timed in pairs, one with the library and one without, which take turns on a CPU.
"""

from __future__ import annotations

import argparse
import ctypes
import difflib
import os
import pprint
import statistics
import subprocess
import sys
import textwrap
import timeit
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from subprocess import PIPE

TURNS = 16
PINNED_BYTES = 16 << 20


def workload() -> None:
    """Text, containers and arithmetic, in parts of the standard library that are all Python."""
    records = [{"name": f"item {n}", "tags": [str(n * n)] * 3, "size": n} for n in range(150)]
    lines = textwrap.wrap(pprint.pformat(records), 60)
    list(difflib.unified_diff(lines, sorted(lines)))
    sum(Fraction(1, n) for n in range(1, 400))


def start_cuda() -> None:
    """With a large pinned buffer, since that switches the sharing of large copies on."""
    cuda, context, buffer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    if error := (
        cuda.cuInit(0)
        or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or cuda.cuCtxSetCurrent(context)
        or cuda.cuMemHostAlloc(ctypes.byref(buffer), ctypes.c_size_t(PINNED_BYTES), 0)
    ):
        sys.exit(f"CUDA did not start: error {error}")


def start_child(library: str, cpu: int, with_cuda: bool) -> subprocess.Popen[str]:
    command = [sys.executable, __file__, f"--child-on={cpu}", *(["--cuda"] if with_cuda else [])]
    variables = os.environ | {
        "LD_PRELOAD": library,
        "PYTHONHASHSEED": "0",
        "FEEDSHIM_REPORT": "none",
    }
    return subprocess.Popen(command, env=variables, stdin=PIPE, stdout=PIPE, text=True)


def take_turn(child: subprocess.Popen[str]) -> float:
    assert child.stdin and child.stdout
    print(file=child.stdin, flush=True)
    return float(child.stdout.readline())


def cost_in_pair(cpu: int, library: str, with_cuda: bool) -> float:
    with start_child("", cpu, with_cuda) as stock, start_child(library, cpu, with_cuda) as loaded:
        turns = [(take_turn(stock), take_turn(loaded)) for _ in range(TURNS)]
    # The first turn finds the heap and the bytecode cold.
    return statistics.median(ours / theirs - 1 for theirs, ours in turns[1:])


def costs_on(cpu: int, library: str, pairs: int, with_cuda: bool) -> list[float]:
    return [cost_in_pair(cpu, library, with_cuda) for _ in range(pairs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--pairs", type=int, default=30, help="for each CPU, at least 2 (30)")
    parser.add_argument("--cuda", action="store_true", help="each process starts CUDA first")
    parser.add_argument("--child-on", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child_on is not None:
        if options.cuda:
            start_cuda()
        os.sched_setaffinity(0, {options.child_on})
        for _ in sys.stdin:
            print(timeit.timeit(workload, number=1), flush=True)
        return
    library = options.build.resolve() / "libfeedshim.so"
    if not library.is_file():
        parser.error(f"{library} is not a file")
    if options.pairs < 2:
        parser.error("--pairs must be at least 2")
    cpus = os.sched_getaffinity(0)
    with ThreadPoolExecutor(len(cpus)) as pool:
        runs = pool.map(lambda cpu: costs_on(cpu, str(library), options.pairs, options.cuda), cpus)
        costs = [cost for run in runs for cost in run]
    # The quartiles give the median's error, and a few disturbed pairs do not move them.
    low, median, high = statistics.quantiles(costs)
    error = 0.93 * (high - low) / len(costs) ** 0.5
    print(f"cost {median:+.2%}, standard error {error:.2%}, from {len(costs)} pairs")


if __name__ == "__main__":
    main()

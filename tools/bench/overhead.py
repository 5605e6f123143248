"""What measuring costs a launch-bound PyTorch step, against FEEDSHIM_MODE=off.

Usage: LD_PRELOAD=build/libfeedshim.so overhead.py. Two processes differ by more than the cost, and
so do two CPUs and two moments. So many processes, half of them in each mode, take short turns on
the same CPUs, and each process counts as one measurement.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection
from pathlib import Path

import torch
from harness.parent import NO_CUDA_INIT

MODES = ("off", "on")
WARM_UP_S = 4.0  # feedshim looks at stacks more often in a run's first seconds
# The sampler slows down once its GPU has been idle for a second, so a round must be shorter.
ROUND_S = 0.6


def bind_programs_threads() -> None:
    """The loop's and autograd's. feedshim's own stay free, as they would be."""
    cpus = sorted(os.sched_getaffinity(0))[-2:]
    for thread in Path("/proc/self/task").iterdir():
        if not (thread / "comm").read_text().startswith("feedshim"):
            os.sched_setaffinity(int(thread.name), cpus)


def serve(mode: str, device: str, parent: Connection) -> None:
    """Answers each request for so many seconds of steps with the mean time of one."""
    os.environ.update(FEEDSHIM_MODE=mode, FEEDSHIM_REPORT="none")
    torch.set_num_threads(1)
    layers = [torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU()) for _ in range(16)]
    model = torch.nn.Sequential(*layers).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.001)
    batch = torch.ones(32, 64, device=device)

    def step() -> None:
        optimiser.zero_grad()
        loss = model(batch).mean()
        loss.backward()
        optimiser.step()
        loss.item()

    def time_steps(seconds: float) -> float:
        step()  # another process has had the caches
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            step()
            steps += 1
        return (time.perf_counter() - start) / steps

    time_steps(WARM_UP_S)
    bind_programs_threads()
    parent.send(None)
    while seconds := parent.recv():
        parent.send(time_steps(seconds))


def measure(pairs: int, rounds: int, device: str) -> dict[str, list[float]]:
    """Each process's median step, by mode, with the host's drift from round to round taken out."""
    os.environ[NO_CUDA_INIT] = "1"
    torch.optim.SGD([torch.zeros(1)], lr=0.001)  # imports much, once for all the children
    context = multiprocessing.get_context("fork")
    children = []
    for mode in MODES * pairs:
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(mode, device, theirs), daemon=True).start()
        theirs.close()
        children.append(ours)
    for child in children:
        child.recv()

    def take_turn(child: Connection) -> float:
        child.send(ROUND_S / len(children))
        return float(child.recv())

    table = [[take_turn(child) for child in children] for _ in range(rounds)]
    for child in children:
        child.send(0)
    usual = statistics.median(map(statistics.median, table))
    level = [[step * usual / statistics.median(row) for step in row] for row in table]
    medians = [statistics.median(steps) for steps in zip(*level)]
    return {mode: medians[index :: len(MODES)] for index, mode in enumerate(MODES)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20, help="processes in each mode, at least 2")
    parser.add_argument("--turns", type=int, default=30, help="for each process")
    parser.add_argument("--device", default="cuda", help="cpu only tries the plumbing")
    options = parser.parse_args()
    if "libfeedshim" not in os.environ.get("LD_PRELOAD", ""):
        parser.error("LD_PRELOAD must name libfeedshim.so")
    if options.pairs < 2:
        parser.error("--pairs must be at least 2")
    steps = measure(options.pairs, options.turns, options.device)
    for mode, times in steps.items():
        print(f"{mode:3} {' '.join(f'{step * 1e3:.3f}' for step in sorted(times))} ms")
    off, on = (statistics.mean(steps[mode]) for mode in MODES)
    error = (sum(map(statistics.variance, steps.values())) / options.pairs) ** 0.5
    print(f"cost {on / off - 1:+.2%}, standard error {error / off:.2%}")


if __name__ == "__main__":
    main()

"""What measuring costs a launch-bound PyTorch step, against FEEDSHIM_MODE=off.

Usage: LD_PRELOAD=build/libfeedshim.so overhead.py. Two processes differ by more than the cost, so
many take turns, half of them in each mode, and each counts as one measurement.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection

import torch

MODES = ("off", "on")
WARM_UP_S = 4.0  # feedshim looks at stacks more often in a run's first seconds


def serve(mode: str, device: str, parent: Connection) -> None:
    """Answers each request for so many seconds of steps with the mean time of one."""
    os.environ.update(FEEDSHIM_MODE=mode, FEEDSHIM_REPORT="none")
    torch.set_num_threads(1)
    layers = [torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU()) for _ in range(16)]
    model = torch.nn.Sequential(*layers).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.001)
    batch = torch.ones(32, 64, device=device)
    while seconds := parent.recv():
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            optimiser.zero_grad()
            loss = model(batch).mean()
            loss.backward()
            optimiser.step()
            loss.item()
            steps += 1
        parent.send((time.perf_counter() - start) / steps)


def measure(pairs: int, turns: int, seconds: float, device: str) -> dict[str, list[float]]:
    """Each process's median step, by mode."""
    torch.optim.SGD([torch.zeros(1)], lr=0.001)  # imports much, once for all the children
    context = multiprocessing.get_context("fork")
    children = []
    for mode in MODES * pairs:
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(mode, device, theirs), daemon=True).start()
        theirs.close()
        ours.send(WARM_UP_S)
        children.append(ours)
    for child in children:
        child.recv()
    steps: list[list[float]] = [[] for _ in children]
    for _ in range(turns):
        for child, times in zip(children, steps):
            child.send(seconds / 4)  # wakes the sampler, which slows down while a GPU is idle
            child.recv()
            child.send(seconds)
            times.append(child.recv())
    for child in children:
        child.send(0)
    medians = [statistics.median(times) for times in steps]
    return {mode: medians[index :: len(MODES)] for index, mode in enumerate(MODES)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=8, help="processes in each mode, at least 2")
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=0.25, help="the length of a turn")
    parser.add_argument("--device", default="cuda", help="cpu only tries the plumbing")
    options = parser.parse_args()
    if "libfeedshim" not in os.environ.get("LD_PRELOAD", ""):
        parser.error("LD_PRELOAD must name libfeedshim.so")
    if options.pairs < 2:
        parser.error("--pairs must be at least 2")
    steps = measure(options.pairs, options.turns, options.seconds, options.device)
    for mode, times in steps.items():
        print(f"{mode:3} {' '.join(f'{step * 1e3:.3f}' for step in sorted(times))} ms")
    off, on = (statistics.mean(steps[mode]) for mode in MODES)
    error = (sum(map(statistics.variance, steps.values())) / options.pairs) ** 0.5
    print(f"cost {on / off - 1:+.2%}, standard error {error / off:.2%}")


if __name__ == "__main__":
    main()

"""Measures stock CUDA, feedshim and the limit in turn; writes results.json, .md and .svg."""

from __future__ import annotations

import argparse
import importlib.util
import json
import signal
import sys
import tempfile
import time
from fnmatch import fnmatchcase
from pathlib import Path

import native_rows
import plot
import tables
import torch_rows
from session import Session


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="rows to run, as in 'upload/*' (default: all)")
    parser.add_argument("--list", action="store_true", help="print the rows' names and stop")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--out", type=Path, help="folder for the results (default: BUILD/bench)")
    parser.add_argument("--fake", action="store_true", help="a small run on the fake driver")
    parser.add_argument(
        "--render",
        type=Path,
        action="append",
        metavar="JSON",
        help="measure nothing; show these results, rows of a later file replacing earlier ones",
    )
    return parser.parse_args()


def select(names: list[str], patterns: list[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, p) for p in patterns or ["*"])]


def load_results(session: Session, paths: list[Path]) -> None:
    machines = set()
    for path in paths:
        try:
            results = json.loads(path.read_text())
            machines.add((results["machine"].get("gpu"), results["machine"]["cpu"]))
            for key in ("machine", "rows", "figures", "losses", "reports", "errors"):
                session.results[key].update(results[key])
            session.results["complete"] = results["complete"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path}: cannot be read as benchmark results: {error!r}")
    if len(machines) > 1:
        sys.exit(f"the results come from different hardware: {machines}")


def measure(session: Session, arguments: argparse.Namespace) -> None:
    if not (session.build / "bench" / "copybench").exists():
        sys.exit(f"{session.build} holds no copybench; run `make bench-programs`")
    native = [(each, native_rows.names(session, each)) for each in native_rows.CONDITIONS]
    framework = [] if session.fake else list(torch_rows.ROWS)
    known = [name for _, names in native for name in names] + framework
    for pattern in arguments.patterns:
        if not select(known, [pattern]):
            sys.exit(f"no row matches {pattern!r}; --list names them")
    if arguments.list:
        print("\n".join(select(known, arguments.patterns)))
        sys.exit()
    if not native_rows.identify_gpu(session):
        sys.exit("the benchmark needs an NVIDIA GPU; --fake tries it out on the fake driver")

    started = time.monotonic()
    for condition, names in native:
        if chosen := select(names, arguments.patterns):
            native_rows.run(session, condition, chosen)
            print(f"# {time.monotonic() - started:.0f} s so far\n", flush=True)
    if chosen := select(framework, arguments.patterns):
        if missing := [m for m in ("torch", "torchvision") if not importlib.util.find_spec(m)]:
            print(f"skipped {', '.join(chosen)}: {sys.executable} lacks {' and '.join(missing)}")
        else:
            torch_rows.run(session, chosen)
            print(f"# {time.monotonic() - started:.0f} s in all")
    session.results["complete"] = True


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    out = arguments.out or arguments.build / "bench"
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="feedshim-bench-") as scratch:
        session = Session(arguments.build.resolve(), out, Path(scratch), arguments.fake)
        try:
            if arguments.render:
                load_results(session, arguments.render)
            else:
                measure(session, arguments)
        except KeyboardInterrupt:
            print("cut off; keeping the rows that were finished")
    session.save()
    (out / "results.svg").unlink(missing_ok=True)
    try:
        plot.draw(session.results, out / "results.svg")
    except ImportError as error:
        print(f"no plot: {error}")
    print(tables.describe_machine(session.results["machine"]))
    if session.results["machine"].get("simulated"):
        print(tables.SIMULATED)
    print("wrote", *sorted(out.glob("results.*")))
    return 0 if session.results["complete"] and not session.results["errors"] else 1


if __name__ == "__main__":
    sys.exit(main())

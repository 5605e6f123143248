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

import library_rows
import native_rows
import plot
import tables
import torch_rows
from harness import runner as script_rows
from harness import variants
from harness.job import Budget, Variant
from session import PARTS, Session

DRY_TIME_SCALE = 0.05


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def library(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def add_script_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "training scripts", "A pattern may name its own variants, as in 'jpeg-*:stock,auto'."
    ).add_argument
    add("--variants", help=f"{variants.HELP} (default: {variants.DEFAULT} and each baseline)")
    add("--seconds", type=float, default=2, help="least time to measure each variant for (2)")
    add("--warm-up", type=float, default=0.75, help="seconds past the prefetched batches (0.75)")
    add("--settle", type=float, default=5, help="seconds for `auto` to find its count (5)")
    add("--rounds", type=positive, default=1, help="processes that take turns for each variant (1)")
    add("--at-once", type=positive, default=5, help="processes on the GPU, of up to 13 GiB (5)")
    add("--timeout", type=float, default=30, help="further seconds until a script is cut off (30)")
    add("--verbose", action="store_true", help="show each script's output and feedshim's report")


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
    parser.add_argument(
        "--baseline",
        type=library,
        action="append",
        default=[],
        metavar="LIBRARY",
        help="also measure this libfeedshim.so, as `baseline`, then `baseline2`, ...",
    )
    add_script_options(parser)
    return parser.parse_intermixed_args()


def select(names: list[str], patterns: list[str]) -> list[str]:
    globs = [pattern.partition(":")[0] for pattern in patterns or ["*"]]
    return [name for name in names if any(fnmatchcase(name, glob) for glob in globs)]


def plan_scripts(session: Session, arguments: argparse.Namespace) -> script_rows.Plan:
    usual = arguments.variants or ",".join([variants.DEFAULT, *session.baselines])
    chosen: dict[str, list[Variant]] = {}
    for pattern in arguments.patterns or ["*"]:
        names = (pattern.partition(":")[2] or usual).split(",")
        try:
            parsed = [variants.parse(name, session.libraries) for name in names]
        except ValueError as error:
            sys.exit(str(error))
        for row in select(script_rows.names(), [pattern]):
            known = chosen.setdefault(row, [])
            known += [variant for variant in parsed if variant not in known]
    scale = DRY_TIME_SCALE if session.fake else 1
    times = [scale * each for each in (arguments.warm_up, arguments.settle, arguments.seconds)]
    timeout_s = arguments.timeout + sum(times)
    return script_rows.Plan(
        chosen, Budget(*times), arguments.rounds, arguments.at_once, timeout_s, arguments.verbose
    )


def load_results(session: Session, paths: list[Path]) -> None:
    machines = set()
    for path in paths:
        try:
            results = json.loads(path.read_text())
            machines.add((results["machine"].get("gpu"), results["machine"]["cpu"]))
            results = {"scripts": {}, "checks": {}, **results}  # which older files lack
            for key in ("machine", *PARTS):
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
    libraries = [] if session.fake else list(library_rows.ROWS)
    known = [name for _, names in native for name in names] + framework + libraries
    known += script_rows.names()
    for pattern in arguments.patterns:
        if not select(known, [pattern]):
            sys.exit(f"no row matches {pattern!r}; --list names them")
    if arguments.list:
        print("\n".join(select(known, arguments.patterns)))
        sys.exit()
    plan = plan_scripts(session, arguments)
    if not native_rows.identify_gpu(session):
        sys.exit("the benchmark needs an NVIDIA GPU; --fake tries it out on the fake driver")

    started = time.monotonic()
    if plan.variants:
        if session.fake:
            print("# A dry run on the CPU, with tiny sizes: these times say nothing about a GPU.")
        script_rows.run(session, plan)
        print(f"# {time.monotonic() - started:.0f} s so far\n", flush=True)
    for condition, names in native:
        if chosen := select(names, arguments.patterns):
            for build in session.libraries:
                native_rows.run(session, condition, chosen, build)
            print(f"# {time.monotonic() - started:.0f} s so far\n", flush=True)
    if chosen := select(framework, arguments.patterns):
        if missing := [m for m in ("torch", "torchvision") if not importlib.util.find_spec(m)]:
            print(f"skipped {', '.join(chosen)}: {sys.executable} lacks {' and '.join(missing)}")
        else:
            torch_rows.run(session, chosen)
    library_rows.run(session, select(libraries, arguments.patterns))
    print(f"# {time.monotonic() - started:.0f} s in all")
    session.results["complete"] = True


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    out = arguments.out or arguments.build / "bench"
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="feedshim-bench-") as scratch:
        baselines = {
            f"baseline{number if number > 1 else ''}": path
            for number, path in enumerate(arguments.baseline, start=1)
        }
        session = Session(arguments.build.resolve(), out, Path(scratch), arguments.fake, baselines)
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

"""Measures stock CUDA, feedshim and the limit in turn; writes results.json, .md and .svg."""

from __future__ import annotations

import argparse
import json
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

import native_rows
import plot
import rows
import tables
from harness import variants
from harness.job import Budget, Job, Variant
from harness.runner import Runner
from session import PARTS, Session, open_session

# These keep the README's table under five minutes, on a GPU of 80 GiB.
README_DEFAULTS = {"seconds": 1.3, "warm_up": 0.5, "settle": 4, "at_once": 10, "timeout": 15}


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
        "scripts", "A pattern may name a size and variants, as in 'jpeg-*@large:stock,auto'."
    ).add_argument
    add("--variants", help=f"{variants.HELP} (default: the row's own, and each baseline)")
    add("--seconds", type=float, default=2, help="least time to measure each variant for (2)")
    add("--warm-up", type=float, default=0.75, help="seconds past the prefetched batches (0.75)")
    add("--settle", type=float, default=5, help="seconds for `auto` to find its count (5)")
    add("--rounds", type=positive, default=1, help="processes that take turns for each variant (1)")
    add("--at-once", type=positive, default=5, help="processes on the GPU, of up to 13 GiB (5)")
    add("--timeout", type=float, default=30, help="further seconds until a script is cut off (30)")
    add(
        "-v",
        "--verbose",
        action="count",
        default=0,
        help="show each report's first next step; twice, all output",
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="rows to run, as in 'upload/*' (default: all)")
    parser.add_argument("--readme", action="store_true", help="the README's rows and timing")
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
    if parser.parse_intermixed_args().readme:
        parser.set_defaults(**README_DEFAULTS)
    arguments = parser.parse_intermixed_args()
    usual = list(rows.README) if arguments.readme else [] if arguments.patterns else ["*"]
    arguments.patterns = usual + arguments.patterns
    return arguments


def select(names: list[str], patterns: list[str]) -> list[str]:
    """Only a pattern with an @ picks another size."""
    globs = [pattern.partition(":")[0] for pattern in patterns]
    return [
        name
        for name in names
        if any(fnmatchcase(name, glob) and ("@" in name) == ("@" in glob) for glob in globs)
    ]


def variants_of(session: Session, name: str, asked: str | None) -> list[Variant]:
    def parse(texts: str) -> list[Variant]:
        try:
            return [variants.parse(text, session.libraries) for text in texts.split(",")]
        except ValueError as error:
            sys.exit(str(error))

    row = rows.ROWS[name]
    usual = parse(",".join([row.variants, *session.baselines]))
    chosen = parse(asked) if asked else usual
    if rows.is_check(name):  # stock, and each variant that promises the same bits
        chosen = [Variant("stock"), *(v for v in chosen if v.library and not v.added_workers)]
    feeds = [*row.feeds, *(variant.feed for variant in usual)]
    for variant in chosen:
        if variant.feed not in feeds:
            print(f"skipped {name}:{variant.name}: the script cannot be fed that way")
    return [variant for variant in chosen if variant.feed in feeds]


def plan_jobs(session: Session, runner: Runner, arguments: argparse.Namespace) -> list[Job]:
    chosen: dict[str, dict[str, Variant]] = {}
    for pattern in arguments.patterns:
        for name in select(list(rows.ROWS), [pattern]):
            found = variants_of(session, name, pattern.partition(":")[2] or arguments.variants)
            chosen.setdefault(name, {}).update({variant.name: variant for variant in found})
    budget = Budget(arguments.warm_up, arguments.settle, arguments.seconds)
    return [
        runner.job(name, rows.ROWS[name].script, variant, budget)
        for name, found in chosen.items()
        for _ in range(1 if rows.is_check(name) else arguments.rounds)
        for variant in found.values()
    ]


def load_results(session: Session, paths: list[Path]) -> None:
    machines = set()
    for path in paths:
        try:
            results = json.loads(path.read_text())
            machines.add((results["machine"].get("gpu"), results["machine"]["cpu"]))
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
    known = [name for _, names in native for name in names] + list(rows.ROWS)
    for pattern in arguments.patterns:
        if not select(known, [pattern]):
            sys.exit(f"no row matches {pattern!r}; --list names them")
    if arguments.list:
        print("\n".join(select(known, arguments.patterns)))
        sys.exit()
    runner = Runner(session, arguments.at_once, arguments.timeout, arguments.verbose)
    jobs = plan_jobs(session, runner, arguments)
    if not native_rows.identify_gpu(session):
        sys.exit("the benchmark needs an NVIDIA GPU; --fake tries it out on the fake driver")

    if session.results["machine"]["occupied"]:
        print(tables.OCCUPIED)

    started = time.monotonic()
    if jobs:
        if session.fake:
            print("# A dry run on the CPU, with tiny sizes: these times say nothing about a GPU.")
        with runner:
            runner.run(jobs)
    for condition, names in native:
        if chosen := select(names, arguments.patterns):
            for build in session.libraries:
                native_rows.run(session, condition, chosen, build)
    print(f"# {time.monotonic() - started:.0f} s in all")
    session.results["complete"] = True


def main() -> int:
    arguments = parse_arguments()
    out = arguments.out or arguments.build / "bench"
    with open_session(arguments.build, out, arguments.fake, arguments.baseline) as session:
        if arguments.render:
            load_results(session, arguments.render)
        else:
            measure(session, arguments)
    (out / "results.svg").unlink(missing_ok=True)
    try:
        plot.draw(session.results, out / "results.svg")
    except ImportError as error:
        print(f"no plot: {error}")
    if arguments.readme:
        print(*tables.summary(session.results), sep="\n\n")
    print(tables.describe_machine(session.results["machine"]))
    if session.results["machine"].get("simulated"):
        print(tables.SIMULATED)
    print("wrote", *sorted(out.glob("results.*")))
    return session.exit_status


if __name__ == "__main__":
    sys.exit(main())

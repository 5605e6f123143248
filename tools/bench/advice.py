"""Runs scripts that each have one problem, follows the report's first advice, and prints the
predicted speed-up beside the measured one. Exits with 1 if any is more than 30% off."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from advice_rows import ROWS
from harness import steps
from harness.job import Budget, Job, Variant
from harness.processes import Child, Parent
from session import BenchError, Record, Session

TOLERANCE = 0.3
WARM_UP_S = 0.2
TIMEOUT_S = 40
DRY_TIME_SCALE = 0.05


@dataclass(frozen=True)
class Outcome:
    step_s: float
    report: Record

    @property
    def advice(self) -> Record:
        return dict(next(iter(self.report.get("next_steps", [])), {}))


class Bench:
    def __init__(self, session: Session, names: list[str]) -> None:
        self.session = session
        self.library = session.libraries["feedshim"]
        self.failures: list[str] = []
        scripts = list(dict.fromkeys(ROWS[name].script for name in names))
        options = {"FEEDSHIM_REPORT": "stderr", "FEEDSHIM_FULL_REPORT": "on"}
        self.parent = Parent(scripts, session.environment("parent", self.library, options))

    def as_written(self, name: str) -> Variant:
        return Variant(
            "before", self.library, cores=ROWS[name].cores, variables=ROWS[name].variables
        )

    def say(self, name: str, text: str, holds: bool = True) -> None:
        print(f"{name:15} {text}{'' if holds else '  FAILED'}", flush=True)
        if not holds:
            self.failures.append(name)

    def start(self, name: str, variant: Variant) -> Child:
        row, session = ROWS[name], self.session
        scale = DRY_TIME_SCALE if session.fake else 1
        budget = Budget(WARM_UP_S * scale, 0, row.seconds * scale)
        folder, data = session.scratch / f"{name}.{variant.name}", session.scratch / "data"
        return Child(self.parent, Job(row.script, variant, budget, session.fake, folder, data))

    def take_turn(self, child: Child) -> Outcome:
        child.go()
        timed = child.receive(TIMEOUT_S)
        child.end()
        report = steps.read_report(child.job.report)
        step_s = steps.summarise(timed, timed.workers)["mean_s"]
        stem = self.session.out / child.job.folder.name
        Path(f"{stem}.txt").write_text(f"{step_s * 1000:.2f} ms a step\n{child.output()}")
        if report:
            Path(f"{stem}.json").write_text(json.dumps(report))
        elif child.job.variant.name != "stock" and not self.session.fake:
            raise BenchError(f"the library left no report:\n{child.output()}")
        return Outcome(step_s, report)

    def run(self, runs: list[tuple[str, Variant]]) -> Iterator[tuple[str, str, Outcome]]:
        """All set up side by side; then each has the machine in turn."""
        children = [(name, self.start(name, variant)) for name, variant in runs]
        try:
            ready = []
            for name, child in children:
                try:
                    child.receive(TIMEOUT_S)
                    ready.append((name, child))
                except BenchError as error:
                    self.say(name, str(error), holds=False)
            for name, child in ready:
                try:
                    yield name, child.job.variant.name, self.take_turn(child)
                except BenchError as error:
                    self.say(name, str(error), holds=False)
        finally:
            for _, child in children:
                child.kill()

    def tell(self, name: str, before: Outcome) -> None:
        if self.session.fake:
            self.say(name, "ran")
            return
        expected, steady = ROWS[name].action, before.report["steady"]
        idle = steady["idle_s"] / steady["window_s"] if steady["window_s"] else 0
        self.say(
            name,
            f"{before.step_s * 1000:.1f} ms a step, {idle:.0%} idle, {before.report['verdict']}; "
            f"told: {before.advice.get('text', 'nothing')}",
            holds=expected in (None, before.advice.get("action")),
        )

    def compare(self, name: str, what: str, predicted: float | None, measured: float) -> None:
        if predicted is None:
            self.say(name, f"{what}: not claimed; measured {measured:.2f}x")
            return
        error = measured / predicted - 1
        text = f"{what}: predicted {predicted:.2f}x, measured {measured:.2f}x ({error:+.0%})"
        self.say(name, text, holds=abs(error) <= TOLERANCE)

    def measure(self, names: list[str]) -> None:
        before: dict[str, Outcome] = {}
        for name, _, outcome in self.run([(name, self.as_written(name)) for name in names]):
            before[name] = outcome
            self.tell(name, outcome)

        runs = []
        for name, outcome in before.items():
            variant = self.as_written(name)
            if outcome.advice:
                followed = ROWS[name].follow(variant, outcome.advice["text"])
                runs.append((name, replace(followed, name="after")))
            if ROWS[name].checks_saving and not self.session.fake:
                stock = variant.variables | {"FEEDSHIM_MODE": "off"}
                runs.append((name, replace(variant, name="stock", variables=stock)))
        for name, kind, outcome in self.run(runs):
            first = before[name]
            if kind == "stock":
                claimed = first.report["effect"]["speedup"]
                self.compare(name, "saved", claimed, outcome.step_s / first.step_s)
            else:
                action, predicted = first.advice["action"], first.advice["speedup"]
                self.compare(name, action, predicted, first.step_s / outcome.step_s)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help=f"rows (default: all): {', '.join(ROWS)}")
    parser.add_argument("--skip", action="append", default=[], help="a row to leave out")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--out", type=Path, help="folder for the reports (BUILD/bench/advice)")
    parser.add_argument("--fake", action="store_true", help="a dry run on the CPU, with no kernels")
    arguments = parser.parse_args()
    patterns = arguments.patterns or ["*"]
    for pattern in patterns + arguments.skip:
        if not any(fnmatchcase(name, pattern) for name in ROWS):
            parser.error(f"no row matches {pattern!r}")
    names = [name for name in ROWS if any(fnmatchcase(name, each) for each in patterns)]
    names = [name for name in names if not any(fnmatchcase(name, each) for each in arguments.skip)]
    out = arguments.out or arguments.build / "bench" / "advice"
    out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="feedshim-advice-") as scratch:
        session = Session(arguments.build.resolve(), out, Path(scratch), arguments.fake, {})
        bench = Bench(session, names)
        try:
            for script, problem in bench.parent.await_imports().items():
                sys.exit(f"{script} cannot run: {problem}")
            bench.measure(names)
        finally:
            bench.parent.close()
    print(f"wrote the reports to {out}")
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())

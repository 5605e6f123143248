"""Runs scripts that each have one problem, follows the report's first advice, and prints the
promised speed-up beside the measured one. Exits with 1 if a prediction is more than 30% off, or if
the remedy behind an "at most" exceeds it or gains less than 1.15x."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import script_tables
from advice_rows import ROWS
from harness.job import Budget, Job, Variant
from harness.runner import Runner
from session import Record, Session, open_session

TOLERANCE = 0.3
LEAST_GAIN = 1.15
WARM_UP_S = 0.2


@dataclass
class Bench:
    session: Session
    runner: Runner

    def as_written(self, name: str) -> Variant:
        variables = ROWS[name].variables | {"FEEDSHIM_FULL_REPORT": "on"}
        library = self.session.libraries["feedshim"]
        return Variant("before", library, cores=ROWS[name].cores, variables=variables)

    def job(self, name: str, variant: Variant) -> Job:
        row = ROWS[name]
        return self.runner.job(name, row.script, variant, Budget(WARM_UP_S, 0, row.seconds))

    def outcome(self, name: str, variant: str) -> Record:
        """Empty if it did not run."""
        return dict(
            self.session.results["scripts"].get(name, {}).get(variant, {"runs": [{}]})["runs"][0]
        )

    def say(self, name: str, text: str, holds: bool) -> None:
        if holds:
            print(f"{name:17} {text}", flush=True)
        else:
            self.session.fail(name, text)

    def compare(self, name: str, what: str, predicted: float | None, measured: float) -> None:
        if predicted is None:
            self.say(name, f"{what}: not claimed; measured {measured:.2f}x", holds=True)
            return
        error = measured / predicted - 1
        text = f"{what}: predicted {predicted:.2f}x, measured {measured:.2f}x ({error:+.0%})"
        self.say(name, text, holds=abs(error) <= TOLERANCE)

    def check_bound(self, name: str, what: str, most: float, measured: float) -> None:
        text = f"{what}: at most {most:.2f}x, measured {measured:.2f}x"
        self.say(name, text, holds=LEAST_GAIN <= measured <= most)

    def follow_ups(self, name: str, report: Record) -> list[Variant]:
        row, variant, advice = ROWS[name], self.as_written(name), report["next"]
        if self.session.fake:  # with no kernels there is no advice, but the edited script can run
            return [replace(row.follow(variant, ""), name="after")]
        is_expected = row.action in (None, advice.get("action"))
        self.say(name, script_tables.describe_verdict(report), is_expected)
        is_followed = is_expected and advice and (row.action or advice["bound"] != "at_most")
        variants = (
            [replace(row.follow(variant, advice["text"]), name="after")] if is_followed else []
        )
        if row.checks_saving:
            stock = variant.variables | {"FEEDSHIM_MODE": "off"}
            variants.append(replace(variant, name="stock", variables=stock))
        return variants

    def judge(self, name: str) -> None:
        before = self.outcome(name, "before")
        if after := self.outcome(name, "after"):
            advice = before["report"]["next"]
            check = self.check_bound if advice["bound"] == "at_most" else self.compare
            check(name, advice["action"], advice["speedup"], before["mean_s"] / after["mean_s"])
        if stock := self.outcome(name, "stock"):
            claimed = self.session.script_reports[name]["before"]["effect"]["speedup"]
            self.compare(name, "saved", claimed, stock["mean_s"] / before["mean_s"])

    def measure(self, names: list[str]) -> None:
        self.runner.run([self.job(name, self.as_written(name)) for name in names])
        names = [name for name in names if self.outcome(name, "before")]
        reports = {name: self.outcome(name, "before").get("report", {"next": {}}) for name in names}
        self.runner.run(
            [
                self.job(name, each)
                for name in names
                for each in self.follow_ups(name, reports[name])
            ]
        )
        for name in [] if self.session.fake else names:
            self.judge(name)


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
    with open_session(arguments.build, out, arguments.fake, []) as session:
        with Runner(session, at_once=10) as runner:
            Bench(session, runner).measure(names)
        session.results["complete"] = True
    print(f"wrote the reports to {out}")
    return session.exit_status


if __name__ == "__main__":
    sys.exit(main())

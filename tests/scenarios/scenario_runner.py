"""Runs a scenario with and without the library, and holds the library's report to given facts."""

import difflib
import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

MIB = 1 << 20
LARGE = 6 * MIB  # as in program/scenario.h
WARNING = "feedshim: warning:"

# An explicit thread count keeps the engine from stepping aside where staging does not pay.
OPTIONS = {"FEEDSHIM_THREADS": 2, "FEEDSHIM_MIN_COPY": "1M", "FEEDSHIM_REPORT": "none"}
SMALL_POOLS = {
    "FEEDSHIM_POOL_SIZE": "1M",
    "FEEDSHIM_DEVICE_POOL_SIZE": "2M",
    "FEEDSHIM_CHUNK_SIZE": "64K",
    "FEEDSHIM_MIN_COPY": "1",
}

# Names for the report's figures that cases mention most.
UPLOADS = "uploads.staged_count"
DOWNLOADS = "downloads.staged_count"
OVERLAPPED = "engine.overlapped.count"
DEFERRED = "engine.read_deferred.count"
SOME = range(1, 1 << 62)
NOT_STAGED = {UPLOADS: 0, DOWNLOADS: 0}


def at_least(count):
    """For overlapped uploads: a stream with nothing left to do can still look busy briefly."""
    return range(count, SOME.stop)


def passed(direction, reason):
    return f"{direction}.passed.{reason}.count"


@dataclass(frozen=True)
class Case:
    """`facts` maps a dotted path in the JSON report of mode `on` to a number or a range."""

    name: str
    facts: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    label: str = ""
    gpu: bool = True
    sanitize: bool = False
    eager: bool = False  # whether to compare in eager mode too, on the fake driver
    prefix: tuple = ()  # a command to run the program through


def parametrize(*cases):
    def marks(case):
        return [pytest.mark.both] * case.gpu + [pytest.mark.sanitize] * case.sanitize

    return pytest.mark.parametrize(
        "case",
        [
            pytest.param(
                case, marks=marks(case), id="-".join(filter(None, [case.name, case.label]))
            )
            for case in cases
        ],
    )


@dataclass
class Outcome:
    command: str
    status: int
    stdout: str
    stderr: str
    folder: Path  # the run's current folder, which has its reports

    def __str__(self):
        return f"$ {self.command}\n{self.stdout}{self.stderr}exit status {self.status}\n"

    def reports(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("report.*.json"))]

    def figure(self, path):
        reports = self.reports()
        assert reports, f"no report\n{self}"
        total = 0
        for value in reports:
            for key in path.split("."):
                value = value[key]
            total += value
        return total

    def false_facts(self, facts):
        return [
            f"{path} is {self.figure(path)}, expected {wanted}"
            for path, wanted in facts.items()
            if self.figure(path) not in (wanted if isinstance(wanted, range) else [wanted])
        ]

    def passed_through(self):
        return {
            f"{direction}.{reason}": tally["count"]
            for report in self.reports()
            for direction in ("uploads", "downloads")
            for reason, tally in report[direction]["passed"].items()
            if tally["count"]
        }


class Runner:
    def __init__(self, request):
        self.launch = request.getfixturevalue("launch")
        self.programs = request.getfixturevalue("build") / "scenarios"
        self.on_gpu = request.getfixturevalue("on_gpu")
        self.is_sanitized = bool(request.getfixturevalue("sanitizer_runtimes"))
        self.scratch = request.getfixturevalue("tmp_path")
        # How long scenarios keep a stream busy, in ms. On a loaded machine the work may be over
        # before the copy starts, which changes the path taken, so longer ones follow.
        self.holds = (50, 500, 2000) if self.on_gpu or self.is_sanitized else (10, 100, 1000)

    def run(self, case, mode=None, hold=None):
        """One run; with no mode, without the library."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        env = {"SCENARIO_HOLD_MS": hold or self.holds[0]}
        if not self.on_gpu:
            env["FAKECUDA_LATE_US"] = 2000
        if mode:
            env |= OPTIONS | {"FEEDSHIM_MODE": mode, "FEEDSHIM_JSON": folder / "report.%p.json"}
        env |= case.env
        argv = [*case.prefix, self.programs / "scenario", case.name]
        result = self.launch(argv, shim=bool(mode), env=env, timeout=60, cwd=folder)
        words = [f"{name}={value}" for name, value in env.items()] + [str(word) for word in argv]
        command = " ".join(words) + ("" if mode else " (stock)")
        return Outcome(command, result.returncode, result.stdout, result.stderr, folder)

    def run_until(self, case, mode, verify, warnings=0):
        """`verify` must accept every run, and the case's facts must hold in one."""
        for hold in self.holds:
            outcome = self.run(case, mode, hold)
            verify(outcome)
            assert outcome.stderr.count(WARNING) == warnings, str(outcome)
            false_facts = outcome.false_facts(case.facts)
            if not false_facts:
                return outcome
        pytest.fail(
            "\n".join([*false_facts, f"passed through: {outcome.passed_through()}", str(outcome)]),
            pytrace=False,
        )

    def check(self, case, mode="on", warnings=0):
        """For what only the library promises: the scenario's own expectations are met."""
        return self.run_until(case, mode, assert_succeeded, warnings)

    def compare(self, case, warnings=0):
        """Stock meets the scenario's expectations, and every mode gives what stock gives."""
        if self.is_sanitized:  # slow, and the plain build has made the comparison
            return self.check(case, warnings=warnings)
        stock = self.run(case)

        def verify(outcome):
            assert_same(stock, outcome)
            assert_succeeded(stock)

        outcome = self.run_until(case, "on", verify, warnings)
        # A GPU makes contexts one at a time, so every process more is costly there.
        if self.on_gpu:
            return outcome
        if case.eager:
            verify(self.run(case, "eager"))
        observed = self.run(case, "observe")
        verify(observed)
        assert not observed.false_facts(NOT_STAGED)
        return outcome


def assert_succeeded(outcome):
    if outcome.status != 0:
        pytest.fail(f"the scenario missed its expected result:\n{outcome}", pytrace=False)


def assert_same(stock, outcome):
    if (outcome.stdout, outcome.status) != (stock.stdout, stock.status):
        lines = [str(run).splitlines(keepends=True) for run in (stock, outcome)]
        difference = "".join(difflib.unified_diff(*lines, "stock", "feedshim", n=50))
        pytest.fail(f"differs from stock:\n{difference}", pytrace=False)

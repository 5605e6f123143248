"""Runs jobs: a few set up side by side, then each is timed alone. One that fails stops no other."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import sys
import time
from collections.abc import Hashable, Iterator
from dataclasses import astuple, dataclass, field

import script_tables
from session import BenchError, Record, Session

from . import steps
from .job import Budget, Job, Script, Steps, Variant
from .processes import Child, Parent

SET_UP_TIMEOUT_S = 60
DRY_TIME_SCALE = 0.05


def early_variables(variant: Variant) -> dict[str, str]:
    """Variables other than feedshim's may be read as the process starts."""
    return {key: text for key, text in variant.variables.items() if not key.startswith("FEEDSHIM_")}


def parent_key(job: Job) -> Hashable:
    variant = job.variant
    early = frozenset(early_variables(variant).items())
    return job.script.needs, variant.library, variant.through_command, early


def record_steps(session: Session, job: Job, timed: Steps, report: Record) -> str:
    variant, loader = job.variant, steps.busiest_loader(report)
    workers = loader.get("workers_used", timed.workers)
    result = steps.summarise(timed, workers) | {"workers_used": workers, "loader": loader}
    if variant.added_workers != "auto":
        del result["settled_s"]
    if report:
        result["report"] = steps.verdict(report)
    row = session.results["scripts"].setdefault(job.row, {})
    entry = {"cores": variant.cores, "feed": variant.feed, "preloaded": bool(variant.library)}
    row.setdefault(variant.name, entry | {"runs": []})["runs"].append(result)
    return script_tables.line(job.row, variant.name, row)


def record_check(session: Session, job: Job, digests: list[list[str]], report: Record) -> str:
    row = session.results["checks"].setdefault(job.row, {})
    handed_over = steps.busiest_loader(report).get("handed_over", 0)
    row[job.variant.name] = {"digests": digests, "handed_over": handed_over}
    if job.variant.name == "stock":
        return f"`{job.row}`, stock: {len(digests)} steps to compare with"
    if "stock" not in row:
        raise BenchError("stock gave nothing to compare with")
    if digests != row["stock"]["digests"]:
        raise BenchError("the batches or the losses differ from stock's")
    # `losses` alone has no DataLoader.
    if job.variant.name in ("feedshim", "run") and job.row != "losses" and not handed_over:
        raise BenchError("no batch went through feedshim's hand-over, so this shows nothing")
    return script_tables.describe_check(job.row, job.variant.name, row)


@dataclass
class Runner:
    session: Session
    at_once: int = 5
    timeout_s: float = 30  # beyond a job's budget
    verbose: int = 0
    parents: dict[Hashable, Parent] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        for parent in self.parents.values():
            parent.close()

    def job(self, row: str, script: Script, variant: Variant, budget: Budget) -> Job:
        scratch, dry = self.session.scratch, self.session.fake
        if dry:
            budget = Budget(*(seconds * DRY_TIME_SCALE for seconds in astuple(budget)))
        folder = scratch / f"job-{next(self.numbers)}"
        return Job(row, script, variant, budget, dry, folder, scratch / "data")

    def run(self, jobs: list[Job]) -> None:
        """A later call may only run scripts that the first one did: it uses the same parents."""
        started = time.monotonic()
        jobs = self.runnable(jobs)
        print(f"# the imports took {time.monotonic() - started:.0f} s", flush=True)
        for first in range(0, len(jobs), self.at_once):
            self.run_together(jobs[first : first + self.at_once])

    def start_parent(self, jobs: list[Job]) -> Parent:
        session, variant = self.session, jobs[0].variant
        options = {"HF_HUB_OFFLINE": "1", "TMPDIR": str(session.scratch)} | early_variables(variant)
        library, launcher = variant.library, []
        if library and variant.through_command:
            command = str(library.with_name("feedshim"))
            library, launcher = None, [command, "run", "--keep", str(session.scratch), "--"]
        modules = list(dict.fromkeys(job.script.parents_module for job in jobs))
        return Parent(launcher, modules, session.environment("parent", library, options))

    def runnable(self, jobs: list[Job]) -> list[Job]:
        """Starts the parents side by side, and says why any row cannot run."""
        problems: dict[str, Exception] = {}
        families: dict[Hashable, list[Job]] = {}
        for job in jobs:
            if job.script.needs and not importlib.util.find_spec(job.script.needs):
                problems[job.row] = ModuleNotFoundError(
                    f"{sys.executable} lacks {job.script.needs}"
                )
            elif parent_key(job) not in self.parents:
                families.setdefault(parent_key(job), []).append(job)
        for key, family in families.items():
            self.parents[key] = self.start_parent(family)
        for key, family in families.items():
            failed = self.parents[key].await_imports()
            problems |= {
                job.row: failed[job.script.parents_module]
                for job in family
                if job.script.parents_module in failed
            }
        for row, problem in problems.items():
            if isinstance(problem, ModuleNotFoundError):
                print(f"skipped {row}: {problem}")
            else:
                self.session.fail(row, problem)
        return [job for job in jobs if job.row not in problems]

    @contextlib.contextmanager
    def failing_alone(self, job: Job) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, BenchError) else repr(error)
            self.session.fail(f"{job.row}:{job.variant.name}", cause)

    def run_together(self, jobs: list[Job]) -> None:
        started = time.monotonic()
        children, ready = [], []
        try:
            for job in jobs:
                with self.failing_alone(job):
                    children.append(Child(self.parents[parent_key(job)], job))
            for child in children:
                with self.failing_alone(child.job):
                    left_s = round(started + SET_UP_TIMEOUT_S - time.monotonic())
                    self.session.results["machine"]["framework"] = child.receive(max(left_s, 1))
                    ready.append(child)
            print(f"# {len(ready)} set up in {time.monotonic() - started:.0f} s", flush=True)
            for child in ready:
                with self.failing_alone(child.job):
                    self.take_turn(child)
        finally:
            for child in children:
                child.kill()
                self.session.keep_output(child.job.row, child.job.variant.name, child.output())

    def take_turn(self, child: Child) -> None:
        session, job, started = self.session, child.job, time.monotonic()
        child.go()
        answer = child.receive(self.timeout_s + sum(astuple(job.budget)))
        child.end()
        report = steps.read_report(job.report)
        is_off = job.variant.variables.get("FEEDSHIM_MODE") == "off"
        if job.variant.library and not (report or is_off or job.dry):
            raise BenchError(f"the library left no report:\n{child.output()[-500:]}")
        if report:
            session.keep_script_report(job.row, job.variant.name, report)
        if isinstance(answer, Steps):
            line = record_steps(session, job, answer, report)
        else:
            line = record_check(session, job, answer, report)
        print(f"{line} [{time.monotonic() - started:.1f} s]", flush=True)
        if self.verbose and report:
            print("   ", script_tables.describe_verdict(steps.verdict(report)), flush=True)
        if self.verbose > 1:
            print(child.output(), steps.busiest_loader(report), flush=True)
        session.save()

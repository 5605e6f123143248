"""Runs the chosen scripts and variants: a few set up side by side, then each is timed alone."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

import script_tables
from session import BenchError, Record, Session

from . import steps
from .job import Budget, Job, Steps, Variant
from .processes import Child, Parent

SCRIPTS = Path(__file__).parents[1] / "scripts"
SET_UP_TIMEOUT_S = 90

ParentKey = tuple[Optional[Path], tuple[tuple[str, str], ...]]


@dataclass(frozen=True)
class Plan:
    variants: dict[str, list[Variant]]  # by row
    budget: Budget
    rounds: int
    at_once: int
    timeout_s: float
    verbose: bool


def names() -> list[str]:
    found = [path.stem.replace("_", "-") for path in SCRIPTS.glob("[!_]*.py")]
    return sorted(found, key=lambda row: (is_check(row), row))


def is_check(row: str) -> bool:
    return row.startswith("losses-")


def variants_of(row: str, plan: Plan) -> list[Variant]:
    """A check compares stock with each variant that promises the same bits."""
    if not is_check(row):
        return plan.variants[row]
    exact = [each for each in plan.variants[row] if each.library and not each.added_workers]
    return [Variant("stock"), *exact]


def make_jobs(session: Session, plan: Plan) -> Iterator[Job]:
    for number, row in enumerate(plan.variants):
        variants = variants_of(row, plan) * (1 if is_check(row) else plan.rounds)
        for turn, variant in enumerate(variants):
            folder, data = session.scratch / f"job-{number}-{turn}", session.scratch / "data"
            yield Job(row, variant, plan.budget, session.fake, folder, data)


def parent_key(variant: Variant) -> ParentKey:
    """Variables other than feedshim's may be read as the process starts."""
    early = [item for item in variant.variables.items() if not item[0].startswith("FEEDSHIM_")]
    return variant.library, tuple(sorted(early))


def start_parent(session: Session, plan: Plan, key: ParentKey, jobs: list[Job]) -> Parent:
    library, early = key
    options = {"HF_HUB_OFFLINE": "1", "TMPDIR": str(session.scratch), **dict(early)}
    if plan.verbose:
        options["FEEDSHIM_REPORT"] = "stderr"
    rows = dict.fromkeys(job.row for job in jobs if parent_key(job.variant) == key)
    return Parent(list(rows), session.environment("parent", library, options))


def record_steps(session: Session, job: Job, timed: Steps, report: Record) -> None:
    loader = steps.busiest_loader(report)
    workers = loader.get("workers_used", timed.workers)
    result = steps.summarise(timed, workers) | {"workers_used": workers, "loader": loader}
    if job.variant.added_workers != "auto":
        del result["settled_s"]
    row = session.results["scripts"].setdefault(job.row, {})
    row.setdefault(job.variant.name, {"cores": job.variant.cores, "runs": []})["runs"].append(
        result
    )
    print(script_tables.line(job.row, job.variant.name, row), flush=True)


def record_check(session: Session, job: Job, digests: list[list[str]], report: Record) -> None:
    row = session.results["checks"].setdefault(job.row, {})
    handed_over = steps.busiest_loader(report).get("handed_over", 0)
    row[job.variant.name] = {"digests": digests, "handed_over": handed_over}
    if job.variant.name == "stock":
        return
    if "stock" not in row:
        raise BenchError("stock gave nothing to compare with")
    print(script_tables.describe_check(job.row, job.variant.name, row), flush=True)
    if digests != row["stock"]["digests"]:
        raise BenchError("the batches or the losses differ from stock's")
    if job.variant.name == "feedshim" and not handed_over:
        raise BenchError("no batch went through feedshim's hand-over, so this shows nothing")


def take_turn(session: Session, plan: Plan, child: Child) -> None:
    job = child.job
    child.go()
    answer = child.receive(plan.timeout_s)
    child.end()
    report = steps.read_report(job.report)
    is_off = job.variant.variables.get("FEEDSHIM_MODE") == "off"
    if job.variant.library and not (report or is_off or job.dry):
        raise BenchError(f"the library left no report:\n{child.output()[-500:]}")
    if report:
        session.keep_script_report(job.row, job.variant.name, report)
    if isinstance(answer, Steps):
        record_steps(session, job, answer, report)
    else:
        record_check(session, job, answer, report)
    if plan.verbose:
        print(child.output(), steps.busiest_loader(report), flush=True)
    session.save()


def run_together(
    session: Session, plan: Plan, parents: dict[ParentKey, Parent], jobs: list[Job]
) -> None:
    @contextlib.contextmanager
    def failing_alone(job: Job) -> Iterator[None]:
        try:
            yield
        except BenchError as error:
            session.fail(f"{job.row}:{job.variant.name}", error)

    children, ready = [], []
    try:
        for job in jobs:
            with failing_alone(job):
                children.append(Child(parents[parent_key(job.variant)], job))
        deadline = time.monotonic() + SET_UP_TIMEOUT_S
        for child in children:
            with failing_alone(child.job):
                framework = child.receive(max(round(deadline - time.monotonic()), 1))
                session.results["machine"]["framework"] = framework
                ready.append(child)
        for child in ready:
            with failing_alone(child.job):
                take_turn(session, plan, child)
    finally:
        for child in children:
            child.kill()


def run(session: Session, plan: Plan) -> None:
    started = time.monotonic()
    jobs = list(make_jobs(session, plan))
    parents: dict[ParentKey, Parent] = {}
    try:
        for key in dict.fromkeys(parent_key(job.variant) for job in jobs):
            parents[key] = start_parent(session, plan, key, jobs)
        problems: dict[str, Exception] = {}
        for parent in parents.values():
            problems |= parent.await_imports()
        for row, problem in problems.items():
            if isinstance(problem, ModuleNotFoundError):
                print(f"skipped {row}: {problem}")
            else:
                session.fail(row, problem)
        jobs = [job for job in jobs if job.row not in problems]
        print(f"# the imports took {time.monotonic() - started:.0f} s", flush=True)
        for first in range(0, len(jobs), plan.at_once):
            run_together(session, plan, parents, jobs[first : first + plan.at_once])
    except BenchError as error:
        session.fail("scripts", error)
    finally:
        for parent in parents.values():
            parent.close()

"""Runs the planted loops and reads what the library reported about them."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent / "programs"
SCRIPT = PROGRAMS / "starve.py"
DEPS = PROGRAMS.parents[2] / ".deps"
MIB = 1 << 20

# STARVATION_PYTHONS lists further interpreters to try, separated by colons.
PYTHONS = [
    sys.executable,
    *sorted(str(done.with_name("bin") / "python") for done in DEPS.glob("torch-*/.complete")),
    *filter(None, os.environ.get("STARVATION_PYTHONS", "").split(":")),
]

# A real driver ignores these. The link is slow, so that simulated time outweighs real copying.
SIMULATED_MACHINE = {
    "FAKECUDA_LATE_US": 0,
    "FAKECUDA_PAGEABLE_GBPS": 0.1,
    "FAKECUDA_PINNED_GBPS": 0.4,
    "FAKECUDA_ALLOC_US": 100,
}


@dataclass
class Run:
    report: dict
    truth: dict
    text: str

    @property
    def idle_share(self):
        return self.report["idle_s"] / self.report["window_s"]

    @property
    def true_idle_share(self):
        return 1 - self.truth["busy_s"] / self.truth["window_s"]

    @property
    def main_cause(self):
        return max(self.report["idle_by_cause"], key=self.report["idle_by_cause"].get)

    @property
    def steps(self):
        return {step["action"]: step for step in self.report["next_steps"]}

    def top_site(self, *causes):
        sites = [site for site in self.report["sites"] if not causes or site["cause"] in causes]
        return max(sites, key=lambda site: site["idle_s"])


def lines_with(path, text):
    lines = enumerate(path.read_text().splitlines(), start=1)
    found = {f"{path}:{number}" for number, line in lines if text in line}
    assert found, f"no line of {path} has {text!r}"
    return found


def script_variables(build):
    return {
        "STEPS_LIBRARY": build / "starvation/libsteps.so",
        "PYTHONPATH": PROGRAMS / "site-packages",
        "PYTHONDONTWRITEBYTECODE": 1,
    }


@pytest.fixture
def measure(launch, tmp_path):
    def run(argv, env=None, **options):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        result = launch(argv, env={"FEEDSHIM_JSON": path, **(env or {})}, **options)
        print(result.stdout, result.stderr)
        assert result.returncode == 0
        truth = json.loads(result.stdout) if result.stdout.startswith("{") else {}
        return Run(json.loads(path.read_text()), truth, result.stderr)

    return run


@pytest.fixture
def loop(measure, build):
    def run(env=None, **plan):
        arguments = [f"{name}={int(value)}" for name, value in plan.items()]
        return measure([build / "starvation/loop", *arguments], SIMULATED_MACHINE | (env or {}))

    return run


@pytest.fixture
def script(measure, build):
    def run(name, env=None, python=sys.executable):
        variables = SIMULATED_MACHINE | script_variables(build) | (env or {})
        return measure([python, SCRIPT, name], variables)

    return run

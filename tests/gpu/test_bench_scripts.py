"""The benchmark of training scripts: its arithmetic, and a dry run. No speed is judged here."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "tools" / "bench"


@pytest.fixture
def summarise(monkeypatch):
    """summarise(seconds of each step, index of the warm-up's last step, workers)"""
    monkeypatch.syspath_prepend(BENCH)
    from harness import job, steps

    def run(seconds, warm, workers, period=0):
        ends = list(itertools.accumulate(seconds))
        return steps.summarise(job.Steps(ends, warm, period, workers), workers)

    return run


@pytest.mark.parametrize("extra", range(4))
def test_bursts_and_backlog_do_not_bias_the_mean(summarise, extra):
    backlog, burst = [0.01] * 8, [0.37, 0.01, 0.01, 0.01]
    result = summarise(backlog + burst * 3 + burst[:extra], warm=7, workers=4)
    assert result["mean_s"] == pytest.approx(0.1)
    assert result["steps"] == 12


def test_restarts_count_in_short_epochs(summarise):
    epoch = [0.51] + [0.01] * 9
    result = summarise(epoch * 5 + epoch[:4], warm=21, workers=4, period=10)
    assert result["mean_s"] == pytest.approx(0.06)


def test_settling_ends_with_the_last_slow_steps(summarise):
    seconds = [1.0] + [0.4] * 5 + [0.05] * 10 + [0.5] * 2 + [0.05] * 60
    assert summarise(seconds, warm=37, workers=1)["settled_s"] == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("cifar:fastest", "there is no variant 'fastest'"),
        ("cifar:auto+cores=0", "neither cores=N nor VARIABLE=VALUE"),
        ("cifar:baseline", "there is no variant 'baseline'"),
        ("--baseline=missing.so", "missing.so is not a file"),
    ],
)
def test_a_wrong_variant_is_named(launch, build, tmp_path, argument, message):
    argv = [sys.executable, BENCH / "run.py", "--fake", f"--build={build}", f"--out={tmp_path}"]
    run = launch([*argv, argument], False)
    assert run.returncode != 0
    assert message in run.stderr


def test_dry_run_takes_each_variants_path(launch, build, frameworks_python, tmp_path):
    argv = [frameworks_python, BENCH / "run.py", "--fake", f"--build={build}", f"--out={tmp_path}"]
    rows = ["cifar:stock,feedshim,workers=3,gpu", "losses-plain"]
    run = launch([*argv, *rows], False, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    runs = {name: variant["runs"][0] for name, variant in results["scripts"]["cifar"].items()}
    workers = {name: run["workers_used"] for name, run in runs.items()}
    assert workers == {"stock": 2, "feedshim": 2, "workers=3": 3, "gpu": 0}
    assert not runs["stock"]["loader"]
    assert runs["feedshim"]["loader"]["handed_over"] > runs["feedshim"]["steps"]
    reports = json.loads((tmp_path / "reports.json").read_text())["cifar"]
    assert list(reports) == ["feedshim", "workers=3"]
    assert reports["feedshim"]["complete"]
    check = results["checks"]["losses-plain"]
    assert check["feedshim"]["digests"] == check["stock"]["digests"]
    assert len({images for images, _, _ in check["stock"]["digests"]}) == 24
    assert "simulated" in (tmp_path / "results.md").read_text().splitlines()[0]


FAULTY_SCRIPTS = {
    "stuck": "trial.ready(); time.sleep(600)",
    "broken": "raise KeyError('no such column')",
    "losses_unequal": (
        "trial.ready(); trial.keep(torch.tensor(os.getpid())); trial.finish(trial.digests())"
    ),
}


def test_a_failing_script_costs_only_its_own_result(launch, build, frameworks_python, tmp_path):
    bench = shutil.copytree(BENCH, tmp_path / "bench")
    for name, body in FAULTY_SCRIPTS.items():
        source = f"import os, time, torch\ndef main(trial): {body}\n"
        (bench / "scripts" / f"{name}.py").write_text(source)
    argv = [frameworks_python, bench / "run.py", "--fake", f"--build={build}", f"--out={tmp_path}"]
    rows = ["stuck:stock", "broken:stock", "losses-unequal", "tiny-batches:stock"]
    run = launch([*argv, "--timeout=3", *rows], False, timeout=300)
    assert run.returncode == 1, run.stdout + run.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert list(results["scripts"]) == ["tiny-batches"]
    errors = results["errors"]
    assert list(errors) == ["broken:stock", "stuck:stock", "losses-unequal:feedshim"]
    assert "no such column" in errors["broken:stock"]
    assert "no answer" in errors["stuck:stock"]
    assert "stuck.py" in errors["stuck:stock"]
    assert "differ" in errors["losses-unequal:feedshim"]

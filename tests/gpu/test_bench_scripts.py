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


def test_a_calls_added_cost_is_free_of_the_drift_that_both_share(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    from native_rows import added_cost

    stock = [1000 * (pair * 37 % 100) for pair in range(100)]
    ours = [seconds + pair for pair, seconds in enumerate(stock)]
    # Of 100 sorted samples, the 41st to the 60th hold the median with about 95% confidence.
    assert added_cost(stock, ours) == {"added_s": 49.5, "added_margin_s": 9.5}


def test_every_row_names_a_function_that_exists(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    import advice_rows
    import rows

    assert rows.README.keys() <= rows.ROWS.keys()
    for row in [*rows.ROWS.values(), *advice_rows.ROWS.values()]:
        source = (BENCH / "scripts" / (row.script.module.replace(".", "/") + ".py")).read_text()
        assert f"\ndef {row.script.function}(" in source, row


def test_the_best_rewrite_is_the_fastest_on_stock_and_all_cores(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    from script_tables import summary_cells

    def variant(ms, feed="plain", preloaded=False, cores=0):
        return {
            "feed": feed,
            "preloaded": preloaded,
            "cores": cores,
            "runs": [{"mean_s": ms / 1000}],
        }

    row = {
        "stock": variant(120),
        "feedshim": variant(30, preloaded=True),
        "tuned": variant(60, "tuned"),
        "prefetch": variant(40, "prefetch"),
        "feedshim+tuned": variant(25, "tuned", preloaded=True),
        "tuned+cores=2": variant(24, "tuned", cores=2),
        "gpu": variant(20, "gpu"),
    }
    cells = ["`cifar`", "120", "30.0 (4.0x)", "", "40.0 (3.0x)", "20.0 (6.0x)"]
    assert summary_cells("cifar", row) == cells


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("cifar:fastest", "there is no variant 'fastest'"),
        ("cifar:auto+cores=0", "there is no variant 'cores=0'"),
        ("cifar@large", "no row matches 'cifar@large'"),
        ("cifar:baseline", "there is no variant 'baseline'"),
        ("--baseline=missing.so", "missing.so is not a file"),
    ],
)
def test_a_wrong_variant_is_named(launch, build, tmp_path, argument, message):
    argv = [sys.executable, BENCH / "run.py", "--fake", f"--build={build}", f"--out={tmp_path}"]
    run = launch([*argv, argument], False)
    assert run.returncode != 0
    assert message in run.stderr


FAULTY_SCRIPTS = """
import os, time, torch
def stuck(trial):
    assert os.environ["FEEDSHIM_RUN_DIR"] and "libfeedshim" in os.environ["LD_PRELOAD"]
    trial.ready(); time.sleep(600)
def broken(trial): raise KeyError('no such column')
def unequal(trial):
    trial.ready(); trial.keep(torch.tensor(os.getpid())); trial.finish(trial.digests())
def wrong(trial): trial.repeat(lambda: 1, lambda result: result == 2)
"""
FAULTY_ROWS = """
ROWS |= {name: pair("faulty." + name) for name in ("stuck", "broken", "wrong")}
ROWS |= {"losses-unequal": pair("faulty.unequal"), "crashing": pair("crashing", "json")}
ROWS |= {"absent": pair("cifar", "no_such_package")}
"""


@pytest.fixture
def dry_run(launch, build, frameworks_python, tmp_path):
    """dry_run(arguments) -> the output and the results, of a benchmark that has the faulty rows."""
    bench = shutil.copytree(BENCH, tmp_path / "bench")
    (bench / "scripts" / "faulty.py").write_text(FAULTY_SCRIPTS)
    (bench / "scripts" / "crashing.py").write_text("import os; os._exit(1)")
    (bench / "rows.py").write_text((BENCH / "rows.py").read_text() + FAULTY_ROWS)
    argv = [frameworks_python, bench / "run.py", "--fake", f"--build={build}", f"--out={tmp_path}"]

    def run(*arguments):
        done = launch([*argv, *arguments], False, timeout=300)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stdout, json.loads((tmp_path / "results.json").read_text())

    return run


def test_each_variant_takes_its_path_past_failing_rows(dry_run, launch, tmp_path):
    """One run for both, since importing PyTorch is most of its cost."""
    rows = ["crashing:stock", "absent", "broken:stock", "wrong:stock", "losses-unequal"]
    rows += ["cifar:stock,feedshim,workers=3,tuned=1,gpu,gpu-decoder", "losses-plain"]
    output, results = dry_run("--verbose", *rows, "table@small:stock", "tensor-cpu/*:stock")

    errors = results["errors"]
    assert list(errors) == ["crashing", "broken:stock", "wrong:stock", "losses-unequal:feedshim"]
    for error, cause in zip(errors.values(), ["died", "no such column", "wrong bytes", "differ"]):
        assert cause in error
    assert "skipped absent" in output
    assert "skipped cifar:gpu-decoder" in output

    assert list(results["scripts"]) == ["cifar", "table@small", "tensor-cpu/256M"]
    runs = {name: variant["runs"][0] for name, variant in results["scripts"]["cifar"].items()}
    workers = {name: run["workers_used"] for name, run in runs.items()}
    assert workers == {"stock": 2, "feedshim": 2, "workers=3": 3, "tuned=1": 1, "gpu": 0}
    assert not runs["stock"]["loader"]
    assert runs["feedshim"]["loader"]["handed_over"] > runs["feedshim"]["steps"]
    reports = json.loads((tmp_path / "reports.json").read_text())["cifar"]
    assert list(reports) == ["feedshim", "workers=3"]
    assert reports["feedshim"]["complete"]
    assert f"{reports['feedshim']['verdict']}; next step: " in output
    check = results["checks"]["losses-plain"]
    assert check["feedshim"]["digests"] == check["stock"]["digests"]
    assert len({images for images, _, _ in check["stock"]["digests"]}) == 24

    table = (tmp_path / "results.md").read_text()
    assert "simulated" in table.splitlines()[0]
    render = [sys.executable, BENCH / "run.py", f"--render={tmp_path}/results.json"]
    launch([*render, f"--out={tmp_path}/again"], False)
    assert (tmp_path / "again" / "results.md").read_text() == table


def test_a_stuck_script_is_cut_off_with_its_stack(dry_run):
    """Through the command, so that this path runs too."""
    _, results = dry_run("--timeout=0.5", "stuck:run")
    assert "no answer" in results["errors"]["stuck:run"]
    assert "in stuck" in results["errors"]["stuck:run"]

"""The JSON list `loaders`: its entries, its bound, its merging, and the options of the layer."""

import json

import pytest
from dataloader_support import CASES

MOST_LOADERS = 12


def line_with(tag):
    path = CASES / "measured.py"
    lines = enumerate(path.read_text().splitlines(), start=1)
    return next(f"{path}:{number}" for number, line in lines if line.endswith(f"tag: {tag}"))


def has(entry, **expected):
    assert {key: entry[key] for key in expected} == expected


def test_each_loop_has_one_entry_however_often_its_loader_is_made(cases):
    run = cases.run("measured.train_and_validate")
    training, validation = run.loaders
    has(training, where=line_with("training"), dataset="Sleepy", workers=1, batch_size=3)
    has(training, epochs=2, batches=8, fetches=8, handed_over=8, left_alone=None)
    has(validation, where=line_with("validation"), workers=0, epochs=2, batches=6, handed_over=0)
    assert 0.24 <= training["fetch_s"] <= run.result
    assert 0.06 <= training["start_wait_s"] < training["wait_s"] <= run.result
    assert training["functions"][0]["name"].endswith("__getitem__ (measured.py)")


@pytest.mark.parametrize(
    "sleeps_s", [[0], [0.0004], [0] * 99 + [0.1]], ids=["computes", "waits", "seldom_waits"]
)
def test_the_cpu_time_of_short_fetches_is_estimated_from_a_few(cases, sleeps_s):
    run = cases.run("measured.quick_fetches", 0.0001, sleeps_s)
    assert run.loader["fetch_cpu_s"] == pytest.approx(run.result, rel=0.5)


@pytest.mark.parametrize(
    "loop",
    [([0, 0, 0.005], 0.002, 200, 0), ([0], 0, 5, 0.02)],
    ids=["some_fetches_wait", "short_epochs"],
)
def test_the_cpu_time_of_fetches_is_told_from_the_loops(cases, loop):
    run = cases.run("measured.fetches_between_busy_steps", *loop)
    assert run.loaders[1]["fetch_cpu_s"] == pytest.approx(run.result, rel=0.5)


def test_the_list_is_bounded_and_loses_no_batch(cases):
    loaders = cases.run("measured.many_loaders", 300).loaders
    assert [each["batch_size"] for each in loaders[:-1]] == list(range(1, MOST_LOADERS))
    assert loaders[-1]["where"] == "(all further loaders)"
    assert sum(each["batches"] for each in loaders) == 600


def test_a_datasets_name_stays_text(cases):
    run = cases.run("measured.odd_name", "é" * 500 + '\x1b[2J%n"Données')
    assert run.loader["dataset"].endswith('%n"Données')
    assert "\x1b" not in run.output


def test_the_ranks_of_a_job_share_their_entries(cases, launch, build, tmp_path):
    ranks = [
        cases.run("measured.train_and_validate", env={"RANK": rank, "WORLD_SIZE": 2})
        for rank in range(2)
    ]
    for rank, run in enumerate(ranks):
        (tmp_path / f"{rank}.json").write_text(json.dumps(run.report))
    done = launch([build / "feedshim", "report", "--json", tmp_path], shim=False)
    training, validation = json.loads(done.stdout)["loaders"]
    has(training, where=line_with("training"), workers=1, batches=16, handed_over=16)
    has(validation, where=line_with("validation"), batches=12, left_alone=None)
    assert training["wait_s"] == pytest.approx(
        sum(run.loaders[0]["wait_s"] for run in ranks), abs=1e-3
    )


def test_a_job_with_too_many_loaders_loses_no_batch(cases, launch, build, tmp_path):
    reports = [cases.run("measured.many_loaders", MOST_LOADERS).report]
    reports.append(cases.run("measured.train_and_validate").report)
    for rank, report in enumerate(reports):
        (tmp_path / f"{rank}.json").write_text(json.dumps(report))
    done = launch([build / "feedshim", "report", "--json", tmp_path], shim=False)
    loaders = json.loads(done.stdout)["loaders"]
    assert loaders[-1]["where"] == "(all further loaders)"
    assert sum(each["batches"] for each in loaders) == 2 * MOST_LOADERS + 8 + 6


@pytest.mark.parametrize(
    ("name", "value", "is_valid"),
    [
        ("LOADER", " Observe ", True),
        ("LOADER", "eager", False),
        ("LOADER_WORKERS", "off", True),
        ("LOADER_WORKERS", "-1", False),
        ("LOADER_WORKERS", "257", False),
    ],
)
def test_a_bad_option_warns_and_leaves_the_default(cases, name, value, is_valid):
    run = cases.run("getting_in.loop", env={f"FEEDSHIM_{name}": value})
    assert (f'warning: FEEDSHIM_{name}="{value}"' in run.output) != is_valid
    has(run.loader, workers_used=1, handed_over=0 if "Observe" in value else 4)


def test_the_flags_of_feedshim_run_reach_the_program(launch, build):
    flags = ["--loader=observe", "--loader-workers=auto"]
    show = ["printenv", "FEEDSHIM_LOADER", "FEEDSHIM_LOADER_WORKERS"]
    assert (
        launch([build / "feedshim", "run", *flags, *show], shim=False).stdout == "observe\nauto\n"
    )
    refused = launch([build / "feedshim", "run", "--loader=eager", "true"], shim=False)
    assert refused.returncode != 0 and "--loader" in refused.stderr

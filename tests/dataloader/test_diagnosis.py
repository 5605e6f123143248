"""What the report says of loops whose loader is the limit.

Other work on this machine takes cores from the workers, and the report then rightly says so. So
advice that needs free cores is checked in tests/unit/test_diagnosis.c, and here on fetches that
only wait.
"""

import re

import pytest


@pytest.fixture
def train(cases, build):
    def run(count, env=None, **plan):
        library = str(build.resolve() / "starvation/libsteps.so")
        run = cases.run("starving.train", library, count, env=env, starts_cuda=False, **plan)
        print(run.output)
        return run

    return run


def actions(run):
    return [step["action"] for step in run.report["next_steps"]]


def words(run):
    return " ".join(run.output.split())


@pytest.mark.parametrize("mode", ["on", "observe"])
def test_no_workers_is_told_from_many_small_kernels(train, mode):
    run = train(16, {"FEEDSHIM_MODE": mode}, cpu_s=0.04, step=[2, 700])
    assert run.report["diagnosis"]["kind"] == "no_workers"
    assert run.report["diagnosis"]["where"] == run.loader["where"]
    assert run.loader["fetch_cpu_s"] == pytest.approx(16 * 0.04, rel=0.25)
    assert re.match(r"feedshim: GPU idle \d+% of .*: host-bound, .* for the DataLoader", run.output)
    assert len(run.output.splitlines()) <= 20


def test_no_workers_under_the_trainer(framework_cases, build):
    library = str(build.resolve() / "starvation/libsteps.so")
    run = framework_cases.run("starving.trainer", library, starts_cuda=False)
    print(run.output)
    assert run.report["diagnosis"]["kind"] == "no_workers"
    assert run.report["diagnosis"]["where"] == run.loader["where"]
    assert set(actions(run)) <= {"add_workers", "speed_up_fetch"}


def test_steps_are_timed(train):
    run = train(30, wait_s=0.03, step=[20_000])
    steady = run.report["steady"]
    assert 15 <= steady["steps"] <= 28
    assert 0.05 <= steady["step_median_s"] <= steady["step_p95_s"]
    assert steady["step_median_s"] == pytest.approx(steady["window_s"] / steady["steps"], rel=0.3)
    assert run.loader["steady"]["idle_s"] == pytest.approx(steady["steps"] * 0.03, rel=0.35)
    assert re.search(r"= GPU [\d.]+ ms \+ DataLoader [\d.]+ ms", run.output)


@pytest.mark.parametrize("kind", ["Samples", "Stream"])
def test_the_option_is_not_offered_for_an_iterable_dataset(train, kind):
    run = train(12, wait_s=0.06, kind=kind)
    first = run.report["next_steps"][0]
    assert first["action"] == "add_workers"
    assert ("FEEDSHIM_LOADER_WORKERS=auto" in first["text"]) == (kind == "Samples")


@pytest.mark.parametrize("mode", ["on", "observe"])
def test_workers_that_wait_for_storage(train, mode):
    run = train(30, {"FEEDSHIM_MODE": mode}, wait_s=0.08, num_workers=2)
    assert run.report["diagnosis"]["kind"] == "storage"
    assert actions(run) == ["add_workers"]
    assert re.search(r"a fetch \d+% read_file \(starving.py\)", words(run))


def test_workers_that_share_one_core(train):
    run = train(40, cpu_s=0.03, cores=1, num_workers=4, step=[2])
    assert run.report["diagnosis"]["kind"] == "no_core"
    assert actions(run) == ["add_cores", "speed_up_fetch"]
    assert "4 workers on 1 core" in words(run)


def test_workers_that_restart_for_short_epochs(train):
    run = train(8, epochs=12, wait_s=0.004, num_workers=4, step=[2])
    assert run.report["diagnosis"]["kind"] == "restarts"
    assert actions(run)[0] == "keep_workers"
    assert "add_workers" not in actions(run)


def test_pinning_is_not_taken_for_too_few_workers(cases, build):
    library = str(build.resolve() / "starvation/libsteps.so")
    run = cases.run("starving.pinned", library, starts_cuda=False)
    assert run.report["diagnosis"]["kind"] == "pinning", run.output
    assert actions(run) == ["shrink_batches"]


def test_a_loader_that_keeps_up_is_not_blamed(train):
    run = train(24, wait_s=0.01, num_workers=2, step=[50_000])
    assert run.report["diagnosis"]["kind"] == "none"
    assert not {"add_workers", "add_cores", "keep_workers"} & set(actions(run))

"""Causes in a loader that look like others, and the remedy that gains most for each."""

import re

import pytest

pytestmark = pytest.mark.skipif(
    "config.getoption('--torch-python')", reason="these depend little on PyTorch's version"
)


@pytest.fixture
def case(cases, build):
    def run(name, *arguments, server=cases, **options):
        library = str(build.resolve() / "starvation/libsteps.so")
        run = server.run(
            f"starving_causes.{name}", library, *arguments, starts_cuda=False, **options
        )
        print(run.output)
        return run

    return run


def first_step(run):
    return run.report["next_steps"][0]


@pytest.mark.parametrize(
    ("call", "kind", "action", "words"),
    [
        (["one_shard"], "idle_workers", "add_shards", "Only 1 of its 3 workers delivers"),
        (["slow_samples"], "slow_samples", "skip_slow_batches", "in_order=False"),
        (["slow_sampler", 0], "sampler", "speed_up_sampler", "SlowToShuffle takes 2"),
        (["slow_sampler", 1], "sampler", "speed_up_sampler", "SlowToShuffle takes"),
        (["needless_workers"], "needless_workers", "remove_workers", "Set num_workers=0"),
        (["new_iterators"], "new_iterators", "keep_iterator", "iter(loader) once"),
        (["numpy_batches"], "unpickling", "return_tensors", "to unpickle each batch"),
    ],
    ids=lambda value: "-".join(map(str, value)) if isinstance(value, list) else "",
)
def test_the_true_cause_and_its_remedy_come_first(case, call, kind, action, words):
    run = case(*call)
    assert (run.report["diagnosis"]["kind"], first_step(run)["action"]) == (kind, action)
    assert words in " ".join(run.output.split())


def test_a_table_that_is_indexed_row_by_row(case):
    run = case("table", env={"FEEDSHIM_MODE": "observe"})
    assert first_step(run)["text"].startswith("Index the tensors a batch at a time")


@pytest.mark.parametrize("workers", [0, 1])
def test_a_helper_threads_work_is_not_taken_for_storage(case, workers):
    run = case("helper_threads", workers)
    assert run.loader["fetch_helper_cpu_s"] > 0.5 * run.loader["fetch_cpu_s"]
    assert run.report["diagnosis"]["kind"] != "storage"
    advised = re.findall(r"Set num_workers=(\d+)", run.output)
    assert all(int(count) <= run.loader["cpus"] for count in advised)


def test_more_workers_on_a_disk_are_an_upper_bound(case):
    step = first_step(case("saturated_disk", 40))
    assert (step["action"], step["bound"]) == ("add_workers", "at_most")


def test_auto_says_that_more_workers_did_not_help_a_disk(case):
    run = case("saturated_disk", 160, env={"FEEDSHIM_LOADER_WORKERS": "auto"})
    assert first_step(run)["action"] == "speed_up_fetch"
    assert run.report["effect"]["speedup"] is None
    assert re.search(r"and \d+ workers did not help", first_step(run)["fact"])


def test_the_memory_that_workers_copy_is_named(case):
    run = case("copied_records")
    assert run.loader["worker_copied_bytes"] == pytest.approx(50_000 * 4096, rel=0.2)
    assert "keep the dataset in arrays or tensors" in " ".join(run.output.split())


def step_ms(loader):
    return 1000 * loader["steady"]["loop_s"] / loader["steady"]["batches"]


def test_each_loop_has_its_own_steps_and_the_lines_agree(case):
    run = case("train_and_validate")
    training, validation = run.loaders
    assert 10 <= step_ms(training) < 15
    assert 30 <= step_ms(validation) < 42
    assert training["gpu_s"] == pytest.approx(0.75, rel=0.2)
    text = " ".join(run.output.split())
    assert re.search(r"\(training\): median 1\d\.\d ms", text)
    mean, wait = re.search(r"\(no_grad\): .*? mean (\S+) ms .*? DataLoader (\S+) ms", text).groups()
    assert f"{wait} ms of each {mean} ms step is a wait for the DataLoader" in text
    assert len(run.output.splitlines()) <= 17


def test_lightnings_limited_validation_is_not_charged_with_training(case, framework_cases):
    run = case("lightning_with_limited_validation", server=framework_cases)
    assert run.report["steady"]["steps"] > 50
    assert all(step_ms(each) < 25 for each in run.loaders if each["steady"]["batches"])

"""The report names num_workers with what must be done first, and `auto` only where it works."""

import pytest

AUTO = {"FEEDSHIM_LOADER_WORKERS": "auto"}
ALL = list(range(24))
once = pytest.mark.skipif(
    "config.getoption('--torch-python')", reason="it depends little on PyTorch's version"
)


@pytest.fixture
def train(cases, build):
    def run(kind, **options):
        library = str(build.resolve() / "starvation/libsteps.so")
        run = cases.run("advised.train", library, kind, starts_cuda=False, **options)
        print(run.output)
        return run

    return run


def advice(run):
    [text] = (step["text"] for step in run.report["next_steps"] if step["action"] == "add_workers")
    return text


@once
@pytest.mark.parametrize(
    ("kind", "workers", "offers_auto"),
    [("Augmented", 0, True), ("Records", 0, False), ("Stream", 1, False), ("OnDevice", 0, False)],
)
def test_following_the_advice_as_it_is_worded_gives_right_data(train, kind, workers, offers_auto):
    def is_right(run):
        samples = run.result or []
        return len(set(samples)) == 24 if kind == "Augmented" else sorted(samples) == ALL

    text = advice(train(kind, num_workers=workers))
    assert ("FEEDSHIM_LOADER_WORKERS=auto" in text) == offers_auto
    assert is_right(train(kind, advice=text))
    assert not is_right(train(kind, advice="num_workers=3", check=False))


@once
def test_auto_keeps_a_generator_right_and_does_not_recommend_plain_workers(train):
    run = train("Augmented", env={"FEEDSHIM_LOADER_WORKERS": 3})
    text = " ".join(run.output.split())
    assert len(set(run.result)) == 24
    assert "to keep that" not in text
    assert "to do without it, seed dataset.rng" in text
    assert (
        "to keep that, set num_workers=3"
        in train("Slow", env={"FEEDSHIM_LOADER_WORKERS": 3}).output
    )


@once
@pytest.mark.parametrize("env", [{}, AUTO], ids=["default", "auto"])
@pytest.mark.parametrize(
    ("kind", "options", "condition"),
    [
        ("Counting", {}, " if each worker may have its own dataset.last"),
        ("Slow", {"stateful": True}, ""),
    ],
    ids=["fetch_assigns", "own_iterator"],
)
def test_auto_is_not_offered_where_it_refuses_and_the_advice_stays(
    train, env, kind, options, condition
):
    run = train(kind, env=env, **options)
    assert advice(run).startswith("Set num_workers=")
    assert condition in advice(run)
    assert "auto" not in advice(run)
    assert ("left alone: " in run.output) == bool(env)


@once
def test_a_stream_that_shards_itself_is_not_told_to(cases, train):
    assert advice(train("ShardedStream")).startswith("Set num_workers=")
    loader = cases.run("advised.webdataset_stream").loader
    assert (loader["inspected"], loader["unsharded"], loader["generator_at"]) == (True, False, None)


def test_reading_a_dataset_runs_none_of_its_code(cases):
    run = cases.run("advised.spied_on")
    assert run.result == []
    assert not run.loader["inspected"], "a class with a metaclass of the user's is not read"


def test_reading_a_dataset_stops_at_its_budget(cases):
    run = cases.run("advised.vast")
    assert [each["inspected"] for each in run.loaders] == [True, False]

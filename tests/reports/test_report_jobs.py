"""Several processes in one report: the totals, and the rank that holds the others back."""

import json

import pytest
from made_reports import (
    AUGMENT,
    BACKWARD,
    FIXTURE,
    LOADER,
    UPLOAD,
    Place,
    after_warm_up,
    judged_from,
    make_report,
    slow_loader,
    write_reports,
)

pytestmark = pytest.mark.sanitize

UNTRACED_BACKWARD = BACKWARD._replace(library="")
BARRIER = Place("step+0x51 (solver)", "host_running")
COMPILING = Place("/work/train.py:20", "host_running")
READING = Place("step+0x1c (solver)", "host_waiting")


def shape(idle, **more):
    return {"idle": idle} | more


# The straggler and the others.
SHAPES = {
    "nccl_others_look_busy": (
        shape({LOADER: 5}, sync={"count": 100, "blocked_s": 3}),
        shape({LOADER: 0.3}, sync={"count": 100, "blocked_s": 8}),
    ),
    "gloo_slow_loader": (shape({LOADER: 5, BACKWARD: 2}), shape({LOADER: 0.3, BACKWARD: 6.8})),
    "gloo_slow_python": (shape({AUGMENT: 5, BACKWARD: 2}), shape({AUGMENT: 1, BACKWARD: 6.1})),
    "gloo_slow_gpu": (shape({BACKWARD: 1}), shape({BACKWARD: 5})),
    "gloo_by_site_alone": (
        shape({LOADER: 5, UNTRACED_BACKWARD: 2}),
        shape({LOADER: 0.05, UNTRACED_BACKWARD: 7}),
    ),
    "gloo_by_cause_alone": (
        shape({AUGMENT: 6, BACKWARD: 1}, sites=[]),
        shape({AUGMENT: 2, BACKWARD: 5}, sites=[]),
    ),
    "mpi_spinning_barrier": (
        shape({READING: 6, BARRIER: 0.5}, program="solver", script=""),
        shape({BARRIER: 6.5}, program="solver", script=""),
    ),
    "no_collectives": (shape({LOADER: 19}, window_s=20), shape({LOADER: 9})),
    "launches_no_more": (shape({LOADER: 10}, launches=0), shape({LOADER: 2})),
}


def job(slow, others, ranks, slow_rank=1):
    return [make_report(rank, **(slow if rank == slow_rank else others)) for rank in range(ranks)]


@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("name", SHAPES)
def test_straggler_is_named(merged, screen, tmp_path, name, ranks):
    write_reports(tmp_path, job(*SHAPES[name], ranks))
    assert merged(tmp_path)["straggler"]["rank"] == 1
    assert screen(tmp_path).startswith("feedshim: straggler rank 1: ")


def test_slow_gpu_is_named_without_sites(merged, tmp_path):
    write_reports(tmp_path, job(shape({BACKWARD: 1}, sites=[]), shape({BACKWARD: 5}, sites=[]), 4))
    assert merged(tmp_path)["straggler"]["rank"] == 1


INNOCENT = {
    "noise": (shape({LOADER: 5.4, BACKWARD: 1}), shape({LOADER: 5, BACKWARD: 1.4})),
    "later_snapshot": (
        shape({LOADER: 13.5}, window_s=15, launches=75000, complete=False),
        shape({LOADER: 9}, complete=False),
    ),
    "fewer_kernels": (shape({LOADER: 5}, launches=25000), shape({LOADER: 5})),
    "fewer_kernels_and_least_idle": (shape({LOADER: 4.9}, launches=25000), shape({LOADER: 5})),
    "too_short": (shape({LOADER: 0.04}, window_s=0.05), shape({}, window_s=0.05)),
}


@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("name", INNOCENT)
def test_no_straggler_is_invented(merged, screen, tmp_path, name, ranks):
    write_reports(tmp_path, job(*INNOCENT[name], ranks))
    assert merged(tmp_path)["straggler"] is None
    assert "straggler" not in screen(tmp_path)


def with_slow_start(reports, waits_in):
    """The first rank compiles for 30 s. The others wait there, or start late."""
    first, *others = reports
    waiting = [after_warm_up(each, {waits_in: 30} if waits_in else {}) for each in others]
    return [after_warm_up(first, {COMPILING: 30}), *waiting]


@pytest.mark.parametrize("waits_in", [BACKWARD, UNTRACED_BACKWARD, None])
@pytest.mark.parametrize("name", SHAPES)
def test_a_slow_start_hides_no_straggler(merged, tmp_path, name, waits_in):
    write_reports(tmp_path, with_slow_start(job(*SHAPES[name], 4), waits_in))
    assert merged(tmp_path)["straggler"]["rank"] == 1


@pytest.mark.parametrize("waits_in", [BACKWARD, UNTRACED_BACKWARD, None])
def test_a_slow_start_makes_no_straggler(merged, tmp_path, waits_in):
    write_reports(tmp_path, with_slow_start(job(*INNOCENT["noise"], 4), waits_in))
    assert merged(tmp_path)["straggler"] is None


@pytest.mark.parametrize("starts_s", [(0, 3, 0, 0), (3, 0, 3, 3)])
@pytest.mark.parametrize(
    ("shapes", "is_named"),
    [
        ((shape({LOADER: 7}), shape({LOADER: 5})), True),
        (SHAPES["no_collectives"], True),
        (INNOCENT["fewer_kernels"], False),
        (INNOCENT["fewer_kernels_and_least_idle"], False),
    ],
)
def test_where_each_warm_up_ends_changes_nothing(merged, tmp_path, shapes, is_named, starts_s):
    write_reports(tmp_path, map(judged_from, job(*shapes, 4), starts_s))
    straggler = merged(tmp_path)["straggler"]
    assert (straggler and straggler["rank"]) == (1 if is_named else None)


def test_launches_in_warm_up_do_not_make_up_for_fewer_kernels(merged, tmp_path):
    reports = [after_warm_up(each, {COMPILING: 5}) for each in job(*INNOCENT["fewer_kernels"], 4)]
    write_reports(tmp_path, [each | {"launches": 300000} for each in reports])
    assert merged(tmp_path)["straggler"] is None


@pytest.mark.parametrize("ranks", [2, 4])
def test_a_warm_up_without_launches_is_credited_with_none(merged, tmp_path, ranks):
    few = job(shape({LOADER: 8}, launches=42000), shape({LOADER: 8}), ranks)
    few[1] = after_warm_up(few[1], {COMPILING: 2})
    assert merged(write_reports(tmp_path / "few", few))["straggler"] is None
    slow = job(shape({LOADER: 19.4}, window_s=20), shape({LOADER: 9.4}), ranks)
    slow = [each if each["rank"] == 1 else after_warm_up(each, {COMPILING: 3}) for each in slow]
    assert merged(write_reports(tmp_path / "slow", slow))["straggler"]["rank"] == 1


def test_a_rank_without_launches_hides_no_straggler(merged, tmp_path):
    first, *others = job(shape({LOADER: 7}), shape({LOADER: 5}), 4)
    write_reports(tmp_path, [first | {"launches": 0}, *others])
    assert merged(tmp_path)["straggler"]["rank"] == 1


def test_one_rank_with_more_kernels_hides_no_straggler(merged, tmp_path):
    first, *others = job(shape({LOADER: 19.4}, window_s=20), shape({LOADER: 9.4}), 4)
    write_reports(tmp_path, [first | {"launches": 57000}, *others])
    assert merged(tmp_path)["straggler"]["rank"] == 1


def test_one_rank_that_idles_less_makes_no_straggler(merged, tmp_path):
    reports = job(*INNOCENT["fewer_kernels"], 3)
    write_reports(tmp_path, [*reports, make_report(3, {LOADER: 4.4})])
    assert merged(tmp_path)["straggler"] is None


def test_two_ranks_that_mirror_each_other_are_left_open(screen, tmp_path):
    write_reports(tmp_path, job(shape({LOADER: 5}), shape({UNTRACED_BACKWARD: 5}), 2))
    assert "Unclear" in screen(tmp_path)


def test_advice_is_for_the_straggler(merged, tmp_path):
    slow, others = SHAPES["nccl_others_look_busy"]
    slow = slow | {"loaders": slow_loader(LOADER, 5)}
    report = merged(write_reports(tmp_path, job(slow, others, 8)))
    assert report["verdict"] == "host_bound"
    step = report["next_steps"][0]
    assert (step["action"], step["where"], step["gain_s"]) == ("add_workers", LOADER.where, 5)


def test_time_in_collectives_is_not_promised_to_the_loader(merged, tmp_path):
    report = merged(write_reports(tmp_path, [make_report(0, {LOADER: 2, BACKWARD: 5})]))
    assert report["diagnosis"]["kind"] == "other_ranks"
    assert report["diagnosis"]["where"] == BACKWARD.where
    assert [step["action"] for step in report["next_steps"]] == ["balance_ranks"]


def test_totals_and_spread(merged, screen, tmp_path):
    write_reports(tmp_path, [make_report(rank, {UPLOAD: 3 + rank / 4}) for rank in range(3)])
    report = merged(tmp_path)
    assert (report["process_count"], report["window_s"], report["idle_s"]) == (3, 30, 9.75)
    assert report["uploads"]["staged_bytes"] == 3 * 10**9
    assert report["idle_share"] == {"min": 0.3, "median": 0.325, "max": 0.35}
    assert [site["idle_s"] for site in report["sites"]] == [9.75]
    assert sum(report["timeline"]["idle_s"]["upload"]) == pytest.approx(9.75)
    assert "3 ranks on 2 hosts" in screen(tmp_path)
    assert "from 30% (rank 0) to 35% (rank 2)" in screen(tmp_path)


def test_a_loader_of_one_rank_is_marked_as_a_mean(screen, tmp_path):
    loaders = [slow_loader(LOADER, 4)[0] | {"left_alone": "a reason"}]
    write_reports(tmp_path, job(shape({LOADER: 4}, loaders=loaders), shape({LOADER: 4}), 4))
    assert "waited 1.00 s for 25 batches (mean of 4)" in screen("--full", tmp_path)


def test_merged_json_reads_back(merged, screen, tmp_path):
    folder = write_reports(tmp_path / "job", [make_report(rank, {UPLOAD: 3}) for rank in range(3)])
    (tmp_path / "all.json").write_text(json.dumps(merged(folder)))
    assert screen(tmp_path / "all.json").splitlines()[0] == screen(folder).splitlines()[0]


def test_a_process_counts_once_and_a_launcher_not_at_all(merged, screen, tmp_path):
    launcher = make_report(None, {}, window_s=0, launches=0, uploads={}, pid=1)
    snapshot = make_report(0, {}, window_s=4, complete=False)
    running = make_report(1, {}, complete=False)
    write_reports(tmp_path, [launcher, snapshot, make_report(0, {}), running])
    report = merged(tmp_path, tmp_path)
    assert (report["process_count"], report["window_s"], report["complete"]) == (2, 20, False)
    assert "1 still running, or killed; 1 more did no GPU work" in screen(tmp_path)


def test_two_runs_in_one_folder_are_pointed_out(screen, tmp_path):
    write_reports(tmp_path, [make_report(0, {}), make_report(0, {}, pid=7)])
    assert "several runs?" in screen(tmp_path)


def test_a_large_job_with_everything_fits_one_screen(screen, tmp_path):
    real = json.loads(FIXTURE.read_text())
    rest = {key: real[key] for key in ("uploads", "allocations", "own_memory", "engine")}
    rest |= {"downloads": real["uploads"], "sync": {"count": 99, "idle_after_s": 1}}
    base = {Place(f"/{'w' * 60}.py:1", cause): 1 for cause in real["idle_by_cause"]}
    ranks = job(shape(base | {LOADER: 4}, **rest), shape(base, **rest), 100, slow_rank=77)
    assert "\n> rank 77 " in screen(write_reports(tmp_path, ranks))

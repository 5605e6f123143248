"""feedshim report --since."""

import json

import pytest
from made_reports import FIXTURE, LOADER, UPLOAD, Place, make_report, write_reports

pytestmark = pytest.mark.sanitize

# Numbers that do not add up over time, or that a stretch sets anew.
NOT_SUBTRACTED = {
    *["schema", "pid", "process_count", "started_unix_ms", "elapsed_s", "startup_s", "workers"],
    *["link_bytes_per_s", "live_bytes", "peak_bytes", "ordinal", "batch_size", "workers_used"],
    *["cpus", "stock_sample_bytes", "stock_sample_s", "stock_best_bytes_per_s", "options", "now"],
    *["steady", "gaps", "timeline", "effect", "next_steps", "diagnosis", "processes", "idle_share"],
    *[
        "unreadable_files",
        "rank",
        "workers_in_vain",
        "worker_bytes",
        "worker_copied_bytes",
        "end_s",
    ],
    *["step_median_s", "step_p95_s"],
}


def scaled(value, factor):
    if isinstance(value, dict):
        return {k: v if k in NOT_SUBTRACTED else scaled(v, factor) for k, v in value.items()}
    if isinstance(value, list):
        return [scaled(item, factor) for item in value]
    return value * factor if type(value) in (int, float) else value


def numbers(value, path=""):
    if isinstance(value, dict):
        parts = [numbers(v, f"{path}.{k}") for k, v in value.items() if k not in NOT_SUBTRACTED]
    elif isinstance(value, list):
        parts = [numbers(item, f"{path}.{index}") for index, item in enumerate(value)]
    else:
        return {path: value} if type(value) in (int, float) and ".steady_" not in path else {}
    return {key: number for part in parts for key, number in part.items()}


def with_ones(value):
    if isinstance(value, dict):
        return {k: v if k in NOT_SUBTRACTED else with_ones(v) for k, v in value.items()}
    if isinstance(value, list):
        return list(map(with_ones, value))
    return value or 1 if type(value) in (int, float) else value


@pytest.fixture
def since(merged, tmp_path):
    def run(earlier, later):
        before = write_reports(tmp_path / "before", earlier)
        return merged("--since", before, write_reports(tmp_path / "now", later))

    return run


def test_every_running_total_is_subtracted(merged, since, tmp_path):
    """A new key fails here until it is subtracted, or is listed above."""
    lists = {"loaders": [{"functions": [{"name": "f"}]}], "host_functions": [{"name": "g"}]}
    seed = json.loads(FIXTURE.read_text()) | lists | {"gaps": []}
    unit = with_ones(merged(write_reports(tmp_path / "seed", [seed])))
    unit["now"] = {}
    stretch = since([scaled(unit, 2)], [scaled(unit, 5)])
    expected = merged(write_reports(tmp_path / "expected", [scaled(unit, 3)]))
    assert len(numbers(expected)) > 200
    assert numbers(stretch) == pytest.approx(numbers(expected))
    assert stretch["own_memory"] == unit["own_memory"]


def two_phases(rank):
    """10 s that wait for the loader, then 10 s that wait for uploads."""
    earlier = make_report(rank, {LOADER: 8}, 10, complete=False, elapsed_s=11)
    later = make_report(rank, {LOADER: 8, UPLOAD: 5}, 20, launches=100000, elapsed_s=21)
    later["timeline"]["idle_s"] = {"host_waiting": [0.16] * 50, "upload": [0] * 50 + [0.1] * 50}
    later["gaps"] = [
        {"start_s": 2, "length_s": 1, "cause": "host_waiting"},
        {"start_s": 15, "length_s": 0.5, "cause": "upload"},
    ]
    return earlier, later


def test_a_stretch_is_judged_alone(since, screen, tmp_path):
    earlier, later = two_phases(None)
    later["steady"] = {"window_s": 18, "samples": 999, "idle_by_cause": {"host_waiting": 7}}
    stretch = since([earlier], [later])
    assert (stretch["verdict"], stretch["window_s"], stretch["idle_s"]) == ("copy_bound", 10, 5)
    assert [site["where"] for site in stretch["sites"]] == [UPLOAD.where]
    assert stretch["gaps"] == [{"start_s": 5, "length_s": 0.5, "cause": "upload"}]
    assert stretch["timeline"]["idle_s"]["upload"] == pytest.approx([0.1] * 50)
    assert not any(stretch["timeline"]["idle_s"]["host_waiting"])
    text = screen("--since", tmp_path / "before", tmp_path / "now")
    assert text.startswith("feedshim: GPU idle 50% of 10.0 s")


def test_a_pause_before_the_stretch_is_left_out(since):
    think, shell = Place("selectors.py:468", "host_waiting"), Place("cell.py:1", "host_waiting")
    earlier = make_report(None, {LOADER: 1}, 10, complete=False, elapsed_s=11)
    later = make_report(None, {LOADER: 4, think: 59, shell: 1}, 80, launches=100000, elapsed_s=81)
    later["gaps"] = [{"start_s": 10, "length_s": 60, "cause": "host_waiting"}]
    stretch = since([earlier], [later])
    assert (stretch["window_s"], stretch["idle_s"], stretch["gaps"]) == (10, 3, [])
    assert [(site["where"], site["idle_s"]) for site in stretch["sites"]] == [(LOADER.where, 3)]


def test_ranks_are_matched_and_a_new_one_counts_whole(since):
    earlier, later = zip(two_phases(0), two_phases(1), two_phases(2))
    stretch = since([earlier[1] | {"rank": None}, earlier[0]], later)
    assert [process["window_s"] for process in stretch["processes"]] == [10, 10, 20]


def test_the_snapshot_may_be_a_merged_report(feedshim, merged, tmp_path):
    earlier, later = zip(two_phases(0), two_phases(1))
    saved = tmp_path / "before.json"
    saved.write_text(feedshim("report", "--json", write_reports(tmp_path / "job", earlier)).stdout)
    stretch = merged("--since", saved, write_reports(tmp_path / "job", later))
    assert (stretch["process_count"], stretch["window_s"], stretch["idle_s"]) == (2, 20, 10)


def test_nothing_has_happened(screen):
    assert screen("--since", FIXTURE, FIXTURE).startswith("feedshim: too short to judge")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pid": 1}, "is not a snapshot of this job"),
        ({"elapsed_s": 99}, "is the later snapshot"),
        ({"schema": 2}, "schema 2 is newer"),
    ],
)
def test_a_snapshot_that_does_not_fit(feedshim, tmp_path, change, message):
    earlier, later = two_phases(0)
    before = write_reports(tmp_path / "before", [earlier | change])
    result = feedshim(
        "report", "--since", before, write_reports(tmp_path / "now", [later]), status=2
    )
    assert message in result.stderr
    assert result.stdout == ""
